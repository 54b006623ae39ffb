package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/toolsets"
)

// dispatcher is the one tool that the SDK is told of on the catalog's behalf.
// Registering a tool costs it 64 KB of buffers, which for a hundred of them
// would be most of the time that a client waits at every start. No tool of
// toolq's can have this name.
const dispatcher = "toolq.dispatch"

type routedKey struct{}

// announce registers the dispatcher. Doing so again tells clients that the tools have changed.
func (d *desk) announce() {
	d.server.AddTool(&sdk.Tool{Name: dispatcher, InputSchema: json.RawMessage(`{"type":"object"}`)}, d.dispatch)
}

// route redirects the call of one of the catalog's tools to the dispatcher.
func (d *desk) route(ctx context.Context, req *sdk.CallToolRequest) (context.Context, sdk.Request) {
	t := d.tool(req.Params.Name)
	if t == nil || t.Queued() { // an inline tool is built in, and cannot have changed
		d.refresh()
		t = d.tool(req.Params.Name)
	}
	if t == nil {
		return ctx, req
	}
	params := *req.Params
	params.Name = dispatcher
	return context.WithValue(ctx, routedKey{}, t), &sdk.CallToolRequest{Session: req.Session, Params: &params, Extra: req.Extra}
}

func (d *desk) dispatch(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	t, routed := ctx.Value(routedKey{}).(*toolsets.Tool)
	if !routed {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %q", req.Params.Name)}
	}
	return d.handler(t)(ctx, req)
}

// describeAll puts the catalog's tools in the dispatcher's place in the SDK's list.
func (d *desk) describeAll(list *sdk.ListToolsResult) error {
	i := slices.IndexFunc(list.Tools, func(t *sdk.Tool) bool { return t.Name == dispatcher })
	if i < 0 {
		return nil
	}
	described, err := d.refresh()()
	list.Tools = slices.Replace(list.Tools, i, i+1, described...)
	return err
}

func describeTools(tools []*toolsets.Tool) (described []*sdk.Tool, err error) {
	described = make([]*sdk.Tool, len(tools))
	for i := 0; i < len(tools) && err == nil; i++ {
		described[i], err = describeTool(tools[i])
	}
	return described, err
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
