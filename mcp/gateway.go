// Package mcp is toolq's gateway: it offers a catalog of tools to MCP clients,
// over stdio and Streamable HTTP, in every revision that the SDK speaks.
//
// A call of a queued tool becomes a job, which owes nothing to the request
// that made it: ending a request, a session or the gateway never ends a job.
// The gateway keeps no state that matters, so any number can run side by side.
package mcp

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/producers"
	"toolq/toolsets"
)

const serverName = "toolq"

// Revisions at which the protocol changed in ways that matter here. They are
// dates, and so compare as text.
const (
	// revisionTasks brought tasks, in their first form.
	revisionTasks = "2025-11-25"
	// revisionStateless dropped sessions and made tasks an extension.
	revisionStateless = "2026-07-28"
)

const instructions = `Most of these tools run as durable jobs, which go on if a call times out or the connection drops. ` +
	`A reply with status "pending" or "running" is not a failure: call wait_job with its job_id, again and again, until the job ends. ` +
	`Do not start the work a second time; list_jobs finds a job whose id was lost. ` +
	`If a job is "awaiting_input", put its question to the user and pass their answer to answer_job. ` +
	`When one fails, read its error and hint, then get_job_log. Only cancel_job stops a job.`

// Config describes a gateway.
type Config struct {
	Catalog *toolsets.Catalog
	// Source is first called when a request needs the queue.
	Source producers.Source
	// Toolsets are offered; none means the default set.
	Toolsets []string
	Version  string
	// Wait bounds the call of a tool in wait mode; unset means [toolsets.DefaultWait].
	Wait time.Duration
	// Customize, if set, may add to each of the SDK's servers before it is used.
	Customize func(*sdk.Server)
	Logger    *slog.Logger
}

// Gateway serves MCP.
type Gateway struct {
	cfg Config
	// waiting counts the calls that are waiting for a job.
	waiting atomic.Int64
}

// New returns a gateway.
func New(cfg Config) *Gateway {
	cfg.Wait = cmp.Or(cfg.Wait, toolsets.DefaultWait)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	return &Gateway{cfg: cfg}
}

// A desk serves one caller. Each has a server of its own, so that no tool list,
// session or subscription is ever shared between callers.
type desk struct {
	*Gateway
	origin toolsets.Origin
	server *sdk.Server
	// security is what protocol_info says of the transport.
	security any
	streams  streams

	// life ends when the desk is closed.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	// stock guards the tools, apart from the rest: a handshake need not wait for them.
	stock    sync.Mutex
	view     *toolsets.View
	tools    map[string]*toolsets.Tool
	describe func() ([]*sdk.Tool, error)

	mu       sync.Mutex
	sessions map[*sdk.ServerSession]*session
	watches  map[string]*resourceWatch
}

// A session is what the desk remembers of one client.
type session struct {
	// revision is the one agreed at initialization.
	revision   string
	wantsLog   bool
	subscribed map[string]bool
}

func (g *Gateway) newDesk(ctx context.Context, origin toolsets.Origin, security any) (*desk, error) {
	// editCheck is how soon clients hear of a change to a manifest.
	const editCheck = time.Second

	d := &desk{
		Gateway: g, origin: origin, security: security,
		sessions: map[*sdk.ServerSession]*session{}, watches: map[string]*resourceWatch{},
	}
	d.life, d.end = context.WithCancel(ctx)
	d.origin.Toolsets = allowed(g.cfg.Toolsets, origin.Toolsets)
	options := &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}, Logging: &sdk.LoggingCapabilities{}},
		// Replies depend on the caller and on the moment.
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	}
	queued := g.servesJobs(d.origin.Toolsets)
	if queued {
		options.Instructions = instructions
		options.SubscribeHandler, options.UnsubscribeHandler = d.subscribe, d.unsubscribe
		options.CompletionHandler = d.complete
	}
	d.server = sdk.NewServer(&sdk.Implementation{Name: serverName, Version: g.cfg.Version}, options)
	d.server.AddReceivingMiddleware(d.remember) // first, and so innermost: it sees the SDK's own results
	if queued {
		d.addResources()
		d.addToolsetsResource()
		d.server.AddTool(protocolInfoTool(), d.protocolInfo)
		if err := d.addTasks(); err != nil {
			d.end()
			return nil, err
		}
	}
	d.announce()
	if g.cfg.Customize != nil {
		g.cfg.Customize(d.server)
	}
	d.running.Go(func() {
		_, _ = d.refresh()() // a client asks for the list next, and gets any error then
		for sleep(d.life, editCheck) {
			d.refresh()
		}
	})
	return d, nil
}

// close ends the desk's sessions and waits for its goroutines.
func (d *desk) close() {
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	for ss := range d.server.Sessions() {
		_ = ss.Close() // the client may be gone already
	}
	d.running.Wait()
}

// remember is the middleware that every request passes.
func (d *desk) remember(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		ctx, cancel := context.WithCancel(withStream(ctx, req))
		defer cancel()
		defer context.AfterFunc(d.life, cancel)()

		switch params := req.GetParams().(type) {
		case *sdk.CallToolParamsRaw:
			ctx, req = d.route(ctx, req.(*sdk.CallToolRequest))
		case *sdk.SetLoggingLevelParams:
			d.editSession(req, func(s *session) { s.wantsLog = wantsInfo(string(params.Level)) })
		}
		result, err := next(ctx, method, req)
		if agreed, ok := result.(*sdk.InitializeResult); ok && err == nil {
			d.editSession(req, func(s *session) { s.revision = agreed.ProtocolVersion })
		}
		if list, ok := result.(*sdk.ListToolsResult); ok && err == nil {
			err = d.describeAll(list)
		}
		return result, err
	}
}

// editSession changes what is remembered of a request's client, for as long as
// its session lasts.
func (d *desk) editSession(req sdk.Request, edit func(*session)) {
	ss := req.GetSession().(*sdk.ServerSession)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		return
	}
	if d.sessions[ss] == nil {
		d.sessions[ss] = &session{subscribed: map[string]bool{}}
		d.running.Go(func() {
			_ = ss.Wait() // however it ends
			d.forget(ss)
		})
	}
	edit(d.sessions[ss])
}

func (d *desk) forget(ss *sdk.ServerSession) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for uri := range d.sessions[ss].subscribed {
		d.unwatch(uri)
	}
	delete(d.sessions, ss)
}

// A peer is the client as it presents itself in one request.
type peer struct {
	session      *sdk.ServerSession
	revision     string
	capabilities *sdk.ClientCapabilities
	wantsLog     bool
}

func (p peer) stateless() bool { return p.revision >= revisionStateless }

func (d *desk) peer(ss *sdk.ServerSession, meta map[string]any) peer {
	req := &sdk.CallToolRequest{Session: ss, Params: &sdk.CallToolParamsRaw{Meta: meta}}
	p := peer{session: ss, capabilities: cmp.Or(req.ClientCapabilities(), &sdk.ClientCapabilities{})}
	if p.revision, _ = meta[sdk.MetaKeyProtocolVersion].(string); p.stateless() {
		level, _ := meta[sdk.MetaKeyLogLevel].(string)
		p.wantsLog = wantsInfo(level)
		return p
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.sessions[ss]; s != nil {
		p.revision, p.wantsLog = s.revision, s.wantsLog
	}
	return p
}

// wantsInfo reports whether a log level lets a job's output through.
func wantsInfo(level string) bool { return level == "debug" || level == "info" }

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
