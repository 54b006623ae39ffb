package court

import (
	"cmp"
	"math"
	"slices"
)

const (
	maxSeeds = 200 // strokes that a line may grow from
	maxLines = 60  // the search keeps sets of lines in 64 bits
)

// A line is strokes in a row, bridging what hides it between them.
type line struct {
	segment
	support float64 // the strokes' length
}

// join grows the longest strokes into lines, and returns the best supported first.
func join(strokes []segment, tolerance float64) []line {
	var lines []line
	used := make([]bool, len(strokes))
	for i := range min(len(strokes), maxSeeds) {
		if used[i] {
			continue
		}
		used[i] = true
		var s scatter
		s.addSegment(&strokes[i])
		l := line{strokes[i], strokes[i].length}
		for grew := true; grew; {
			grew = false
			for j := i + 1; j < len(strokes); j++ {
				if t := &strokes[j]; !used[j] && l.continuedBy(t, 0.75*tolerance) {
					used[j], grew = true, true
					s.addSegment(t)
					from, to := l.reach(t.a), l.reach(t.b)
					l = line{s.line(l.at(min(0, from, to)), l.at(max(l.length, from, to))), l.support + t.length}
				}
			}
		}
		lines = append(lines, l)
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(b.weight(), a.weight()) })
	return lines[:min(len(lines), maxLines)]
}

// weight puts solid lines before rows of lettering.
func (l *line) weight() float64 { return l.support * min(1, l.support/l.length) }

func (l *line) continuedBy(t *segment, tolerance float64) bool {
	if !l.parallel(t) || l.gap(t) > tolerance {
		return false
	}
	from, to := l.reach(t.a), l.reach(t.b)
	return max(min(from, to)-l.length, -max(from, to)) < l.support+t.length
}

// parallel reports whether t runs the way of s, as far as its length can tell.
func (s *segment) parallel(t *segment) bool {
	return math.Abs(s.along.cross(t.along))*t.length < 0.04*t.length+straightness
}

// meets returns where two lines cross, and whether both run up to there, or nearly.
func (l *line) meets(m *line) (Point, bool) {
	const minSine, slack = 0.08, 0.3
	sine := m.along.cross(l.along)
	if math.Abs(sine) < minSine {
		return Point{}, false
	}
	p := l.at(-m.beside(l.a) / sine)
	near := func(l *line) bool { return math.Abs(l.reach(p)/l.length-0.5) < 0.5+slack }
	return p, near(l) && near(m)
}
