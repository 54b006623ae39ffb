package catalog

import "toolq/toolsets/clincalc/rule"

// The inputs below recur. Each calculator adds its own limits and points.

func age(youngest, oldest float64) rule.Input {
	return rule.Integer("age", "Age").In("years").Between(youngest, oldest)
}

func sex() rule.Input { return rule.Choice("sex", "", "male", "female") }

func isFemale(s *rule.Sheet) bool { return s.Choice("sex") == "female" }

// bySex returns the value for the patient's sex.
func bySex[T any](s *rule.Sheet, male, female T) T { return rule.Pick(s, "sex", male, female) }

func height() rule.Input { return rule.Number("height_cm", "Height").Of(bodyHeight) }

func weight() rule.Input { return rule.Number("weight_kg", "Weight").Of(bodyWeight) }

func waist() rule.Input { return rule.Number("waist_cm", "Waist circumference").Of(girth) }

func knownBMI() rule.Input {
	return rule.Number("bmi", "Body mass index").In("kg/m2").Positive().Usually(10, 90)
}

// bodyMassIndex works from the inputs height and weight.
func bodyMassIndex(s *rule.Sheet) float64 {
	metres := s.Number("height_cm") / 100
	return s.Number("weight_kg") / (metres * metres)
}

func serumCreatinine() rule.Input { return rule.Measured("creatinine", "Serum creatinine", creatinine) }

func serumBilirubin() rule.Input { return rule.Measured("bilirubin", "Total bilirubin", bilirubin) }

func serumAlbumin() rule.Input { return rule.Measured("albumin", "Serum albumin", albumin).Positive() }

func serumSodium(name string) rule.Input {
	return rule.Number(name, "Serum sodium").In(mmolPerL).Usually(95, 200)
}

func inr() rule.Input { return rule.Number("inr", "INR").Positive().Usually(0.5, 20) }

func platelets() rule.Input { return rule.Number("platelets", "Platelet count").Of(plateletCount) }

func positive(x float64) bool { return x > 0 }

func notNegative(x float64) bool { return x >= 0 }

// querySwappedPressures warns if the two blood pressures look transposed.
func querySwappedPressures(s *rule.Sheet) {
	if s.Number("diastolic_bp") > s.Number("systolic_bp") {
		s.Warnf("diastolic_bp is above systolic_bp; check that they are not swapped.")
	}
}

// flagSelfHarm reports on the last item of a depression questionnaire.
func flagSelfHarm(s *rule.Sheet) {
	answers := s.Answers()
	raised := answers[len(answers)-1] >= 1
	s.Show("self_harm_item_flag", raised)
	if raised {
		s.Say("The self-harm item is positive: assess the risk now, whatever the total.")
	}
}
