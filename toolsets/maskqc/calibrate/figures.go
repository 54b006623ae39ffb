package calibrate

import (
	"math"
	"slices"
	"sort"

	"toolq/job"
	"toolq/toolsets/maskqc/bundle"
)

const (
	// goodDice is the true Dice above which masks are hard to tell apart.
	goodDice = 0.7
	// minPoints is the fewest that a correlation is given for.
	minPoints = 5
)

// Measure sums points up. The caller fills in the source.
func Measure(points []Point) (bundle.Reliability, error) {
	if len(points) < minPoints {
		return bundle.Reliability{}, job.Errorf(job.CodeInvalid, "only %d masks could be scored, and a measurement takes at least %d", len(points), minPoints)
	}
	var totalError float64
	cases := map[string]bool{}
	for _, p := range points {
		totalError += math.Abs(p.Score - p.TrueDice)
		cases[p.Case] = true
	}
	r := bundle.Reliability{
		Spearman: round(spearman(points)), MeanError: round(totalError / float64(len(points))), Volumes: len(cases), Candidates: len(points),
	}
	if good := slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return p.TrueDice <= goodDice }); len(good) >= minPoints {
		r.SpearmanGood = round(spearman(good))
	}
	return r, nil
}

func round(v float64) float64 { return math.Round(v*1e4) / 1e4 }

// spearman returns the correlation of the ranks, or 0 if either side is constant.
func spearman(points []Point) float64 {
	truths, scores := ranks(points, func(p Point) float64 { return p.TrueDice }), ranks(points, func(p Point) float64 { return p.Score })
	var both, first, second float64
	for i, a := range truths {
		b := scores[i]
		both, first, second = both+a*b, first+a*a, second+b*b
	}
	if first*second == 0 {
		return 0
	}
	return both / math.Sqrt(first*second)
}

// ranks returns each point's rank less the mean of all. Ties share theirs.
func ranks(points []Point, value func(Point) float64) []float64 {
	out := make([]float64, len(points))
	for i, p := range points {
		out[i] = value(p)
	}
	sorted := slices.Sorted(slices.Values(out))
	for i, v := range out {
		below := sort.SearchFloat64s(sorted, v)
		through := sort.Search(len(sorted), func(j int) bool { return sorted[j] > v })
		out[i] = float64(below+through-len(sorted)) / 2
	}
	return out
}
