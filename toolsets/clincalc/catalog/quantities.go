package catalog

import "toolq/toolsets/clincalc/rule"

// Units that rules name.
const (
	mgPerDL   = "mg/dL"
	umolPerL  = "umol/L"
	mmolPerL  = "mmol/L"
	gPerL     = "g/L"
	gPerDL    = "g/dL"
	mgPerMmol = "mg/mmol"
	mgPerG    = "mg/g"
	mmHg      = "mmHg"
)

// Quantities whose unit the caller chooses.
var (
	creatinine = rule.Quantity{{Name: mgPerDL, Size: 88.4, Low: 0.1, High: 20}, {Name: umolPerL, Size: 1, Low: 15, High: 2500}}
	bilirubin  = rule.Quantity{{Name: mgPerDL, Size: 17.1, Low: 0.05, High: 50}, {Name: umolPerL, Size: 1, Low: 2, High: 1200}}
	albumin    = rule.Quantity{{Name: gPerL, Size: 1, Low: 8, High: 70}, {Name: gPerDL, Size: 10, Low: 0.8, High: 7}}
	calcium    = rule.Quantity{{Name: mmolPerL, Low: 0.8, High: 4.5}, {Name: mgPerDL, Low: 4, High: 20}}
	urineACR   = rule.Quantity{{Name: mgPerMmol, Size: 8.84, High: 2500}, {Name: mgPerG, Size: 1, High: 22000}}
)

// Quantities with one unit, followed by those that it gets confused with.
var (
	bodyHeight      = rule.Quantity{{Name: "cm", Low: 100, High: 230}, {Name: "metres", Low: 1, High: 2.3}, {Name: "inches", Low: 39, High: 90}}
	bodyWeight      = rule.Quantity{{Name: "kg", Low: 25, High: 250}, {Name: "pounds", Low: 55, High: 550}, {Name: "stone", Low: 4, High: 40}}
	girth           = rule.Quantity{{Name: "cm", Low: 50, High: 220}, {Name: "inches", Low: 20, High: 85}}
	neckGirth       = rule.Quantity{{Name: "cm", Low: 24, High: 70}, {Name: "inches", Low: 9, High: 28}}
	tumourSize      = rule.Quantity{{Name: "cm", Low: 0.05, High: 12}, {Name: "mm", Low: 1, High: 200}}
	temperature     = rule.Quantity{{Name: "degC", Low: 20, High: 45}, {Name: "degF", Low: 68, High: 113}}
	bloodPressure   = rule.Quantity{{Name: mmHg, Low: 25, High: 300}, {Name: "kPa", Low: 4, High: 40}}
	oxygenTension   = rule.Quantity{{Name: mmHg, Low: 25, High: 700}, {Name: "kPa", Low: 3, High: 93}}
	oxygenRatio     = rule.Quantity{{Name: mmHg, Low: 55, High: 700}, {Name: "kPa", Low: 5, High: 93}}
	oxygenFraction  = rule.Quantity{{Name: "fraction", Low: 0.21, High: 1}, {Name: "%", Low: 21, High: 100}}
	plateletCount   = rule.Quantity{{Name: "10^9/L", High: 2000}, {Name: "cells/uL", Low: 1000, High: 2e6}}
	whiteCellCount  = rule.Quantity{{Name: "10^9/L", High: 500}, {Name: "cells/uL", Low: 100, High: 5e5}}
	haemoglobin     = rule.Quantity{{Name: gPerDL, Low: 2, High: 24}, {Name: gPerL, Low: 20, High: 240}}
	haematocrit     = rule.Quantity{{Name: "%", Low: 5, High: 80}, {Name: "L/L", Low: 0.05, High: 0.8}}
	urea            = rule.Quantity{{Name: mmolPerL, Low: 0.3, High: 60}, {Name: mgPerDL, Low: 1, High: 400}}
	cholesterol     = rule.Quantity{{Name: mgPerDL, Low: 15, High: 1000}, {Name: mmolPerL, Low: 0.4, High: 25}}
	transaminase    = rule.Quantity{{Name: "U/L", Low: 3, High: 20000}, {Name: "ukat/L", Low: 0.05, High: 330}}
	urineCreatinine = rule.Quantity{{Name: mmolPerL, Low: 0.3, High: 50}, {Name: mgPerDL, Low: 3, High: 560}, {Name: umolPerL, Low: 300, High: 50000}}
	lungFunction    = rule.Quantity{{Name: "% of predicted", Low: 8, High: 170}, {Name: "litres", Low: 0.2, High: 7}}
	walkDistance    = rule.Quantity{{Name: "m", High: 900}, {Name: "feet", High: 3000}}
	drinkVolume     = rule.Quantity{{Name: "mL", Low: 10, High: 5000}, {Name: "litres", Low: 0.01, High: 5}}
	drinkStrength   = rule.Quantity{{Name: "% by volume", Low: 0.5, High: 80}, {Name: "parts of 1", Low: 0.005, High: 0.8}}
)
