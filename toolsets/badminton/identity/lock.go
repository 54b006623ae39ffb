package identity

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"toolq/toolsets/badminton/scan"
)

// What it takes to claim a stretch.
const (
	// Its distance from the subject may be baseReach, plus reachPerSpread times the
	// noise in the footage, up to maxReach.
	baseReach      = 0.05
	reachPerSpread = 0.8
	maxReach       = 0.13
	// It must lean towards the subject this clearly, against anybody else.
	maxLean = 0.42
	// maxRivals bounds the looks that it is compared with.
	maxRivals = 32
)

// minHits is how many of a rally's frames must be within one of a claimed frame.
const minHits = 4

// Why there is no plan.
var (
	ErrNoTracklets = errors.New("nobody could be followed through the samples")
	ErrNobodyAlike = errors.New("nobody looks enough like the enrolled player")
	ErrLookAlike   = errors.New("whoever looks like the enrolled player cannot be told from somebody else")
	ErrNoneLeft    = errors.New("every tracklet that looks like the enrolled player has been excluded as an anchor")
)

// A Subject is the person to find.
type Subject struct {
	// Looks are how they look: one, or several if they changed clothes.
	Looks []scan.Signature `json:"looks"`
	// Height, in pixels, only helps to order anchors; zero means unknown.
	Height float64 `json:"height,omitempty"`
	// Rivals are the looks of people who are known to be somebody else.
	Rivals []scan.Signature `json:"rivals,omitempty"`
}

// A Preference chooses among the tracklets that could be the anchor.
type Preference string

// The preferences. Any other means Likest.
const (
	Likest   Preference = "likest"
	Longest  Preference = "longest"
	Earliest Preference = "earliest"
	Latest   Preference = "latest"
)

// Preferences lists the preferences.
func Preferences() []Preference { return []Preference{Likest, Longest, Earliest, Latest} }

// A Plan says where the subject is.
type Plan struct {
	Anchor Key
	// Claimed are the subject's stretches.
	Claimed []*Stretch
}

// Lock anchors on a tracklet that is not to be avoided, and claims what is
// surely the same person. The subject needs a look. Its errors are those of this package.
func (f *Footage) Lock(subject Subject, avoid []Key, prefer Preference) (Plan, error) {
	l := &lock{Footage: f, reach: f.reach()}
	for i := range subject.Looks {
		l.views = append(l.views, &subject.Looks[i])
	}
	for i := range subject.Rivals {
		l.rivals = append(l.rivals, &subject.Rivals[i])
	}
	anchor, err := l.anchor(subject, avoid, prefer)
	if err != nil {
		return Plan{}, err
	}
	return l.extend(anchor), nil
}

// reach is how far from the subject a stretch may look in this footage.
func (f *Footage) reach() float64 {
	var spreads []float64
	for _, s := range f.Stretches {
		for range s.Sightings {
			spreads = append(spreads, s.Spread)
		}
	}
	return min(maxReach, baseReach+reachPerSpread*median(spreads))
}

// A lock is what one attempt knows about the subject.
type lock struct {
	*Footage
	// views are looks of the subject, and rivals those of others.
	views, rivals []*scan.Signature
	reach         float64
}

func (l *lock) anchor(subject Subject, avoid []Key, prefer Preference) (*Stretch, error) {
	if len(l.Stretches) == 0 {
		return nil, ErrNoTracklets
	}
	rank := func(s *Stretch) float64 {
		switch prefer {
		case Longest:
			return -float64(s.Tracklet[2])
		case Earliest:
			return float64(s.Tracklet[0])
		case Latest:
			return -float64(s.Tracklet[1])
		}
		// The look of a short stretch is less certain.
		_, unlike := l.nearest(&s.Look)
		unlike += s.Spread / math.Sqrt(float64(len(s.Sightings)))
		if subject.Height > 0 && s.Height > 0 {
			unlike += Floor * math.Abs(math.Log(s.Height/subject.Height))
		}
		return unlike
	}
	var alike []*Stretch
	ranks := map[*Stretch]float64{}
	for i := range l.Stretches {
		s := &l.Stretches[i]
		if _, gap := l.nearest(&s.Look); gap <= l.reach {
			alike, ranks[s] = append(alike, s), rank(s)
		}
	}
	slices.SortStableFunc(alike, func(a, b *Stretch) int { return cmp.Compare(ranks[a], ranks[b]) })

	err := ErrNobodyAlike
	for _, s := range alike {
		switch {
		case slices.Contains(avoid, s.Tracklet):
			err = ErrNoneLeft
		case l.sure(s):
			return s, nil
		case errors.Is(err, ErrNobodyAlike):
			err = ErrLookAlike
		}
	}
	return nil, err
}

