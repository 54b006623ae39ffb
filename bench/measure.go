package main

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A trial measures something once, and checks its result. It gets the number
// of the round, from 0.
type trial func(round int) (float64, error)

// interleave returns the median of each trial over a number of rounds. The
// trials take turns, and each round starts with the next one, so that a slow
// spell of the machine falls on all of them alike.
func interleave(rounds int, trials ...trial) ([]float64, error) {
	samples := make([][]float64, len(trials))
	for round := range rounds {
		for turn := range trials {
			i := (round + turn) % len(trials)
			sample, err := trials[i](round)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	medians := make([]float64, len(trials))
	for i := range trials {
		medians[i] = median(samples[i])
	}
	return medians, nil
}

// repeat returns the median of one trial over a number of rounds.
func repeat(rounds int, t trial) (float64, error) {
	medians, err := interleave(rounds, t)
	if err != nil {
		return 0, err
	}
	return medians[0], nil
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// timed returns the seconds that fn takes.
func timed(fn func() error) (float64, error) {
	began := time.Now()
	err := fn()
	return time.Since(began).Seconds(), err
}

// fanOut calls fn for 0 to n-1 on a number of goroutines, until one call fails.
func fanOut(ctx context.Context, n, goroutines int, fn func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for first := range goroutines {
		g.Go(func() (err error) {
			for i := first; i < n && err == nil; i += goroutines {
				err = fn(ctx, i)
			}
			return err
		})
	}
	return g.Wait()
}

// poll calls check at an interval until it reports true or fails, or ctx ends.
func poll(ctx context.Context, interval time.Duration, check func() (bool, error)) error {
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := pause(ctx, interval); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func receive[T any](ctx context.Context, from <-chan T) (v T, err error) {
	select {
	case v = <-from:
		return v, nil
	case <-ctx.Done():
		return v, context.Cause(ctx)
	}
}
