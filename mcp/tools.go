package mcp

import (
	"context"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/job"
	"toolq/producers"
	"toolq/toolsets"
)

// allowed returns the toolsets that both the gateway and a token allow. As
// in either list, none means the default set.
func allowed(gateway, token []string) []string {
	if len(gateway) == 0 || len(token) == 0 {
		return slices.Concat(gateway, token)
	}
	both := slices.DeleteFunc(slices.Clone(token), func(name string) bool { return !slices.Contains(gateway, name) })
	if len(both) == 0 {
		return []string{toolsets.JobTools}
	}
	return both
}

// servesJobs reports whether some toolsets have queued tools, or may get some
// once a manifest is saved or mended.
func (g *Gateway) servesJobs(names []string) bool {
	if len(names) == 0 {
		return true
	}
	tools, unknown := g.cfg.Catalog.View().Select(names)
	return len(unknown) > 0 || slices.ContainsFunc(tools, (*toolsets.Tool).Queued)
}

// refresh brings the server's tools in line with the catalog, and returns the
// function that describes them.
func (d *desk) refresh() (describe func() ([]*sdk.Tool, error)) {
	d.stock.Lock()
	defer d.stock.Unlock()
	view := d.cfg.Catalog.View()
	if view == d.view {
		return d.describe
	}
	for _, problem := range view.Faults() {
		if d.origin.Caller == "" && (d.view == nil || !slices.Contains(d.view.Problems, problem)) {
			d.cfg.Logger.Error("leaving out a manifest: " + problem.String())
		}
	}
	tools := map[string]*toolsets.Tool{}
	offered, _ := view.Select(d.origin.Toolsets)
	for _, t := range offered {
		tools[t.Name] = t
	}
	if d.view != nil && !maps.Equal(tools, d.tools) {
		d.announce()
	}
	d.view, d.tools = view, tools
	d.describe = sync.OnceValues(func() ([]*sdk.Tool, error) { return describeTools(offered) })
	return d.describe
}

func (d *desk) tool(name string) *toolsets.Tool {
	d.stock.Lock()
	defer d.stock.Unlock()
	return d.tools[name]
}

// A call is one tools/call request.
type call struct {
	*desk
	peer   peer
	params *sdk.CallToolParamsRaw
	tool   *toolsets.Tool
}

func (d *desk) handler(t *toolsets.Tool) sdk.ToolHandler {
	return func(ctx context.Context, req *sdk.CallToolRequest) (result *sdk.CallToolResult, _ error) {
		defer func() {
			if recover() != nil { // its value may quote the arguments, which must not be logged
				d.cfg.Logger.Error("a tool crashed", "tool", t.Name, "stack", string(debug.Stack()))
				result = refusal(job.Errorf(job.CodeCrashed, "%s crashed; this is a bug in toolq", t.Name))
			}
		}()
		c := &call{desk: d, peer: d.peer(req.Session, req.Params.Meta), params: req.Params, tool: t}
		result, err := c.serve(ctx)
		if errors.Is(err, errForeignState) {
			return nil, err
		}
		if err != nil {
			return refusal(err), nil
		}
		return result, nil
	}
}

func (c *call) serve(ctx context.Context) (*sdk.CallToolResult, error) {
	if c.tool.Queued() {
		return withClient(ctx, c.Gateway, func(client *producers.Client) (*sdk.CallToolResult, error) { return c.submit(ctx, client) })
	}
	value, err := c.tool.Inline(ctx, &toolsets.Call{Arguments: c.params.Arguments, Origin: c.origin, Catalog: c.cfg.Catalog})
	if err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case toolsets.JobReply:
		return withClient(ctx, c.Gateway, func(client *producers.Client) (*sdk.CallToolResult, error) { return c.follow(ctx, client, value) })
	case toolsets.Illustrated:
		return reply(value.Result, value.Pictures...)
	}
	return reply(value)
}

func withClient[T any](ctx context.Context, g *Gateway, use func(*producers.Client) (T, error)) (T, error) {
	client, release, err := g.cfg.Source(ctx)
	if err != nil {
		var none T
		return none, err
	}
	defer release()
	return use(client)
}

// submit turns the call into a job, and answers as the tool's mode says.
func (c *call) submit(ctx context.Context, client *producers.Client) (*sdk.CallToolResult, error) {
	next := toolsets.JobReply{}
	if c.tool.Mode == toolsets.Wait {
		next.Wait = c.cfg.Wait
	}
	// A client that repeats a call to answer a question means the same job.
	if c.params.RequestState != "" {
		var err error
		if next.Job, err = c.resume(ctx, client); err != nil {
			return nil, err
		}
		return c.follow(ctx, client, next)
	}

	args, err := toolsets.ParseArgs(c.params.Arguments)
	if err != nil {
		return nil, err
	}
	origin := c.origin
	if c.tool.UsesRoots() {
		roots, ask, err := c.clientRoots(ctx)
		if ask != nil || err != nil {
			return ask, err
		}
		if origin.Roots, err = toolsets.Narrow(origin.Roots, roots); err != nil {
			return nil, err
		}
	}
	req, err := c.cfg.Catalog.Request(c.tool, args, origin)
	if err == nil { // a call that has come this far makes its job even if the client gives up
		next.Job, next.Joined, err = client.Submit(context.WithoutCancel(ctx), req)
	}
	task := taskWanted(ctx)
	if task != nil && err == nil {
		task.job = next.Job
	}
	switch {
	case c.tool.Receipt != nil:
		return c.receipt(ctx, toolsets.Submitted{Job: next.Job, Joined: next.Joined, Refusal: err})
	case err != nil:
		return nil, err
	case task != nil:
		return &sdk.CallToolResult{}, nil
	}
	return c.follow(ctx, client, next)
}

func (c *call) receipt(ctx context.Context, submitted toolsets.Submitted) (*sdk.CallToolResult, error) {
	value, err := c.tool.Receipt(ctx, &toolsets.Call{Arguments: c.params.Arguments, Origin: c.origin, Catalog: c.cfg.Catalog}, submitted)
	if err != nil {
		return nil, err
	}
	return reply(value)
}
