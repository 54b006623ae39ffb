//go:build opencv

// Package opencv links the OpenCV modules that toolq uses. A package that
// imports gocv must import this one too.
package opencv

// #cgo LDFLAGS: -lopencv_videoio -lopencv_imgcodecs -lopencv_imgproc -lopencv_core
import "C"

import "gocv.io/x/gocv"

// Libraries gives the versions of OpenCV and of its binding.
func Libraries() map[string]string {
	return map[string]string{"opencv": gocv.OpenCVVersion(), "gocv": gocv.Version()}
}
