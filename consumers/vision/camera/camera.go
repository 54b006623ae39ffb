// Package camera measures how a video's camera moves: cuts, drift and shake.
package camera

import "image"

// FrameWidth is the best size for the longer side of the frames that a Tracker is given.
const FrameWidth = 320

// Motion is what one frame shows of the camera.
type Motion struct {
	// X and Y say how far the middle of the scene has moved to the right and
	// down since the take began, both as shares of the frame's width.
	X, Y float64
	// Cut is set on the first frame of another view, which begins a new take.
	Cut bool
	// Jump is set where the view stays but its content leaps, as when
	// recordings of one fixed camera are joined.
	Jump bool
}

// A Tracker follows the camera through a video. Its zero value is ready.
type Tracker struct{}

// Add takes the next frame and its time in seconds. It does not keep the frame.
func (t *Tracker) Add(frame *image.Gray, sec float64) Motion { return Motion{} }

// A Span is a stretch of the video, in seconds.
type Span struct{ Start, End float64 }

// State is the camera's behaviour in a word.
type State string

// The states of a camera.
const (
	Fixed   State = "fixed"
	Shaking State = "shaking"
	Moving  State = "moving"
)

// The most that a fixed camera moves, as shares of the frame's width.
const (
	MaxDrift = 0.01
	MaxShake = 0.0006
)

// A Summary describes the camera over a whole video or parts of it.
type Summary struct {
	State        State
	Drift, Shake float64   // as shares of the frame's width
	Cuts, Jumps  []float64 // in seconds
}

// Summary describes the frames so far, or only those in the given spans.
func (t *Tracker) Summary(during ...Span) Summary { return Summary{State: Fixed} }
