// Package rallies turns the arcs of a shuttle into rallies: it decides where play
// starts and stops, and counts the strokes.
package rallies

import (
	"math"

	"toolq/consumers/vision/shuttle"
)

// A Stretch is a time during which one camera showed the court, without a cut.
type Stretch struct {
	From, To float64
	Arcs     []shuttle.Arc // in order of time
	// Ceiling is the row of pixels above which the shuttle is about to leave the view.
	Ceiling float64
}

// A Rally is a run of flights. It may be too short or too faint to report.
type Rally struct {
	Start, End         float64
	Arcs               []shuttle.Arc
	Shots              int
	Density            float64 // the share of its time in which the shuttle was followed
	LongestGap         float64
	ServeSeen, EndSeen bool
}

// Times in seconds.
const (
	// A stroke is answered within about a second, so a gap like this is one missed flight.
	missedFlight = 1.2
	// Nobody picks a shuttle up and serves again as quickly as this.
	shortestPause = 2.4
	// The highest serve stays above the picture for less than this.
	longestAloft = 3.5
	// The shuttle is lost against the server's body for about this long.
	serveUnseen = 0.15
	// A calm of this length shows that a flight is the first or the last.
	calm = 0.4
)

// Find returns the runs of flights in a stretch, in order of time.
func Find(s Stretch) []Rally {
	s.Arcs = s.withoutImpostors()
	var found []Rally
	for _, r := range s.joined(s.runs()) {
		found = append(found, s.rally(s.widened(r)))
	}
	return found
}

// firm reports whether an arc is a flight beyond doubt. Rackets and shoes make short,
// crowded arcs, which may fill a rally's gaps but never make or end one.
func firm(a shuttle.Arc) bool {
	const minEvidence, minExtent, minSpeed = 1.5, 0.7, 2.5 // sightings, m, m/s
	if a.Evidence() < minEvidence || math.Hypot(a.Extent()) < minExtent {
		return false
	}
	for i := range len(a) - 2 {
		if math.Hypot(a[i:i+3].Velocity()) >= minSpeed {
			return true
		}
	}
	return false
}

// leaves reports whether an arc rises out of the view, or will in a moment.
func (s Stretch) leaves(a shuttle.Arc) bool {
	tail := a.Tail()
	return tail.Last().PixelY < tail.First().PixelY && 2*tail.Last().PixelY-tail.First().PixelY < s.Ceiling
}

// enters reports whether an arc falls into the view.
func (s Stretch) enters(a shuttle.Arc) bool {
	head := a.Head()
	return head.First().PixelY < head.Last().PixelY && 2*head.First().PixelY-head.Last().PixelY < s.Ceiling
}

func gap(a, b shuttle.Arc) float64 { return b.First().Sec - a.Last().Sec }

// withoutImpostors drops what seemed to fly while the shuttle was above the picture.
func (s Stretch) withoutImpostors() []shuttle.Arc {
	var arcs []shuttle.Arc
	for i := 0; i < len(s.Arcs); i++ {
		arc := s.Arcs[i]
		arcs = append(arcs, arc)
		for j := i + 1; s.leaves(arc) && j < len(s.Arcs) && gap(arc, s.Arcs[j]) <= longestAloft; j++ {
			if s.enters(s.Arcs[j]) {
				i = j - 1
				break
			}
		}
	}
	return arcs
}

// A run is the arcs from first to last, both firm.
type run struct{ first, last, firm int }

// runs chains the firm arcs between which play clearly went on.
func (s Stretch) runs() []run {
	var runs []run
	for i, arc := range s.Arcs {
		if !firm(arc) {
			continue
		}
		if n := len(runs) - 1; n >= 0 && s.continues(runs[n].last, i) {
			runs[n].last = i
			runs[n].firm++
		} else {
			runs = append(runs, run{i, i, 1})
		}
	}
	return runs
}

func (s Stretch) continues(from, to int) bool {
	a, b := s.Arcs[from], s.Arcs[to]
	if gap(a, b) > longestAloft {
		return false
	}
	if s.leaves(a) || s.enters(b) {
		return true
	}
	for i := from; i < to; i++ {
		if gap(s.Arcs[i], s.Arcs[i+1]) > missedFlight {
			return false
		}
	}
	return true
}

// joined merges runs that are too close to be two rallies. A lone flight stays apart:
// it is the dead shuttle being knocked back to the server.
func (s Stretch) joined(runs []run) []run {
	var out []run
	for _, r := range runs {
		n := len(out) - 1
		if n >= 0 && min(out[n].firm, r.firm) > 1 && gap(s.Arcs[out[n].last], s.Arcs[r.first]) <= shortestPause {
			out[n].last = r.last
			out[n].firm += r.firm
		} else {
			out = append(out, r)
		}
	}
	return out
}

// widened adds a doubtful arc at either end if it meets the run: a low serve and a
// shuttle that drops from the net are both short, and close to a player.
func (s Stretch) widened(r run) []shuttle.Arc {
	meet := func(a, b shuttle.Arc) bool {
		const reach = 1.5 // m
		return gap(a, b) <= calm && a.Last().Distance(b.First()) <= reach
	}
	if r.first > 0 && meet(s.Arcs[r.first-1], s.Arcs[r.first]) {
		r.first--
	}
	if r.last+1 < len(s.Arcs) && meet(s.Arcs[r.last], s.Arcs[r.last+1]) {
		r.last++
	}
	return s.Arcs[r.first : r.last+1]
}

func (s Stretch) rally(arcs []shuttle.Arc) Rally {
	first, last := arcs[0], arcs[len(arcs)-1]
	r := Rally{
		Start:     max(s.From, first.First().Shown-serveUnseen),
		End:       min(s.To, last.Last().Repeated),
		Arcs:      arcs,
		Shots:     s.strokes(arcs),
		ServeSeen: first.First().Sec-s.From >= calm && !s.enters(first),
		EndSeen:   s.To-last.Last().Sec >= calm/2 && !s.leaves(last),
	}
	// A shuttle above the picture is still in play.
	const usualAloft = 1.0
	if s.enters(first) {
		r.Start = max(s.From, r.Start-usualAloft)
	}
	if s.leaves(last) {
		r.End = min(s.To, r.End+usualAloft)
	}
	for i, arc := range arcs {
		r.Density += (arc.Last().Sec - arc.First().Sec) / (r.End - r.Start)
		if i > 0 {
			r.LongestGap = max(r.LongestGap, gap(arcs[i-1], arc))
		}
	}
	r.Density = min(1, r.Density)
	return r
}
