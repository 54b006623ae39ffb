package subprocess

import (
	"io"
	"os"
	"sync"
	"time"

	"toolq/job"
)

// flushInterval is how soon output and progress reach the run's folder.
const flushInterval = 50 * time.Millisecond

// A capture is all that the shim keeps of a command's output. Its memory is
// bounded, and a failing disk never stops the command.
type capture struct {
	dir    runDir
	masker *masker

	mu        sync.Mutex
	spool     *spool
	progress  *progressFinder
	splitters []*lineSplitter
	// stdout is the end of the raw output, if that holds the result.
	stdout    []byte
	stdoutCut bool
	scheduled bool
	closed    bool
}

func newCapture(dir runDir, p plan) (*capture, error) {
	var secrets []string
	for _, name := range p.Secrets {
		secrets = append(secrets, os.Getenv(name))
	}
	progress, err := newProgressFinder(p.Progress, p.ProgressTotal)
	return &capture{dir: dir, masker: newMasker(secrets), spool: newSpool(dir, p.MaxLogBytes), progress: progress}, err
}

// read consumes one of the command's outputs to its end.
func (c *capture) read(r io.Reader, isResult bool) {
	splitter := &lineSplitter{masker: c.masker, emit: func(line []byte, lasting bool) {
		c.progress.scan(line)
		if lasting {
			c.spool.add(line)
		}
	}}
	c.change(func() { c.splitters = append(c.splitters, splitter) })
	buf := make([]byte, 64<<10)
	for {
		n, err := r.Read(buf)
		c.change(func() {
			if splitter.write(buf[:n]); isResult {
				c.keepStdout(buf[:n])
			}
			if err != nil {
				splitter.close()
			}
		})
		if err != nil {
			return
		}
	}
}

func (c *capture) keepStdout(data []byte) {
	if c.stdout = append(c.stdout, data...); len(c.stdout) > 2*job.MaxResultBytes {
		c.stdout, c.stdoutCut = append(c.stdout[:0], c.stdout[len(c.stdout)-job.MaxResultBytes:]...), true
	}
}

func (c *capture) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if edit(); !c.scheduled {
		c.scheduled = true
		time.AfterFunc(flushInterval, c.flush)
	}
}

func (c *capture) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scheduled = false; c.closed {
		return
	}
	c.spool.flush()
	// A progress bar draws its line and ends it only when it draws the next.
	for _, splitter := range c.splitters {
		if c.progress.pattern != nil && splitter.redrawn {
			c.progress.scan(splitter.pending())
		}
	}
	if progress, changed := c.progress.take(); changed {
		_ = c.dir.write(fileProgress, progress) // the outcome carries it too
	}
}

func (c *capture) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.spool.close()
}
