// Package modeltest stands in for a language model: a local server with
// OpenAI's chat completions, which behaves or misbehaves as a test tells it to.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"toolq/internal/testkit"
)

// Key is the only key that the server accepts.
const Key = "stand-in-key-NOT-SECRET"

// The tokens that each reply claims to have taken.
const (
	PromptTokens     = 1000
	CompletionTokens = 100
)

// Server is a running stand-in.
type Server struct {
	// URL is its base URL.
	URL string

	mu       sync.Mutex
	requests []testkit.Object
	headers  []http.Header
}

// Start starts a server that gives the replies in turn, and then the last one again and again.
func Start(t testing.TB, replies ...http.HandlerFunc) *Server {
	t.Helper()
	s := &Server{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request testkit.Object
		body, _ := io.ReadAll(r.Body) // a part of it is no JSON
		if err := json.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+Key {
			t.Errorf("the model's server got %s %s with %v: %s", r.Method, r.URL, r.Header, body)
		}
		s.mu.Lock()
		reply := replies[min(len(s.requests), len(replies)-1)]
		s.requests, s.headers = append(s.requests, request), append(s.headers, r.Header)
		s.mu.Unlock()
		reply(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Env returns the variables that make the server the coach's model.
func (s *Server) Env(more ...string) []string {
	return append([]string{"NEBIUS_API_KEY=" + Key, "NEBIUS_BASE_URL=" + s.URL}, more...)
}

// Requests returns the bodies that have arrived.
func (s *Server) Requests() []testkit.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Header returns the header of request i.
func (s *Server) Header(i int) http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.headers[i]
}

// Say answers with text.
func Say(text string) http.HandlerFunc { return complete(testkit.Object{"content": text}, "stop") }

// RunOut answers with text that was cut off at the limit of tokens.
func RunOut(text string) http.HandlerFunc { return complete(testkit.Object{"content": text}, "length") }

// Call asks for tools, each given as its name and its arguments.
func Call(namesAndArguments ...string) http.HandlerFunc {
	var calls []testkit.Object
	for pair := range slices.Chunk(namesAndArguments, 2) {
		calls = append(calls, testkit.Object{
			"id": fmt.Sprint("call_", len(calls)), "type": "function", "function": testkit.Object{"name": pair[0], "arguments": pair[1]},
		})
	}
	return complete(testkit.Object{"content": nil, "tool_calls": calls}, "tool_calls")
}

func complete(message testkit.Object, finish string) http.HandlerFunc {
	message["role"] = "assistant"
	return Send(http.StatusOK, testkit.Object{
		"id": "stand-in", "object": "chat.completion",
		"choices": []testkit.Object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage":   testkit.Object{"prompt_tokens": PromptTokens, "completion_tokens": CompletionTokens},
	}.String())
}

// Send answers with any status and body, which it calls JSON.
func Send(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// After holds a reply back until a channel is closed, or the client gives up.
// A nil channel never is.
func After(released <-chan struct{}, reply http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
			reply(w, r)
		case <-r.Context().Done():
		}
	}
}
