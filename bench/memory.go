package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"toolq/toolsets/jobs"
)

// floodManifest prints random lines, which no compression of logs can shrink.
// The command's parent is its shim, whose peak it adds as one more line.
const floodManifest = `
toolset: bench
tools:
  flood:
    description: Print lines of 100 bytes.
    input:
      lines: {type: integer}
    required: [lines]
    command: [sh, -c, 'base64 -w 99 /dev/urandom | head -n "$1"; grep VmHWM /proc/$PPID/status', flood, "{lines}"]
`

const floodLineBytes = 100

// benchMemory reads the resident memory of a `toolq serve` with default settings.
func benchMemory(ctx context.Context, l lab) ([]row, error) {
	const settleTime = 2 * time.Second

	if err := needProc(); err != nil {
		return nil, err
	}
	s, err := l.newSite("", floodManifest)
	if err != nil {
		return nil, err
	}
	defer s.close()
	daemon, gateway, err := s.serve(ctx, "serve")
	if err != nil {
		return nil, err
	}
	if err := pause(ctx, settleTime); err != nil {
		return nil, err
	}
	idle, err := memoryOf(daemon.pid, memoryNow)
	if err != nil {
		return nil, err
	}

	size := l.count(1e9, 1e8)
	shim, err := flood(ctx, gateway, size/floodLineBytes)
	if err != nil {
		return nil, err
	}
	peak, err := memoryOf(daemon.pid, memoryPeak)
	if err != nil {
		return nil, err
	}
	return []row{
		{what: "idle daemon", figure: idle, unit: megabytes, target: under(80e6)},
		{what: fmt.Sprintf("daemon's peak while a job prints %g GB", float64(size)/1e9), figure: peak, unit: megabytes, target: under(200e6)},
		{what: "peak of that job's shim", figure: shim, unit: megabytes},
	}, nil
}

// flood runs a job that prints so many lines, and returns the peak memory of
// its shim once the store has counted them all.
func flood(ctx context.Context, gateway endpoint, lines int) (shim float64, err error) {
	line := gateway.newLine()
	defer line.cut()
	c, err := line.connect(ctx, revisionStateless)
	if err != nil {
		return 0, err
	}
	defer c.close()
	report, err := c.runJob(ctx, "flood", args{"lines": lines})
	if err != nil {
		return 0, err
	}
	log, err := call[jobs.Log](ctx, c, "get_job_log", args{"job_id": report.JobID, "tail_lines": 2})
	if err != nil {
		return 0, err
	}
	if log.TotalLines != int64(lines)+1 || len(log.Lines) != 2 || len(log.Lines[0]+"\n") != floodLineBytes {
		return 0, fmt.Errorf("the job printed %d lines, but its log counts %d and ends in %q", lines+1, log.TotalLines, log.Lines)
	}
	return sizeField(strings.Join(log.Lines, "\n"), memoryPeak)
}
