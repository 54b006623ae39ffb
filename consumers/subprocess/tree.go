package subprocess

import (
	"errors"
	"syscall"
	"time"
)

// A tree is a command and all that it has started.
type tree struct {
	root int
	// exited is closed when the command itself has ended, with status.
	exited chan struct{}
	status syscall.WaitStatus
	// reaped is closed when the shim has no child left.
	reaped chan struct{}
}

// watchTree reaps the command, and every orphan that falls to the shim.
func watchTree(root int) *tree {
	t := &tree{root: root, exited: make(chan struct{}), reaped: make(chan struct{})}
	go func() {
		defer close(t.reaped)
		for seen := false; ; {
			var status syscall.WaitStatus
			switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				return
			case pid == root && !seen:
				t.status, seen = status, true
				close(t.exited)
			}
		}
	}()
	return t
}

// end stops every process in the tree: with SIGTERM, and after the grace
// period with SIGKILL. It returns the command's exit code, or -N for signal N.
func (t *tree) end(grace time.Duration) (code int) {
	const settle, repeat = time.Millisecond, 50 * time.Millisecond

	if !t.gone(settle) {
		t.signal(syscall.SIGTERM)
		t.signal(syscall.SIGCONT) // a stopped process would never see it
		if !t.gone(grace) {
			// Again and again, since a process may fork while it is being listed.
			for deadline := time.Now().Add(killTime); !t.gone(repeat) && time.Now().Before(deadline); {
				t.signal(syscall.SIGKILL)
			}
		}
	}
	select {
	case <-t.exited:
		if t.status.Signaled() {
			return -int(t.status.Signal())
		}
		return t.status.ExitStatus()
	default: // stuck in the kernel, as on a dead network disk
		return -int(syscall.SIGKILL)
	}
}

// gone waits up to the given time for the last process to disappear.
func (t *tree) gone(wait time.Duration) bool {
	expired := time.After(wait)
	select {
	case <-t.reaped:
	case <-expired:
		return false
	}
	// Where orphans do not fall to the shim, the process group still shows them.
	for syscall.Kill(-t.root, 0) == nil {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-expired:
			return false
		}
	}
	return true
}

// signal sends a signal to each process once. Any of them may just have exited.
func (t *tree) signal(sig syscall.Signal) {
	others := descendants()
	_ = syscall.Kill(-t.root, sig)
	for _, pid := range others {
		if group, err := syscall.Getpgid(pid); err == nil && group != t.root {
			_ = syscall.Kill(pid, sig)
		}
	}
}
