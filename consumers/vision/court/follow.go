package court

import (
	"image"
	"math"
)

// Shares of the picture's longer side.
const (
	maxSlip = 0.005 // how far a court may be from its place, and still be there
	maxMove = 0.02  // how far Refine looks
)

// Verify reports whether a picture still shows the court where it was, to half
// a percent of the picture's size.
func (c Court) Verify(img Image) bool {
	f, err := c.refit(img)
	if err != nil {
		return false
	}
	return f.distance(&fit{toPixels: c.toPixels}) < maxSlip*f.scene.size()
}

// Refine fits the court again in a picture where it has moved by up to 2% of
// the picture's size. After a [Refusal], [Find] may still find it.
func (c Court) Refine(img Image) (Court, error) {
	f, err := c.refit(img)
	if err != nil {
		return Court{}, err
	}
	return f.court(), nil
}

func (c Court) refit(img Image) (*fit, error) {
	if err := img.check(); err != nil {
		return nil, err
	}
	area := c.area(img)
	if area.Empty() {
		return nil, ErrNoLines
	}
	s, p := newScene(img, area), badminton()
	if c.lens.bend > 0 {
		s.lens = c.lens
		s = s.bent(c.lens.bend)
	}
	h := s.align(p, c.toPixels)
	f := s.measure(p, s.settle(p, h, s.strokes, 3, 2, 1.5, 1, 1), s.strokes)
	if f.confidence() < keptConfidence*c.Confidence {
		return nil, ErrTooLittle
	}
	return &f, judge([]fit{f})
}

// keptConfidence is the share of a court's confidence that survives players
// standing on its lines. A fit that has slipped onto the wrong lines keeps less.
const keptConfidence = 0.7

// area returns the part of a picture in which the court is looked for.
func (c Court) area(img Image) (area image.Rectangle) {
	margin := int(1.5*maxMove*float64(max(img.Width, img.Height))) + minRows
	corners := badminton().corners()
	for i, corner := range corners {
		for share := 0.0; share < 1; share += 0.25 { // a lens may bow the sides
			p := c.Pixels(corner.towards(corners[(i+1)%4], share))
			x, y := int(min(max(p.X, 0), float64(img.Width))), int(min(max(p.Y, 0), float64(img.Height)))
			area = area.Union(image.Rect(x-margin, y-margin, x+margin, y+margin))
		}
	}
	return area.Intersect(img.bounds())
}

// align shifts the pattern to where it meets the most of the long strokes. A
// fit alone would settle on whichever line of a pair is nearer.
func (s *scene) align(p *pattern, h homography) homography {
	var best Point
	o, step, most := s.project(p, &h), 1.5*s.tolerance, 0.0
	reach := step * math.Ceil(maxMove*s.size()/step)
	for y := -reach; y <= reach; y += step {
		for x := -reach; x <= reach; x += step {
			shift, met := Point{x, y}, 0.0
			for _, t := range s.strokes[:min(len(s.strokes), maxLines)] {
				t.a, t.b = t.a.sub(shift), t.b.sub(shift)
				if k := o.match(&t, 2); k >= 0 {
					met += t.length * (1 - o[k].gap(&t)/(4*o[k].tolerance))
				}
			}
			if met > most {
				best, most = shift, met
			}
		}
	}
	return homography{1, 0, best.X, 0, 1, best.Y, 0, 0, 1}.times(h)
}
