package court

import "slices"

// A Refusal is the error that says, for a user to read, why a picture gave no court.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The reasons for a refusal.
const (
	ErrNoLines   Refusal = "the picture shows no pattern of straight, light lines on a floor"
	ErrTennis    Refusal = "the lines are those of a tennis court"
	ErrTooLittle Refusal = "too few of a badminton court's lines can be seen to be sure of it"
	ErrCluttered Refusal = "the floor has too many other lines to be sure of a badminton court"
	ErrAmbiguous Refusal = "the lines that can be seen fit a badminton court in more than one way"
)

const (
	minConfidence   = 0.5
	plainConfidence = 0.9 // from here on, neither a lens nor a rival can do much better
	minCover        = 0.4 // of one line, for it to count as seen
	minPurity       = 0.4
	// A runner-up with this share of the score is as good, and at this share
	// of the picture's size it is another answer.
	closeScore, otherAnswer = 0.92, 0.03
)

// judge returns why the first of the fits is not to be trusted, if it is not.
func judge(fits []fit) error {
	f := &fits[0]
	switch {
	case f.score <= 0:
		return ErrNoLines
	case f.confidence() < minConfidence || !f.isBadminton() || !f.ahead():
		return ErrTooLittle
	case f.purity() < minPurity:
		return ErrCluttered
	case slices.ContainsFunc(fits[1:], f.contestedBy):
		return ErrAmbiguous
	}
	return nil
}

// count returns how many lines in the given roles were seen.
func (f *fit) count(roles ...role) (n int) {
	for i, m := range f.pattern.lines {
		if f.cover[i] >= minCover && slices.Contains(roles, m.role) {
			n++
		}
	}
	return n
}

// isBadminton reports whether more lines were seen, each way, than any pattern
// could be made to fit, and among them what only badminton has: a long
// service line, or centre lines that stop short of the net.
func (f *fit) isBadminton() bool {
	return f.count(outerSide, innerSide) >= 3 && f.count(centre) >= 1 && f.count(baseline, longService, shortService) >= 3 &&
		(f.count(longService) >= 1 || f.count(centre, shortService) == 4)
}

func (f *fit) isTennis() bool {
	return f.confidence() >= (minConfidence+plainConfidence)/2 &&
		f.count(outerSide, innerSide) >= 3 && f.count(centre) >= 1 && f.count(baseline, shortService) >= 3
}

// ahead reports whether all of the court is in front of the camera, so that its corners have pixels.
func (f *fit) ahead() bool {
	corners := f.pattern.corners()
	return !slices.ContainsFunc(corners[:], func(p Point) bool { return f.toPixels.depth(p) <= 0 })
}

// contestedBy reports whether g is another reading of the same floor, and about as good.
func (f *fit) contestedBy(g fit) bool {
	toMetres := g.toPixels.inverse()
	return g.score > closeScore*f.score && f.distance(&g) > otherAnswer*f.scene.size() &&
		g.pattern.contains(toMetres.apply(f.toPixels.apply(f.pattern.middle())))
}

// purity returns the share of the long strokes on the court that its lines
// explain. Any pattern can be found on tiles or planks, but it leaves most of them over.
func (f *fit) purity() float64 {
	const long = 0.02 // of the picture's size; players and lettering give shorter strokes
	s, toMetres, stray := f.scene, f.toPixels.inverse(), 0.0
	for i := range s.strokes {
		t := &s.strokes[i]
		if t.length > long*s.size() && f.pattern.contains(toMetres.apply(t.at(t.length/2))) && f.overlay.match(t, 1) < 0 {
			stray += t.length
		}
	}
	return f.seen / (f.seen + stray)
}
