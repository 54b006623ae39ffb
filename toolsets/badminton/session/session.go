// Package session is the loop that settles who is who: propose a plan, score
// it, exclude its anchor, propose again, and ask a person rather than guess.
//
// The identity tools take one step each, and [Session.Settle] takes them all.
// Both note the same decisions in a trace. The results have ABC Vision's keys.
package session

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"toolq/job"
	"toolq/toolsets/badminton/figure"
	"toolq/toolsets/badminton/identity"
	"toolq/toolsets/badminton/scan"
	"toolq/toolsets/badminton/trace"
)

// The tools whose steps this package takes.
const (
	ToolOpen    = "open_identity_session"
	ToolPropose = "propose_identity"
	ToolScore   = "score_identity_plan"
	ToolCompare = "compare_identity_plans"
	ToolExplain = "explain_identity_difference"
)

// MaxAttempts is how many anchors are tried before a person is asked.
const MaxAttempts = 8

// What a session refuses.
var (
	errNoSignature = &job.Error{
		Code: job.CodeInvalid, Message: "no_enrolled_signature",
		Hint: "Open a session with enrolled_sig, or with a scan's job_id and a player.",
	}
	errUnknownPlan = &job.Error{Code: job.CodeNotFound, Message: "unknown plan_id", Hint: "compare_identity_plans lists the session's plans."}
	errNoRallies   = &job.Error{Code: job.CodeInvalid, Message: "session has no rallies to score against", Hint: "Open a session with ranges."}
)

// NewID returns a prefix and so many random hex digits.
func NewID(prefix string, digits int) string {
	random := make([]byte, digits/2)
	_, _ = rand.Read(random) // it never fails
	return prefix + hex.EncodeToString(random)
}

// Evidence is what a caller who has samples opens a session with.
type Evidence struct {
	Samples        []scan.Sample    `json:"samples"`
	FPS            float64          `json:"fps"`
	EnrolledSig    scan.Signature   `json:"enrolled_sig"`
	EnrolledHeight float64          `json:"enrolled_height"`
	RivalSigs      []scan.Signature `json:"rival_sigs"`
	Ranges         []identity.Range `json:"ranges"`
	Goal
}

// Subject returns the person who is enrolled, who has no view if nobody is.
func (e Evidence) Subject() identity.Subject {
	var subject identity.Subject
	if !identity.Blank(&e.EnrolledSig) {
		subject.Views = []identity.View{{Look: e.EnrolledSig, Height: e.EnrolledHeight}}
	}
	for _, look := range e.RivalSigs {
		subject.Rivals = append(subject.Rivals, identity.View{Look: look})
	}
	return subject
}

// Goal says when the loop ends.
type Goal struct {
	// CoverageTarget is how many rallies a plan must cover; zero means all.
	CoverageTarget int `json:"coverage_target"`
	// MaxAttempts is how many anchors to try; zero means the package's MaxAttempts.
	MaxAttempts int `json:"max_attempts"`
}

// A Session is one search for one person, with the plans tried so far.
type Session struct {
	ID      string           `json:"id"`
	Footage identity.Footage `json:"footage"`
	Subject identity.Subject `json:"subject"`
	Goal
	// Confirmed says that a person has pointed the subject out, and so is not asked again.
	Confirmed bool   `json:"confirmed,omitempty"`
	Plans     []Plan `json:"plans"`
}

// A Plan is the score of one proposal.
type Plan struct {
	PlanID string `json:"plan_id"`
	// AnchorKey is nil if nothing could be proposed.
	AnchorKey     *identity.Key `json:"anchor_key"`
	ClaimedFrames int           `json:"claimed_frames"`
	// Covered is nil in a session without rallies.
	Covered *int `json:"rallies_covered"`
	// Missed are the rallies that are not covered, counted from 1.
	Missed []int `json:"rallies_missed,omitempty"`
}

func (p Plan) covered() int { return *cmp.Or(p.Covered, new(0)) }

// Open starts a session on samples.
func Open(e Evidence) *Session {
	return New(identity.FromSamples(e.Samples, e.FPS, e.Ranges), e.Subject(), e.Goal)
}

// New starts a session on footage.
func New(footage identity.Footage, subject identity.Subject, goal Goal) *Session {
	rallies := len(footage.Rallies)
	goal = Goal{CoverageTarget: min(rallies, cmp.Or(goal.CoverageTarget, rallies)), MaxAttempts: cmp.Or(goal.MaxAttempts, MaxAttempts)}
	return &Session{ID: NewID("sess_", 12), Footage: footage, Subject: subject, Goal: goal}
}

