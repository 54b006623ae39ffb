package court

import "math"

// A lens undoes the barrel distortion of a wide-angle camera, by Fitzgibbon's
// division model. Its zero value changes nothing.
type lens struct {
	// bend is 0 where straight lines stay straight, and about 0.3 for an action camera.
	bend   float64
	middle Point
	radius Point // of the ellipse that stays in place, in pixels
}

// The bends that are tried.
const maxBend, bendStep = 0.36, 0.03

func (l lens) squaredRadius(p Point) float64 {
	x, y := (p.X-l.middle.X)/l.radius.X, (p.Y-l.middle.Y)/l.radius.Y
	return x*x + y*y
}

// straighten returns where a pinhole camera would show a pixel.
func (l lens) straighten(p Point) Point {
	if l.bend == 0 {
		return p
	}
	return l.middle.towards(p, (1-l.bend)/max(1-l.bend*l.squaredRadius(p), 1e-6))
}

// distort is the inverse of straighten.
func (l lens) distort(p Point) Point {
	if l.bend == 0 {
		return p
	}
	k := 1 - l.bend
	return l.middle.towards(p, 2/(k+math.Sqrt(k*k+4*l.bend*l.squaredRadius(p))))
}

// span returns how long a straightened segment is in the picture. By this
// measure, no bend gains from stretching the picture.
func (l lens) span(s *segment) float64 { return l.distort(s.a).Distance(l.distort(s.b)) }

// bent returns the scene as it is once a lens of the given bend is undone.
func (s *scene) bent(bend float64) *scene {
	out := *s
	out.lens.bend, out.lines = bend, nil
	out.strokes = make([]segment, len(s.traced))
	for i, t := range s.traced {
		out.strokes[i] = between(out.lens.straighten(t.a), out.lens.straighten(t.b))
	}
	return &out
}

// likelyBend returns the bend that joins the strokes into the longest lines.
func (s *scene) likelyBend() (bend float64) {
	few := *s
	few.traced = s.traced[:min(len(s.traced), maxSeeds)]
	best := 0.0
	for b := 0.0; b <= maxBend; b += bendStep {
		trial, sum := few.bent(b), 0.0
		for _, l := range join(trial.strokes, s.tolerance) {
			length := l.weight() * trial.lens.span(&l.segment) / l.length
			sum += length * length
		}
		if sum > best {
			bend, best = b, sum
		}
	}
	return bend
}

// focus adjusts the lens for as long as that improves a fit.
func (f *fit) focus() fit {
	best := *f
	for _, step := range [...]float64{bendStep, -bendStep, bendStep / 2, -bendStep / 2, bendStep / 4, -bendStep / 4} {
		for bend := best.scene.lens.bend + step; bend >= 0 && bend <= maxBend; bend += step {
			s := f.scene.bent(bend)
			next := s.measure(f.pattern, s.settle(f.pattern, best.toPixels, s.strokes, 4, 2, 1.5, 1), s.strokes)
			if next.score <= best.score+minGain*best.seen {
				break
			}
			best = next
		}
	}
	return best
}

// minGain is the share of line that a step of bend must add: a pinhole is the likelier camera.
const minGain = 0.005
