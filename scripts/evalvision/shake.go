//go:build opencv && onnx

package main

import (
	"errors"
	"image"
	"image/color"
	"math"

	"gocv.io/x/gocv"
)

// writeShaken copies a video as if a hand had held the camera. The picture moves by
// a share of its width, as a root mean square, in tremors of 1 to 6 a second.
func writeShaken(source, target string, amount float64) (err error) {
	in, err := gocv.VideoCaptureFile(source)
	if err != nil {
		return err
	}
	frame, moved, shift := gocv.NewMat(), gocv.NewMat(), gocv.Eye(2, 3, gocv.MatTypeCV64F)
	defer func() { err = errors.Join(err, in.Close(), frame.Close(), moved.Close(), shift.Close()) }()
	fps := in.Get(gocv.VideoCaptureFPS)
	size := image.Pt(int(in.Get(gocv.VideoCaptureFrameWidth)), int(in.Get(gocv.VideoCaptureFrameHeight)))
	out, err := gocv.VideoWriterFile(target, "MJPG", fps, size.X, size.Y, true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	for n := 0; in.Read(&frame); n++ {
		for axis, rates := range [2][3]float64{{1.1, 2.9, 5.3}, {1.4, 3.7, 6.1}} {
			offset := 0.0
			for _, hz := range rates {
				offset += math.Sin(2 * math.Pi * hz * float64(n) / fps)
			}
			shift.SetDoubleAt(axis, 2, offset/math.Sqrt(3)*amount*float64(size.X))
		}
		if err := gocv.WarpAffineWithParams(frame, &moved, shift, size, gocv.InterpolationLinear, gocv.BorderReplicate, color.RGBA{}); err != nil {
			return err
		}
		if err := out.Write(moved); err != nil {
			return err
		}
	}
	return nil
}
