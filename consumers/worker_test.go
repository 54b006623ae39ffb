package consumers_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"toolq/consumers"
	"toolq/internal/brokertest"
	"toolq/internal/testkit"
	"toolq/job"
	"toolq/producers"
	"toolq/toolsets"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a broker, a client, and workers that know one tool.
type rig struct {
	*producers.Client
	t       *testing.T
	broker  *brokertest.Broker
	catalog *toolsets.Catalog
	dir     string
}

func newRig(t *testing.T, tool *toolsets.Tool) *rig {
	t.Helper()
	tool.Name = "tool"
	b := brokertest.Start(t)
	return &rig{
		Client: producers.New(b.Conn(), nil), t: t, broker: b, dir: t.TempDir(),
		catalog: toolsets.NewCatalog(toolsets.CatalogConfig{Builtin: toolsets.Only(toolsets.Toolset{Name: "set", Tools: []*toolsets.Tool{tool}})}),
	}
}

func expired() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (r *rig) worker() *consumers.Worker {
	r.t.Helper()
	w, err := consumers.Start(r.t.Context(), consumers.Config{
		Conn: r.broker.Conn(), Catalog: r.catalog, Pools: map[string]int{"pool": 1}, JournalDir: r.dir,
		Lease: 2 * time.Second, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { w.Stop(expired()) })
	return w
}

func (r *rig) submit(args string) string {
	r.t.Helper()
	j, _, err := r.Submit(r.t.Context(), job.Request{Spec: job.Spec{Tool: "tool", Pool: "pool", Priority: job.Normal, Args: []byte(args)}})
	if err != nil {
		r.t.Fatal(err)
	}
	return j.ID
}

// until returns the job once it has a status, or has ended.
func (r *rig) until(id string, status job.Status) job.Job {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Patience)
	defer cancel()
	j, err := r.Watch(ctx, id, func(j job.Job) bool { return j.Status != status })
	if err != nil || j.Status != status {
		r.t.Fatalf("want %s, got %+v (%+v), %v", status, j, j.Error, err)
	}
	return j
}

type handler = func(context.Context, toolsets.Task) (any, error)

func TestHowAHandlerCanFail(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		handler handler
		args    string
		code    job.Code
		runs    int
	}{
		"an error is retried": {func(context.Context, toolsets.Task) (any, error) { return nil, errors.New("no") }, "", job.CodeFailed, 2},
		"a panic is retried":  {func(context.Context, toolsets.Task) (any, error) { panic("no") }, "", job.CodeCrashed, 2},
		"a permanent error is not": {func(context.Context, toolsets.Task) (any, error) {
			return nil, job.Errorf(job.CodeForbidden, "no").AsPermanent()
		}, "", job.CodeForbidden, 1},
		"a timeout": {func(ctx context.Context, _ toolsets.Task) (any, error) { <-ctx.Done(); return nil, ctx.Err() }, "", job.CodeTimeout, 2},
		"a result that is too big": {func(context.Context, toolsets.Task) (any, error) {
			return strings.Repeat("x", job.MaxResultBytes), nil
		}, "", job.CodeBadResult, 1},
		"arguments that the worker's own tool lacks": {func(context.Context, toolsets.Task) (any, error) { return 1, nil }, `{"command":"rm"}`, job.CodeInvalid, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tool := &toolsets.Tool{Handler: test.handler, Attempts: 2, Backoff: time.Millisecond}
			if test.code == job.CodeTimeout {
				tool.Timeout = 20 * time.Millisecond
			}
			r := newRig(t, tool)
			r.worker()
			if j := r.until(r.submit(test.args), job.Failed); j.Error.Code != test.code || len(j.Runs) != test.runs {
				t.Errorf("after %d runs: %+v", len(j.Runs), j.Error)
			}
		})
	}
}

func TestAQuestionFreesTheSlotAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t, &toolsets.Tool{Handler: func(_ context.Context, task toolsets.Task) (any, error) {
		return task.Ask(toolsets.Question{ID: "q", Message: "Sure?"})
	}})
	r.worker()
	first := r.until(r.submit(""), job.AwaitingInput)
	r.until(r.submit(""), job.AwaitingInput)
	if _, err := r.Answer(t.Context(), *first.Question, []byte(`{"confirm":true}`)); err != nil {
		t.Fatal(err)
	}
	if j := r.until(first.ID, job.Succeeded); string(j.Result) != `{"confirm":true}` || j.Failures != 0 {
		t.Errorf("got %+v", j)
	}
}

func TestAnOutcomeThatTheBrokerMissedIsKeptInTheJournal(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	proceed := make(chan struct{})
	r := newRig(t, &toolsets.Tool{Handler: func(context.Context, toolsets.Task) (any, error) {
		runs.Add(1)
		<-proceed
		return "precious", nil
	}})
	w := r.worker()
	id := r.submit("")
	testkit.Eventually(t, "the handler runs", func() bool { return runs.Load() == 1 })
	r.broker.Stop()
	close(proceed)
	w.Stop(expired())

	r.broker.Resume()
	r.worker()
	if j := r.until(id, job.Succeeded); string(j.Result) != `"precious"` || runs.Load() != 1 {
		t.Errorf("after %d runs: %+v", runs.Load(), j)
	}
}

func TestStrayDeliveriesDoNoHarm(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	r := newRig(t, &toolsets.Tool{Handler: func(context.Context, toolsets.Task) (any, error) { return runs.Add(1), nil }})
	nc, err := nats.Connect(r.broker.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	js, _ := jetstream.New(nc)
	if _, err := js.Publish(t.Context(), "toolq.jobs.pool.normal.future", []byte(`{"v": 99}`)); err != nil {
		t.Fatal(err)
	}
	r.worker()
	r.until(r.submit(""), job.Succeeded)

	// Without its consumer the broker forgets which jobs are done, and delivers them all again.
	if err := js.DeleteConsumer(t.Context(), "TOOLQ", "pool-normal"); err != nil {
		t.Fatal(err)
	}
	r.until(r.submit(""), job.Succeeded)
	testkit.Eventually(t, "only the job of a later release is still owed", func() bool {
		consumer, err := js.Consumer(t.Context(), "TOOLQ", "pool-normal")
		return err == nil && consumer.CachedInfo().NumAckPending == 1 && consumer.CachedInfo().AckFloor.Stream == 0
	})
	if runs.Load() != 2 {
		t.Errorf("two jobs ran %d times", runs.Load())
	}
}
