package damage

import "math"

// A point is millimetres along the axes of an organ's array.
type point [3]float64

func (p point) plus(q point) point    { return point{p[0] + q[0], p[1] + q[1], p[2] + q[2]} }
func (p point) minus(q point) point   { return p.plus(q.times(-1)) }
func (p point) times(f float64) point { return point{p[0] * f, p[1] * f, p[2] * f} }
func (p point) dot(q point) float64   { return p[0]*q[0] + p[1]*q[1] + p[2]*q[2] }

func (o *organ) place(at [3]int) point {
	return point{float64(at[0]) * o.Spacing[0], float64(at[1]) * o.Spacing[1], float64(at[2]) * o.Spacing[2]}
}

func (o *organ) centre() point { return o.place(o.bounds.Min).plus(o.place(o.bounds.Max)).times(0.5) }

// label returns that of a voxel, and the background's outside the array.
func (o *organ) label(at [3]int) uint8 {
	for axis, i := range at {
		if i < 0 || i >= o.Dims[axis] {
			return 0
		}
	}
	return o.Data[at[0]+o.Dims[0]*(at[1]+o.Dims[1]*at[2])]
}

// direction returns a random vector of length 1.
func (o *organ) direction() point {
	p := point{o.rng.NormFloat64(), o.rng.NormFloat64(), o.rng.NormFloat64()}
	return p.times(1 / math.Sqrt(p.dot(p)))
}

// voxel returns a random one of the foreground.
func (o *organ) voxel() (at [3]int) {
	for {
		for axis, n := range o.bounds.Dims() {
			at[axis] = o.bounds.Min[axis] + o.rng.IntN(n)
		}
		if o.label(at) != 0 {
			return at
		}
	}
}
