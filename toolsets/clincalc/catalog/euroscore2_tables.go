package catalog

// EuroSCORE II: Nashef et al. 2012, Table 6.

const euroSCOREConstant = -5.324537

var euroSCORETerms = []term{
	{0.0285181, "age_step"},
	{0.2196434, "female"},
	{0.3542749, "insulin_dependent_diabetes"},
	{0.1886564, "chronic_pulmonary_dysfunction"},
	{0.5360268, "extracardiac_arteriopathy"},
	{0.2407181, "poor_mobility"},
	{1.118599, "previous_cardiac_surgery"},
	{0.6194522, "active_endocarditis"},
	{1.086517, "critical_preoperative_state"},
	{0.1528943, "recent_mi"},
	{0.2226147, "ccs4_angina"},
	{0.6527205, "thoracic_aorta_surgery"},
	{0.303553, "renal_function=moderate"},
	{0.8592256, "renal_function=severe"},
	{0.6421508, "renal_function=on_dialysis"},
	{0.1070545, "nyha=ii"},
	{0.2958358, "nyha=iii"},
	{0.5597929, "nyha=iv"},
	{0.3150652, "lv_function=moderate"},
	{0.8084096, "lv_function=poor"},
	{0.9346919, "lv_function=very_poor"},
	{0.1788899, "pulmonary_hypertension=moderate"},
	{0.3491475, "pulmonary_hypertension=severe"},
	{0.3174673, "urgency=urgent"},
	{0.7039121, "urgency=emergency"},
	{1.362947, "urgency=salvage"},
	{0.0062118, "weight_of_intervention=single_non_cabg"},
	{0.5521478, "weight_of_intervention=two_procedures"},
	{0.9724533, "weight_of_intervention=three_or_more"},
}