// extend goes through the stretches outwards from the anchor. Whoever is seen
// beside a claimed stretch is somebody else, and sharpens the judgement of the rest.
func (l *lock) extend(anchor *Stretch) Plan {
	var order []*Stretch
	for i := range l.Stretches {
		if s := &l.Stretches[i]; s != anchor {
			order = append(order, s)
		}
	}
	away := func(s *Stretch) int { return max(s.first()-anchor.last(), anchor.first()-s.last()) }
	slices.SortStableFunc(order, func(a, b *Stretch) int { return cmp.Compare(away(a), away(b)) })

	plan := Plan{Anchor: anchor.Tracklet}
	taken := map[int]bool{}
	claim := func(s *Stretch) {
		plan.Claimed = append(plan.Claimed, s)
		for _, seen := range s.Sightings {
			taken[seen.Frame] = true
		}
		for _, other := range l.beside(s) {
			l.addRival(&other.Look)
		}
	}
	l.views = append(l.views, &anchor.Look)
	claim(anchor)
	for _, s := range order {
		if !slices.ContainsFunc(s.Sightings, func(seen Sighting) bool { return taken[seen.Frame] }) && l.sure(s) {
			claim(s)
		}
	}
	return plan
}

func (l *lock) addRival(look *scan.Signature) {
	known := slices.ContainsFunc(l.rivals, func(rival *scan.Signature) bool { return distance(rival, look) < Floor })
	if _, gap := l.nearest(look); !known && gap > l.reach && len(l.rivals) < maxRivals {
		l.rivals = append(l.rivals, look)
	}
}

// nearest returns the view of the subject that is most like a look.
func (l *lock) nearest(look *scan.Signature) (view *scan.Signature, gap float64) {
	view = slices.MinFunc(l.views, func(a, b *scan.Signature) int { return cmp.Compare(distance(a, look), distance(b, look)) })
	return view, distance(view, look)
}

// sure reports whether a stretch is like the subject, unlike every known rival,
// and more like the subject than anybody who is seen at the same time.
func (l *lock) sure(s *Stretch) bool {
	view, gap := l.nearest(&s.Look)
	if gap > l.reach {
		return false
	}
	for _, rival := range l.rivals {
		if !math.IsInf(distance(view, rival), 1) && lean(&s.Look, view, rival) > maxLean {
			return false
		}
	}
	return !slices.ContainsFunc(l.beside(s), func(other *Stretch) bool { return lean(view, &s.Look, &other.Look) > maxLean })
}

// beside returns the stretches that share a frame with s, and so are other people.
func (f *Footage) beside(s *Stretch) (others []*Stretch) {
	for i := range f.Stretches {
		other := &f.Stretches[i]
		if other.first() > s.last() {
			break
		}
		if other != s && other.last() >= s.first() && slices.ContainsFunc(other.Sightings, s.has) {
			others = append(others, other)
		}
	}
	return others
}

// has reports whether the stretch has a sighting in the same frame.
func (s *Stretch) has(other Sighting) bool {
	_, found := slices.BinarySearchFunc(s.Sightings, other.Frame, func(a Sighting, frame int) int { return cmp.Compare(a.Frame, frame) })
	return found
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
		if from, to := rally.frames(f.FPS); section(hits, to-1)-section(hits, from-1) < minHits {
			missed = append(missed, i+1)
		}
	}
	return missed
}
