package court

import (
	"errors"
	"image"
)

// Sizes of the picture's longer side, in pixels.
const (
	usualSize    = 1400 // a larger picture is searched at half its size first
	largestSize  = 2000 // and never at more than this
	smallestSize = 480  // nor halved to less than this
)

// Shares of the picture's longer side.
const (
	maxStrokeWidth = 0.016
	tolerance      = 0.0018 // leaves room for a lens that bends lines a little
)

// minTolerance is how well, in pixels, a stroke can be placed.
const minTolerance = 1.25

// Find searches a picture for a badminton court. Without one, the error is a
// [Refusal]. Of several courts it takes the one that shows the most line.
func Find(img Image) (Court, error) {
	if err := img.check(); err != nil {
		return Court{}, err
	}
	var refusal error
	for _, l := range levels(img.grey()) {
		best, err := newScene(l.grey, l.grey.bounds()).find()
		if err == nil {
			return best.court().Scaled(l.scale, l.scale), nil
		}
		if errors.Is(err, ErrTennis) {
			return Court{}, err
		}
		if refusal == nil || errors.Is(refusal, ErrNoLines) {
			refusal = err
		}
	}
	return Court{}, refusal
}

// A level is a picture made smaller by some factor.
type level struct {
	grey  Image
	scale float64
}

// levels returns the sizes to search at, the likeliest first. Thin lines need
// a large one, and blur and noise a small one.
func levels(grey Image) []level {
	size := func(l level) int { return max(l.grey.Width, l.grey.Height) }
	half := func(l level) level { return level{l.grey.halved(), 2 * l.scale} }
	l := level{grey, 1}
	for size(l) > largestSize {
		l = half(l)
	}
	switch {
	case size(l) > usualSize:
		return []level{half(l), l}
	case size(l) >= 2*smallestSize:
		return []level{l, half(l)}
	default:
		return []level{l}
	}
}

// newScene traces the strokes in one area of a picture.
func newScene(img Image, area image.Rectangle) *scene {
	s := &scene{width: float64(img.Width), height: float64(img.Height)}
	s.tolerance = max(minTolerance, tolerance*s.size())
	s.lens = lens{middle: Point{(s.width - 1) / 2, (s.height - 1) / 2}, radius: Point{s.size() / 2, s.size() / 2}}
	s.traced = trace(img.crop(area).grey(), maxStrokeWidth*s.size())
	origin := Point{float64(area.Min.X), float64(area.Min.Y)}
	for i := range s.traced {
		t := &s.traced[i]
		t.a, t.b = t.a.add(origin), t.b.add(origin)
	}
	s.strokes = s.traced
	return s
}

// find returns the best fit, and the reason if it is not to be trusted.
func (s *scene) find() (*fit, error) {
	s.lines = join(s.strokes, s.tolerance)
	fits := s.search(badminton())
	if len(fits) > 0 && fits[0].confidence() >= plainConfidence && judge(fits) == nil {
		return &fits[0], nil // nothing explains these lines better
	}
	if rivals := s.search(tennis()); beats(rivals, fits) && rivals[0].isTennis() {
		return &rivals[0], ErrTennis
	}
	if bend := s.likelyBend(); bend > 0 {
		wide := s.bent(bend)
		wide.lines = join(wide.strokes, s.tolerance)
		if others := wide.search(badminton()); beats(others, fits) {
			fits = others
		}
	}
	if len(fits) == 0 {
		return nil, ErrNoLines
	}
	fits[0] = fits[0].focus()
	return &fits[0], judge(fits)
}

// beats compares the results of two searches.
func beats(a, b []fit) bool { return len(a) > 0 && (len(b) == 0 || a[0].score > b[0].score) }

func (f *fit) court() Court {
	const steps = 20
	c := Court{Confidence: f.confidence(), lens: f.scene.lens}.placed(f.toPixels)
	inside := 0
	for i := range steps * steps {
		p := c.Pixels(Point{(float64(i%steps) + 0.5) * Width / steps, (float64(i/steps) + 0.5) * Length / steps})
		if p.X >= 0 && p.Y >= 0 && p.X < f.scene.width && p.Y < f.scene.height {
			inside++
		}
	}
	c.Visible = float64(inside) / (steps * steps)
	return c
}
