// Package stats describes how analyses of matches have ended: this
// installation's own, or those in a CSV file that the operator names.
//
// A share means little without its base, so every result carries both
// denominators, all jobs and the jobs with a report, and names its [Source].
package stats

import (
	"cmp"
	"maps"
	"slices"

	"toolq/toolsets/badminton/figure"
	"toolq/toolsets/badminton/outcome"
)

// A record is what the statistics know of one analysis.
type record struct {
	// date is YYYY-MM-DD. Like platform, it is empty if it is unknown.
	date, platform string
	outcome        outcome.Code
	reported       bool
	// abandoned says that the job asked which player was meant, and got no answer.
	abandoned bool
	// videoSec is zero if it is unknown.
	videoSec float64
}

// Records are the analyses that one caller may count.
type Records struct {
	source Source
	all    []record
}

// The kinds of [Source].
const (
	fromJobs = "jobs"
	fromCSV  = "csv"
)

// Source says whose analyses a result describes.
type Source struct {
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// File is a CSV file's name, without its folder.
	File string `json:"file,omitempty"`
	// Unfinished counts the jobs that are left out because they have not ended.
	Unfinished int `json:"unfinished_jobs,omitempty"`
}

// Basis is what a result's figures are taken from.
type Basis struct {
	Source Source `json:"source"`
	Window struct {
		Since *string `json:"since"`
		First *string `json:"first_date"`
		Last  *string `json:"last_date"`
	} `json:"window"`
	Denominators struct {
		All      int    `json:"all_jobs"`
		Reported int    `json:"jobs_that_produced_a_report"`
		Note     string `json:"note"`
	} `json:"denominators"`
}

// Share is how often the analyses ended in one way.
type Share struct {
	Outcome outcome.Code `json:"outcome"`
	Meaning string       `json:"meaning"`
	Jobs    int          `json:"jobs"`
	OfAll   float64      `json:"pct_of_all"`
	// OfReported is nil for an outcome that has no report.
	OfReported *float64 `json:"pct_of_reported"`
}

// Outcomes is the result of production_outcomes.
type Outcomes struct {
	Basis
	Headline struct {
		Levels             int     `json:"published_a_level"`
		LevelsOfReported   float64 `json:"published_a_level_pct_of_reported"`
		LevelsOfAll        float64 `json:"published_a_level_pct_of_all"`
		Declined           int     `json:"declined_to_publish"`
		DeclinedOfReported float64 `json:"declined_to_publish_pct_of_reported"`
		DeclinedOfAll      float64 `json:"declined_to_publish_pct_of_all"`
	} `json:"headline"`
	Outcomes []Share `json:"outcomes"`
}

// Outcomes counts the analyses from a date on, or all of them if since is empty.
func (r Records) Outcomes(since string) Outcomes {
	basis, records := r.since(since)
	o := Outcomes{Basis: basis, Outcomes: []Share{}}
	all, reported := basis.Denominators.All, basis.Denominators.Reported
	jobs, reports := map[outcome.Code]int{}, map[outcome.Code]int{}
	for _, rec := range records {
		jobs[rec.outcome]++
		if rec.reported {
			reports[rec.outcome]++
		}
	}
	h := &o.Headline
	for _, code := range mostFrequentFirst(jobs) {
		share := Share{Outcome: code, Meaning: cmp.Or(code.Meaning(), "an outcome that toolq does not know"), Jobs: jobs[code], OfAll: figure.Percent(jobs[code], all)}
		if reports[code] > 0 {
			share.OfReported = new(figure.Percent(reports[code], reported))
		}
		if code.Declined() {
			h.Declined += jobs[code]
		}
		o.Outcomes = append(o.Outcomes, share)
	}
	h.Levels = jobs[outcome.GivenLevel]
	h.LevelsOfReported, h.LevelsOfAll = figure.Percent(h.Levels, reported), figure.Percent(h.Levels, all)
	h.DeclinedOfReported, h.DeclinedOfAll = figure.Percent(h.Declined, reported), figure.Percent(h.Declined, all)
	return o
}

// Declines is the result of decline_reasons.
type Declines struct {
	Basis
	Declined int      `json:"declined_jobs"`
	Reasons  []Reason `json:"reasons"`
}

// Reason is how often a level was withheld for one cause.
type Reason struct {
	Share
	OfDeclined float64 `json:"pct_of_declined"`
}

// Declines counts the reports without a level, by their reason.
func (r Records) Declines(since string) Declines {
	o := r.Outcomes(since)
	d := Declines{Basis: o.Basis, Declined: o.Headline.Declined, Reasons: []Reason{}}
	for _, share := range o.Outcomes {
		if share.Outcome.Declined() {
			d.Reasons = append(d.Reasons, Reason{share, figure.Percent(share.Jobs, d.Declined)})
		}
	}
	return d
}

// since returns the records of a date and later, and describes them.
func (r Records) since(date string) (b Basis, records []record) {
	b.Source = r.source
	var first, last string
	for _, rec := range r.all {
		if rec.date < date {
			continue
		}
		records = append(records, rec)
		if rec.reported {
			b.Denominators.Reported++
		}
		if rec.date != "" {
			first, last = min(cmp.Or(first, rec.date), rec.date), max(last, rec.date)
		}
	}
	b.Window.Since, b.Window.First, b.Window.Last = orNull(date), orNull(first), orNull(last)
	b.Denominators.All = len(records)
	b.Denominators.Note = "A job without a report could be neither given a level nor declined, so say which denominator a percentage has."
	return b, records
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func mostFrequentFirst[K cmp.Ordered](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}
