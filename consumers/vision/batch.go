package vision

import (
	"image"
	"math"

	"toolq/consumers/vision/court"
	"toolq/consumers/vision/players"
	"toolq/consumers/vision/shuttle"
)

const (
	batchSec = 8.0
	keyGap   = 1.0 // seconds between the pictures in which the court is checked
)

// A beginning is how a batch follows the one before it.
type beginning int

const (
	newTake beginning = iota // another view
	leap                     // the same view, but perhaps at another time
	smoothly
)

// A batch is some seconds of video without a cut. Its buffers serve the next batch too.
type batch struct {
	from, to  float64
	begins    beginning
	spots     []shuttle.Frame
	keys      []key
	snapshots []players.Snapshot
	takenAt   []float64 // of each snapshot
}

// A key is a picture in which the court is looked for.
type key struct {
	sec   float64
	gray  court.Image
	shift court.Point // by the camera's movement, in pixels
	// court is in the pixels of the take's beginning, and nil if the picture shows none.
	court *court.Court
}

func (b *batch) restart(sec float64, begins beginning) {
	*b = batch{sec, sec, begins, b.spots[:0], b.keys[:0], b.snapshots[:0], b.takenAt[:0]}
}

// extend lengthens a slice by one, and returns that element as an earlier use left it.
func extend[T any](s *[]T) *T {
	if len(*s) < cap(*s) {
		*s = (*s)[:len(*s)+1]
	} else {
		*s = append(*s, *new(T))
	}
	return &(*s)[len(*s)-1]
}

func (b *batch) addKey(gray *image.Gray, sec float64, shift court.Point) {
	k := extend(&b.keys)
	pix := append(k.gray.Pix[:0], gray.Pix...)
	*k = key{sec: sec, shift: shift, gray: court.Image{Pix: pix, Width: gray.Rect.Dx(), Height: gray.Rect.Dy(), Stride: gray.Stride, Channels: 1}}
}

func (b *batch) addSnapshot(colour *image.RGBA, sec float64, shift image.Point) {
	s := extend(&b.snapshots)
	if s.RGBA == nil {
		s.RGBA = image.NewRGBA(colour.Rect)
	}
	copy(s.Pix, colour.Pix)
	s.Shift = shift
	b.takenAt = append(b.takenAt, sec)
}

// courtSeen returns the court, and the part of the batch that shows it. One key
// without it, as when a player hides the lines, does not end that part.
func (b *batch) courtSeen() (c *court.Court, from, to float64) {
	from, to = math.Inf(1), math.Inf(-1)
	for _, k := range b.keys {
		if k.court != nil {
			from, to = min(from, k.sec-2*keyGap), k.sec+2*keyGap
			if c == nil || k.court.Confidence > c.Confidence {
				c = k.court
			}
		}
	}
	return c, max(from, b.from), min(to, b.to)
}
