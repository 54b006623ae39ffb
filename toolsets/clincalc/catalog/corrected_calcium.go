package catalog

import (
	"fmt"

	"toolq/toolsets/clincalc/rule"
)

var _ = register(correctedCalcium)

func correctedCalcium() rule.Calculator {
	return rule.Calculator{
		Name:    "corrected_calcium",
		Title:   "Corrected calcium",
		Purpose: "Total serum calcium adjusted for albumin (Payne), in the unit given.",
		Tags:    []string{"primary-care", "endocrinology"},
		Sources: []string{"Payne RB, Little AJ, Williams RB, Milner JR. Br Med J 4(5893):643-646 (1973), doi:10.1136/bmj.4.5893.643"},
		Licence: rule.Published(),
		Inputs: []rule.Input{
			rule.Measured("calcium", "Total serum calcium", calcium).Positive(),
			rule.UnitOf("calcium", mmolPerL, mgPerDL),
			serumAlbumin(),
			rule.UnitOf("albumin", gPerL, gPerDL),
		},
		Check: func(s *rule.Sheet) {
			if a := s.In("albumin", gPerL); a < 10 || a > 70 {
				s.Reject("albumin", "must be from 10 to 70 g/L (1 to 7 g/dL), not %s", s.Describe("albumin"))
			}
		},
		Rule: func(s *rule.Sheet) any {
			unit := s.Choice("calcium_unit")
			perGram := rule.Pick(s, "calcium_unit", 0.02, 0.08)
			shortfall := 40 - s.Item("albumin_g_l", s.In("albumin", gPerL))
			s.Show("unit", unit)
			s.Show("formula", fmt.Sprintf("calcium + %v x (40 - albumin in g/L)", perGram))
			s.Sayf("That is in %s; a typical range is %s, but use the laboratory's own. Ionised calcium is more reliable in the very ill.",
				unit, rule.Pick(s, "calcium_unit", "2.2 to 2.6", "8.5 to 10.5"))
			return rule.Round(s.Number("calcium")+perGram*shortfall, 2)
		},
	}
}
