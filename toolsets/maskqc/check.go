package maskqc

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
	"toolq/toolsets"
	"toolq/toolsets/maskqc/bundle"
	"toolq/toolsets/maskqc/metrics"
	"toolq/toolsets/maskqc/nifti"
	"toolq/toolsets/maskqc/overlay"
	"toolq/toolsets/maskqc/volume"
)

// checkArgs are the arguments of check_mask.
type checkArgs struct {
	Task    string         `json:"task"`
	Image   string         `json:"image"`
	Mask    string         `json:"mask"`
	Metric  metrics.Metric `json:"metric"`
	Steps   int            `json:"num_steps"`
	Seed    uint64         `json:"seed"`
	Overlay bool           `json:"overlay"`
	Save    string         `json:"save_reconstruction"`
}

func checkTool() *toolsets.Tool {
	return &toolsets.Tool{
		Name: CheckMask, Mode: toolsets.Wait, Flat: true, Pool: toolsets.PoolGPU, Attempts: 3, Backoff: time.Second,
		Hints: toolsets.Hints{Idempotent: true}, Screen: respell, Prepare: prepareCheck,
		Description: "Score a segmentation mask against its scan, without ground truth: overall, for each class, and with the slices to open first. " +
			"Read explain_qc_score before you take a borderline score for a verdict.",
		Input: toolsets.Object(slices.Concat([]toolsets.Field{
			taskField(),
			{Name: "image", Required: true, Schema: input("The scan, as NIfTI.")},
			{Name: "mask", Required: true, Schema: input("The mask, as NIfTI on the scan's grid.")},
		}, scoringFields(), []toolsets.Field{
			{Name: "overlay", Schema: &jsonschema.Schema{Type: "boolean", Description: "Also return a picture of the worst slices."}},
			{Name: "save_reconstruction", Schema: toolsets.File(job.FileOutput, path("Write the model's own mask to this .nii or .nii.gz file."))},
		})...),
	}
}

// taskField is no enum, because a worker may have models that the gateway has never seen.
func taskField() toolsets.Field {
	return toolsets.Field{Name: "task", Required: true, Schema: &jsonschema.Schema{
		Type: "string", MinLength: new(1), MaxLength: new(64), Description: "hippocampus, cardiac, liver, prostate, or another from list_tasks.",
	}}
}

func scoringFields() []toolsets.Field {
	return []toolsets.Field{
		{Name: "metric", Schema: &jsonschema.Schema{
			Type: "string", Enum: toolsets.Enum(metrics.Dice, metrics.IoU, metrics.HD95, metrics.ASSD), Default: json.RawMessage(`"dice"`),
			Description: "hd95 and assd are in millimetres.",
		}},
		{Name: "num_steps", Schema: &jsonschema.Schema{
			Type: "integer", Minimum: new(1.0), Maximum: new(float64(bundle.MaxSteps)), Description: "Sampling steps. Unset, the task's own number.",
		}},
		{Name: "seed", Schema: &jsonschema.Schema{Type: "integer", Minimum: new(0.0), Maximum: new(float64(math.MaxUint32)), Default: json.RawMessage("42")}},
	}
}

// respell accepts any letter case, and nnQC's other names for the metrics.
func respell(args toolsets.Args) error {
	aliases := map[string]string{"jaccard": "iou", "hd": "hd95", "asd": "assd"}
	if task, ok := args["task"].(string); ok {
		args["task"] = strings.ToLower(strings.TrimSpace(task))
	}
	if metric, ok := args["metric"].(string); ok {
		metric = strings.ToLower(strings.TrimSpace(metric))
		args["metric"] = cmp.Or(aliases[metric], metric)
	}
	return nil
}

