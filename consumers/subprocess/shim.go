package subprocess

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"toolq/consumers"
	"toolq/job"
	"toolq/toolsets"
)

// shimName is the shim's argv[0].
const shimName = "toolq-shim"

// The descriptors that the shim inherits.
const (
	fdLock     = 3
	fdLifeline = 4
)

const (
	// killTime is how long processes get to disappear after SIGKILL.
	killTime = time.Minute
	// drainTime is how long output is still read once the process tree is gone.
	// Only a process outside the tree can hold the pipe open that long.
	drainTime = 2 * time.Second
)

// RunShim turns this process into a shim, and never returns, if it was
// started as one. Otherwise it does nothing.
func RunShim() {
	if len(os.Args) != 2 || os.Args[0] != shimName {
		return
	}
	if err := shim(runDir(os.Args[1])); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	_ = syscall.Close(fdLock) // the worker need not wait for the exit itself
	os.Exit(0)
}

func shim(dir runDir) error {
	syscall.CloseOnExec(fdLock)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	var p plan
	if _, err := dir.read(filePlan, &p); err != nil {
		return err
	}
	orphaned := make(chan struct{})
	if p.Lifeline {
		syscall.CloseOnExec(fdLifeline)
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(fdLifeline, "lifeline"))
			close(orphaned)
		}()
	}
	out, err := newCapture(dir, p)
	if err != nil {
		return err
	}
	if err := errors.Join(becomeShim(), dir.markStarted()); err != nil {
		return err
	}

	var reading sync.WaitGroup
	child, pipes, err := start(p, out, &reading)
	if err != nil {
		out.close()
		return dir.write(fileOutcome, job.Outcome{Error: out.masker.maskError(job.AsError(err))})
	}
	var timeout <-chan time.Time
	if p.Timeout > 0 {
		timeout = time.After(p.Timeout)
	}
	var interruption *job.Error
	select {
	case <-child.exited:
	case <-timeout:
		interruption = consumers.TimedOut(p.Timeout)
	case <-stop:
		interruption = interrupted("the command was told to stop")
	case <-orphaned:
		interruption = interrupted("its worker died")
	}
	// Whatever the command leaves behind ends with it.
	code := child.end(p.KillGrace)
	for _, pipe := range pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(drainTime)) // pipes support deadlines
	}
	reading.Wait()
	out.close()
	return leave(dir, judge(dir, p, out, code, interruption), stop)
}

// leave writes the outcome. On a full disk it waits for room, since the work is done.
func leave(dir runDir, outcome job.Outcome, stop <-chan os.Signal) error {
	for {
		err := dir.write(fileOutcome, outcome)
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-stop:
			return err
		}
	}
}

func interrupted(why string) *job.Error {
	return job.Errorf(job.CodeWorkerLost, "the run was interrupted: %s", why).
		WithHint("The work may be partly done. Check what it left behind; retry_job runs it again.")
}

// start starts the command, with goroutines that read its output.
func start(p plan, out *capture, reading *sync.WaitGroup) (_ *tree, pipes []*os.File, err error) {
	if info, err := os.Stat(p.Dir); err != nil || !info.IsDir() {
		return nil, nil, job.Errorf(job.CodeCannotStart, "the working directory %q does not exist on this worker", p.Dir)
	}
	program, err := toolsets.FindProgram(p.Argv[0])
	if err != nil {
		return nil, nil, err
	}

	// One pipe keeps the order of the two outputs, so they are apart only
	// when stdout is the result.
	var writers []*os.File
	for i := range 2 {
		if i > 0 && !p.ResultStdout {
			break
		}
		r, w, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		defer w.Close()
		pipes, writers = append(pipes, r), append(writers, w)
		reading.Go(func() { out.read(r, i == 0 && p.ResultStdout) })
	}
	cmd := &exec.Cmd{
		Path: program, Args: p.Argv, Dir: p.Dir, Env: os.Environ(),
		Stdout: writers[0], Stderr: writers[len(writers)-1], SysProcAttr: childAttributes(),
	}
	if p.Stdin != "" {
		cmd.Stdin = strings.NewReader(p.Stdin)
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, job.Errorf(job.CodeCannotStart, "cannot run %s: %v", p.Argv[0], cmp.Or(errors.Unwrap(err), err)).
			WithHint("A script needs a first line such as #!/bin/sh, naming an interpreter that exists.")
	}
	return watchTree(cmd.Process.Pid), pipes, nil
}
