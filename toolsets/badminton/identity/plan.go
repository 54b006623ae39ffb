package identity

import (
	"cmp"
	"slices"
)

// minHits is how many of a rally's frames must be within one of a claimed frame.
const minHits = 4

// A Plan says where the subject is.
type Plan struct {
	Anchor  Key
	Claimed []*Stretch
}

// Sightings returns where the subject is claimed to be, in order of time.
func (p Plan) Sightings() (all []Sighting) {
	for _, s := range p.Claimed {
		all = append(all, s.Sightings...)
	}
	slices.SortFunc(all, func(a, b Sighting) int { return cmp.Compare(a.Frame, b.Frame) })
	return all
}

// Missed returns the rallies, counted from 1, that the plan does not cover.
func (f *Footage) Missed(p Plan) (missed []int) {
	var hits []int
	for _, seen := range p.Sightings() {
		hits = append(hits, seen.Frame-1, seen.Frame, seen.Frame+1)
	}
	slices.Sort(hits)
	hits = slices.Compact(hits)
	for i, rally := range f.Rallies {
		if from, to := rally.frames(f.FPS); upTo(hits, to-1)-upTo(hits, from-1) < minHits {
			missed = append(missed, i+1)
		}
	}
	return missed
}
