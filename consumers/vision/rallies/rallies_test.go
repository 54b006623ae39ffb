package rallies

import (
	"math"
	"slices"
	"testing"

	"toolq/consumers/vision/shuttle"
)

// flight is a stroke at a time, which stays up for a while and goes one way or the
// other. The picture ends 4 m above the racket, and shows nothing higher.
func flight(start, seconds float64, back bool) (arcs []shuttle.Arc) {
	var arc shuttle.Arc
	for t := 0.0; t < seconds-0.02; t += 1.0 / 30 {
		x, y := 3*t/seconds, 4-shuttle.Gravity/2*t*(seconds-t)
		if back {
			x = 3 - x
		}
		if sec := start + t; y >= 0 {
			arc = append(arc, shuttle.Sighting{
				Timing: shuttle.Timing{Sec: sec, Shown: sec, Repeated: sec}, X: x, Y: y, PixelX: 100 * x, PixelY: 100 * y, Quality: 1,
			})
		} else if arc != nil {
			arcs, arc = append(arcs, arc), nil
		}
	}
	return append(arcs, arc)
}

// exchange is so many strokes of a second each.
func exchange(start float64, strokes int) (arcs []shuttle.Arc) {
	for i := range strokes {
		arcs = append(arcs, flight(start+float64(i), 1, i%2 == 1)...)
	}
	return arcs
}

// carried is a shuttle in the hand of somebody who hurries towards the camera.
func carried(start, seconds float64) []shuttle.Arc {
	arc := flight(start, 1, false)[0]
	for i := range arc {
		t := seconds * float64(i) / float64(len(arc))
		arc[i].Timing = shuttle.Timing{Sec: start + t, Shown: start + t, Repeated: start + t}
		arc[i].X, arc[i].Y, arc[i].PixelY = 3*t, 4+t, 100*(4+t)
	}
	return []shuttle.Arc{arc}
}

func TestFind(t *testing.T) {
	t.Parallel()
	type rally struct {
		start, end float64
		shots      int
	}
	for name, c := range map[string]struct {
		arcs  []shuttle.Arc
		leaps []float64
		want  []rally
	}{
		"nothing flies":             {},
		"a pause":                   {arcs: slices.Concat(exchange(1, 4), exchange(10, 3)), want: []rally{{1, 5, 4}, {10, 13, 3}}},
		"a busy pause":              {arcs: slices.Concat(exchange(1, 3), carried(4.6, 3), exchange(8, 3)), want: []rally{{1, 4, 3}, {8, 11, 3}}},
		"a missed flight":           {arcs: slices.Delete(exchange(1, 5), 2, 3), want: []rally{{1, 6, 5}}},
		"two missed flights":        {arcs: slices.Delete(exchange(1, 6), 2, 4), want: []rally{{1, 7, 6}}},
		"a serve above the picture": {arcs: slices.Concat(flight(1, 3, true), exchange(4, 2)), want: []rally{{1, 6, 3}}},
		"the shuttle knocked back":  {arcs: slices.Concat(exchange(1, 3), exchange(6, 1)), want: []rally{{1, 4, 3}, {6, 7, 1}}},
		"the pause edited out":      {arcs: slices.Concat(exchange(1, 3), exchange(5, 3)), leaps: []float64{4.5}, want: []rally{{1, 4, 3}, {5, 8, 3}}},
		"a caption during play":     {arcs: exchange(1, 4), leaps: []float64{2.5, 2.99}, want: []rally{{1, 5, 4}}},
	} {
		var got []rally
		for _, r := range Find(Stretch{To: 20, Arcs: c.arcs, Ceiling: 30, Leaps: c.leaps}) {
			got = append(got, rally{math.Round(r.Start), math.Round(r.End), r.Shots})
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestARallyThatTheVideoCutsShort(t *testing.T) {
	t.Parallel()
	if r := Find(Stretch{To: 3, Arcs: exchange(0, 3)})[0]; r.ServeSeen || r.EndSeen || r.Start != 0 {
		t.Errorf("from %v s; serve seen: %v, end seen: %v", r.Start, r.ServeSeen, r.EndSeen)
	}
	if r := Find(Stretch{To: 5, Arcs: exchange(1, 3)})[0]; !r.ServeSeen || !r.EndSeen {
		t.Errorf("with a second to spare, serve seen: %v, end seen: %v", r.ServeSeen, r.EndSeen)
	}
}

func TestTrackFillsSkippedFramesButNotAMissedFlight(t *testing.T) {
	t.Parallel()
	track := Rally{Arcs: slices.Delete(exchange(0, 4), 2, 3)}.Track(60)
	if len(track) != 119+59 {
		t.Fatalf("%d positions", len(track))
	}
	for i, p := range track[:59] {
		if p.Frame != i || math.Abs(p.X-5*float64(i)) > 1e-6 {
			t.Fatalf("position %d is %+v", i, p)
		}
	}
}
