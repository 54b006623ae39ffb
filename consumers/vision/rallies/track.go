package rallies

import (
	"math"

	"toolq/consumers/vision/shuttle"
)

// A Position is where the picture shows the shuttle in a frame.
type Position struct {
	Frame int
	X, Y  float64
}

// Track returns the shuttle's positions at a frame rate. It fills in the frames that were
// skipped or missed within an arc, and those between two arcs that all but meet.
func (r Rally) Track(fps float64) []Position {
	const maxFilled = 0.21 // s
	frame := func(sec float64) int { return int(math.Round(sec * fps)) }
	var (
		track []Position
		last  *shuttle.Sighting
	)
	for _, arc := range r.Arcs {
		if last != nil && (arc.First().Sec-last.Sec > maxFilled || last.Distance(arc.First()) > reach) {
			last = nil
		}
		for i := range arc {
			s := &arc[i]
			from := frame(s.Shown)
			if last != nil {
				held := frame(last.Repeated)
				for f := held + 1; f < from; f++ {
					share := float64(f-held) / float64(from-held)
					track = append(track, Position{f, last.PixelX + share*(s.PixelX-last.PixelX), last.PixelY + share*(s.PixelY-last.PixelY)})
				}
			}
			if len(track) > 0 {
				from = max(from, track[len(track)-1].Frame+1)
			}
			for f := from; f <= frame(s.Repeated); f++ {
				track = append(track, Position{f, s.PixelX, s.PixelY})
			}
			last = s
		}
	}
	return track
}
