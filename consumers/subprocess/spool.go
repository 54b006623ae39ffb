package subprocess

import (
	"bytes"
	"context"
	"fmt"

	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"toolq/consumers"
)

// A spool is a run's output on disk, as files of whole lines that are named
// after the number of their first line. It keeps the start and the end of the
// output within a bound, and deletes the files in between.
type spool struct {
	dir                    string
	segmentBytes, maxBytes int64

	file *os.File
	buf  []byte
	// lines counts all lines, and size the bytes of the current segment.
	lines, size int64
	// kept is the size of the finished segments, and recent lists those that may go.
	kept   int64
	recent []segment
}

type segment struct {
	path string
	size int64
}

func newSpool(dir runDir, maxBytes int64) *spool {
	return &spool{dir: dir.path(dirOutput), maxBytes: maxBytes, segmentBytes: min(1<<20, maxBytes/16)}
}

func segmentPath(dir string, first int64) string {
	return filepath.Join(dir, fmt.Sprintf("%016d", first))
}

func (s *spool) add(line []byte) {
	if s.size == 0 {
		// If this fails the segment's lines are missing, and the log shows a gap.
		s.file, _ = os.Create(segmentPath(s.dir, s.lines))
	}
	s.buf = append(append(s.buf, line...), '\n')
	s.lines, s.size = s.lines+1, s.size+int64(len(line))+1
	if s.size >= s.segmentBytes {
		s.rotate()
	}
}

func (s *spool) flush() {
	if s.file != nil && len(s.buf) > 0 {
		if _, err := s.file.Write(s.buf); err != nil {
			_ = s.file.Close() // more lines after a partial write would get wrong numbers
			s.file = nil
		}
	}
	s.buf = s.buf[:0]
}

func (s *spool) rotate() {
	s.flush()
	if s.file != nil {
		if s.kept += s.size; s.kept > s.maxBytes/2 {
			s.recent = append(s.recent, segment{s.file.Name(), s.size})
		}
		_ = s.file.Close() // all of it is written
	}
	s.file, s.size = nil, 0
	for s.kept > s.maxBytes && len(s.recent) > 1 {
		_ = os.Remove(s.recent[0].path) // at worst it stays until the run ends
		s.kept, s.recent = s.kept-s.recent[0].size, s.recent[1:]
	}
}

func (s *spool) close() { s.rotate() }

// A spoolReader reads a spool in order while it is being written.
type spoolReader struct {
	dir string
	// first is the segment being read, offset the place in it, and line the
	// number of the line that starts there.
	first, offset, line int64
	buf                 []byte
}

func newSpoolReader(dir runDir) *spoolReader { return &spoolReader{dir: dir.path(dirOutput)} }

// next returns the next whole lines and the number of the first. The text is
// empty if there is nothing new, and valid until the next call.
func (r *spoolReader) next() (first int64, text []byte) {
	for {
		// A later segment proves that this one is complete, so look for it first.
		later, found := r.laterSegment()
		if text = r.readLines(); len(text) > 0 || !found {
			first = r.line
			r.offset, r.line = r.offset+int64(len(text)), r.line+int64(bytes.Count(text, []byte("\n")))
			return first, text
		}
		r.first, r.offset, r.line = later, 0, later
	}
}

func (r *spoolReader) laterSegment() (first int64, found bool) {
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		if first, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil && first > r.first {
			return first, true
		}
	}
	return 0, false
}

func (r *spoolReader) readLines() []byte {
	f, err := os.Open(segmentPath(r.dir, r.first))
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil
	}
	size := int(min(max(0, info.Size()-r.offset), consumers.MaxChunkBytes))
	r.buf = slices.Grow(r.buf[:0], size)[:size]
	n, _ := f.ReadAt(r.buf, r.offset) // what could not be read counts as not yet written
	return r.buf[:bytes.LastIndexByte(r.buf[:n], '\n')+1]
}

// relay sends a spool's lines until the run has ended and all are sent. Once
// as much has gone as a log may keep, it slows down: what it then misses would
// have been dropped anyway, and must not crowd out other jobs' logs.
func relay(ctx context.Context, dir runDir, maxBytes int64, ended <-chan struct{}, send func(first int64, text []byte)) {
	const bytesPerSecond = 2 << 20

	r := newSpoolReader(dir)
	limiter := rate.NewLimiter(bytesPerSecond, int(max(maxBytes/2, consumers.MaxChunkBytes)))
	for last := false; ctx.Err() == nil; {
		pause := pollInterval
		first, text := r.next()
		if len(text) > 0 {
			send(first, text)
			pause = limiter.ReserveN(time.Now(), len(text)).Delay()
		} else if last {
			return
		}
		select {
		case <-ended:
			last = true
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
