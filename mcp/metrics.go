package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"toolq/job"
	"toolq/producers"
)

// probeTimeout bounds the questions that a probe or a scrape puts to the queue.
const probeTimeout = 3 * time.Second

// ready answers 200 if both the broker and a store answer, or are not needed.
func (g *Gateway) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	var err error
	if g.servesJobs(g.cfg.Toolsets) {
		_, err = withClient(ctx, g, func(client *producers.Client) (job.Counts, error) { return client.Counts(ctx) })
	}
	if err != nil {
		http.Error(w, "not ready: the broker or the store does not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

// newMetrics returns the handler of /metrics. Times and outcomes are those of
// the whole queue, as this gateway has heard of them, until ctx ends.
func (g *Gateway) newMetrics(ctx context.Context) (http.Handler, error) {
	sections := []func(context.Context, io.Writer){writeProcessMetrics}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", expositionType)
		for _, write := range sections {
			write(r.Context(), w)
		}
	})
	if !g.servesJobs(g.cfg.Toolsets) { // asking for the queue would start a daemon
		return handler, nil
	}
	client, release, err := g.cfg.Source(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	waited := newMetric(histogram, "toolq_job_wait_seconds", "Time from a job's submission to its first start.")
	ran := newMetric(histogram, "toolq_job_run_seconds", "Time that each run of a job took.")
	finished := newMetric(counter, "toolq_jobs_finished_total", "Jobs that reached a final status.")
	stop, err := client.WatchAll(func(j job.Job) {
		switch run := j.LastRun(); {
		case j.UpdatedAt.Equal(j.StartedAt):
			waited.add(j.StartedAt.Sub(j.CreatedAt).Seconds(), "pool", j.Pool)
		case j.UpdatedAt.Equal(run.EndedAt):
			ran.add(run.EndedAt.Sub(run.StartedAt).Seconds(), "pool", j.Pool, "tool", j.Tool)
		}
		if j.Status.Final() {
			finished.add(1, "pool", j.Pool, "status", string(j.Status), "tool", j.Tool)
		}
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stop)

	sections = append(sections, func(ctx context.Context, w io.Writer) {
		writeGauge(w, "toolq_waiting_calls", "Calls on this gateway that are waiting for a job.", float64(g.waiting.Load()))
		writeMetrics(w, waited, ran, finished)
		writeQueueMetrics(ctx, w, client)
	})
	return handler, nil
}

func writeProcessMetrics(_ context.Context, w io.Writer) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	writeGauge(w, "go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
	writeGauge(w, "go_memstats_heap_alloc_bytes", "Bytes of heap objects.", float64(heap[0].Value.Uint64()))
	if open, err := os.ReadDir("/dev/fd"); err == nil {
		writeGauge(w, "process_open_fds", "Open file descriptors.", float64(len(open)))
	}
}

// writeQueueMetrics asks the store and the workers.
func writeQueueMetrics(ctx context.Context, w io.Writer, client *producers.Client) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	counts, err := client.Counts(ctx)
	var live []job.Worker
	if err == nil {
		live, err = client.Workers(ctx)
	}
	const upHelp = "Whether the broker and a store answer."
	if err != nil {
		writeGauge(w, "toolq_up", upHelp, 0)
		return
	}
	writeGauge(w, "toolq_up", upHelp, 1)

	depth := newMetric(gauge, "toolq_queue_depth", "Pending jobs.")
	jobs := newMetric(gauge, "toolq_jobs", "Jobs that are kept, by status.")
	workers := newMetric(gauge, "toolq_workers", "Live workers.")
	slots := newMetric(gauge, "toolq_worker_slots", "Slots of the live workers.")
	for _, pool := range job.SummarizePools(counts, live) {
		depth.add(float64(pool.Jobs[job.Pending]), "pool", pool.Name)
		workers.add(float64(pool.Workers), "pool", pool.Name)
		slots.add(float64(pool.Slots), "pool", pool.Name)
		for _, status := range job.Statuses() {
			jobs.add(float64(pool.Jobs[status]), "pool", pool.Name, "status", string(status))
		}
	}
	writeMetrics(w, depth, jobs, workers, slots)
}
