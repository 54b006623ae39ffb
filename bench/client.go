package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/job"
	"toolq/toolsets"
)

// The last revision of MCP with sessions, and the first without.
const (
	revisionWithSessions = "2025-11-25"
	revisionStateless    = "2026-07-28"
)

// A client is the Go SDK's MCP client.
type client struct{ session *mcp.ClientSession }

// args are the arguments of a tool call.
type args map[string]any

func connect(ctx context.Context, transport mcp.Transport, revision string) (client, error) {
	sdk := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil)
	session, err := sdk.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		return client{}, fmt.Errorf("connecting: %w", err)
	}
	c := client{session}
	if agreed := session.InitializeResult().ProtocolVersion; agreed != revision {
		c.close()
		return client{}, fmt.Errorf("asked for revision %s and got %s", revision, agreed)
	}
	return c, nil
}

// call calls a tool, asking for its progress, and decodes the reply.
func call[T any](ctx context.Context, c client, tool string, arguments args) (reply T, err error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: arguments}
	params.SetProgressToken(job.NewID())
	result, err := c.session.CallTool(ctx, params)
	if err != nil {
		return reply, fmt.Errorf("calling %s: %w", tool, err)
	}
	if len(result.Content) > 0 {
		if content, ok := result.Content[0].(*mcp.TextContent); ok && !result.IsError {
			return reply, json.Unmarshal([]byte(content.Text), &reply)
		}
	}
	return reply, fmt.Errorf("%s failed: %v", tool, result.StructuredContent)
}

// runJob calls a queued tool, and then wait_job, and fails unless the job
// succeeds. The wait outlasts any benchmark, so that its end can hide no leak.
func (c client) runJob(ctx context.Context, tool string, arguments args) (toolsets.Report, error) {
	report, err := call[toolsets.Report](ctx, c, tool, arguments)
	if err == nil && !report.Status.Final() {
		report, err = call[toolsets.Report](ctx, c, "wait_job", args{"job_id": report.JobID, "timeout_seconds": timeLimit.Seconds()})
	}
	if err == nil && report.Status != job.Succeeded {
		text, _ := json.Marshal(report) // it was JSON a moment ago
		err = fmt.Errorf("a job did not succeed: %s", text)
	}
	return report, err
}

func (c client) close() { _ = c.session.Close() } // the server may be out of reach by design
