// Package shipped holds the files of the hippocampus model that comes with toolq.
// models/train made them, from data under CC BY-SA 4.0: see NOTICE.
package shipped

import (
	"embed"
	"io/fs"
)

//go:embed *.onnx
var graphs embed.FS

//go:embed template_*.nii.gz
var template embed.FS

// Graphs returns the model's ONNX files.
func Graphs() fs.FS { return graphs }

// The files of [Template].
const (
	TemplateScan  = "template_scan.nii.gz"
	TemplateLabel = "template_label.nii.gz"
)

// Template returns the mean of the training scans and of their labels, for demonstrations and tests.
func Template() fs.FS { return template }
