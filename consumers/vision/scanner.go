//go:build opencv

package vision

import (
	"context"
	"fmt"
	"image"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"toolq/consumers/vision/players"
	"toolq/consumers/vision/video"
	"toolq/toolsets/badminton/scan"
)

// A Scanner is the scan.Scanner that decodes with OpenCV. Its zero value is ready.
type Scanner struct {
	// Model, if set, finds people by their looks. Without it they are found by their movement.
	Model players.Model
}

var _ scan.Scanner = Scanner{}

// Probe implements scan.Scanner.
func (Scanner) Probe(_ context.Context, path string) (scan.Video, error) {
	reader, err := video.Open(path)
	if err != nil {
		return scan.Video{}, err
	}
	defer reader.Close()
	return reader.Video, nil
}

// Stills implements scan.Scanner.
func (Scanner) Stills(ctx context.Context, path string, times []float64) ([]image.Image, error) {
	reader, err := video.Open(path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	stills := make([]image.Image, len(times))
	for i, sec := range times {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !reader.Seek(sec) {
			return nil, fmt.Errorf("the video has no picture at %.2f s", sec)
		}
		still := image.NewRGBA(image.Rect(0, 0, reader.Video.Width, reader.Video.Height))
		if err := reader.RGBA(still); err != nil {
			return nil, err
		}
		stills[i] = still
	}
	return stills, nil
}

// Scan implements scan.Scanner.
func (s Scanner) Scan(ctx context.Context, req scan.Request) (*scan.Result, error) {
	if err := req.Airspace.Validate(); err != nil {
		return nil, err
	}
	reader, err := video.Open(req.Path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	d := newDecoder(reader, req.MaxSeconds)
	a := newAnalysis(reader.Video, req.Airspace, s.Model)
	if err := d.feed(ctx, a, req.Progress); err != nil {
		return nil, err
	}
	result, err := a.finish(ctx, d.end)
	if err != nil {
		return nil, err
	}
	d.correct(&result.Meta)
	return result, nil
}

// A decoder keeps a few frames ahead of the analysis.
type decoder struct {
	reader      *video.Reader
	limit       float64 // seconds to read
	free, ready chan *frame

	end       float64 // where it stopped
	exhausted bool    // at the end of the file
}

func newDecoder(reader *video.Reader, maxSeconds float64) *decoder {
	const ahead = 4
	d := &decoder{reader: reader, limit: scan.MaxSeconds, free: make(chan *frame, ahead), ready: make(chan *frame, ahead)}
	if maxSeconds > 0 {
		d.limit = min(d.limit, maxSeconds)
	}
	for range ahead {
		d.free <- newFrame(reader.Video)
	}
	return d
}

// feed gives every frame to the analysis, and returns once decoding has stopped.
func (d *decoder) feed(ctx context.Context, a *analysis, progress func(scan.Progress)) error {
	const reportEvery = 250 * time.Millisecond
	total := d.limit
	if declared := d.reader.Video.DurationSec; declared > 0 {
		total = min(total, declared)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(guarded(func() error { return d.decode(ctx) }))
	group.Go(guarded(func() error {
		start := time.Now()
		reported := start
		for f := range d.ready {
			if err := a.add(ctx, f); err != nil {
				return err
			}
			if progress != nil && time.Since(reported) >= reportEvery {
				reported = time.Now()
				progress(scan.Progress{DoneSec: f.sec, TotalSec: max(total, f.sec), Speed: f.sec / reported.Sub(start).Seconds()})
			}
			d.free <- f
		}
		return nil
	}))
	return group.Wait()
}

// guarded turns a panic into an error, so that an odd video fails its own job and no other.
func guarded(work func() error) func() error {
	return func() (err error) {
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the scan panicked: %v\n%s", p, debug.Stack())
			}
		}()
		return work()
	}
}

func (d *decoder) decode(ctx context.Context) error {
	defer close(d.ready)
	snapshots := ticker{period: snapshotGap}
	for !d.exhausted && d.reader.Time() < d.limit {
		var f *frame
		select {
		case f = <-d.free:
		case <-ctx.Done():
			return ctx.Err()
		}
		f.sec = d.reader.Time()
		if err := d.reader.Gray(f.gray, f.small); err != nil {
			return err
		}
		if f.hasColour = snapshots.due(f.sec); f.hasColour {
			if err := d.reader.RGBA(f.colour); err != nil {
				return err
			}
		}
		d.ready <- f
		d.exhausted = !d.reader.Next(frameGap)
	}
	d.end = min(d.limit, d.reader.Time()+1/d.reader.Video.FPS)
	return nil
}

// correct puts what decoding showed in place of what the file declared.
func (d *decoder) correct(meta *scan.Meta) {
	const slack = 0.5 // s, and a share of the length, by which sound may outlast the pictures
	meta.VariableRate = d.reader.Uneven()
	meta.Truncated = d.exhausted && d.end < 0.98*meta.DurationSec-slack
	if d.end > meta.DurationSec {
		meta.DurationSec = d.end
	}
	meta.DurationSec = rounded(meta.DurationSec, 2)
	if meta.Truncated && meta.EmptyBecause != "" {
		meta.EmptyBecause += fmt.Sprintf(" The file is cut short: only %.1f s of its %.1f s could be read.", d.end, meta.DurationSec)
	}
}
