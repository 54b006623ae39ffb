// Package clincalc offers the clinical calculators as MCP tools.
//
// Every tool is inline: it answers in the gateway, so its inputs and results
// are never queued, logged or stored. Package catalog defines the calculators,
// and package rule is the machinery that they share.
package clincalc

import (
	"context"

	"toolq/toolsets"
	"toolq/toolsets/clincalc/catalog"
	"toolq/toolsets/clincalc/rule"
)

// pure describes a tool that only computes.
var pure = toolsets.Hints{ReadOnly: true, Idempotent: true}

// Toolsets returns "clincalc", with a tool for each calculator, and the opt-in
// "clincalc-compact", which offers the same through three tools.
func Toolsets() []toolsets.Toolset {
	calculators := catalog.All()
	tools := make([]*toolsets.Tool, len(calculators))
	for i, c := range calculators {
		tools[i] = tool(c)
	}
	return []toolsets.Toolset{
		{
			Name:        "clincalc",
			Description: "Clinical scores and formulas, one tool each. Not a medical device.",
			Tools:       tools,
		},
		{
			Name:        "clincalc-compact",
			Description: "The same calculators as three tools, for clients that cap their tool count.",
			OptIn:       true,
			Tools:       []*toolsets.Tool{searchTool(), describeTool(), calculateTool()},
		},
	}
}

func tool(c *rule.Calculator) *toolsets.Tool {
	return &toolsets.Tool{
		Name:        catalog.ToolPrefix + c.Name,
		Title:       c.Title,
		Description: c.Title + ": " + c.Purpose,
		Input:       c.Schema(),
		Hints:       pure,
		Inline: func(_ context.Context, call *toolsets.Call) (any, error) {
			return c.RunJSON(call.Arguments)
		},
	}
}
