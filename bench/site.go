package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"toolq/internal/home"
)

// stopTime is how long a process has between SIGTERM and SIGKILL.
const stopTime = 20 * time.Second

// A site is an installation of toolq in a temporary home.
type site struct {
	toolq string
	home  home.Home
	// env is added to the environment of its commands.
	env []string
	// processes are in the order of their start.
	processes []*process
}

// newSite makes a home with the given settings and manifest. Either may be empty.
func (l lab) newSite(settings, manifest string) (*site, error) {
	dir, err := os.MkdirTemp(l.dir, "home-")
	if err != nil {
		return nil, err
	}
	s := &site{toolq: l.toolq, home: home.Home(dir)}
	err = s.home.Create()
	if err == nil && settings != "" {
		err = os.WriteFile(s.home.Config(), []byte(settings), 0o600)
	}
	if err == nil && manifest != "" {
		err = os.WriteFile(s.home.Toolsets()+"/bench.yaml", []byte(manifest), 0o600)
	}
	return s, err
}

// command returns a toolq command that none of the user's own settings reach.
func (s *site) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.toolq, args...)
	cmd.Dir = string(s.home)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "TOOLQ_") || strings.HasPrefix(variable, "MCP_")
	}), "TOOLQ_HOME="+string(s.home))
	cmd.Env = append(cmd.Env, s.env...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopTime
	return cmd
}

// start starts a long-running command and waits until it is up. It runs until
// it is stopped or the site is closed.
func (s *site) start(ctx context.Context, args ...string) (*process, error) {
	output, err := os.CreateTemp(string(s.home), "output-")
	if err != nil {
		return nil, err
	}
	defer output.Close()
	// Processes must end in order, rather than all at once with ctx.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	cmd := s.command(life, args...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		end()
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, output: output.Name(), end: end, exited: make(chan struct{})}
	s.processes = append(s.processes, p)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // an early end fails whatever relies on the process
	}()
	if _, err := p.await(ctx, startedLine); err != nil {
		return nil, fmt.Errorf("starting toolq %s: %w", args[0], err)
	}
	return p, nil
}

// serve starts `toolq serve` or `toolq gateway` on a free port.
func (s *site) serve(ctx context.Context, command string) (*process, endpoint, error) {
	p, err := s.start(ctx, command, "--port", "0")
	if err != nil {
		return nil, endpoint{}, err
	}
	match, err := p.await(ctx, servingLine)
	token, tokenErr := os.ReadFile(s.home.OwnerToken())
	if err := errors.Join(err, tokenErr); err != nil {
		return nil, endpoint{}, err
	}
	return p, endpoint{base: match[1], token: strings.TrimSpace(string(token))}, nil
}

// close stops the site's processes, the newest first.
func (s *site) close() {
	for _, p := range slices.Backward(s.processes) {
		p.stop()
	}
}

var (
	startedLine = regexp.MustCompile(`msg=started `)
	servingLine = regexp.MustCompile(`serving MCP at (\S+)/mcp\n`)
)

// A process is a toolq that runs beside the benchmark.
type process struct {
	pid    int
	output string
	end    context.CancelFunc
	exited chan struct{}
}

// await waits until the process has printed a pattern, and returns its submatches.
func (p *process) await(ctx context.Context, pattern *regexp.Regexp) (match []string, err error) {
	err = poll(ctx, 10*time.Millisecond, func() (bool, error) {
		select {
		case <-p.exited:
			output, _ := os.ReadFile(p.output) // it only adds to the error
			return false, fmt.Errorf("it has exited, and printed: %s", output)
		default:
			output, err := os.ReadFile(p.output)
			match = pattern.FindStringSubmatch(string(output))
			return match != nil, err
		}
	})
	return match, err
}

// stop returns once the process has ended. It is safe to call twice.
func (p *process) stop() {
	p.end()
	<-p.exited
}
