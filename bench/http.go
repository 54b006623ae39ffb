package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An endpoint is an HTTP gateway: its URL without a path, and the owner's token.
type endpoint struct{ base, token string }

// A line is one client's own way to a gateway. It shares no connection with any other.
type line struct {
	endpoint
	transport http.Transport

	mu    sync.Mutex
	conns []net.Conn
	dead  bool
}

func (e endpoint) newLine() *line {
	l := &line{endpoint: e}
	l.transport.DialContext = l.dial
	return l
}

func (l *line) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dead {
		return nil, errors.New("the line is cut")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		l.conns = append(l.conns, conn)
	}
	return conn, err
}

// cut does what the death of the client's process would: its connections
// close, and nothing more is sent.
func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dead = true
	for _, conn := range l.conns {
		_ = conn.Close() // some are closed already
	}
}

// RoundTrip implements [http.RoundTripper].
func (l *line) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+l.token)
	return l.transport.RoundTrip(r)
}

// connect opens an MCP session over the line.
func (l *line) connect(ctx context.Context, revision string) (client, error) {
	return connect(ctx, &mcp.StreamableClientTransport{Endpoint: l.base + "/mcp", HTTPClient: &http.Client{Transport: l}, MaxRetries: -1}, revision)
}

// metrics returns the named metrics, which must exist and have no labels.
func (l *line) metrics(ctx context.Context, names ...string) ([]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.base+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := l.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	values := make([]float64, len(names))
	for i, name := range names {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		if values[i], err = strconv.ParseFloat(value, 64); err != nil {
			return nil, fmt.Errorf("/metrics answers %s, with no %s", response.Status, name)
		}
	}
	return values, nil
}
