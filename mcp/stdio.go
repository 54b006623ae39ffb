package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/job"
	"toolq/toolsets"
)

// Limits of one message, on any transport. They leave room around the
// arguments that a call may have.
const (
	maxMessageBytes = job.MaxArgsBytes + 64<<10
	maxMessageDepth = 2 * toolsets.MaxDepth
)

// ServeStdio serves one client until its input or ctx ends. out gets nothing
// but JSON-RPC.
func (g *Gateway) ServeStdio(ctx context.Context, origin toolsets.Origin, in io.Reader, out io.Writer) error {
	d, err := g.newDesk(ctx, origin, map[string]string{"serving": "stdio"})
	if err != nil {
		return err
	}
	defer d.close()
	w := &lockedWriter{w: out}
	transport := &sdk.IOTransport{Reader: io.NopCloser(&messageReader{in: bufio.NewReaderSize(in, 64<<10), out: w}), Writer: w}
	if err := d.server.Run(ctx, stdioTransport{transport}); err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// screen returns what is wrong with a message that the SDK should not see.
func screen(message []byte) *jsonrpc.Error {
	switch {
	case len(message) > maxMessageBytes:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the message is longer than the limit of %d bytes", maxMessageBytes)}
	case toolsets.Depth(message) > maxMessageDepth:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the message nests deeper than the limit of %d levels", maxMessageDepth)}
	case !json.Valid(message):
		return &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the message is not valid JSON"}
	}
	return nil
}

// errorResponse refuses a message, under its id if that can be found near its start.
func errorResponse(message []byte, refusal *jsonrpc.Error) []byte {
	var id any
	dec := json.NewDecoder(bytes.NewReader(message))
	dec.UseNumber()
	for _, err := dec.Token(); err == nil && id == nil && dec.More(); {
		var key json.Token
		var value any
		if key, err = dec.Token(); err == nil {
			err = dec.Decode(&value)
		}
		if _, isObject := value.(map[string]any); key == "id" && !isObject {
			id = value
		}
	}
	data, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": refusal}) // all of it is JSON
	return append(data, '\n')
}

// A messageReader passes on the lines that are JSON-RPC and answers the others
// itself. The SDK would end the connection at the first of them.
type messageReader struct {
	in   *bufio.Reader
	out  io.Writer
	line []byte
	rest []byte
}

func (r *messageReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		line, err := r.readLine()
		if len(line) == 0 && err != nil {
			return 0, err
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) == 0 {
			continue
		}
		refusal := screen(line)
		if refusal == nil {
			r.rest, refusal = regroup(line)
		}
		if refusal == nil {
			break
		}
		if _, err := r.out.Write(errorResponse(line, refusal)); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// readLine keeps only enough of a long line to show that it is too long.
func (r *messageReader) readLine() ([]byte, error) {
	for r.line = r.line[:0]; ; {
		part, err := r.in.ReadSlice('\n')
		if len(r.line) <= maxMessageBytes+len("\r\n") {
			r.line = append(r.line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return r.line, err
		}
	}
}

// regroup checks that valid JSON is a message or a batch of them, and returns it
// as lines. Of a batch only the calls stay together: the SDK would wait for an
// answer to each notification in it.
func regroup(data []byte) (lines []byte, _ *jsonrpc.Error) {
	invalid := &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the message is not JSON-RPC 2.0"}
	var batch []json.RawMessage
	if data[0] != '[' || json.Unmarshal(data, &batch) != nil || len(batch) == 0 {
		if _, err := jsonrpc.DecodeMessage(data); err != nil {
			return nil, invalid
		}
		return append(data, '\n'), nil
	}
	var calls [][]byte
	taken := map[jsonrpc.ID]bool{}
	for _, item := range batch {
		msg, err := jsonrpc.DecodeMessage(item)
		switch req, _ := msg.(*jsonrpc.Request); {
		case err != nil || req != nil && taken[req.ID]:
			return nil, invalid
		case req != nil && req.IsCall():
			calls, taken[req.ID] = append(calls, item), true
		default:
			lines = fmt.Appendf(lines, "%s\n", item)
		}
	}
	if len(calls) > 0 {
		lines = fmt.Appendf(lines, "[%s]\n", bytes.Join(calls, []byte(",")))
	}
	return lines, nil
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.w.Write(p)
}

func (*lockedWriter) Close() error { return nil }

type stdioTransport struct{ sdk.Transport }

func (t stdioTransport) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	return &stdioConn{Connection: conn}, err
}

// A stdioConn marks the calls that want a task, and lets the requests that
// came just before the end of the input have their answers.
type stdioConn struct {
	sdk.Connection
	unanswered atomic.Int64
}

func (c *stdioConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	const lastAnswers = time.Second

	msg, err := c.Connection.Read(ctx)
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
		if c.unanswered.Add(1); req.Method == "tools/call" {
			req.Params = markTask(req.Params)
		}
	}
	for deadline := time.Now().Add(lastAnswers); err != nil && c.unanswered.Load() > 0 && time.Now().Before(deadline); {
		if !sleep(ctx, 5*time.Millisecond) {
			break
		}
	}
	return msg, err
}

func (c *stdioConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	if _, ok := msg.(*jsonrpc.Response); ok {
		defer c.unanswered.Add(-1)
	}
	return c.Connection.Write(ctx, msg)
}
