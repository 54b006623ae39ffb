package mcp

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	headerSession = "Mcp-Session-Id"
	// headerStream is the gateway's own: a request's headers are all of it that
	// the SDK passes on to a handler.
	headerStream = "Toolq-Stream"
)

// streams are the HTTP responses that a caller has open.
//
// In a session, a dropped stream is no cancellation, so the SDK lets the handler
// run on, and ends no session before its handlers. But no stream can be resumed
// here, and a handler that only waits for a job would wait for days, for nobody.
type streams struct{ byID sync.Map }

type stream struct {
	session string
	heard   context.Context
	hangUp  context.CancelFunc
}

// open notes a request's stream until done is called.
func (s *streams) open(r *http.Request) (done func()) {
	id := rand.Text()
	heard, hangUp := context.WithCancel(r.Context())
	r.Header.Set(headerStream, id)
	s.byID.Store(id, stream{r.Header.Get(headerSession), heard, hangUp})
	return func() {
		hangUp()
		s.byID.Delete(id)
	}
}

// hangUp ends the waits of a session.
func (s *streams) hangUp(session string) {
	for _, value := range s.byID.Range {
		if open := value.(stream); session != "" && open.session == session {
			open.hangUp()
		}
	}
}

type streamKey struct{}

// withStream notes which stream a request came on, if any.
func withStream(ctx context.Context, req sdk.Request) context.Context {
	if extra := req.GetExtra(); extra != nil && extra.Header != nil {
		return context.WithValue(ctx, streamKey{}, extra.Header.Get(headerStream))
	}
	return ctx
}

// whileHeard returns a context that also ends once the request's reply can no
// longer reach the client.
func (s *streams) whileHeard(ctx context.Context) (context.Context, context.CancelFunc) {
	id, overHTTP := ctx.Value(streamKey{}).(string)
	ctx, cancel := context.WithCancel(ctx)
	if open, found := s.byID.Load(id); found {
		context.AfterFunc(open.(stream).heard, cancel) // which ends with the request at the latest
	} else if overHTTP {
		cancel()
	}
	return ctx, cancel
}
