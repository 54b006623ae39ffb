// Package identity finds one person among all the people in a video, and
// leaves a frame unclaimed rather than guess.
//
// [Link] joins sightings into tracklets by place and look. A tracklet is judged
// in stretches, one for each rally that it touches, so that a wrong link across
// an unnoticed cut cannot carry a claim into the next rally. [Footage.Lock]
// anchors on the tracklet most like the subject and extends from there, both
// ways in time.
//
// People are known by the colours of their clothes alone. Two who dress alike
// and are seen together both stay unclaimed; one who takes the subject's place
// in the same clothes cannot be told from them.
package identity

import (
	"cmp"
	"math"
	"slices"

	"toolq/toolsets/badminton/scan"
)

// What it takes to link two sightings.
const (
	maxGapSec = 3.0
	// A person may be slack body heights from where they were, plus what they
	// can run at maxSpeed body heights a second.
	slack    = 0.6
	maxSpeed = 4.0
	// maxLookChange is the greatest distance between the two looks.
	maxLookChange = 0.2
	// A link must cost this much less than any that competes with it.
	clearLead = 0.1
)

// minSightings is the length below which a tracklet may be noise.
const minSightings = 3

// A Range is a rally's start and duration, in seconds.
type Range [2]float64

// frames returns the range's first frame, and the one after its last.
func (r Range) frames(fps float64) (from, to int) { return int(r[0] * fps), int((r[0] + r[1]) * fps) }

// A Key names a tracklet by its first frame, its last frame and its length.
type Key [3]int

// A Sighting is where somebody was in one frame.
type Sighting struct {
	Frame int      `json:"frame"`
	Box   scan.Box `json:"box"`
}

// A Stretch is the part of a tracklet within one rally, or between two.
type Stretch struct {
	Tracklet Key `json:"tracklet"`
	// Sightings leaves out those that do not look like the rest.
	Sightings []Sighting     `json:"sightings"`
	Look      scan.Signature `json:"look"`
	// Spread is how far a single sighting typically is from Look.
	Spread float64 `json:"spread"`
	Height float64 `json:"height"`
}

func (s *Stretch) first() int { return s.Sightings[0].Frame }
func (s *Stretch) last() int  { return s.Sightings[len(s.Sightings)-1].Frame }

// Footage is the people in a video, and its rallies.
type Footage struct {
	FPS     float64 `json:"fps"`
	Samples int     `json:"samples"`
	Rallies []Range `json:"rallies"`
	// Stretches are in order of their first frames.
	Stretches []Stretch `json:"stretches"`
}

// Link follows the people through the samples. No tracklet crosses a cut.
func Link(samples []scan.Sample, fps float64, rallies []Range, cutsSec []float64) Footage {
	samples = slices.Clone(samples)
	slices.SortStableFunc(samples, func(a, b scan.Sample) int { return cmp.Compare(a.Frame, b.Frame) })
	var cuts, borders []int
	for _, sec := range cutsSec {
		cuts = append(cuts, int(math.Round(sec*fps)))
	}
	for _, rally := range rallies {
		from, to := rally.frames(fps)
		borders = append(borders, from, to)
	}
	slices.Sort(cuts)
	slices.Sort(borders)

	l := linker{fps: fps}
	for i, sample := range samples {
		if i > 0 && section(cuts, samples[i-1].Frame) != section(cuts, sample.Frame) {
			l.open = nil
		}
		l.add(sample)
	}
	f := Footage{FPS: fps, Samples: len(samples), Rallies: rallies}
	for _, t := range l.all {
		if len(t.steps) >= minSightings {
			f.Stretches = append(f.Stretches, t.stretches(borders)...)
		}
	}
	slices.SortStableFunc(f.Stretches, func(a, b Stretch) int { return cmp.Compare(a.first(), b.first()) })
	return f
}

// FromScan is [Link] for the result of a scan.
func FromScan(result *scan.Result) Footage {
	var rallies []Range
	for _, rally := range result.Rallies {
		rallies = append(rallies, Range{rally.StartSec, rally.EndSec - rally.StartSec})
	}
	return Link(result.Samples, result.Meta.FPS, rallies, result.Meta.Camera.CutsSec)
}

