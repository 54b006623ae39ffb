// Package metrics measures how far two masks agree, with MedPy's definitions
// and with distances in millimetres.
package metrics

import (
	"math"
	"slices"

	"toolq/toolsets/maskqc/volume"
)

// Metric is a measure of agreement.
type Metric string

// The metrics. The first two measure overlap, the others the distance between surfaces.
const (
	Dice Metric = "dice"
	IoU  Metric = "iou"
	// HD95 is the 95th percentile of the distances, taken in both directions.
	HD95 Metric = "hd95"
	// ASSD is their mean.
	ASSD Metric = "assd"
)

// HigherIsBetter reports whether the metric measures overlap.
func (m Metric) HigherIsBetter() bool { return m == Dice || m == IoU }

// Overlap counts the voxels of two regions, and those that they share.
type Overlap struct{ A, B, Both int }

// Dice returns the Dice coefficient, which is 1 if both regions are empty.
func (o Overlap) Dice() float64 { return ratio(2*o.Both, o.A+o.B) }

// IoU returns the intersection over the union, which is 1 if both regions are empty.
func (o Overlap) IoU() float64 { return ratio(o.Both, o.A+o.B-o.Both) }

func ratio(part, whole int) float64 {
	if whole == 0 {
		return 1
	}
	return float64(part) / float64(whole)
}

// Pair is two masks on one grid. A distance that it returns is NaN if either
// region is empty.
type Pair struct {
	// Box surrounds the foreground of both masks.
	Box volume.Box

	// a and b are cropped to Box.
	a, b volume.Mask
	// shared counts voxels by their label in a, then in b.
	shared [][]int
	slices []slice
}

type slice struct {
	Overlap
	// unequal counts the voxels whose labels differ.
	unequal int
}

// NewPair counts where two masks of the same dimensions agree.
func NewPair(a, b volume.Mask) *Pair {
	p := &Pair{Box: a.Bounds().Union(b.Bounds())}
	if p.Box.Empty() {
		return p
	}
	p.a, p.b = a.Crop(p.Box), b.Crop(p.Box)
	p.shared = make([][]int, int(max(slices.Max(p.a.Data), slices.Max(p.b.Data)))+1)
	for label := range p.shared {
		p.shared[label] = make([]int, len(p.shared))
	}
	p.slices = make([]slice, p.a.Dims[2])
	for z := range p.slices {
		s, others := &p.slices[z], p.b.Slice(z)
		for i, inA := range p.a.Slice(z) {
			inB := others[i]
			if inA|inB == 0 {
				continue
			}
			p.shared[inA][inB]++
			s.A += int(min(inA, 1))
			s.B += int(min(inB, 1))
			s.Both += int(min(inA, inB, 1))
			s.unequal += int(min(inA^inB, 1))
		}
	}
	return p
}

// Shared counts the voxels that have one label in a and another, or the same,
// in b. The background of both is not counted.
func (p *Pair) Shared(inA, inB int) int {
	if max(inA, inB) >= len(p.shared) {
		return 0
	}
	return p.shared[inA][inB]
}

// Foreground stands for all labels but the background's.
const Foreground = -1

// Overlap returns that of a label, or of the [Foreground].
func (p *Pair) Overlap(label int) (o Overlap) {
	if label == Foreground {
		for _, s := range p.slices {
			o = Overlap{o.A + s.A, o.B + s.B, o.Both + s.Both}
		}
		return o
	}
	for other := range p.shared {
		o.A += p.Shared(label, other)
		o.B += p.Shared(other, label)
	}
	o.Both = p.Shared(label, label)
	return o
}

// Score measures a label, or the [Foreground], in three dimensions.
func (p *Pair) Score(m Metric, label int) float64 {
	return score(m, p.Overlap(label), func() []float64 { return distances(p.a, p.b, label, 3) })
}

// SliceOverlap returns that of the foreground at an index of the third axis within Box.
func (p *Pair) SliceOverlap(z int) Overlap { return p.slices[z-p.Box.Min[2]].Overlap }

// SliceUnequal counts the voxels of a slice within Box whose labels differ.
func (p *Pair) SliceUnequal(z int) int { return p.slices[z-p.Box.Min[2]].unequal }

// SliceScore measures the foreground of a slice within Box, in two dimensions.
func (p *Pair) SliceScore(m Metric, z int) float64 {
	return score(m, p.SliceOverlap(z), func() []float64 {
		flat, at := p.a.Grid, z-p.Box.Min[2]
		flat.Dims[2] = 1
		return distances(volume.Mask{Grid: flat, Data: p.a.Slice(at)}, volume.Mask{Grid: flat, Data: p.b.Slice(at)}, Foreground, 2)
	})
}

func score(m Metric, o Overlap, distances func() []float64) float64 {
	switch {
	case m == Dice:
		return o.Dice()
	case m == IoU:
		return o.IoU()
	case o.A == 0 || o.B == 0:
		return math.NaN()
	case m == HD95:
		return Percentile(distances(), 95)
	}
	var sum float64
	all := distances()
	for _, d := range all {
		sum += d
	}
	return sum / float64(len(all))
}

// Percentile sorts values, of which there must be some, and interpolates
// linearly between them, as NumPy does.
func Percentile(values []float64, percent float64) float64 {
	slices.Sort(values)
	whole, part := math.Modf(percent / 100 * float64(len(values)-1))
	below := values[int(whole)]
	return below + part*(values[min(int(whole)+1, len(values)-1)]-below)
}
