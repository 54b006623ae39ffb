package maskqc

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"toolq/toolsets/maskqc/metrics"
	"toolq/toolsets/maskqc/overlay"
	"toolq/toolsets/maskqc/volume"
)

const (
	maxWorstSlices = 5
	// upwards is the patient's axis that slices are stacked along.
	upwards = 2
)

// Result is that of check_mask. A score is nil where a distance has nothing to be measured to.
type Result struct {
	Task           string              `json:"task"`
	Score          *float64            `json:"qc_score"`
	Metric         metrics.Metric      `json:"metric"`
	HigherIsBetter bool                `json:"higher_is_better"`
	Unit           string              `json:"unit,omitempty"`
	PerClass       map[string]*float64 `json:"per_class"`
	PerClassNote   string              `json:"per_class_note,omitempty"`
	BadClasses     []BadClass          `json:"bad_classes,omitempty"`
	WorstSlices    []SliceScore        `json:"worst_slices"`
	// SliceAxis is the axis of the mask's file, from 0, that a slice's index counts along.
	SliceAxis       int      `json:"slice_axis"`
	WorstSlicesNote string   `json:"worst_slices_note"`
	Interpretation  string   `json:"interpretation"`
	Reconstruction  string   `json:"reconstruction,omitempty"`
	Warnings        []string `json:"warnings,omitempty"`
	Device          string   `json:"device"`
	Steps           int      `json:"num_steps"`
	Seed            uint64   `json:"seed"`
}

// SliceScore is the agreement of the foreground in one axial slice.
type SliceScore struct {
	Position    float64  `json:"slice_position"`
	Index       int      `json:"slice_index"`
	Score       *float64 `json:"score"`
	MaskVoxels  int      `json:"mask_voxels"`
	ModelVoxels int      `json:"reconstruction_voxels"`

	// z is the index in RAS order.
	z int
}

// A comparison is the caller's mask, as the pair's first, and its reconstruction.
type comparison struct {
	*metrics.Pair
	metric  metrics.Metric
	classes []string
	// stored is the grid of the mask's file.
	stored volume.Grid
}

func (c comparison) result() Result {
	r := Result{
		Score: rounded(c.Score(c.metric, metrics.Foreground)), Metric: c.metric, HigherIsBetter: c.metric.HigherIsBetter(),
		PerClass: map[string]*float64{}, WorstSlices: c.worstSlices(), SliceAxis: c.stored.Orientation().Along(upwards),
		WorstSlicesNote: "slice_position runs from 0, the organ's most inferior slice, to 1, its most superior. slice_index counts from 0 along slice_axis of the mask's file. " +
			"Slices with few voxels, near 0 or 1, score badly even in a good mask.",
	}
	if !r.HigherIsBetter {
		r.Unit = "mm"
		r.WorstSlicesNote += " A null score is the worst: only one of the two masks is in that slice."
	}
	if len(c.classes) == 2 {
		r.PerClassNote = fmt.Sprintf("The task has the one class %s, so qc_score is its score.", c.classes[1])
	} else {
		for label := 1; label < len(c.classes); label++ {
			r.PerClass[c.classes[label]] = rounded(c.Score(c.metric, label))
		}
		r.BadClasses = c.badClasses()
	}
	r.Interpretation = c.interpret(r)
	return r
}

// worstSlices looks at every slice that either mask reaches.
func (c comparison) worstSlices() (worst []SliceScore) {
	first, end := c.Box.Min[upwards], c.Box.Max[upwards]
	for z := first; z < end; z++ {
		if o := c.SliceOverlap(z); o.A+o.B > 0 {
			worst = append(worst, SliceScore{
				Position: math.Round(1000*float64(z-first)/float64(max(1, end-1-first))) / 1000, Index: c.storedIndex(z),
				Score: rounded(c.SliceScore(c.metric, z)), MaskVoxels: o.A, ModelVoxels: o.B, z: z,
			})
		}
	}
	slices.SortStableFunc(worst, func(a, b SliceScore) int {
		return cmp.Or(worseFirst(c.metric, a.Score, b.Score), c.SliceUnequal(b.z)-c.SliceUnequal(a.z))
	})
	return worst[:min(len(worst), maxWorstSlices)]
}

// shownSlices are the worst ones and, since those are often slivers, the one
// in which most labels differ.
func (c comparison) shownSlices(worst []SliceScore) (shown []overlay.Slice) {
	most := c.Box.Min[upwards]
	for z := most; z < c.Box.Max[upwards]; z++ {
		if c.SliceUnequal(z) > c.SliceUnequal(most) {
			most = z
		}
	}
	for _, s := range worst {
		score := "none"
		if s.Score != nil {
			score = fmt.Sprintf("%.2f", *s.Score)
		}
		shown = append(shown, overlay.Slice{Z: s.z, Title: fmt.Sprintf("slice %d: %s %s", s.Index, c.metric, score)})
	}
	if c.SliceUnequal(most) > 0 && !slices.ContainsFunc(worst, func(s SliceScore) bool { return s.z == most }) {
		shown = append(shown, overlay.Slice{Z: most, Title: fmt.Sprintf("slice %d: most changed", c.storedIndex(most))})
	}
	return shown
}

func (c comparison) storedIndex(z int) int {
	o := c.stored.Orientation()
	if axis := o.Along(upwards); o[axis].Reversed {
		return c.stored.Dims[axis] - 1 - z
	}
	return z
}

// worseFirst orders scores of a metric. No score at all is the worst.
func worseFirst(m metrics.Metric, a, b *float64) int {
	goodness := func(score *float64) float64 {
		switch {
		case score == nil:
			return math.Inf(-1)
		case m.HigherIsBetter():
			return *score
		}
		return -*score
	}
	return cmp.Compare(goodness(a), goodness(b))
}

func rounded(score float64) *float64 {
	if math.IsNaN(score) {
		return nil
	}
	return new(math.Round(score*1e4) / 1e4)
}
