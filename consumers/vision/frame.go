package vision

import (
	"image"
	"math"

	"toolq/consumers/vision/camera"
	"toolq/toolsets/badminton/scan"
)

const (
	// The longer sides of the pictures that are analysed. A shuttle is some five pixels
	// across at the first, and a far player forty tall at the second.
	graySide, colourSide = 1280, 640
	// frameGap is the least time between two analysed frames: 30 a second are enough.
	frameGap = 1.0 / 36
	// snapshotGap is the time between two looks at the players.
	snapshotGap = 0.2
)

// A frame is one moment of the video, in the sizes that the analysis takes.
type frame struct {
	sec         float64
	gray, small *image.Gray
	colour      *image.RGBA
	hasColour   bool
}

func newFrame(video scan.Video) *frame {
	return &frame{
		gray:   image.NewGray(fit(video, graySide)),
		small:  image.NewGray(fit(video, camera.FrameWidth)),
		colour: image.NewRGBA(fit(video, colourSide)),
	}
}

// fit is the video's picture, made smaller if its longer side is over a limit.
func fit(video scan.Video, side int) image.Rectangle {
	k := min(1, float64(side)/float64(max(video.Width, video.Height)))
	return image.Rect(0, 0, max(1, round(k*float64(video.Width))), max(1, round(k*float64(video.Height))))
}

func round(v float64) int { return int(math.Round(v)) }

// A ticker picks the first frame in each period.
type ticker struct{ period, next float64 }

func (t *ticker) due(sec float64) bool {
	const rounding = 1e-3 // of timestamps
	if sec+rounding < t.next {
		return false
	}
	t.next = (math.Floor((sec+rounding)/t.period) + 1) * t.period
	return true
}
