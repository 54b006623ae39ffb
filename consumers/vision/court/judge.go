package court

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
	minConfidence = 0.5
	minCover      = 0.4 // of one line, for it to count as seen
	minPurity     = 0.4
)

// judge returns why the best fit is not to be trusted, if it is not.
func (s *scene) judge(fits, rivals []fit) error {
	if len(rivals) > 0 && rivals[0].confidence() > 0.7 && (len(fits) == 0 || rivals[0].score > fits[0].score) && rivals[0].count(outerSide, innerSide, centre, baseline, shortService) >= 8 {
		return ErrTennis
	}
	if len(fits) == 0 || fits[0].score <= 0 {
		return ErrNoLines
	}
	f := &fits[0]
	if f.confidence() < minConfidence || !f.complete() {
		return ErrTooLittle
	}
	if s.purity(f) < minPurity {
		return ErrCluttered
	}
	return nil
}

func (f *fit) confidence() float64 { return f.seen / max(f.seen+f.missed, 1) }

// count returns how many lines in the given roles were seen.
func (f *fit) count(roles ...role) (n int) {
	for i, m := range f.pattern.lines {
		for _, r := range roles {
			if m.role == r && f.cover[i] >= minCover {
				n++
			}
		}
	}
	return n
}

func (f *fit) complete() bool {
	return f.count(outerSide, innerSide) >= 3 && f.count(centre) >= 1 && f.count(longService) >= 1 &&
		f.count(baseline, longService, shortService) >= 3
}

// purity returns the share of the long strokes on the court that its lines explain.
func (s *scene) purity(f *fit) float64 {
	toMetres, stray := f.toPixels.inverse(), 0.0
	for i := range s.strokes {
		t := &s.strokes[i]
		if t.length < 0.02*s.size() {
			break
		}
		p := toMetres.apply(t.at(t.length / 2))
		if p.X > 0 && p.X < Width && p.Y > 0 && p.Y < Length && f.overlay.match(t, s.tolerance) < 0 {
			stray += t.length
		}
	}
	return f.seen / (f.seen + stray)
}
