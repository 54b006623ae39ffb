package subprocess

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"toolq/job"
)

// A runDir is the folder through which a worker and a shim talk.
type runDir string

const (
	filePlan       = "plan.json"
	fileLock       = "lock"    // locked for exactly as long as the shim is at work
	fileStarted    = "started" // the shim's pid, on disk before the command starts
	fileProgress   = "progress.json"
	fileOutcome    = "outcome.json" // written once the whole process tree is gone
	fileComplaints = "shim.log"
	dirOutput      = "output"
	dirScratch     = "scratch"
)

func (d runDir) path(name string) string { return filepath.Join(string(d), name) }

// create makes the folder and returns its lock, held. It fails if the folder
// exists, so that no run is ever started twice.
func (d runDir) create(p plan) (lock *os.File, err error) {
	if err := os.MkdirAll(filepath.Dir(string(d)), 0o700); err != nil {
		return nil, err
	}
	for _, dir := range []string{string(d), d.path(dirOutput), d.path(dirScratch)} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if err := d.write(filePlan, p); err != nil {
		return nil, err
	}
	if lock, err = os.Create(d.path(fileLock)); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// alive reports whether the shim runs. Unlike a pid, a lock cannot be
// mistaken for another process's after a restart.
func (d runDir) alive() bool {
	lock, err := os.Open(d.path(fileLock))
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

// pid returns the shim's pid once it has written all of it, and else zero.
func (d runDir) pid() int {
	data, _ := os.ReadFile(d.path(fileStarted))
	text, whole := strings.CutSuffix(string(data), "\n")
	if pid, err := strconv.Atoi(text); err == nil && whole && pid > 1 {
		return pid
	}
	return 0
}

// signal signals the shim, if it is ready for that. The caller has just seen it alive.
func (d runDir) signal(sig syscall.Signal) {
	if pid := d.pid(); pid != 0 {
		_ = syscall.Kill(pid, sig) // it may have exited since
	}
}

// markStarted records, durably, that the command is about to start. Even after
// a power cut, a folder without the mark means a command that never ran.
func (d runDir) markStarted() error {
	if err := os.WriteFile(d.path(fileStarted), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600); err != nil {
		return err
	}
	for _, path := range []string{string(d), filepath.Dir(string(d))} {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// write replaces a file with JSON, so that a reader sees all of it or none.
func (d runDir) write(name string, value any) error {
	data, err := job.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.WriteFile(d.path(name+".new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(d.path(name+".new"), d.path(name))
}

func (d runDir) read(name string, into any) (raw string, err error) {
	data, err := os.ReadFile(d.path(name))
	if err != nil {
		return "", err
	}
	return string(data), json.Unmarshal(data, into)
}

// progress returns the latest progress, and a string that changes when it does.
func (d runDir) progress() (p job.Progress, raw string) {
	raw, _ = d.read(fileProgress, &p) // most commands report none
	return p, raw
}

func (d runDir) outcome() (out job.Outcome, err error) {
	_, err = d.read(fileOutcome, &out)
	return out, err
}

// complaints returns what the shim said on its way out, ready to end a sentence.
func (d runDir) complaints() string {
	data, _ := os.ReadFile(d.path(fileComplaints))
	if line, _, _ := strings.Cut(string(data), "\n"); line != "" {
		return ": " + job.Clip(line, 300)
	}
	return ""
}
