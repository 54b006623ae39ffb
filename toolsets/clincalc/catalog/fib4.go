package catalog

import (
	"math"

	"toolq/toolsets/clincalc/rule"
)

var _ = register(fib4)

func fib4() rule.Calculator {
	return rule.Calculator{
		Name:    "fib4",
		Title:   "FIB-4",
		Purpose: "Likelihood of advanced liver fibrosis from routine blood tests.",
		Tags:    []string{"primary-care", "hepatology", "screening"},
		Sources: []string{"Sterling RK, Lissen E, Clumeck N, et al. Hepatology 43(6):1317-1325 (2006), doi:10.1002/hep.21178"},
		Licence: rule.Published(),
		Inputs: []rule.Input{
			age(18, 120),
			rule.Number("ast", "Aspartate aminotransferase").Of(transaminase).Positive(),
			rule.Number("alt", "Alanine aminotransferase").Of(transaminase).Positive(),
			platelets().Positive(),
		},
		Rule: func(s *rule.Sheet) any {
			index := s.ShowRounded("fib4_index", s.Number("age")*s.Number("ast")/(s.Number("platelets")*math.Sqrt(s.Number("alt"))), 2)
			low := s.Item("low_risk_cutoff", rule.Points(1.3).From(65, 2).At(s.Number("age")))
			high := s.Item("high_risk_cutoff", 2.67)
			s.Classify("risk", index,
				rule.Below(low, "low", "Advanced fibrosis is unlikely."),
				rule.UpTo(high, "indeterminate", "Indeterminate: a second test, such as elastography, is needed."),
				rule.Otherwise("high", "High risk of advanced fibrosis: consider referral to hepatology."))
			if s.Number("age") < 35 {
				s.Say("The index is unreliable under the age of 35.")
			}
			return index
		},
	}
}
