package mcp

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
)

// This file writes Prometheus's text format. Linking its client library would
// add a tenth to the time that every stdio client waits for toolq to start.

const expositionType = "text/plain; version=0.0.4; charset=utf-8"

// The kinds of metric.
const (
	counter   = "counter"
	gauge     = "gauge"
	histogram = "histogram"
)

// bucketBounds are those of every histogram, in seconds: from 5 ms to a day.
var bucketBounds = [...]float64{0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 1800, 7200, 28800, 86400, math.Inf(1)}

// A metric is safe for concurrent use.
type metric struct {
	kind, name, help string

	mu     sync.Mutex
	series map[string]series // by labels
}

type series struct {
	sum float64
	// atMost counts the values that do not exceed each of bucketBounds.
	atMost [len(bucketBounds)]uint64
}

func newMetric(kind, name, help string) *metric {
	return &metric{kind: kind, name: name, help: help, series: map[string]series{}}
}

// add adds to a counter or gauge, or notes a value in a histogram. Labels come
// as pairs of a name and a value, which passes job.ValidName.
func (m *metric) add(value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, fmt.Sprintf("%s=%q", pair[0], pair[1]))
	}
	key := strings.Join(pairs, ",")

	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.series[key]
	s.sum += value
	for i, bound := range bucketBounds {
		if value <= bound {
			s.atMost[i]++
		}
	}
	m.series[key] = s
}

func writeGauge(w io.Writer, name, help string, value float64) {
	m := newMetric(gauge, name, help)
	m.add(value)
	writeMetrics(w, m)
}

func writeMetrics(w io.Writer, all ...*metric) {
	for _, m := range all {
		m.mu.Lock()
		snapshot := maps.Clone(m.series) // a slow reader must not hold the lock
		m.mu.Unlock()

		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", m.name, m.help, m.kind)
		for _, labels := range slices.Sorted(maps.Keys(snapshot)) {
			switch s := snapshot[labels]; {
			case labels == "":
				fmt.Fprintf(w, "%s %g\n", m.name, s.sum)
			case m.kind != histogram:
				fmt.Fprintf(w, "%s{%s} %g\n", m.name, labels, s.sum)
			default:
				for i, bound := range bucketBounds {
					fmt.Fprintf(w, "%s_bucket{%s,le=\"%g\"} %d\n", m.name, labels, bound, s.atMost[i])
				}
				fmt.Fprintf(w, "%s_sum{%s} %g\n%[1]s_count{%[2]s} %[4]d\n", m.name, labels, s.sum, s.atMost[len(s.atMost)-1])
			}
		}
	}
}
