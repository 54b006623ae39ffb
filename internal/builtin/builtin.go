// Package builtin lists the toolsets that are part of the toolq program.
package builtin

import (
	"slices"

	"toolq/producers"
	"toolq/toolsets"
	"toolq/toolsets/champollion"
	"toolq/toolsets/clincalc"
	"toolq/toolsets/jobs"
)

// Toolsets returns a fresh copy of each. A new toolset is one more line here.
func Toolsets(queue producers.Source) []toolsets.Toolset {
	return slices.Concat(
		[]toolsets.Toolset{jobs.Toolset(queue), champollion.Toolset(queue)},
		clincalc.Toolsets(),
	)
}
