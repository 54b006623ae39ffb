package configs

import _ "embed"

// ChampollionTools is the manifest of the champollion toolset.
//
//go:embed champollion/tools.yaml
var ChampollionTools []byte

// ChampollionDiagnoses lists the known problems of that toolset's stages.
//
//go:embed champollion/diagnoses.yaml
var ChampollionDiagnoses []byte
