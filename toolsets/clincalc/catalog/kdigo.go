package catalog

import "toolq/toolsets/clincalc/rule"

// gfrStages are KDIGO's categories of GFR in mL/min/1.73m2, worst first.
func gfrStages() []rule.Band {
	return []rule.Band{
		rule.Below(15, "G5", "G5: kidney failure."),
		rule.Below(30, "G4", "G4: severely reduced filtration."),
		rule.Below(45, "G3b", "G3b: moderately to severely reduced filtration."),
		rule.Below(60, "G3a", "G3a: mildly to moderately reduced filtration."),
		rule.Below(90, "G2", "G2: mildly reduced filtration."),
		rule.Otherwise("G1", "G1: normal or high filtration."),
	}
}

// albuminuriaStages are KDIGO's categories of ACR, given the limits of A2 in some unit.
func albuminuriaStages(from, to float64) []rule.Band {
	return []rule.Band{
		rule.Below(from, "A1", "A1: normal or mildly raised albuminuria."),
		rule.UpTo(to, "A2", "A2: moderately raised albuminuria."),
		rule.Otherwise("A3", "A3: severely raised albuminuria."),
	}
}

const chronicity = "Chronic kidney disease needs an abnormality that lasts three months."
