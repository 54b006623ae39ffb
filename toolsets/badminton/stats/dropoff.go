package stats

import (
	"cmp"
	"fmt"
	"slices"

	"toolq/toolsets/badminton/figure"
	"toolq/toolsets/badminton/outcome"
)

// longVideoSec is the length from which a video counts as long.
const longVideoSec = 300

// Dropoff is the result of human_approval_dropoff.
type Dropoff struct {
	Basis
	Unreported   int            `json:"jobs_without_a_report"`
	Abandoned    int            `json:"human_approval_requested_then_abandoned"`
	OfUnreported float64        `json:"pct_of_jobs_without_a_report"`
	OfAll        float64        `json:"pct_of_all"`
	ByPlatform   map[string]int `json:"by_platform"`
	// MedianSec and the two fields below it describe those of the abandoned
	// jobs whose video has a known length. It is nil if there are none.
	MedianSec        *float64 `json:"video_seconds_median"`
	AbandonedLong    int      `json:"at_least_five_minutes"`
	AbandonedLongPct float64  `json:"at_least_five_minutes_pct"`
	Long             int      `json:"long_uploads_in_export"`
	LongReported     int      `json:"long_uploads_that_produced_a_report"`
	LongLevels       int      `json:"long_uploads_that_yielded_a_level"`
	Reading          string   `json:"reading"`
}

// Dropoff describes the analyses that asked for a player and were never answered.
func (r Records) Dropoff() Dropoff {
	basis, records := r.since("")
	d := Dropoff{Basis: basis, Unreported: basis.Denominators.All - basis.Denominators.Reported, ByPlatform: map[string]int{}}
	var lengths []float64
	for _, rec := range records {
		if rec.videoSec >= longVideoSec {
			d.countLong(rec)
		}
		if rec.abandoned {
			d.Abandoned++
			d.ByPlatform[cmp.Or(rec.platform, "unknown")]++
			if rec.videoSec > 0 {
				lengths = append(lengths, rec.videoSec)
			}
		}
	}
	if n := len(lengths); n > 0 {
		slices.Sort(lengths)
		d.MedianSec = new(figure.AsPrinted(lengths[(n-1)/2]/2 + lengths[n/2]/2))
	}
	d.OfUnreported, d.OfAll = figure.Percent(d.Abandoned, d.Unreported), figure.Percent(d.Abandoned, len(records))
	d.AbandonedLongPct = figure.Percent(d.AbandonedLong, len(lengths))
	d.Reading = d.read()
	return d
}

func (d *Dropoff) countLong(rec record) {
	d.Long++
	if rec.abandoned {
		d.AbandonedLong++
	}
	if rec.reported {
		d.LongReported++
	}
	if rec.outcome == outcome.GivenLevel {
		d.LongLevels++
	}
}

// read puts the figures in words, and claims no cause.
func (d *Dropoff) read() string {
	text := "No job has been abandoned at the question of which player was meant."
	if d.Abandoned > 0 {
		text = fmt.Sprintf("%d of the %d jobs without a report (%.1f%%; %.1f%% of all %d jobs) asked which player was meant, and got no answer.",
			d.Abandoned, d.Unreported, d.OfUnreported, d.OfAll, d.Denominators.All)
	}
	if d.MedianSec != nil {
		text += fmt.Sprintf(" Their median video was %.1f seconds long, and %d (%.1f%%) lasted five minutes or more.", *d.MedianSec, d.AbandonedLong, d.AbandonedLongPct)
	}
	if d.Long == 0 {
		return text + " No video lasted five minutes or more."
	}
	return text + fmt.Sprintf(" Videos of five minutes or more: %d in all, %d with a report and %d with a level.", d.Long, d.LongReported, d.LongLevels)
}
