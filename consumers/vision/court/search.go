package court

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
)

// Bounds on the search's cost.
const (
	maxQuads   = 1000
	maxGuesses = 120 // fitted to the lines
	maxFits    = 10  // fitted to every stroke
)

// quads yields the convex figures that four lines enclose, best lines first.
func quads(lines []line) iter.Seq[[4]Point] {
	var (
		meets    [maxLines]uint64
		crossing [maxLines][maxLines]Point
	)
	for i := range lines {
		for j := range i {
			if p, ok := lines[i].meets(&lines[j]); ok {
				meets[i], meets[j] = meets[i]|1<<j, meets[j]|1<<i
				crossing[i][j], crossing[j][i] = p, p
			}
		}
	}
	return func(yield func([4]Point) bool) {
		count := 0
		for a := range lines {
			for b := range a {
				common := meets[a] & meets[b] & (1<<a - 1)
				for c := range members(common) {
					for d := range members(common & (1<<c - 1)) {
						q := [4]Point{crossing[a][c], crossing[b][c], crossing[b][d], crossing[a][d]}
						if !convex(q) {
							continue
						}
						if count++; count > maxQuads || !yield(q) {
							return
						}
					}
				}
			}
		}
	}
}

func members(set uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; set != 0 && yield(bits.TrailingZeros64(set)); set &= set - 1 {
		}
	}
}

// convex reports whether q is convex, and has no side too short to measure by.
func convex(q [4]Point) bool {
	const minSide = 3 // pixels
	turns := 0
	for i := range q {
		side := q[(i+1)%4].sub(q[i])
		if side.dot(side) < minSide*minSide {
			return false
		}
		if side.cross(q[(i+2)%4].sub(q[i])) > 0 {
			turns++
		}
	}
	return turns%4 == 0
}

// A rung is a line that is parallel, on the floor, to two sides of a quad.
// Those sides are at 0 and 1.
type rung struct {
	line      int
	at, slack float64
	weight    float64
}

// rungs appends the lines on which one coordinate of the unit square is constant.
func (s *scene) rungs(out []rung, toSquare *homography, axis int) []rung {
	row := toSquare[3*axis:][:3]
	for i := range s.lines {
		l := &s.lines[i]
		mid := l.a.towards(l.b, 0.5)
		if toSquare.depth(l.a) <= 0 || toSquare.depth(l.b) <= 0 {
			continue
		}
		w := toSquare.depth(mid)
		at := (row[0]*mid.X + row[1]*mid.Y + row[2]) / w
		normal := Point{row[0] - at*toSquare[6], row[1] - at*toSquare[7]}
		size := normal.norm()
		// A quad's errors grow with the distance from it.
		slack := s.tolerance * (1 + max(0, math.Abs(at-0.5)-0.5)/2)
		if math.Abs(normal.dot(l.along))*l.length/2 < size*min(slack, 3*s.tolerance) {
			out = append(out, rung{i, at, slack * size / w, l.weight()})
		}
	}
	return out
}

// A reading takes the two sides of a quad for two of a pattern's parallel lines.
type reading struct {
	origin, size float64 // of the quad, in metres
	lines        uint64  // those that then fall on the pattern
	key          uint64  // the same for readings that name the same lines alike
	weight       float64
}

// readings appends the best ways to lay the rungs on lines at the given positions.
func readings(out []reading, rungs []rung, positions []float64) []reading {
	const nearBest = 0.85
	maxSlack, best := (positions[1]-positions[0])/2, 0.0
	for j := range positions {
		for i := range j {
			r := reading{origin: positions[i], size: positions[j] - positions[i]}
			var taken uint
			for _, g := range rungs {
				at, slack := r.origin+g.at*r.size, min(g.slack*r.size+paintWidth/2, maxSlack)
				if at < -slack || at > positions[len(positions)-1]+slack {
					continue
				}
				for k, position := range positions {
					if math.Abs(at-position) < slack && taken&(1<<k) == 0 {
						taken |= 1 << k
						r.lines |= 1 << g.line
						r.key |= uint64(g.line+1) << (6 * k)
						r.weight += g.weight
					}
				}
			}
			if r.weight >= nearBest*best {
				out, best = append(out, r), max(best, r.weight)
			}
		}
	}
	mirror := func(key uint64) (m uint64) {
		for range positions {
			m, key = m<<6|key&63, key>>6
		}
		return m
	}
	out = slices.DeleteFunc(out, func(r reading) bool { return r.weight < nearBest*best })
	for i := range out {
		out[i].key = min(out[i].key, mirror(out[i].key))
	}
	return out
}

