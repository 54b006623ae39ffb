package shuttle

import "math"

// A Sighting is the shuttle in one frame.
type Sighting struct {
	Timing
	// X and Y are metres across and down the picture, at the scale of the net, with the
	// camera's movement taken out.
	X, Y float64
	// PixelX and PixelY are where the picture shows it.
	PixelX, PixelY float64
	Quality        float64
}

// Distance is how far apart two sightings are, in metres.
func (s Sighting) Distance(t Sighting) float64 { return math.Hypot(t.X-s.X, t.Y-s.Y) }

// An Arc is a smooth stretch of flight: three or more sightings, in order of time.
type Arc []Sighting

// First is the arc's earliest sighting.
func (a Arc) First() Sighting { return a[0] }

// Last is the arc's latest sighting.
func (a Arc) Last() Sighting { return a[len(a)-1] }

// Evidence is the number of clear, lone sightings that the arc is worth.
func (a Arc) Evidence() float64 {
	sum := 0.0
	for _, s := range a {
		sum += s.Quality
	}
	return sum
}

// Extent is the width and height of the box around the arc, in metres.
func (a Arc) Extent() (width, height float64) {
	lo, hi := a[0], a[0]
	for _, s := range a {
		lo.X, lo.Y, hi.X, hi.Y = min(lo.X, s.X), min(lo.Y, s.Y), max(hi.X, s.X), max(hi.Y, s.Y)
	}
	return hi.X - lo.X, hi.Y - lo.Y
}

// flies tells a flight from what is carried, or slides along an advertising board.
// Whatever is in the air for a time t rises or falls by at least g·t²/8. Half of that
// will do, as the far end of the court looks smaller than the net.
func (a Arc) flies() bool {
	const minSightings, minExtent, enoughFall = 3, 0.3, 0.5
	width, height := a.Extent()
	t := a.Last().Sec - a.First().Sec
	return len(a) >= minSightings && math.Hypot(width, height) >= minExtent && height >= min(Gravity*t*t/16, enoughFall)
}

// Velocity is the speed in m/s, across and down, from the arc's first sighting to its last.
func (a Arc) Velocity() (x, y float64) {
	first, last := a.First(), a.Last()
	return (last.X - first.X) / (last.Sec - first.Sec), (last.Y - first.Y) / (last.Sec - first.Sec)
}

// Head is the first three sightings.
func (a Arc) Head() Arc { return a[:min(3, len(a))] }

// Tail is the last three sightings.
func (a Arc) Tail() Arc { return a[max(0, len(a)-3):] }
