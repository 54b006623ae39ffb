package vision

import (
	"context"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"
	"strings"

	"toolq/consumers/vision/camera"
	"toolq/consumers/vision/court"
	"toolq/consumers/vision/rallies"
	"toolq/consumers/vision/shuttle"
	"toolq/toolsets/badminton/figure"
	"toolq/toolsets/badminton/scan"
)

// What a run of flights needs to be reported as a rally.
const (
	minRallySec = 2.0
	minShots    = 2
	minDensity  = 0.12
	// minAtPlayers is the share of its arcs that begin or end at somebody on this court.
	minAtPlayers = 0.25
)

// maxTrackPoints bounds the shuttle's positions in all rallies together.
const maxTrackPoints = 200_000

// finish ends the analysis at a time, and returns what it found.
func (a *analysis) finish(ctx context.Context, sec float64) (*scan.Result, error) {
	if err := a.finishBatch(ctx, sec); err != nil {
		return nil, err
	}
	result := &scan.Result{
		Meta: scan.Meta{
			Video: a.video, ScannedSec: figure.Round(sec, 2), Detector: "motion",
			SampleEverySec: a.samples.every(), Filtered: map[string]int{},
		},
		Rallies: []scan.Rally{},
		Samples: []scan.Sample{},
	}
	if a.model != nil {
		result.Meta.Detector = "onnx"
	}
	if len(a.locator.views) > 0 {
		main := a.locator.views[0]
		result.Meta.Court, result.Samples = a.reportCourt(main), a.reportSamples(main)
	}
	var kept []rallies.Rally
	leaps := a.camera.Summary().Jumps
	for _, stretch := range a.stretches {
		stretch.Leaps = leaps
		for _, r := range rallies.Find(stretch) {
			if flaw := a.flaw(r); flaw != "" {
				result.Meta.Filtered[flaw]++
			} else {
				kept = append(kept, r)
			}
		}
	}
	for _, r := range kept {
		result.Rallies = append(result.Rallies, a.reportRally(r, min(scan.MaxTrackPoints, maxTrackPoints/len(kept))))
	}
	result.Meta.Camera = a.reportCamera(kept)
	if len(kept) == 0 {
		result.Meta.EmptyBecause = a.whyEmpty(result.Meta.Filtered)
	}
	return result, nil
}

// flaw names the reason why a run of flights is no rally, if there is one.
func (a *analysis) flaw(r rallies.Rally) string {
	switch {
	case r.End-r.Start < minRallySec:
		return "too_short"
	case r.Shots < minShots:
		return "single_shot"
	case r.Density < minDensity:
		return "shuttle_rarely_seen"
	case len(a.airspace) == 0 && a.shareAtPlayers(r.Arcs) < minAtPlayers:
		return "away_from_players"
	}
	return ""
}

func (a *analysis) shareAtPlayers(arcs []shuttle.Arc) float64 {
	kx, ky := ratio(a.colour, a.gray)
	near := func(s shuttle.Sighting) bool { return a.samples.nearPerson(s.Sec, kx*s.PixelX, ky*s.PixelY) }
	count := 0
	for _, arc := range arcs {
		if near(arc.First()) || near(arc.Last()) {
			count++
		}
	}
	return float64(count) / float64(len(arcs))
}

func (a *analysis) whyEmpty(filtered map[string]int) string {
	switch {
	case len(a.stretches) == 0 && a.locator.refusal != nil:
		return fmt.Sprintf("No badminton court was found: %v. If this is badminton, give an airspace to look for rallies without the court.", a.locator.refusal)
	case len(filtered) > 0:
		var reasons []string
		for _, flaw := range slices.Sorted(maps.Keys(filtered)) {
			reasons = append(reasons, fmt.Sprintf("%d %s", filtered[flaw], strings.ReplaceAll(flaw, "_", " ")))
		}
		return "Something was seen in flight, but every candidate rally was filtered out: " + strings.Join(reasons, ", ") + "."
	case len(a.airspace) > 0:
		return "No shuttle was seen in flight inside the airspace."
	}
	return "A court was found, but no shuttle was seen in flight over it."
}

