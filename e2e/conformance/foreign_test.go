package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/toolsets"
)

// The fixtures in this file stand for what MCP allows and toolq has no use for:
// prompts, sampling, audio, fixed resources and tools that refuse a plain call.
// They are added to the SDK's server, and so show only that the gateway's
// transports and middleware leave such things intact.

const codeMissingCapability = -32021

func addForeignFixtures(server *sdk.Server) {
	addForeignTools(server)
	addPrompts(server)
	addResources(server)
	server.AddReceivingMiddleware(beforeTask)
}

func text(s string) *sdk.TextContent { return &sdk.TextContent{Text: s} }

func content(parts ...sdk.Content) *sdk.CallToolResult { return &sdk.CallToolResult{Content: parts} }

func embedded(uri string) sdk.Content {
	return &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: uri, MIMEType: "text/plain", Text: "The text of " + uri}}
}

func picture() sdk.Content { return &sdk.ImageContent{MIMEType: "image/png", Data: pixel()} }

func form(field string) *sdk.ElicitParams {
	return &sdk.ElicitParams{
		Message:         "What is the " + field + "?",
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"` + field + `":{"type":"string"}}}`),
	}
}

func sample() *sdk.CreateMessageParams {
	return &sdk.CreateMessageParams{MaxTokens: 100, Messages: []*sdk.SamplingMessage{{Role: "user", Content: text("Say hello.")}}}
}

func missingCapability(required string) error {
	return &jsonrpc.Error{Code: codeMissingCapability, Message: "the client lacks a capability", Data: json.RawMessage(`{"requiredCapabilities":` + required + `}`)}
}

func addForeignTools(server *sdk.Server) {
	type request = *sdk.CallToolRequest
	add := func(name string, input any, serve func(request) (*sdk.CallToolResult, error)) {
		server.AddTool(&sdk.Tool{Name: name, Description: name, InputSchema: input}, func(_ context.Context, req request) (*sdk.CallToolResult, error) {
			return serve(req)
		})
	}
	anything := json.RawMessage(`{"type":"object"}`)

	for name, parts := range map[string][]sdk.Content{
		"test_audio_content":          {&sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF\x04\x00\x00\x00WAVE")}},
		"test_embedded_resource":      {embedded("test://embedded-resource")},
		"test_multiple_content_types": {text("Three kinds:"), picture(), embedded("test://mixed-content-resource")},
	} {
		add(name, anything, func(request) (*sdk.CallToolResult, error) { return content(parts...), nil })
	}
	for name, requests := range map[string]sdk.InputRequestMap{
		"test_sampling":                              {"greeting": sample()},
		"test_input_required_result_sampling":        {"capital_question": sample()},
		"test_input_required_result_capabilities":    {"greeting": sample()},
		"test_input_required_result_multiple_inputs": {"user_name": form("name"), "greeting": sample(), "client_roots": &sdk.ListRootsParams{}},
	} {
		add(name, anything, func(req request) (*sdk.CallToolResult, error) {
			if len(req.Params.InputResponses) < len(requests) {
				return &sdk.CallToolResult{InputRequests: requests, RequestState: name}, nil
			}
			responses, err := json.Marshal(req.Params.InputResponses)
			return content(text(string(responses))), err
		})
	}
	// The suite wants bare text of greet, where a tool of toolq's gives JSON.
	add("greet", json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`), func(req request) (*sdk.CallToolResult, error) {
		args, err := toolsets.ParseArgs(req.Params.Arguments)
		return content(text("Hello, " + args.String("name") + "!")), err
	})
	add("test_header", json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`),
		func(req request) (*sdk.CallToolResult, error) {
			return content(text(string(req.Params.Arguments))), nil
		})
	add("test_missing_capability", anything, func(req request) (*sdk.CallToolResult, error) {
		if req.ClientCapabilities().Sampling == nil {
			return nil, missingCapability(`{"sampling":{}}`)
		}
		return content(text("The client can sample.")), nil
	})
	add("test_trigger_prompt_change", anything, func(request) (*sdk.CallToolResult, error) {
		addPrompts(server)
		return content(text("The prompts were added again.")), nil
	})
}

// beforeTask does two things ahead of the gateway that no tool of toolq's does:
// it demands tasks, and it asks a question before there is a job.
func beforeTask(next sdk.MethodHandler) sdk.MethodHandler {
	const tasks = "io.modelcontextprotocol/tasks"

	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		call, isCall := req.(*sdk.CallToolRequest)
		switch {
		case isCall && call.Params.Name == "failing_job" && call.ClientCapabilities().Extensions[tasks] == nil:
			return nil, missingCapability(`{"extensions":{"` + tasks + `":{}}}`)
		case isCall && call.Params.Name == "test_tool_with_task":
			response, answered := call.Params.InputResponses["user_name"].(*sdk.ElicitResult)
			if !answered {
				return &inputRequired{Type: "input_required", Requests: sdk.InputRequestMap{"user_name": form("name")}}, nil
			}
			call.Params.Arguments, _ = json.Marshal(response.Content) // it came from JSON
		}
		return next(ctx, method, req)
	}
}

type inputRequired struct {
	sdk.ResultBase
	Type     string              `json:"resultType"`
	Requests sdk.InputRequestMap `json:"inputRequests"`
}

func addPrompts(server *sdk.Server) {
	add := func(name string, arguments []string, parts func(args map[string]string) []sdk.Content) {
		prompt := &sdk.Prompt{Name: name, Description: name}
		for _, argument := range arguments {
			prompt.Arguments = append(prompt.Arguments, &sdk.PromptArgument{Name: argument, Required: true})
		}
		server.AddPrompt(prompt, func(_ context.Context, req *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
			if name == "test_input_required_result_prompt" && len(req.Params.InputResponses) == 0 {
				return &sdk.GetPromptResult{InputRequests: sdk.InputRequestMap{"user_context": form("context")}}, nil
			}
			result := &sdk.GetPromptResult{}
			for _, part := range parts(req.Params.Arguments) {
				result.Messages = append(result.Messages, &sdk.PromptMessage{Role: "user", Content: part})
			}
			return result, nil
		})
	}
	plain := func(args map[string]string) []sdk.Content {
		return []sdk.Content{text(fmt.Sprint("A prompt with ", args))}
	}
	add("test_simple_prompt", nil, plain)
	add("test_input_required_result_prompt", nil, plain)
	add("test_prompt_with_arguments", []string{"arg1", "arg2"}, plain)
	add("test_prompt_with_image", nil, func(map[string]string) []sdk.Content { return []sdk.Content{picture(), text("Describe it.")} })
	add("test_prompt_with_embedded_resource", []string{"resourceUri"}, func(args map[string]string) []sdk.Content {
		return []sdk.Content{embedded(args["resourceUri"]), text("Read it.")}
	})
}

func addResources(server *sdk.Server) {
	read := func(_ context.Context, req *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		contents := &sdk.ResourceContents{URI: req.Params.URI, MIMEType: "text/plain", Text: "The text of " + req.Params.URI}
		if strings.HasSuffix(contents.URI, "binary") {
			contents.MIMEType, contents.Text, contents.Blob = "image/png", "", pixel()
		}
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{contents}}, nil
	}
	for _, name := range []string{"static-text", "static-binary", "watched-resource"} {
		server.AddResource(&sdk.Resource{URI: "test://" + name, Name: name, Description: name}, read)
	}
	server.AddResourceTemplate(&sdk.ResourceTemplate{URITemplate: "test://template/{id}/data", Name: "template"}, read)
}
