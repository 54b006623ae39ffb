package video

import (
	"math"
	"testing"
)

func TestClock(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stamps []float64
		end    float64
		uneven bool
	}{
		"steady, from a late start":   {[]float64{5, 5.1, 5.2, 5.3, 5.4}, 0.4, false},
		"a varying rate":              {[]float64{0, 0.1, 0.3, 0.35, 0.6}, 0.6, true},
		"no timestamps":               {[]float64{0, 0, 0, math.NaN(), 0}, 0.4, false},
		"only the first is at zero":   {[]float64{0, 0.7, 0.8, 0.9, 1}, 0.4, false},
		"one that is out of its turn": {[]float64{0, 0.1, 0.05, 0.3, 0.4}, 0.4, false},
	} {
		clock := newClock(10, c.stamps[0])
		for _, stamp := range c.stamps[1:] {
			clock.advance(stamp, 1)
		}
		if math.Abs(clock.now-c.end) > 1e-9 || clock.uneven() != c.uneven {
			t.Errorf("%s: ends at %v s, uneven: %v", name, clock.now, clock.uneven())
		}
	}
}
