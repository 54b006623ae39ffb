package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/job"
	"toolq/toolsets"
	"toolq/toolsets/jobs"
)

// The lines in each job's log, and those of a tail; and the jobs in a page of the list.
const (
	logLines  = 10
	tailLines = 5
	pageJobs  = 20
)

// benchScale times the same queries on two installations, one with ten times
// the finished jobs of the other.
func benchScale(ctx context.Context, l lab) ([]row, error) {
	short := l.count(10_000, 1000)
	var histories [2]history
	for i, size := range []int{10 * short, short} {
		s, err := l.newSite("", "")
		if err != nil {
			return nil, err
		}
		defer s.close()
		if histories[i].ids, err = fill(ctx, s, size); err != nil {
			return nil, fmt.Errorf("running %d jobs: %w", size, err)
		}
		if _, err := s.start(ctx, "serve", "--no-http"); err != nil {
			return nil, err
		}
		if histories[i].client, err = connect(ctx, &mcp.CommandTransport{Command: s.command(ctx, "mcp")}, revisionStateless); err != nil {
			return nil, err
		}
		defer histories[i].close()
	}

	var rows []row
	for _, q := range []struct {
		what string
		ask  func(history, context.Context) error
	}{
		{"get_job_status", history.status},
		{"list_jobs", history.list},
		{"get_job_log tail", history.tail},
	} {
		on := func(h history) trial {
			return func(int) (float64, error) { return timed(func() error { return q.ask(h, ctx) }) }
		}
		took, err := interleave(l.count(501, 101), on(histories[0]), on(histories[1]))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{
			what:   fmt.Sprintf("%s, %d jobs beside %d", q.what, 10*short, short),
			figure: took[0], baseline: took[1], unit: milliseconds, target: atMost(2),
		})
	}
	return rows, nil
}

// fill runs n jobs in a site's home, and returns their ids by number. Each logs
// some lines and returns its arguments.
func fill(ctx context.Context, s *site, n int) ([]string, error) {
	q, err := openEmbedded(ctx, embeddedConfig{dir: string(s.home), lazy: true, handler: func(_ context.Context, t toolsets.Task) (any, error) {
		for i := range logLines {
			t.Logf("%s", logLine(t.Job().ID, i))
		}
		return t.Args(), nil
	}})
	if err != nil {
		return nil, err
	}
	defer q.close()
	ids, err := runAll(ctx, q, n)
	if err != nil {
		return nil, err
	}
	return ids, q.verify(ctx, n)
}

func logLine(id string, i int) string {
	return fmt.Sprintf("job %s has done step %d of %d", id, i+1, logLines)
}

// A history is a client of a daemon that holds finished jobs. Its queries pick
// jobs of any age at random, so that they cannot live off a cache.
type history struct {
	client
	ids []string
}

func (h history) status(ctx context.Context) error {
	n := rand.N(len(h.ids))
	report, err := call[toolsets.Report](ctx, h.client, "get_job_status", args{"job_id": h.ids[n]})
	if err != nil {
		return err
	}
	return checkResult(report, n)
}

func (h history) list(ctx context.Context) error {
	list, err := call[jobs.List](ctx, h.client, "list_jobs", args{"limit": pageJobs})
	if err != nil {
		return err
	}
	newestFirst := slices.IsSortedFunc(list.Jobs, func(a, b toolsets.Report) int { return b.CreatedAt.Compare(a.CreatedAt) })
	if len(list.Jobs) != pageJobs || !newestFirst || list.Cursor == nil {
		return fmt.Errorf("list_jobs gave %d jobs, and not %d with the newest first and a cursor", len(list.Jobs), pageJobs)
	}
	return nil
}

func (h history) tail(ctx context.Context) error {
	id := h.ids[rand.N(len(h.ids))]
	log, err := call[jobs.Log](ctx, h.client, "get_job_log", args{"job_id": id, "tail_lines": tailLines})
	if err == nil && (len(log.Lines) != tailLines || log.Lines[tailLines-1] != logLine(id, logLines-1)) {
		err = fmt.Errorf("the log of job %s ends in %q", id, log.Lines)
	}
	return err
}

// checkResult checks that a job has succeeded, with its own number as its result.
func checkResult(report toolsets.Report, n int) error {
	result := numbered{N: -1}
	if json.Unmarshal(report.Result, &result) != nil || result.N != n || report.Status != job.Succeeded {
		return fmt.Errorf("job number %d is %s, with the result %s", n, report.Status, report.Result)
	}
	return nil
}
