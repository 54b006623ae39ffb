//go:build !opencv

package main

import (
	"context"
	"errors"
)

func benchVision(context.Context, lab) ([]row, error) {
	return nil, errors.New("it needs OpenCV, which `make bench` provides")
}
