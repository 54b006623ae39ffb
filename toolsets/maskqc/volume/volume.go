// Package volume holds three-dimensional images in memory, and knows where
// their voxels lie in the patient.
package volume

import (
	"fmt"
	"math"
)

// Affine maps a voxel's indices (i, j, k, 1) to millimetres towards the
// patient's right, front and head.
type Affine [3][4]float64

// Apply returns the position of a point given in voxel indices.
func (a Affine) Apply(index [3]float64) (position [3]float64) {
	for r, row := range a {
		position[r] = row[0]*index[0] + row[1]*index[1] + row[2]*index[2] + row[3]
	}
	return position
}

// Step returns the length of one step along an axis of the array.
func (a Affine) Step(axis int) float64 {
	return math.Sqrt(a[0][axis]*a[0][axis] + a[1][axis]*a[1][axis] + a[2][axis]*a[2][axis])
}

// Grid is the geometry of a volume.
type Grid struct {
	Dims [3]int
	// Spacing is the size of a voxel along each axis, in millimetres.
	Spacing [3]float64
	Affine  Affine
}

// NewGrid returns a grid in RAS order whose first voxel lies at the origin.
func NewGrid(dims [3]int, spacing [3]float64) Grid {
	g := Grid{Dims: dims, Spacing: spacing}
	for axis, step := range spacing {
		g.Affine[axis][axis] = step
	}
	return g
}

// Len returns the number of voxels.
func (g Grid) Len() int { return g.Dims[0] * g.Dims[1] * g.Dims[2] }

// Index returns the place of a voxel in a volume's data. The first axis is the fastest.
func (g Grid) Index(x, y, z int) int { return x + g.Dims[0]*(y+g.Dims[1]*z) }

// String describes the grid, as in "36×50×36 voxels of 1×1×1 mm (RAS)".
func (g Grid) String() string {
	return fmt.Sprintf("%d×%d×%d voxels of %.4g×%.4g×%.4g mm (%s)",
		g.Dims[0], g.Dims[1], g.Dims[2], g.Spacing[0], g.Spacing[1], g.Spacing[2], g.Orientation())
}

// Offset returns the largest distance, in millimetres, between a voxel of g and
// the voxel of other that has the same indices.
func (g Grid) Offset(other Grid) (largest float64) {
	for corner := range 8 {
		var index [3]float64
		for axis, n := range g.Dims {
			index[axis] = float64((corner >> axis & 1) * (n - 1))
		}
		p, q := g.Affine.Apply(index), other.Affine.Apply(index)
		largest = max(largest, math.Hypot(math.Hypot(p[0]-q[0], p[1]-q[1]), p[2]-q[2]))
	}
	return largest
}

// Voxel is what a volume can hold.
type Voxel interface{ float32 | uint8 }

// Volume is a value for each voxel of a grid. Copies share their data.
type Volume[T Voxel] struct {
	Grid
	Data []T
}

// Scan is a volume of intensities.
type Scan = Volume[float32]

// Mask is a volume of labels, with 0 for the background.
type Mask = Volume[uint8]

// New returns a volume of zeros.
func New[T Voxel](g Grid) Volume[T] { return Volume[T]{Grid: g, Data: make([]T, g.Len())} }

// At returns one voxel.
func (v Volume[T]) At(x, y, z int) T { return v.Data[v.Index(x, y, z)] }

// Slice returns the voxels that have the index z on the third axis.
func (v Volume[T]) Slice(z int) []T { return v.Data[v.Index(0, 0, z):v.Index(0, 0, z+1)] }

// Box is the voxels from Min up to, but without, Max.
type Box struct{ Min, Max [3]int }

// Empty reports whether the box holds no voxel.
func (b Box) Empty() bool {
	return b.Min[0] >= b.Max[0] || b.Min[1] >= b.Max[1] || b.Min[2] >= b.Max[2]
}

// Dims returns the box's size along each axis.
func (b Box) Dims() [3]int {
	return [3]int{b.Max[0] - b.Min[0], b.Max[1] - b.Min[1], b.Max[2] - b.Min[2]}
}

// Union returns the smallest box that holds both.
func (b Box) Union(other Box) Box {
	switch {
	case b.Empty():
		return other
	case other.Empty():
		return b
	}
	for axis := range 3 {
		b.Min[axis], b.Max[axis] = min(b.Min[axis], other.Min[axis]), max(b.Max[axis], other.Max[axis])
	}
	return b
}

// Bounds returns the smallest box around the voxels above zero.
func (v Volume[T]) Bounds() (b Box) {
	for z := range v.Dims[2] {
		for y := range v.Dims[1] {
			row := v.Data[v.Index(0, y, z):][:v.Dims[0]]
			first, end := 0, len(row)
			for first < end && row[first] <= 0 {
				first++
			}
			for first < end && row[end-1] <= 0 {
				end--
			}
			if first < end {
				b = b.Union(Box{Min: [3]int{first, y, z}, Max: [3]int{end, y + 1, z + 1}})
			}
		}
	}
	return b
}

// Crop returns a copy of the voxels in a box, which stay where they are in the patient.
func (v Volume[T]) Crop(b Box) Volume[T] {
	g := v.Grid
	g.Dims = b.Dims()
	for r, origin := range v.Affine.Apply([3]float64{float64(b.Min[0]), float64(b.Min[1]), float64(b.Min[2])}) {
		g.Affine[r][3] = origin
	}
	out := New[T](g)
	for z := range g.Dims[2] {
		for y := range g.Dims[1] {
			copy(out.Data[g.Index(0, y, z):][:g.Dims[0]], v.Data[v.Index(b.Min[0], b.Min[1]+y, b.Min[2]+z):])
		}
	}
	return out
}