// Opened is the result of open_identity_session.
type Opened struct {
	SessionID    string  `json:"session_id"`
	Samples      int     `json:"samples"`
	FPS          float64 `json:"fps"`
	Rallies      int     `json:"rallies"`
	HasSignature bool    `json:"has_enrolled_signature"`
	Goal
}

// Opened describes the session.
func (s *Session) Opened() Opened {
	return Opened{s.ID, s.Footage.Samples, s.Footage.FPS, len(s.Footage.Rallies), len(s.Subject.Views) > 0, s.Goal}
}

// Proposal is the result of propose_identity.
type Proposal struct {
	Plan
	SessionID string `json:"session_id"`
	// Outcome is "plan", with Reach, or "no_plan", with Reason.
	Outcome string `json:"outcome"`
	*Reach
	Reason          string  `json:"reason,omitempty"`
	AnchorsExcluded int     `json:"anchors_excluded"`
	ElapsedMS       float64 `json:"elapsed_ms"`
	// Decision is the branch that the coverage gate takes, and Next the same in words.
	Decision string `json:"decision"`
	Next     string `json:"next"`

	claims identity.Plan
}

// Reach is what a plan's counts are measured against.
type Reach struct {
	SamplePct    float64 `json:"sample_coverage_pct"`
	RalliesTotal *int    `json:"rallies_total"`
}

// Propose adds a plan on an anchor that is not to be avoided, and decides what
// should follow. It fails only if no look is enrolled.
func (s *Session) Propose(log *trace.Log, avoid []identity.Key, prefer identity.Preference) (Proposal, error) {
	if len(s.Subject.Views) == 0 {
		return Proposal{}, errNoSignature
	}
	started := time.Now()
	claims, err := s.Footage.Lock(s.Subject, avoid, prefer)
	p := Proposal{Plan: s.score(claims), SessionID: s.ID, Outcome: "plan", AnchorsExcluded: len(avoid), claims: claims}
	if err != nil {
		p.Outcome, p.Reason, p.Covered = "no_plan", err.Error(), new(0)
	} else {
		p.AnchorKey, p.Reach = &claims.Anchor, &Reach{SamplePct: figure.Percent(p.ClaimedFrames, s.Footage.Samples)}
		if p.Covered != nil {
			p.RalliesTotal = new(len(s.Footage.Rallies))
		}
	}
	p.ElapsedMS = float64(time.Since(started).Microseconds()) / 1000
	s.Plans = append(s.Plans, p.Plan)
	p.Decision, p.Next = s.decide(log, p)
	return p, nil
}

func (s *Session) score(claims identity.Plan) Plan {
	p := Plan{PlanID: NewID("plan_", 10), ClaimedFrames: len(claims.Sightings())}
	if len(s.Footage.Rallies) > 0 {
		p.Missed = s.Footage.Missed(claims)
		p.Covered = new(len(s.Footage.Rallies) - len(p.Missed))
	}
	return p
}

// Score is the result of score_identity_plan.
type Score struct {
	PlanID        string  `json:"plan_id"`
	Covered       int     `json:"rallies_covered"`
	Total         int     `json:"rallies_total"`
	CoveragePct   float64 `json:"coverage_pct"`
	ClaimedFrames int     `json:"claimed_frames"`
	Missed        []int   `json:"rallies_missed"`
}

// Score measures one plan against the rallies.
func (s *Session) Score(planID string) (Score, error) {
	i, total := slices.IndexFunc(s.Plans, func(p Plan) bool { return p.PlanID == planID }), len(s.Footage.Rallies)
	switch {
	case i < 0:
		return Score{}, errUnknownPlan
	case total == 0:
		return Score{}, errNoRallies
	}
	p := s.Plans[i]
	return Score{p.PlanID, p.covered(), total, figure.Percent(p.covered(), total), p.ClaimedFrames, append([]int{}, p.Missed...)}, nil
}

// Comparison is the result of compare_identity_plans.
type Comparison struct {
	SessionID  string `json:"session_id"`
	PlansTried int    `json:"plans_tried"`
	Ranked     []Plan `json:"ranked"`
	Best       *Plan  `json:"best"`
}

// Compare ranks the plans by rallies covered, then by frames claimed.
func (s *Session) Compare() Comparison {
	c := Comparison{SessionID: s.ID, PlansTried: len(s.Plans), Ranked: append([]Plan{}, s.Plans...)}
	for i := range c.Ranked {
		c.Ranked[i].Missed = nil
	}
	slices.SortStableFunc(c.Ranked, func(a, b Plan) int {
		return cmp.Or(cmp.Compare(b.covered(), a.covered()), cmp.Compare(b.ClaimedFrames, a.ClaimedFrames))
	})
	if len(c.Ranked) > 0 {
		c.Best = &c.Ranked[0]
	}
	return c
}
