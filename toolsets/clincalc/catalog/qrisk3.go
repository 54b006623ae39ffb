package catalog

import "toolq/toolsets/clincalc/rule"

var _ = register(qrisk3)

func qrisk3() rule.Calculator {
	return rule.Calculator{
		Name:    "qrisk3",
		Title:   "QRISK3",
		Purpose: "Ten-year risk of heart attack or stroke, for UK adults without cardiovascular disease.",
		Unit:    "%",
		Tags:    []string{"primary-care", "cardiology", "risk"},
		Sources: []string{"Hippisley-Cox J, Coupland C, Brindle P. BMJ 357:j2099 (2017), doi:10.1136/bmj.j2099"},
		Licence: qrisk3Licence(),
		Inputs: []rule.Input{
			age(25, 84),
			sex(),
			ethnicity(),
			smoking(),
			height().Positive(),
			weight().Positive(),
			rule.Number("cholesterol_hdl_ratio", "Total cholesterol over HDL").Usually(1, 12),
			rule.Number("systolic_bp", "Systolic pressure").In(mmHg).Usually(70, 250),
			rule.Number("systolic_bp_sd", "Standard deviation of recent readings; 0 if unknown").In(mmHg).AtLeast(0).Usually(0, 60),
			rule.Number("townsend", "Townsend deprivation score; 0 if unknown").Usually(-8, 14),
			rule.Flag("type1_diabetes", ""),
			rule.Flag("type2_diabetes", ""),
			rule.Flag("family_history_chd", "Angina or MI in a first-degree relative under 60"),
			rule.Flag("ckd_stage_3_5", ""),
			rule.Flag("atrial_fibrillation", ""),
			rule.Flag("treated_hypertension", ""),
			rule.Flag("migraine", ""),
			rule.Flag("rheumatoid_arthritis", ""),
			rule.Flag("sle", "Systemic lupus erythematosus"),
			rule.Flag("severe_mental_illness", "Psychosis, bipolar disorder, or moderate or severe depression"),
			rule.Flag("atypical_antipsychotic", ""),
			rule.Flag("regular_steroids", "Tablets"),
			rule.Flag("erectile_dysfunction", "No effect if female"),
		},
		Check: func(s *rule.Sheet) {
			s.RejectUnless(positive, "above 0", "cholesterol_hdl_ratio", "systolic_bp")
		},
		Rule: func(s *rule.Sheet) any {
			risk := s.ShowRounded("risk_percent", bySex(s, &qrisk3Male, &qrisk3Female).percent(s, clinRiskVariables(s)), 1)
			s.Explain(risk,
				rule.Below(10, "lower", "This ten-year risk is below the 10% at which NICE advises offering a statin."),
				rule.Otherwise("raised", "This ten-year risk reaches the 10% at which NICE advises offering a statin."))
			return risk
		},
	}
}
