// Package champollion is the toolset that runs neurospin/champollion_pipeline,
// with the tools, arguments and replies of champollion-sulcal-mcp.
//
// The tools are declared in configs/champollion. This package adds what a
// manifest cannot say: where the pipeline is, which paths it may be given, how
// one stage leads to the next, and the copy of each job that people tail.
package champollion

import (
	"toolq/producers"
	"toolq/toolsets"
)

// Parsing the manifest would add milliseconds to every start of toolq, so it is
// turned into Go beforehand. A test fails if the two differ.
//
//go:generate go test -run TestManifestIsCompiled -update

// Name is the name of the toolset.
const Name = "champollion"

// Toolset returns the Champollion tools. The mirror reads logs through queue.
func Toolset(queue producers.Source) toolsets.Toolset {
	set := declared()
	var all []stage
	for _, t := range set.Tools {
		t.Screen, t.Observe = screen(t), mirror{queue}.update
		if t.Workflow != nil {
			completePipeline(t)
		} else {
			all = append(all, completeStage(t))
		}
	}
	set.Tools = append(set.Tools, infoTool(all), preflightTool(all))
	set.Examine = examine(all)
	return set
}