// A guess is a way to lay a pattern on the picture.
type guess struct {
	toPixels homography
	weight   float64
}

// guesses tries the pattern on every quad. Seen from above, a quad's two
// directions are separate problems, so each costs a few comparisons instead of
// one trial for every pair of answers.
func (s *scene) guesses(p *pattern) []guess {
	const minLines = 6 // any four fit
	var (
		all           []guess
		seen          = map[[2]uint64]bool{}
		rungs         [2][]rung
		along, across []reading
	)
	for q := range quads(s.lines) {
		toPixels := fromSquare(q)
		toSquare := toPixels.inverse()
		rungs[0], rungs[1] = s.rungs(rungs[0][:0], &toSquare, 0), s.rungs(rungs[1][:0], &toSquare, 1)
		if len(rungs[0])+len(rungs[1]) < minLines {
			continue
		}
		for axis := range rungs {
			along, across = readings(along[:0], rungs[axis], p.xs), readings(across[:0], rungs[1-axis], p.ys)
			for _, x := range along {
				for _, y := range across {
					key := [2]uint64{x.key, y.key}
					if bits.OnesCount64(x.lines|y.lines) < minLines || seen[key] {
						continue
					}
					h := toPixels.times(homography{1 / x.size, 0, -x.origin / x.size, 0, 1 / y.size, -y.origin / y.size, 0, 0, 1})
					if s.plausible(&h) {
						seen[key] = true
						all = append(all, guess{h, x.weight + y.weight})
					}
				}
			}
			toPixels = toPixels.times(homography{0, 1, 0, 1, 0, 0, 0, 0, 1})
		}
	}
	slices.SortFunc(all, func(a, b guess) int { return cmp.Compare(b.weight, a.weight) })
	return all[:min(len(all), maxGuesses)]
}

// plausible reports whether an upright camera with some lens could see a floor
// this way. It leaves room for a picture that was cropped or stretched.
func (s *scene) plausible(h *homography) bool {
	const (
		widest, longest = 0.3, 10.0 // focal lengths, in picture sizes
		minAspect       = 0.7       // of a square metre, as the camera would have to see it
		maxLean         = 0.4       // the sine of the camera's roll
	)
	u := Point{h[0] - s.width/2*h[6], h[3] - s.height/2*h[6]}
	v := Point{h[1] - s.width/2*h[7], h[4] - s.height/2*h[7]}
	for f := widest * s.size(); f < longest*s.size(); f *= 1.25 {
		// The floor's axes in the camera's space are (u, uz) and (v, vz).
		uz, vz := f*h[6], f*h[7]
		nx, ny, nz := u.Y*vz-uz*v.Y, uz*v.X-u.X*vz, u.cross(v)
		area := math.Sqrt(nx*nx + ny*ny + nz*nz)
		if area*(1+minAspect*minAspect) < minAspect*(u.dot(u)+uz*uz+v.dot(v)+vz*vz) {
			continue
		}
		down := math.Copysign(1, nx*(h[2]-s.width/2*h[8])+ny*(h[5]-s.height/2*h[8])+nz*f*h[8])
		if math.Abs(nx) < maxLean*area && ny*down > -maxLean*area/2 {
			return true
		}
	}
	return false
}

// search returns the ways in which the pattern fits the scene, best first.
func (s *scene) search(p *pattern) []fit {
	lines := make([]segment, len(s.lines))
	for i, l := range s.lines {
		lines[i] = l.segment
	}
	var rough, fits []fit
	for _, g := range s.guesses(p) {
		h := s.settle(p, g.toPixels, lines, 2, 1.5)
		rough = append(rough, s.measure(p, h, s.strokes[:min(len(s.strokes), 2*maxSeeds)]))
	}
	slices.SortStableFunc(rough, byScore)
	for i, f := range rough {
		if len(fits) == maxFits {
			break
		}
		if slices.ContainsFunc(rough[:i], func(g fit) bool { return f.distance(&g) < s.tolerance }) {
			continue
		}
		if h := s.settle(p, f.toPixels, s.strokes, 3, 2, 1.5, 1, 1); s.plausible(&h) {
			fits = append(fits, s.measure(p, h, s.strokes))
		}
	}
	slices.SortStableFunc(fits, byScore)
	return fits
}

func byScore(a, b fit) int { return cmp.Compare(b.score, a.score) }
