// Minimal is the least that an MCP server on the Go SDK can be: one tool on
// stdio, which does nothing. It is a baseline.
//
// The SDK has two ways to add a tool. By default this takes the raw one, which
// checks nothing and returns no content. With the argument "typed" it takes the
// usual one, where the SDK checks the arguments and the result against schemas.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "minimal", Version: "1"}, nil)
	if slices.Contains(os.Args[1:], "typed") {
		mcp.AddTool(server, &mcp.Tool{Name: "empty"}, typed)
	} else {
		server.AddTool(&mcp.Tool{Name: "empty", InputSchema: json.RawMessage(`{"type":"object"}`)}, raw)
	}
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

func raw(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return &mcp.CallToolResult{}, nil
}

func typed(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, struct{}, error) {
	return nil, struct{}{}, nil
}
