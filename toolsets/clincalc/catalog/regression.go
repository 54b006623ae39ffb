package catalog

import (
	"math"
	"strings"

	"toolq/toolsets/clincalc/rule"
)

// term is one row of a regression table: beta times its factors, which are
// joined by " * ". A factor is a variable, an input (a flag is 1 or 0), or
// "input=choice", which is 1 or 0. Reference levels have no row.
type term struct {
	beta    float64
	factors string
}

// variables are the derived values that terms may name.
type variables map[string]float64

func (v variables) value(s *rule.Sheet, factor string) float64 {
	if x, ok := v[factor]; ok {
		return x
	}
	if name, choice, ok := strings.Cut(factor, "="); ok {
		return rule.OneIf(s.Choice(name) == choice)
	}
	return s.Number(factor)
}

// predictor returns the sum of the terms.
func predictor(s *rule.Sheet, terms []term, v variables) float64 {
	var sum float64
	for _, t := range terms {
		product := t.beta
		for factor := range strings.SplitSeq(t.factors, " * ") {
			product *= v.value(s, factor)
		}
		sum += product
	}
	return sum
}

// coxModel is a proportional-hazards model of a ten-year risk.
type coxModel struct {
	survival float64
	// mean is the predictor of the patient who has the baseline survival.
	mean       float64
	transforms []transform
	terms      []term
}

// transform defines a variable as a centred fractional polynomial: with
// x = from/divisor it is x^power, times ln x if timesLog, less centre.
type transform struct {
	name, from     string
	divisor, power float64
	timesLog       bool
	centre         float64
}

// percent returns the risk. It adds the model's transforms to v.
func (m *coxModel) percent(s *rule.Sheet, v variables) float64 {
	for _, t := range m.transforms {
		x := v.value(s, t.from) / t.divisor
		y := math.Pow(x, t.power)
		if t.timesLog {
			y *= math.Log(x)
		}
		v[t.name] = y - t.centre
	}
	return 100 * (1 - math.Pow(m.survival, math.Exp(predictor(s, m.terms, v)-m.mean)))
}
