// Package calibrate measures how well a model's scores track the true Dice. It
// damages the labels of a dataset, has each scored, and compares.
package calibrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"toolq/job"
	"toolq/toolsets/maskqc"
	"toolq/toolsets/maskqc/bundle"
	"toolq/toolsets/maskqc/damage"
	"toolq/toolsets/maskqc/metrics"
	"toolq/toolsets/maskqc/nifti"
	"toolq/toolsets/maskqc/volume"
)

// inFlight is how many masks are on disk, waiting for their score, at a time.
const inFlight = 64

// What a point's mask has been through, besides one kind of damage.
const (
	intact damage.Kind = "intact"
	mixed  damage.Kind = "two kinds"
)

// Cases returns the labelled scans of a folder that has imagesTr and labelsTr,
// or images and labels.
func Cases(dir string) ([]maskqc.Case, error) {
	for _, suffix := range []string{"Tr", ""} {
		images, labels := filepath.Join(dir, "images"+suffix), filepath.Join(dir, "labels"+suffix)
		if _, err := os.Stat(labels); err == nil {
			cases, err := maskqc.MatchFolders(images, labels)
			return slices.DeleteFunc(cases, func(c maskqc.Case) bool { return !c.Complete() }), err
		}
	}
	return nil, job.Errorf(job.CodeInvalid, "%s is not a folder of labelled scans", dir).
		WithHint("It needs the subfolders imagesTr and labelsTr, or images and labels, with NIfTI files of matching names.")
}

// Trial is one measurement.
type Trial struct {
	Model *bundle.Bundle
	Cases []maskqc.Case
	// PerCase is the number of masks that are made of each label.
	PerCase int
	Seed    uint64
	// Dir is where the masks lie while they are scored.
	Dir string
	// Score returns the model's Dice for a mask. It is called by many goroutines.
	// An error with job.CodeInvalid drops that mask, and any other ends the trial.
	Score func(ctx context.Context, image, mask string) (float64, error)
	// Skipped is told the first reason why a mask of a case was dropped. It and
	// Progress are never called at the same time.
	Progress func(done, total int)
	Skipped  func(c maskqc.Case, why error)
}

// Point is one mask.
type Point struct {
	Case     string      `json:"case"`
	Damage   damage.Kind `json:"damage"`
	TrueDice float64     `json:"true_dice"`
	Score    float64     `json:"qc_score"`
}

// Run returns a point for each mask that could be scored. They are the same,
// and in the same order, for the same seed.
func (t Trial) Run(ctx context.Context) ([]Point, error) {
	points := make([]Point, len(t.Cases)*t.PerCase)
	var mu sync.Mutex
	var done int
	skipped := map[maskqc.Case]bool{}
	settle := func(c maskqc.Case, masks int, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil && !skipped[c] {
			skipped[c] = true
			t.Skipped(c, err)
		}
		done += masks
		t.Progress(done, len(points))
	}

	interrupted := ctx.Err
	scoring, ctx := errgroup.WithContext(ctx)
	scoring.SetLimit(inFlight)
	for i, c := range t.Cases {
		truth, file, err := t.read(ctx, c)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			settle(c, t.PerCase, err)
			continue
		}
		rng := t.source(c)
		for n := 0; n < t.PerCase && ctx.Err() == nil; n++ {
			at := i*t.PerCase + n
			mask, kind := candidate(truth, n, rng)
			point := Point{Case: c.Label(), Damage: kind, TrueDice: metrics.NewPair(truth, mask).Score(metrics.Dice, metrics.Foreground)}
			path := filepath.Join(t.Dir, fmt.Sprintf("%d.nii.gz", at))
			err := nifti.WriteLike(path, mask, file)
			scoring.Go(func() error {
				defer os.Remove(path)
				if err == nil {
					point.Score, err = t.Score(ctx, c.Image, path)
				}
				if err == nil {
					points[at] = point
				} else if !job.HasCode(err, job.CodeInvalid) {
					return err
				}
				settle(c, 1, err)
				return nil
			})
		}
	}
	err := cmp.Or(scoring.Wait(), interrupted())
	return slices.DeleteFunc(points, func(p Point) bool { return p == Point{} }), err
}

func (t Trial) read(ctx context.Context, c maskqc.Case) (truth volume.Mask, file *nifti.File, err error) {
	if file, err = nifti.Open(c.Mask); err != nil {
		return truth, nil, err
	}
	if t.Model.NumClasses() == 1 {
		truth, _, err = file.Binary(ctx)
	} else {
		truth, err = file.Mask(ctx)
	}
	if err == nil && truth.Bounds().Empty() {
		err = errors.New("its label is empty")
	}
	return truth, file, err
}

// source gives a case the same damage whichever other cases there are.
func (t Trial) source(c maskqc.Case) *rand.Rand {
	name := fnv.New64a()
	name.Write([]byte(c.Label()))
	return rand.New(rand.NewPCG(t.Seed, name.Sum64()))
}

// candidate makes the nth mask of a label. The first is the label itself, then
// comes each kind of damage, then one mask with two kinds, and so on around.
func candidate(truth volume.Mask, n int, rng *rand.Rand) (volume.Mask, damage.Kind) {
	if n == 0 {
		return truth, intact
	}
	kinds := damage.Shapes()
	if turn := (n - 1) % (len(kinds) + 1); turn < len(kinds) {
		return damage.Apply(truth, kinds[turn], rng.Float64(), rng), kinds[turn]
	}
	for range 2 {
		truth = damage.Apply(truth, kinds[rng.IntN(len(kinds))], rng.Float64(), rng)
	}
	return truth, mixed
}
