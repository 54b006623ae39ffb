package mcp

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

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
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	if !g.servesJobs(g.cfg.Toolsets) { // asking for the queue would start a daemon
		return handler, nil
	}
	client, release, err := g.cfg.Source(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	buckets := prometheus.ExponentialBuckets(0.005, 4, 13) // from 5 ms to about a day
	waited := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "toolq_job_wait_seconds", Help: "Time from a job's submission to its first start.", Buckets: buckets,
	}, []string{"pool"})
	ran := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "toolq_job_run_seconds", Help: "Time that each run of a job took.", Buckets: buckets,
	}, []string{"pool", "tool"})
	finished := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "toolq_jobs_finished_total", Help: "Jobs that reached a final status.",
	}, []string{"pool", "tool", "status"})
	stop, err := client.WatchAll(func(j job.Job) {
		switch run := j.LastRun(); {
		case j.UpdatedAt.Equal(j.StartedAt):
			waited.WithLabelValues(j.Pool).Observe(j.StartedAt.Sub(j.CreatedAt).Seconds())
		case j.UpdatedAt.Equal(run.EndedAt):
			ran.WithLabelValues(j.Pool, j.Tool).Observe(run.EndedAt.Sub(run.StartedAt).Seconds())
		}
		if j.Status.Final() {
			finished.WithLabelValues(j.Pool, j.Tool, string(j.Status)).Inc()
		}
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stop)

	registry.MustRegister(
		waited, ran, finished, queueCollector(client),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "toolq_waiting_calls", Help: "Calls on this gateway that are waiting for a job."},
			func() float64 { return float64(g.waiting.Load()) }),
	)
	return handler, nil
}

// queueCollector asks the store and the workers at each scrape.
func queueCollector(client *producers.Client) prometheus.Collector {
	var (
		up      = prometheus.NewDesc("toolq_up", "Whether the broker and a store answer.", nil, nil)
		depth   = prometheus.NewDesc("toolq_queue_depth", "Pending jobs.", []string{"pool"}, nil)
		jobs    = prometheus.NewDesc("toolq_jobs", "Jobs that are kept, by status.", []string{"pool", "status"}, nil)
		workers = prometheus.NewDesc("toolq_workers", "Live workers.", []string{"pool"}, nil)
		slots   = prometheus.NewDesc("toolq_worker_slots", "Slots of the live workers.", []string{"pool"}, nil)
	)
	return &collector{[]*prometheus.Desc{up, depth, jobs, workers, slots}, func(out chan<- prometheus.Metric) {
		gauge := func(desc *prometheus.Desc, value int, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
		}
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		counts, err := client.Counts(ctx)
		var live []job.Worker
		if err == nil {
			live, err = client.Workers(ctx)
		}
		if err != nil {
			gauge(up, 0)
			return
		}
		gauge(up, 1)
		for _, pool := range job.SummarizePools(counts, live) {
			gauge(depth, pool.Jobs[job.Pending], pool.Name)
			gauge(workers, pool.Workers, pool.Name)
			gauge(slots, pool.Slots, pool.Name)
			for _, status := range job.Statuses() {
				gauge(jobs, pool.Jobs[status], pool.Name, string(status))
			}
		}
	}}
}

type collector struct {
	descs   []*prometheus.Desc
	collect func(chan<- prometheus.Metric)
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) { c.collect(out) }
