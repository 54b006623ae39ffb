package maskqc

import (
	"fmt"
	"slices"
	"strings"

	"toolq/toolsets/maskqc/metrics"
)

// The lower ends of the bands, in Dice. An IoU is judged by the Dice of the
// same overlap, so that both metrics come to the same verdict.
const (
	highDice     = 0.85
	moderateDice = 0.70
	lowDice      = 0.50
)

const (
	// A class is bad if its Dice is classGap under the foreground's, and is either
	// under moderateDice or lost to another label. Thin classes score lower anyway.
	classGap = 0.2
	// A class is mislabelled if this share of the model's voxels of it has one other label in the mask.
	mislabelledShare = 0.25
)

// What can be wrong with a class.
const (
	faultMislabelled = "mislabelled"
	faultMissing     = "missing"
	faultUnexpected  = "unexpected"
	faultMisshapen   = "misshapen"
)

// BadClass is a class that agrees far less than the foreground does.
type BadClass struct {
	Class string `json:"class"`
	Fault string `json:"fault"`
	// LabelledAs is what the mask has in the place of a mislabelled class.
	LabelledAs string `json:"labelled_as,omitempty"`
}

func (c comparison) badClasses() (bad []BadClass) {
	limit := c.Overlap(metrics.Foreground).Dice() - classGap
	for label := 1; label < len(c.classes); label++ {
		o := c.Overlap(label)
		if o.Dice() >= limit {
			continue
		}
		var rival, taken int
		for other := 1; other < len(c.classes); other++ {
			if n := c.Shared(other, label); other != label && n > taken {
				rival, taken = other, n
			}
		}
		b := BadClass{Class: c.classes[label], Fault: faultMisshapen}
		switch {
		case o.B == 0:
			b.Fault = faultUnexpected
		case float64(taken) >= mislabelledShare*float64(o.B):
			b.Fault, b.LabelledAs = faultMislabelled, c.classes[rival]
		case o.A == 0:
			b.Fault = faultMissing
		case o.Dice() >= moderateDice:
			continue
		}
		bad = append(bad, b)
	}
	return bad
}

func (c comparison) interpret(r Result) string {
	o := c.Overlap(metrics.Foreground)
	if o.B == 0 {
		return "Very low agreement - the model finds no organ in this scan. Check the task and the scan, then the mask."
	}
	level, advice := band(o.Dice())
	overall := fmt.Sprintf("%s agreement - %s", strings.ToUpper(level[:1])+level[1:], advice)
	switch {
	case !r.HigherIsBetter:
		overall = fmt.Sprintf("The mask's surface is %.2f mm (%s) from the reconstruction's; lower is better. "+
			"Distances have no bands: compare it with other masks of this task, and with the size of a voxel.", *r.Score, r.Metric)
	case len(r.BadClasses) > 0:
		overall = fmt.Sprintf("qc_score does not show this, since it compares the whole foreground, whose overlap is %s.", level)
	}
	if len(r.BadClasses) == 0 {
		return overall
	}
	return fmt.Sprintf("Review the classes - %s. %s", describe(r.BadClasses), overall)
}

func band(dice float64) (level, advice string) {
	switch dice = *rounded(dice); {
	case dice >= highDice:
		return "high", "the mask matches what the model reconstructs."
	case dice >= moderateDice:
		return "moderate", "parts of the mask differ from what the model reconstructs. Look at the worst slices."
	case dice >= lowDice:
		return "low", "the mask probably has real errors. Review it."
	}
	return "very low", "the mask is probably wrong. Do not use it without review."
}

func describe(bad []BadClass) string {
	var faults []string
	told := map[BadClass]bool{}
	for i, b := range bad {
		mirror := BadClass{Class: b.LabelledAs, Fault: faultMislabelled, LabelledAs: b.Class}
		switch {
		case told[b]:
		case slices.Contains(bad[i:], mirror):
			told[mirror] = true
			faults = append(faults, fmt.Sprintf("the labels of %s and %s look swapped", b.Class, b.LabelledAs))
		case b.Fault == faultMislabelled:
			faults = append(faults, fmt.Sprintf("much of %s is labelled as %s", b.Class, b.LabelledAs))
		case b.Fault == faultMissing:
			faults = append(faults, b.Class+" is missing from the mask")
		case b.Fault == faultUnexpected:
			faults = append(faults, "the model finds no "+b.Class)
		default:
			faults = append(faults, b.Class+" agrees poorly")
		}
	}
	return strings.Join(faults, "; ")
}
