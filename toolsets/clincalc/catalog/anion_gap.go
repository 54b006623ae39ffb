package catalog

import "toolq/toolsets/clincalc/rule"

var _ = register(anionGap)

func anionGap() rule.Calculator {
	return rule.Calculator{
		Name:    "anion_gap",
		Title:   "Anion gap",
		Purpose: "Serum anion gap in metabolic acidosis, optionally corrected for albumin.",
		Unit:    "mmol/L",
		Tags:    []string{"acute-medicine", "nephrology"},
		Sources: []string{
			"Emmett M, Narins RG. Medicine (Baltimore) 56(1):38-54 (1977)",
			"Figge J, Jabor A, Kazda A, Fencl V. Crit Care Med 26(11):1807-1810 (1998)",
		},
		Licence: rule.Published(),
		Inputs: []rule.Input{
			serumSodium("sodium_mmol_l").Between(80, 220),
			rule.Number("chloride_mmol_l", "Serum chloride").In(mmolPerL).Between(50, 160),
			rule.Number("bicarbonate_mmol_l", "Serum bicarbonate").In(mmolPerL).Between(1, 60),
			rule.Number("potassium_mmol_l", "Counted if given").In(mmolPerL).Between(1, 10).Optional(),
			rule.Number("albumin_g_l", "Corrects the gap if given").Of(albumin).Between(5, 70).Optional(),
		},
		Rule: func(s *rule.Sheet) any {
			gap := s.Number("sodium_mmol_l") + s.NumberOr("potassium_mmol_l", 0) - s.Number("chloride_mmol_l") - s.Number("bicarbonate_mmol_l")
			result := s.ShowRounded("anion_gap_mmol_l", gap, 1)
			s.Show("includes_potassium", s.Given("potassium_mmol_l"))
			s.Show("unit", mmolPerL)
			if s.Given("albumin_g_l") {
				s.Sayf("That is corrected for albumin, from %v.", result)
				result = s.ShowRounded("albumin_corrected_anion_gap_mmol_l", gap+0.25*(40-s.Number("albumin_g_l")), 1)
			}
			s.Say("A typical range is 8 to 12 without potassium and 12 to 16 with it, but analysers differ: use the laboratory's own.")
			return result
		},
	}
}
