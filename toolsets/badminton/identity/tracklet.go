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

// follow returns the tracklets in the samples. None crosses a cut, which is a frame.
func follow(samples []scan.Sample, fps float64, cuts []int) (tracklets [][]step) {
	samples = slices.SortedStableFunc(slices.Values(samples), func(a, b scan.Sample) int { return cmp.Compare(a.Frame, b.Frame) })
	slices.Sort(cuts)
	l := linker{fps: fps}
	for i, sample := range samples {
		if i > 0 && upTo(cuts, samples[i-1].Frame) != upTo(cuts, sample.Frame) {
			l.open = nil
		}
		l.add(sample)
	}
	for _, t := range l.all {
		if len(t.steps) >= minSightings {
			tracklets = append(tracklets, t.steps)
		}
	}
	return tracklets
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
