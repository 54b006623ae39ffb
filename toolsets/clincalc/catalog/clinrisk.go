package catalog

import "toolq/toolsets/clincalc/rule"

// QRISK3 and QFracture share the inputs and cautions below.

func ethnicity() rule.Input {
	return rule.Choice("ethnicity", "", "white_or_not_stated", "indian", "pakistani", "bangladeshi",
		"other_asian", "black_caribbean", "black_african", "chinese", "other_ethnic_group")
}

func smoking() rule.Input {
	return rule.Choice("smoking", "Cigarettes a day: light under 10, moderate 10-19, heavy 20 or more",
		"non_smoker", "ex_smoker", "light_smoker", "moderate_smoker", "heavy_smoker")
}

// clinRiskVariables returns the BMI for a model, and warns about patients whom
// ClinRisk's own calculators would not take as they are.
func clinRiskVariables(s *rule.Sheet) variables {
	bmi := bodyMassIndex(s)
	s.Show("sex", s.Choice("sex"))
	if shown := s.ShowRounded("bmi", bmi, 1); shown < 20 || shown > 40 {
		s.Warnf("the model expects a BMI from 20 to 40, so this estimate for %s is an extrapolation.", rule.Format(shown))
	}
	if s.Is("type1_diabetes") && s.Is("type2_diabetes") {
		s.Warnf("the model expects one type of diabetes, but both were given and counted.")
	}
	return variables{"bmi": bmi}
}
