package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// echoManifest has a pool of its own, so that its jobs wait until a worker is started.
const echoManifest = `
toolset: bench
tools:
  echo:
    description: Return a number.
    pool: held
    input:
      n: {type: integer}
    required: [n]
    command: [printf, '\173"n": %s\175\n', "{n}"]
    result: stdout
`

// crowdSettings lift the rate limit, since the whole crowd shares one token,
// and shorten the life of a session whose client has gone.
const crowdSettings = `
http:
  rate: 100000
  session_timeout: 5s
`

const (
	// holdTime is how long a crowd is kept waiting once it is complete. It covers
	// a periodic reread of every job.
	holdTime = 4 * time.Second
	// releaseTime is how long the gateway has to let go of a crowd that has vanished.
	releaseTime    = 20 * time.Second
	scrapeInterval = 250 * time.Millisecond
)

// gauges are the metrics that must come back down. The first counts a crowd.
var gauges = []string{"toolq_waiting_calls", "go_goroutines", "process_open_fds"}

// benchWaiters sends crowds to a gateway that is a process of its own.
func benchWaiters(ctx context.Context, l lab) ([]row, error) {
	if err := needProc(); err != nil {
		return nil, err
	}
	var rows []row
	for _, revision := range []string{revisionWithSessions, revisionStateless} {
		found, err := benchRevision(ctx, l, revision)
		if err != nil {
			return nil, fmt.Errorf("revision %s: %w", revision, err)
		}
		for _, r := range found {
			r.what = revision + ": " + r.what
			rows = append(rows, r)
		}
	}
	return rows, nil
}

// A venue is an installation that crowds of one size and revision visit.
type venue struct {
	*site
	gateway  *process
	monitor  *line
	revision string
	size     int
}

func benchRevision(ctx context.Context, l lab, revision string) ([]row, error) {
	s, err := l.newSite(crowdSettings, echoManifest)
	if err != nil {
		return nil, err
	}
	defer s.close()
	for _, part := range []string{"broker", "store"} {
		if _, err := s.start(ctx, part); err != nil {
			return nil, err
		}
	}
	gateway, endpoint, err := s.serve(ctx, "gateway")
	if err != nil {
		return nil, err
	}
	v := venue{site: s, gateway: gateway, monitor: endpoint.newLine(), revision: revision, size: l.count(1000, 100)}
	defer v.monitor.cut()

	before, err := v.restingLevels(ctx)
	if err != nil {
		return nil, err
	}
	apiece, err := v.serveCrowd(ctx)
	if err != nil {
		return nil, err
	}
	after, took, err := v.loseCrowd(ctx, before)
	if err != nil {
		return nil, err
	}
	rows := []row{{what: fmt.Sprintf("gateway's peak for each of %d clients", v.size), figure: apiece, unit: kilobytes, target: under(200e3)}}
	for i, name := range gauges {
		rows = append(rows, row{what: name + " after they vanish", figure: after[i], unit: plain, target: atMost(before[i])})
	}
	return append(rows, row{what: "time to that reading", figure: took.Seconds(), unit: seconds}), nil
}

// restingLevels returns the gauges of the idle gateway. A scrape has goroutines
// of its own, which come and go, so each level is the highest of several.
func (v venue) restingLevels(ctx context.Context) ([]float64, error) {
	const scrapes = 5

	highest := make([]float64, len(gauges))
	for range scrapes {
		levels, err := v.monitor.metrics(ctx, gauges...)
		if err != nil {
			return nil, err
		}
		for i, level := range levels {
			highest[i] = max(highest[i], level)
		}
	}
	return highest, nil
}

// serveCrowd keeps a crowd waiting and then runs its jobs. It returns what each
// client has added to the gateway's memory, at the peak of all that.
func (v venue) serveCrowd(ctx context.Context) (apiece float64, err error) {
	idle, err := memoryOf(v.gateway.pid, memoryNow)
	if err != nil {
		return 0, err
	}
	c, err := v.gather(ctx)
	if err != nil {
		return 0, err
	}
	defer c.vanish()
	if err := pause(ctx, holdTime); err != nil {
		return 0, err
	}
	worker, err := v.start(ctx, "worker", "--pool", "held")
	if err != nil {
		return 0, err
	}
	defer worker.stop()
	if err := c.wait(); err != nil {
		return 0, err
	}
	peak, err := memoryOf(v.gateway.pid, memoryPeak)
	return (peak - idle) / float64(v.size), err
}

// loseCrowd has a waiting crowd vanish. It returns the gauges as soon as all are
// back at rest, or else at the end of [releaseTime].
func (v venue) loseCrowd(ctx context.Context, rest []float64) (levels []float64, took time.Duration, err error) {
	c, err := v.gather(ctx)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	c.vanish()
	err = poll(ctx, scrapeInterval, func() (_ bool, err error) {
		levels, err = v.monitor.metrics(ctx, gauges...)
		took = time.Since(began)
		for i, level := range levels {
			if level > rest[i] {
				return took > releaseTime, nil
			}
		}
		return true, err
	})
	return levels, took, err
}

// gather starts a crowd, and returns once the gateway counts all of it as waiting.
func (v venue) gather(ctx context.Context) (*crowd, error) {
	c := startCrowd(ctx, v.monitor.endpoint, v.revision, v.size)
	err := poll(ctx, scrapeInterval, func() (bool, error) {
		select {
		case <-c.done:
			return false, errors.Join(errors.New("the clients stopped waiting too soon"), c.err)
		default:
			waiting, err := v.monitor.metrics(ctx, gauges[0])
			return err == nil && int(waiting[0]) == v.size, err
		}
	})
	if err != nil {
		c.vanish()
		return nil, err
	}
	return c, nil
}
