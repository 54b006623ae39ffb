package court

import (
	"errors"
	"image"
	"math"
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
		s := newScene(l.grey, image.Rect(0, 0, l.grey.Width, l.grey.Height))
		c, err := s.find()
		if err == nil {
			return c.Scaled(l.scale, l.scale), nil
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
	if area.Empty() {
		return s
	}
	s.strokes = trace(img.crop(area).grey(), maxStrokeWidth*s.size())
	origin := Point{float64(area.Min.X), float64(area.Min.Y)}
	for i := range s.strokes {
		t := &s.strokes[i]
		t.a, t.b = t.a.add(origin), t.b.add(origin)
	}
	return s
}

func (s *scene) find() (Court, error) {
	s.lines = join(s.strokes, s.tolerance*0.75)
	fits := s.search(badminton())
	if err := s.judge(fits, s.search(tennis())); err != nil {
		return Court{}, err
	}
	return s.court(&fits[0]), nil
}

// court names a fit's corners as the camera sees them.
func (s *scene) court(f *fit) Court {
	h, middle := f.toPixels, f.pattern.middle()
	if _, towards := h.slopes(middle); towards.Y < 0 {
		h = h.times(homography{1, 0, 0, 0, -1, Length, 0, 0, 1})
	}
	if right, towards := h.slopes(middle); right.cross(towards) < 0 {
		h = h.times(homography{-1, 0, Width, 0, 1, 0, 0, 0, 1})
	}
	const steps = 20
	inside := 0
	for i := range steps * steps {
		p := h.apply(Point{(float64(i%steps) + 0.5) * Width / steps, (float64(i/steps) + 0.5) * Length / steps})
		if p.X >= 0 && p.Y >= 0 && p.X < s.width && p.Y < s.height {
			inside++
		}
	}
	return Court{Confidence: f.confidence(), Visible: float64(inside) / (steps * steps)}.placed(h)
}

// Verify reports whether a picture still shows the court where it was.
func (c Court) Verify(img Image) bool {
	moved, err := c.Refine(img)
	return err == nil && moved.Corners.Distance(c.Corners) < 0.005*float64(max(img.Width, img.Height))
}

// Refine fits the court again in a picture where it has moved a little.
func (c Court) Refine(img Image) (Court, error) {
	if err := img.check(); err != nil {
		return Court{}, err
	}
	var area image.Rectangle
	for _, p := range c.Corners.Points() {
		x, y := int(math.Max(-1, math.Min(p.X, float64(img.Width)))), int(math.Max(-1, math.Min(p.Y, float64(img.Height))))
		area = area.Union(image.Rect(x, y, x+1, y+1))
	}
	s := newScene(img, area.Inset(-img.Width/50).Intersect(image.Rect(0, 0, img.Width, img.Height)))
	p := badminton()
	f := s.measure(p, s.settle(p, c.toPixels, s.strokes, 6, 4, 2, 1, 1), s.strokes)
	if err := s.judge([]fit{f}, nil); err != nil {
		return Court{}, err
	}
	return s.court(&f), nil
}
