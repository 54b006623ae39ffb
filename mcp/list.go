package mcp

import (
	"cmp"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/toolsets"
)

// anyObject is the schema under which the SDK knows each tool. It would decode
// a real one twice on registration, at every start, and has no use for it:
// the tools check their own arguments. describeAll fills in the real ones.
var anyObject = json.RawMessage(`{"type":"object"}`)

// describeAll completes the entries of the SDK's list of tools.
func (d *desk) describeAll(list *sdk.ListToolsResult) (err error) {
	for i, entry := range list.Tools {
		if t := d.tool(entry.Name); t != nil {
			if list.Tools[i], err = describeTool(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func describeTool(t *toolsets.Tool) (*sdk.Tool, error) {
	schema, err := toolsets.EncodeSchema(t.Schema())
	tool := &sdk.Tool{
		Name: t.Name, Title: t.Title, Description: cmp.Or(t.Description, t.Title, t.Name),
		InputSchema: schema, Annotations: annotations(t.Hints),
	}
	if t.Output != nil {
		tool.OutputSchema = t.Output
	}
	if t.Queued() && t.Mode == toolsets.Background && !t.Batch {
		tool.Description += " Returns a job_id at once; follow it with wait_job."
	}
	return tool, err
}

func annotations(h toolsets.Hints) *sdk.ToolAnnotations {
	return &sdk.ToolAnnotations{ReadOnlyHint: h.ReadOnly, DestructiveHint: &h.Destructive, IdempotentHint: h.Idempotent, OpenWorldHint: &h.OpenWorld}
}
