package rallies

import (
	"math"
	"slices"

	"toolq/consumers/vision/shuttle"
)

const (
	quickestReply = 0.4 // s from one stroke to the next
	usualFlight   = 0.9 // s
)

// strokes counts the serve, and each later change of speed that only a racket explains.
func (s Stretch) strokes(arcs []shuttle.Arc) int {
	arcs = slices.DeleteFunc(slices.Clone(arcs), func(a shuttle.Arc) bool { return !firm(a) })
	count, latest := 1, arcs[0].First().Sec
	consider := func(before, after shuttle.Arc) {
		if at := after.First().Sec; at-latest >= quickestReply && struck(before, after) {
			count, latest = count+1, at
		}
	}
	for i, arc := range arcs {
		if i > 0 && !s.leaves(arcs[i-1]) && !s.enters(arc) {
			consider(arcs[i-1].Tail(), arc.Head())
			// A long gap hides whole flights.
			count += int(gap(arcs[i-1], arc)/usualFlight + 0.3)
		}
		// A gentle stroke bends an arc without breaking it.
		for at := 2; at+3 <= len(arc); at++ {
			consider(arc[at-2:at+1], arc[at:at+3])
		}
	}
	return count
}

// struck reports whether drag and gravity cannot have changed the speed of one piece of
// flight into that of the next. Drag only slows a shuttle, and gravity only pulls it down.
func struck(before, after shuttle.Arc) bool {
	const (
		noise       = 0.8  // m/s
		drag        = 0.21 // per metre, for a shuttle that falls at 6.8 m/s at most
		unseenSpeed = 8.0  // m/s towards the camera or away, which adds to the drag
	)
	x0, y0 := before.Velocity()
	x1, y1 := after.Velocity()
	dt := (after.First().Sec + after.Last().Sec - before.First().Sec - before.Last().Sec) / 2
	speed := math.Hypot(x0, y0)
	// Uneven frame times make a steady flight seem to surge, but never to turn.
	if next := math.Hypot(x1, y1); x0*x1+y0*y1 > 0.95*speed*next && max(speed, next) < 2*min(speed, next) {
		return false
	}
	left := 1 / (1 + drag*(speed+unseenSpeed)*dt)
	outside := func(v, a, b float64) float64 { return max(0, min(a, b)-v, v-max(a, b)) }
	across := outside(x1, x0, x0*left)
	down := outside(y1, min(y0, y0*left), max(y0, y0*left)+shuttle.Gravity*dt)
	return math.Hypot(across, down) > noise+0.15*speed
}