// section counts the borders at or before a frame.
func section(borders []int, frame int) int {
	n, _ := slices.BinarySearch(borders, frame+1)
	return n
}

type step struct {
	frame int
	*scan.Person
}

type tracklet struct {
	steps []step
	// ended says that it is not known which of several people it went on as.
	ended bool
}

func (t *tracklet) latest() step { return t.steps[len(t.steps)-1] }

type linker struct {
	fps       float64
	all, open []*tracklet
}

// A link is a way in which a tracklet might go on.
type link struct {
	from *tracklet
	to   *scan.Person
	cost float64
}

// add gives each person of a sample to a tracklet, cheapest link first. Where
// two links are about as good, as when look-alikes cross, neither is made.
func (l *linker) add(sample scan.Sample) {
	const maxOpen = 64

	l.open = slices.DeleteFunc(l.open, func(t *tracklet) bool {
		return t.ended || float64(sample.Frame-t.latest().frame) > maxGapSec*l.fps
	})
	l.open = l.open[max(0, len(l.open)-maxOpen):]

	linked := map[*scan.Person]bool{}
	for links := l.links(sample); len(links) > 0; {
		best := links[0]
		competes := func(other link) bool { return other.from == best.from || other.to == best.to }
		if slices.ContainsFunc(links[1:], func(other link) bool { return competes(other) && other.cost < best.cost+clearLead }) {
			best.from.ended = true
		} else {
			best.from.steps, linked[best.to] = append(best.from.steps, step{sample.Frame, best.to}), true
		}
		links = slices.DeleteFunc(links, competes)
	}
	for i := range sample.People {
		if p := &sample.People[i]; !linked[p] && !Blank(&p.Signature) {
			t := &tracklet{steps: []step{{sample.Frame, p}}}
			l.all, l.open = append(l.all, t), append(l.open, t)
		}
	}
}

func (l *linker) links(sample scan.Sample) (links []link) {
	for _, t := range l.open {
		was := t.latest()
		sec := float64(sample.Frame-was.frame) / l.fps
		for i := range sample.People {
			p := &sample.People[i]
			from, to := was.Box.Feet(), p.Box.Feet()
			moved := math.Hypot(to[0]-from[0], to[1]-from[1]) / max(1, height(was.Person), height(p))
			if sec <= 0 || moved > slack+maxSpeed*sec {
				continue
			}
			if change := distance(&was.Signature, &p.Signature); change <= maxLookChange {
				links = append(links, link{t, p, moved + change/maxLookChange + sec})
			}
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.cost, b.cost) })
	return links
}

func height(p *scan.Person) float64 { return cmp.Or(p.Height, p.Box[3]-p.Box[1]) }

func (t *tracklet) stretches(borders []int) (stretches []Stretch) {
	key := Key{t.steps[0].frame, t.latest().frame, len(t.steps)}
	for from, to := 0, 0; from < len(t.steps); from = to {
		for to < len(t.steps) && section(borders, t.steps[to].frame) == section(borders, t.steps[from].frame) {
			to++
		}
		stretches = append(stretches, newStretch(key, t.steps[from:to]))
	}
	return stretches
}

func newStretch(key Key, steps []step) Stretch {
	// A sighting is odd if it is this many spreads from the look, and more than noise.
	const oddSpreads, noise = 2.5, 2 * Floor

	looks, heights, gaps := make([]*scan.Signature, len(steps)), make([]float64, len(steps)), make([]float64, len(steps))
	for i, s := range steps {
		looks[i], heights[i] = &s.Signature, height(s.Person)
	}
	s := Stretch{Tracklet: key, Look: typical(looks), Height: median(heights)}
	for i, look := range looks {
		gaps[i] = distance(look, &s.Look)
	}
	s.Spread = median(slices.Clone(gaps))
	for i, step := range steps {
		if gaps[i] <= max(noise, oddSpreads*s.Spread) {
			s.Sightings = append(s.Sightings, Sighting{step.frame, step.Box})
		}
	}
	return s
}
