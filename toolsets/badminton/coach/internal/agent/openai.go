package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// maxReplyBytes bounds what is read of a server's response.
const maxReplyBytes = 1 << 20

// OpenAI is a [Provider] for any server that has OpenAI's chat completions.
type OpenAI struct {
	BaseURL, Key, Model string
	// Extra is added to each request, for a server's own parameters.
	Extra map[string]any
}

// Complete implements [Provider]. Nothing that it returns holds the key, even if the server repeats it.
func (o OpenAI) Complete(ctx context.Context, req Request) (Reply, error) {
	// Unlike the whole client, the service reads no OPENAI_* variable, and the linker can drop the other services.
	service := openai.NewChatCompletionService(
		option.WithBaseURL(o.BaseURL), option.WithAPIKey(o.Key), option.WithMaxRetries(0), option.WithMiddleware(screenResponse),
		option.WithHTTPClient(&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}),
	)
	completion, err := service.New(ctx, o.params(req))
	if status, ok := errors.AsType[statusError](err); ok {
		return Reply{}, status
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return Reply{}, errors.New("the model's server could not be reached")
	}
	if err != nil || completion == nil || len(completion.Choices) == 0 {
		return Reply{}, errors.New("the model's server did not answer with a chat completion")
	}
	choice := completion.Choices[0]
	reply := Reply{
		Message: Message{Text: withoutThoughts(choice.Message.Content)}, Cut: choice.FinishReason == "length",
		Usage: Usage{Prompt: int(completion.Usage.PromptTokens), Completion: int(completion.Usage.CompletionTokens)},
	}
	for _, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	if o.quotesKey(reply.Message) {
		return Reply{Usage: reply.Usage}, errors.New("the model's reply held the key, and was dropped")
	}
	return reply, nil
}

func (o OpenAI) quotesKey(m Message) bool {
	// A server that checks no key is commonly given a word, such as "none", which any answer may have.
	const shortestSecret = 8

	has := func(text string) bool { return len(o.Key) >= shortestSecret && strings.Contains(text, o.Key) }
	return has(m.Text) || slices.ContainsFunc(m.Calls, func(c Call) bool { return has(c.ID + c.Name + c.Arguments) })
}

func (o OpenAI) params(req Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: o.Model, MaxTokens: openai.Int(int64(req.MaxTokens))}
	params.SetExtraFields(o.Extra)
	for _, m := range req.Messages {
		params.Messages = append(params.Messages, messageParam(m))
	}
	for _, t := range req.Tools {
		function := openai.FunctionDefinitionParam{Name: t.Name, Description: openai.String(t.Description)}
		function.SetExtraFields(map[string]any{"parameters": t.Parameters}) // the field itself takes only a map
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	return params
}

func messageParam(m Message) openai.ChatCompletionMessageParamUnion {
	switch m.Role {
	case System:
		return openai.SystemMessage(m.Text)
	case User:
		return openai.UserMessage(m.Text)
	case ToolResult:
		return openai.ToolMessage(m.Text, m.CallID)
	}
	param := openai.AssistantMessage(m.Text)
	for _, call := range m.Calls {
		param.OfAssistant.ToolCalls = append(param.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
			},
		})
	}
	return param
}

// withoutThoughts drops the reasoning that some models put before their answer.
func withoutThoughts(text string) string {
	if _, answer, found := strings.Cut(text, "</think>"); found {
		return answer
	}
	return text
}

// A statusError is a response other than 200.
type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the model's server answered %d %s", int(s), http.StatusText(int(s))))
}

// screenResponse bounds a response, and leaves that of a failure unread: it may quote the key.
func screenResponse(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	resp, err := next(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, statusError(resp.StatusCode)
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxReplyBytes)
	return resp, nil
}