// prepareCheck refuses what the files' headers already rule out, so that such a
// call does not wait its turn. Files that the gateway cannot see are left to the worker.
func prepareCheck(d *toolsets.Draft) error {
	if d.Origin.Sent != nil {
		return nil // this is a step, on a machine that has none of the caller's files
	}
	var args checkArgs
	if err := d.Args.Decode(&args); err != nil {
		return invalid("%s: %v", CheckMask, err)
	}
	for _, path := range []string{args.Image, args.Mask} {
		if partner := nifti.Partner(path); partner != "" {
			if _, err := d.Catalog.Confine(partner, d.Origin); err != nil {
				return err
			}
		}
	}
	if !inVisibleFolder(args.Image) || !inVisibleFolder(args.Mask) {
		return nil
	}
	_, err := openInputs(args)
	return err
}

func (w Worker) check(ctx context.Context, task toolsets.Task) (any, error) {
	var args checkArgs
	if err := task.Args().Decode(&args); err != nil {
		return nil, invalid("%s: %v", CheckMask, err)
	}
	in, err := openInputs(args)
	if err != nil {
		return nil, err
	}
	model, err := w.model(ctx, task, args.Task)
	if err != nil {
		return nil, err
	}
	task.Progress(job.Progress{Message: "reading the scan and the mask"})
	if err := in.load(ctx, model); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	recon, err := w.Reconstructor.Reconstruct(ctx, Request{
		Bundle: model, Scan: in.scan, Mask: in.mask, Steps: cmp.Or(args.Steps, model.Steps), Seed: args.Seed,
		Progress: func(done, total int, message string) {
			task.Progress(job.Progress{Done: float64(done), Total: float64(total), Message: message})
		},
	})
	if err != nil {
		return nil, err
	}
	return in.report(args, model, recon)
}

// model finds a task's bundle, and first installs it if the settings say so.
func (w Worker) model(ctx context.Context, task toolsets.Task, name string) (*bundle.Bundle, error) {
	if _, preset := bundle.Preset(name); preset && w.Install != nil && !w.Library.Installed(name) {
		task.Logf("Installing the %s model. %s", name, bundle.NonCommercial)
		if err := w.Install(ctx, name, func(message string) { task.Progress(job.Progress{Message: message}) }); err != nil {
			return nil, err
		}
	}
	model, err := w.Library.Find(name)
	if err != nil {
		e := job.AsError(err)
		return nil, e.WithHint("%s", cmp.Or(e.Hint, "Install the model again; `toolq models --help` says how.")).AsPermanent()
	}
	return model, nil
}

// report scores a reconstruction, and saves or draws it if the caller asked.
func (in *inputs) report(args checkArgs, model *bundle.Bundle, recon Reconstruction) (any, error) {
	c := comparison{Pair: metrics.NewPair(in.mask, recon.Mask), metric: args.Metric, classes: model.Classes, stored: in.maskFile.Grid}
	result := c.result()
	result.Task, result.Device, result.Steps, result.Seed = model.Task, recon.Device, recon.Steps, args.Seed
	result.Warnings = slices.Concat(in.warnings, recon.Warnings)
	if args.Save != "" {
		if err := nifti.WriteLike(args.Save, recon.Mask.Reorient(in.maskFile.Orientation()), in.maskFile); err != nil {
			return nil, job.AsError(err).WithHint("Choose a folder that the worker can write to.").AsPermanent()
		}
		result.Reconstruction = args.Save
	}
	if !args.Overlay {
		return result, nil
	}
	picture, err := overlay.Draw(overlay.Scene{
		Scan: in.scan, Masks: [2]volume.Mask{in.mask, recon.Mask}, Around: c.Box, Classes: model.Classes, Slices: c.shownSlices(result.WorstSlices),
	})
	return toolsets.Illustrated{Result: result, Pictures: []toolsets.Picture{{MediaType: "image/png", Data: picture}}}, err
}

// invalid is a fault of the call, which no retry can mend.
func invalid(format string, args ...any) *job.Error {
	return job.Errorf(job.CodeInvalid, format, args...).AsPermanent()
}
