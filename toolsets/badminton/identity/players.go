package identity

import (
	"cmp"
	"math"
	"slices"

	"toolq/toolsets/badminton/scan"
)

// MaxPlayers is how many people [Footage.Players] tells apart.
const MaxPlayers = 8

// The ends of the court, as the camera sees them.
const (
	Near = "near"
	Far  = "far"
)

// A Player is somebody who plays in the footage, as first seen.
type Player struct {
	Number int    `json:"number"`
	Side   string `json:"side"`
	Shirt  string `json:"shirt"`
	// Rally counts from 1, in order of time. AtSec and Box show the player in it.
	Rally int      `json:"first_rally"`
	AtSec float64  `json:"at_sec"`
	Box   scan.Box `json:"box"`
	// Subject is what finds the player elsewhere.
	Subject Subject `json:"-"`
}

// Players lists the people who can be told apart, in order of their first
// rally and from the near end. Somebody who changes shirts is listed again.
func (f *Footage) Players(court *scan.Court) []Player {
	players := []Player{}
	known := map[*Stretch]bool{}
	for i, rally := range f.Rallies {
		before := len(players)
		for _, s := range f.playing(rally) {
			if known[s] || len(players) == MaxPlayers {
				continue
			}
			p := f.player(s, court)
			p.Rally = i + 1
			players = append(players, p)
			for _, same := range f.like(s) {
				known[same] = true
			}
		}
		slices.SortStableFunc(players[before:], func(a, b Player) int { return cmp.Compare(b.Side, a.Side) })
	}
	for i := range players {
		players[i].Number = i + 1
	}
	return players
}

// like returns the stretches that show the same person as s.
func (f *Footage) like(s *Stretch) []*Stretch {
	l := &lock{Footage: f, reach: f.reach()}
	return l.extend(s).Claimed
}

// playing returns the stretches that last for a good part of a rally, longest first.
func (f *Footage) playing(rally Range) (stretches []*Stretch) {
	const leastShare = 0.25

	from, to := rally.frames(f.FPS)
	for i := range f.Stretches {
		s := &f.Stretches[i]
		if s.first() >= from && s.last() < to && float64(s.last()-s.first()) >= leastShare*float64(to-from) {
			stretches = append(stretches, s)
		}
	}
	slices.SortStableFunc(stretches, func(a, b *Stretch) int { return cmp.Compare(len(b.Sightings), len(a.Sightings)) })
	return stretches
}

func (f *Footage) player(s *Stretch, court *scan.Court) Player {
	var depths []float64
	for _, seen := range s.Sightings {
		depths = append(depths, court.Metres(seen.Box.Feet())[1])
	}
	shown := s.Sightings[len(s.Sightings)/2]
	p := Player{
		Side: Far, Shirt: Shirt(&s.Look), AtSec: math.Round(1000*float64(shown.Frame)/f.FPS) / 1000, Box: shown.Box,
		Subject: Subject{Looks: []scan.Signature{s.Look}, Height: s.Height},
	}
	if median(depths) > scan.CourtLength/2 {
		p.Side = Near
	}
	for _, other := range f.beside(s) {
		if len(p.Subject.Rivals) < maxRivals && 2*len(other.Sightings) >= len(s.Sightings) {
			p.Subject.Rivals = append(p.Subject.Rivals, other.Look)
		}
	}
	return p
}
