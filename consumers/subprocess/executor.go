// Package subprocess runs the jobs of command tools.
//
// Each command runs under a shim: a copy of this program in a session of its
// own, which adopts the command's orphans, keeps the time, writes the output
// to a folder and leaves the outcome beside it. The worker only watches that
// folder. It can therefore die and be replaced without the command noticing.
//
// A program that uses the package must call [RunShim] first thing in main.
package subprocess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"toolq/consumers"
	"toolq/job"
	"toolq/store"
	"toolq/toolsets"
)

// DefaultKillGrace is how long a command has to end after SIGTERM.
const DefaultKillGrace = 10 * time.Second

// pollInterval is how often the worker looks into a run's folder.
const pollInterval = 50 * time.Millisecond

// Config describes where and how commands run.
type Config struct {
	Catalog *toolsets.Catalog
	// Dir holds a folder for each run. The workers of one machine share it.
	Dir string
	// KillGrace is the time between SIGTERM and SIGKILL; unset means
	// [DefaultKillGrace].
	KillGrace time.Duration
	// MaxLogBytes bounds the output that a run keeps on disk.
	MaxLogBytes int64
}

// Executor is the [consumers.Supervisor] of commands.
type Executor struct {
	cfg Config
}

// New returns an executor.
func New(cfg Config) *Executor {
	cfg.KillGrace = cmp.Or(cfg.KillGrace, DefaultKillGrace)
	cfg.MaxLogBytes = cmp.Or(cfg.MaxLogBytes, store.DefaultMaxLogBytes)
	return &Executor{cfg: cfg}
}

func (e *Executor) runDir(jobID string, run int) runDir {
	return runDir(filepath.Join(e.cfg.Dir, jobID+"."+strconv.Itoa(run)))
}

// Execute starts a job's command and sees it to its end.
func (e *Executor) Execute(ctx context.Context, task *consumers.Task) (job.Outcome, error) {
	j := task.Job()
	dir := e.runDir(j.ID, j.LastRun().Number)
	plan, env, err := e.plan(task, dir)
	if err != nil {
		return job.Outcome{}, job.AsError(err).AsPermanent()
	}
	// A command that may be tried again must not run beside its next attempt.
	// It holds one end of this pipe, and ends when the other closes.
	var lifeline *os.File
	if plan.Lifeline = j.MaxAttempts > 1; plan.Lifeline {
		var held *os.File
		if lifeline, held, err = os.Pipe(); err != nil {
			return job.Outcome{}, err
		}
		defer held.Close()
		defer lifeline.Close()
	}
	exited, err := launch(dir, plan, env, lifeline)
	if err != nil {
		return job.Outcome{}, job.Errorf(job.CodeCannotStart, "starting the command's supervisor: %v", err)
	}
	return e.watch(ctx, task, dir, exited)
}

// launch starts the shim. The channel is closed when that has exited.
func launch(dir runDir, p plan, env []string, lifeline *os.File) (<-chan struct{}, error) {
	lock, err := dir.create(p)
	if err != nil {
		return nil, err
	}
	defer lock.Close() // from here on the shim's copy holds the lock
	complaints, err := os.Create(dir.path(fileComplaints))
	if err != nil {
		return nil, err
	}
	defer complaints.Close()
	self, err := selfPath()
	if err != nil {
		return nil, err
	}
	shim := &exec.Cmd{
		Path: self, Args: []string{shimName, string(dir)}, Env: env, Dir: "/", Stderr: complaints,
		ExtraFiles: []*os.File{lock, lifeline}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := shim.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = shim.Wait() // the folder says how it went
	}()
	return exited, nil
}

// Started reports whether a run's command was, or is about to be, started here.
func (e *Executor) Started(jobID string, run int) bool {
	dir := e.runDir(jobID, run)
	if dir.alive() {
		return true
	}
	_, err := os.Stat(dir.path(fileStarted))
	return !errors.Is(err, fs.ErrNotExist)
}

// Attach sees a command that another worker started to its end.
func (e *Executor) Attach(ctx context.Context, task *consumers.Task) (job.Outcome, error) {
	j := task.Job()
	return e.watch(ctx, task, e.runDir(j.ID, j.LastRun().Number), nil)
}

// watch passes on a run's output and progress until its shim has exited.
// exited only hastens that news, and may be nil.
func (e *Executor) watch(ctx context.Context, task *consumers.Task, dir runDir, exited <-chan struct{}) (job.Outcome, error) {
	// The output is relayed apart, since waiting for the broker must not delay a cancel.
	relayCtx, abandon := context.WithCancel(task.Lifetime())
	ended := make(chan struct{})
	var relaying sync.WaitGroup
	relaying.Go(func() {
		relay(relayCtx, dir, e.cfg.MaxLogBytes, ended, func(first int64, text []byte) { task.Relay(relayCtx, first, text) })
	})
	defer relaying.Wait()
	defer abandon()

	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	command := &toolsets.Command{}
	if tool := task.Tool(); tool != nil && tool.Command != nil {
		command = tool.Command
	}
	var progress job.Progress
	var reported string
	for interrupted := ctx.Done(); dir.alive(); {
		if ctx.Err() != nil {
			if errors.Is(context.Cause(ctx), consumers.ErrDraining) && task.Job().MaxAttempts == 1 {
				return job.Outcome{}, consumers.ErrDetached
			}
			interrupted = nil
			dir.signal(syscall.SIGTERM)
		}
		var raw string
		if progress, raw = dir.progress(); command.ShowProcess {
			raw += addProcess(&progress, dir)
		}
		if raw != reported {
			task.Progress(progress)
			reported = raw
		}
		select {
		case <-poll.C:
		case <-interrupted:
		case <-exited:
			exited = nil
		}
	}

	out, err := dir.outcome()
	if err != nil {
		killMarked(dir) // the shim was killed, and could not see to it
		out.Error = job.Errorf(job.CodeWorkerLost, "the run was interrupted: the process that supervised the command vanished%s", dir.complaints()).
			WithHint("It was killed, or the machine restarted. The work may be partly done; retry_job runs it again.")
	}
	if command.ShowProcess {
		out.Progress = cmp.Or(out.Progress, new(progress))
		addProcess(out.Progress, dir)
	}
	if command.Finish != nil {
		command.Finish(&out, outputLines(dir))
	}
	close(ended)
	relaying.Wait()
	if out.Error != nil {
		return out, out.Error
	}
	return out, nil
}

// addProcess names the shim in p once it has started, and returns its pid as text.
func addProcess(p *job.Progress, dir runDir) string {
	pid := dir.pid()
	if pid == 0 {
		return ""
	}
	host, _ := os.Hostname() // it only labels the process
	details := map[string]any{"pid": pid, "host": host}
	maps.Copy(details, p.Details)
	p.Details = details
	return strconv.Itoa(pid)
}

// Discard ends what is left of a run and deletes its folder.
func (e *Executor) Discard(jobID string, run int) error {
	dir := e.runDir(jobID, run)
	if _, err := os.Stat(string(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for deadline := time.Now().Add(e.cfg.KillGrace + killTime + time.Second); dir.alive(); time.Sleep(pollInterval) {
		if time.Now().Before(deadline) {
			dir.signal(syscall.SIGTERM)
			continue
		}
		dir.signal(syscall.SIGKILL)
		killMarked(dir)
		return fmt.Errorf("the command in %s does not end", dir)
	}
	if _, err := os.Stat(dir.path(fileOutcome)); err != nil {
		killMarked(dir)
	}
	return os.RemoveAll(string(dir))
}
