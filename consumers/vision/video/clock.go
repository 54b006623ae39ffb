package video

import "math"

// A clock turns a file's timestamps into times that start at zero and always rise.
type clock struct {
	now      float64
	origin   float64 // the timestamp that counts as zero
	nominal  float64 // the time between frames that the file declares
	interval float64 // the time between frames of late
	steps    int
	odd      int // steps that were far from the nominal interval
}

func newClock(fps, first float64) clock {
	return clock{origin: first, nominal: 1 / fps, interval: 1 / fps}
}

// advance moves on by some frames, to the one with the given timestamp. A timestamp
// that is missing or runs backwards gives way to the declared rate.
func (c *clock) advance(stamp float64, frames int) {
	step := (stamp - c.origin - c.now) / float64(frames)
	// An MPEG stream's first frame is stamped zero, wherever the others begin.
	if c.steps == 0 && step > 4*c.nominal {
		c.origin, step = stamp-c.nominal*float64(frames), c.nominal
	}
	if !(step > 0) {
		step = c.nominal
	}
	c.now += step * float64(frames)
	c.interval += (max(step, c.nominal/4) - c.interval) / 4
	c.steps++
	if math.Abs(step-c.nominal) > c.nominal/5 {
		c.odd++
	}
}

func (c *clock) uneven() bool { return c.odd > 2 && c.odd > c.steps/50 }
