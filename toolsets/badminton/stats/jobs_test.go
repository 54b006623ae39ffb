package stats

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolq/broker"
	"toolq/internal/brokertest"
	"toolq/internal/testkit"
	"toolq/job"
	"toolq/producers"
	"toolq/store"
	"toolq/toolsets"
	"toolq/toolsets/badminton/outcome"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A queue is a broker and a store, on which a test plays the worker.
type queue struct {
	*Statistics
	t    *testing.T
	conn *broker.Conn
}

func startQueue(t *testing.T) queue {
	conn := brokertest.Start(t).Conn()
	s := must(store.Open(conn, store.Config{Path: filepath.Join(t.TempDir(), "store.db"), Logger: slog.New(slog.DiscardHandler)}))
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		if err := errors.Join(<-done, s.Close()); err != nil {
			t.Error(err)
		}
	})
	return queue{New(producers.New(conn, nil).Source()), t, conn}
}

type step func(job.Job) (job.Job, error)

// add stores an analysis that has been through the steps.
func (q queue) add(caller, videoSec string, steps ...step) job.Job {
	spec := job.Spec{Tool: outcome.Tool, Pool: "vision", Priority: job.Normal, Caller: caller, Labels: map[string]string{outcome.LabelVideoSec: videoSec}}
	return q.advance(job.New(job.NewID(), spec, time.Now()), steps...)
}

func (q queue) advance(j job.Job, steps ...step) job.Job {
	for _, next := range steps {
		j = must(next(j))
	}
	return must(q.conn.Append(q.t.Context(), j))
}

func start(j job.Job) (job.Job, error)  { return j.Start("worker", 1, time.Now()) }
func cancel(j job.Job) (job.Job, error) { return j.Cancel(time.Now()) }
func expire(j job.Job) (job.Job, error) { return j.Expire(j.Question.ExpiresAt) }
func answer(j job.Job) (job.Job, error) { return j.Answer("pick", json.RawMessage("{}"), time.Now()) }

func ask(j job.Job) (job.Job, error) {
	return j.Ask(job.Question{ID: "pick", ExpiresAt: time.Now().Add(time.Hour)}, time.Now())
}

func end(out job.Outcome) step {
	return func(j job.Job) (job.Job, error) { return j.End(out, 0, time.Now()) }
}

func report(code outcome.Code) step {
	return end(job.Outcome{Result: must(json.Marshal(outcome.Summary{Outcome: code}))})
}

func TestTheInstallationsOwnJobs(t *testing.T) {
	t.Parallel()
	q, owner := startQueue(t), toolsets.Origin{Environ: []string{}}
	call(t, q.Statistics, owner, ToolOutcomes, "").Expect(t, "source.kind", "jobs", "denominators.all_jobs", 0,
		"window.first_date", nil, "headline.published_a_level_pct_of_reported", 0, "outcomes", []int{})
	call(t, q.Statistics, owner, ToolDropoff, "").Expect(t, "video_seconds_median", nil, "by_platform", testkit.Object{})

	for range 30 {
		q.add("", "60", start, report(outcome.GivenLevel))
	}
	waiting := q.add("", "100", start, ask)
	big := must(q.conn.PutBlob(t.Context(), "big/result", "application/json", []byte(`{"outcome":"camera_shake","video_sec":301,"more":"`+strings.Repeat("x", job.MaxInlineBytes)+`"}`)))
	q.add("guest", "", start, ask, answer, start, end(job.Outcome{ResultBlob: big}))
	q.add("guest", "400", start, ask, expire)
	q.add("", "200", start, ask, cancel)
	q.add("", "", start, ask, cancel)
	q.add("", "60", start, ask, answer, cancel)
	q.add("", "60", cancel)
	q.add("", "60", start, end(job.Outcome{Error: job.Errorf(job.CodeFailed, "no video")}))
	q.advance(job.New(job.NewID(), job.Spec{Tool: "other", Pool: "vision", Priority: job.Normal}, time.Now()), cancel)

	call(t, q.Statistics, owner, ToolOutcomes, "").Expect(t, "source.unfinished_jobs", 1,
		"denominators.all_jobs", 37, "denominators.jobs_that_produced_a_report", 31, "headline.published_a_level_pct_of_reported", 96.8,
		"outcomes.0.pct_of_all", 81.1, "outcomes.1.outcome", "no_report_produced", "outcomes.1.jobs", 6, "outcomes.2.outcome", "camera_shake")
	call(t, q.Statistics, owner, ToolDropoff, "").Expect(t, "human_approval_requested_then_abandoned", 3, "pct_of_jobs_without_a_report", 50,
		"video_seconds_median", 300, "at_least_five_minutes_pct", 50, "long_uploads_in_export", 2, "long_uploads_that_produced_a_report", 1)
	call(t, q.Statistics, owner, ToolDeclines, "2999-01-01").Expect(t, "declined_jobs", 0, "reasons", []int{})

	guest := toolsets.Origin{Caller: "guest", Environ: []string{}}
	call(t, q.Statistics, guest, ToolDeclines, "").Expect(t, "denominators.all_jobs", 2, "reasons.0.pct_of_all", 50, "reasons.0.pct_of_reported", 100)
	guest.Admin = true
	call(t, q.Statistics, guest, ToolOutcomes, "").Expect(t, "denominators.all_jobs", 37)

	// What is remembered of finished jobs must hide neither a new job nor the end of an old one.
	q.advance(waiting, answer, start, report(outcome.NoAnchor))
	q.add("", "60", start, report(outcome.NoAnchor))
	for range 2 {
		call(t, q.Statistics, owner, ToolDeclines, "").Expect(t, "source.unfinished_jobs", nil, "denominators.all_jobs", 39, "reasons.0.jobs", 2)
	}
}
