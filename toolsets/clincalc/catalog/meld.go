package catalog

import (
	"math"

	"toolq/toolsets/clincalc/rule"
)

var _ = register(meld)

func meld() rule.Calculator {
	return rule.Calculator{
		Name:    "meld",
		Title:   "MELD",
		Purpose: "Three-month mortality in end-stage liver disease: the original score, without sodium.",
		Unit:    "out of 40",
		Tags:    []string{"hepatology", "prognostic"},
		Sources: []string{"Kamath PS, Wiesner RH, Malinchoc M, et al. Hepatology 33(2):464-470 (2001), doi:10.1053/jhep.2001.22172"},
		Licence: rule.Published(),
		Inputs: []rule.Input{
			serumBilirubin().Positive(),
			rule.UnitOf("bilirubin", mgPerDL, umolPerL),
			serumCreatinine().Positive(),
			rule.UnitOf("creatinine", mgPerDL, umolPerL),
			inr(),
			rule.Flag("dialysis_twice_past_week", "Or 24 hours of continuous dialysis"),
		},
		Rule: func(s *rule.Sheet) any {
			const creatinineCap = 4
			renal := min(max(s.In("creatinine", mgPerDL), 1), creatinineCap)
			if s.Is("dialysis_twice_past_week") {
				renal = creatinineCap
			}
			raw := 3.78*math.Log(s.Item("bilirubin_mgdl_used", max(s.In("bilirubin", mgPerDL), 1))) +
				11.2*math.Log(s.Item("inr_used", max(s.Number("inr"), 1))) +
				9.57*math.Log(s.Item("creatinine_mgdl_used", renal)) + 6.43
			s.Show("raw_score", raw)
			s.Say("Three-month mortality rises with the score. Transplant programmes now use later versions, such as MELD 3.0.")
			return s.Item("meld_score", min(max(rule.Round(raw, 0), s.Item("score_min", 6)), s.Item("score_max", 40)))
		},
	}
}