func (a *analysis) source() image.Point { return image.Pt(a.video.Width, a.video.Height) }

func (a *analysis) reportCourt(v *view) *scan.Court {
	c := v.court.Scaled(ratio(a.source(), a.gray))
	point := func(p court.Point) scan.Point { return scan.Point{figure.Round(p.X, 1), figure.Round(p.Y, 1)} }
	return &scan.Court{
		Corners: scan.Corners{
			FarLeft: point(c.Corners.FarLeft), FarRight: point(c.Corners.FarRight),
			NearRight: point(c.Corners.NearRight), NearLeft: point(c.Corners.NearLeft),
		},
		Homography: inverse(c.Homography()),
		Confidence: figure.Round(c.Confidence, 2),
		VisibleSec: figure.Round(v.seconds, 2),
	}
}

// inverse inverts a 3 x 3 matrix.
func inverse(m [9]float64) (inv [9]float64) {
	at := func(row, column int) float64 { return m[row%3*3+column%3] }
	for i := range inv {
		r, c := i%3, i/3
		inv[i] = at(r+1, c+1)*at(r+2, c+2) - at(r+1, c+2)*at(r+2, c+1)
	}
	determinant := m[0]*inv[0] + m[1]*inv[3] + m[2]*inv[6]
	for i := range inv {
		inv[i] /= determinant
	}
	return inv
}

// reportSamples leaves out other views than v, since the reported court does not measure them.
func (a *analysis) reportSamples(v *view) []scan.Sample {
	kx, ky := ratio(a.source(), a.colour)
	samples := make([]scan.Sample, 0, len(a.samples.samples))
	for _, s := range a.samples.samples {
		if s.view != v {
			continue
		}
		people := make([]scan.Person, len(s.people))
		for i, p := range s.people {
			x0, y0 := math.Round(kx*float64(p.Box.Min.X)), math.Round(ky*float64(p.Box.Min.Y))
			x1, y1 := math.Round(kx*float64(p.Box.Max.X)), math.Round(ky*float64(p.Box.Max.Y))
			people[i] = scan.Person{Box: scan.Box{x0, y0, x1, y1, figure.Round(p.Score, 2)}, Signature: p.Signature, Height: y1 - y0}
		}
		samples = append(samples, scan.Sample{Frame: round(s.sec * a.video.FPS), People: people})
	}
	return samples
}

func (a *analysis) reportRally(r rallies.Rally, maxPoints int) scan.Rally {
	const ampleShots, ampleDensity = 4, 0.8
	kx, ky := ratio(a.source(), a.gray)
	positions := r.Track(a.video.FPS)
	track := make([]scan.TrackPoint, min(len(positions), maxPoints))
	for i := range track {
		p := positions[i*len(positions)/len(track)]
		track[i] = scan.TrackPoint{int32(p.Frame), int32(kx * (p.X + 0.5)), int32(ky * (p.Y + 0.5))}
	}
	return scan.Rally{
		StartSec: figure.Round(r.Start, 2), EndSec: figure.Round(r.End, 2), Shots: r.Shots,
		Confidence: figure.Round(min(1, r.Density/ampleDensity)*min(1, float64(r.Shots)/ampleShots), 2),
		Density:    figure.Round(r.Density, 2), LongestGapSec: figure.Round(r.LongestGap, 2),
		ServeSeen: r.ServeSeen, EndSeen: r.EndSeen,
		Track: track,
	}
}

func (a *analysis) reportCamera(during []rallies.Rally) scan.Camera {
	var spans []camera.Span
	for _, r := range during {
		spans = append(spans, camera.Span{Start: r.Start, End: r.End})
	}
	play, whole := a.camera.Summary(spans...), a.camera.Summary()
	cuts := []float64{}
	for _, sec := range slices.Concat(whole.Cuts, whole.Jumps) {
		cuts = append(cuts, figure.Round(sec, 2))
	}
	slices.Sort(cuts)
	return scan.Camera{State: string(play.State), DriftPct: figure.Round(100*play.Drift, 3), ShakePct: figure.Round(100*play.Shake, 3), CutsSec: cuts}
}
