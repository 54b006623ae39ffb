package catalog

import "toolq/toolsets/clincalc/rule"

var _ = register(curb65)

func curb65() rule.Calculator {
	return rule.Calculator{
		Name:    "curb65",
		Title:   "CURB-65",
		Purpose: "Severity of community-acquired pneumonia in adults.",
		Unit:    "out of 5",
		Tags:    []string{"acute-medicine", "respiratory", "infectious-diseases", "severity"},
		Sources: []string{"Lim WS, van der Eerden MM, Laing R, et al. Thorax 58(5):377-382 (2003), doi:10.1136/thorax.58.5.377"},
		Licence: rule.Published(),
		Inputs: []rule.Input{
			rule.Flag("confusion", "New confusion").Worth(1),
			rule.Number("urea_mmol_l", "Serum urea, not BUN").Of(urea).AtLeast(0).Scored(rule.Points(0).Above(7, 1)).As("urea_gt_7_mmol_l"),
			rule.Number("respiratory_rate", "Respiratory rate").In("breaths/min").AtLeast(0).Usually(3, 90).
				Scored(rule.Points(0).From(30, 1)).As("respiratory_rate_ge_30"),
			rule.Number("systolic_bp", "Systolic pressure").Of(bloodPressure).AtLeast(0),
			rule.Number("diastolic_bp", "Diastolic pressure").Of(bloodPressure).AtLeast(0),
			age(0, 120).Scored(rule.Points(0).From(65, 1)).As("age_ge_65"),
		},
		Rule: func(s *rule.Sheet) any {
			querySwappedPressures(s)
			if s.Number("age") < 16 {
				s.Warnf("the score was derived in adults.")
			}
			hypotension := rule.OneIf(s.Number("systolic_bp") < 90 || s.Number("diastolic_bp") <= 60)
			score := s.Total(s.Itemise() + s.Item("low_blood_pressure", hypotension))
			s.Classify("risk_band", score,
				rule.UpTo(1, "low", "Low risk of death: treatment at home may be suitable."),
				rule.UpTo(2, "intermediate", "Intermediate risk of death: consider hospital care."),
				rule.Otherwise("high", "High risk of death: treat in hospital, and consider critical care."))
			return score
		},
	}
}
