package catalog

// The Pooled Cohort Equations: Goff et al. 2014, Table A.

var ascvdWhiteFemale = coxModel{
	survival: 0.9665,
	mean:     -29.18,
	terms: []term{
		{-29.799, "ln_age"},
		{4.884, "ln_age * ln_age"},
		{13.54, "ln_total"},
		{-3.114, "ln_age * ln_total"},
		{-13.578, "ln_hdl"},
		{3.149, "ln_age * ln_hdl"},
		{2.019, "ln_sbp * treated_bp"},
		{1.957, "ln_sbp * untreated_bp"},
		{7.574, "current_smoker"},
		{-1.665, "ln_age * current_smoker"},
		{0.661, "diabetes"},
	},
}

var ascvdBlackFemale = coxModel{
	survival: 0.9533,
	mean:     86.61,
	terms: []term{
		{17.114, "ln_age"},
		{0.94, "ln_total"},
		{-18.92, "ln_hdl"},
		{4.475, "ln_age * ln_hdl"},
		{29.291, "ln_sbp * treated_bp"},
		{-6.432, "ln_age * ln_sbp * treated_bp"},
		{27.82, "ln_sbp * untreated_bp"},
		{-6.087, "ln_age * ln_sbp * untreated_bp"},
		{0.691, "current_smoker"},
		{0.874, "diabetes"},
	},
}

var ascvdWhiteMale = coxModel{
	survival: 0.9144,
	mean:     61.18,
	terms: []term{
		{12.344, "ln_age"},
		{11.853, "ln_total"},
		{-2.664, "ln_age * ln_total"},
		{-7.99, "ln_hdl"},
		{1.769, "ln_age * ln_hdl"},
		{1.797, "ln_sbp * treated_bp"},
		{1.764, "ln_sbp * untreated_bp"},
		{7.837, "current_smoker"},
		{-1.795, "ln_age * current_smoker"},
		{0.658, "diabetes"},
	},
}

var ascvdBlackMale = coxModel{
	survival: 0.8954,
	mean:     19.54,
	terms: []term{
		{2.469, "ln_age"},
		{0.302, "ln_total"},
		{-0.307, "ln_hdl"},
		{1.916, "ln_sbp * treated_bp"},
		{1.809, "ln_sbp * untreated_bp"},
		{0.549, "current_smoker"},
		{0.645, "diabetes"},
	},
}
