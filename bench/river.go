package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"golang.org/x/sync/errgroup"
)

// riverQueue is River on PostgreSQL as a [queue]. Its pause between fetches is
// the least that it allows; the default of 100 ms would make it far slower.
type riverQueue struct {
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
}

// Kind implements [river.JobArgs].
func (numbered) Kind() string { return benchTool }

// openRiver starts on an empty schema. It calls started as each job begins.
func openRiver(ctx context.Context, db *postgres, started func()) (queue, error) {
	if err := db.exec(ctx, "DROP SCHEMA public CASCADE; CREATE SCHEMA public"); err != nil {
		return nil, err
	}
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", db.url, width+8))
	if err != nil {
		return nil, err
	}
	q := &riverQueue{pool: pool}
	if err := q.start(ctx, started); err != nil {
		pool.Close()
		return nil, err
	}
	return q, nil
}

func (q *riverQueue) start(ctx context.Context, started func()) error {
	driver := riverpgxv5.New(q.pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: complaints})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[numbered]) error {
		started()
		return nil
	}))
	q.client, err = river.NewClient(driver, &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: width}}, Workers: workers, Logger: complaints,
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 20 * time.Millisecond,
	})
	if err == nil {
		err = q.connectAll(ctx)
	}
	if err != nil {
		return err
	}
	return q.client.Start(ctx)
}

// connectAll keeps the making of connections out of the measured time.
func (q *riverQueue) connectAll(ctx context.Context) error {
	var g errgroup.Group
	for range width {
		g.Go(func() error {
			_, err := q.pool.Exec(ctx, "SELECT pg_sleep(0.2) FROM (SELECT count(*) FROM river_job) AS warm")
			return err
		})
	}
	return g.Wait()
}

func (q *riverQueue) submit(ctx context.Context, n int) (string, error) {
	inserted, err := q.client.Insert(ctx, numbered{n}, nil)
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(inserted.Job.ID, 10), nil
}

func (q *riverQueue) onFinal(fn func(id string, succeeded bool)) (stop func(), err error) {
	const room = 100_000 // River drops the events that do not fit

	events, stop := q.client.SubscribeConfig(&river.SubscribeConfig{ChanSize: room, Kinds: []river.EventKind{river.EventKindJobCompleted, river.EventKindJobFailed}})
	go func() {
		for e := range events {
			fn(strconv.FormatInt(e.Job.ID, 10), e.Job.State == rivertype.JobStateCompleted)
		}
	}()
	return stop, nil
}

func (q *riverQueue) verify(ctx context.Context, jobs int) error {
	var completed, all int
	err := q.pool.QueryRow(ctx, "SELECT count(*) FILTER (WHERE state = 'completed'), count(*) FROM river_job").Scan(&completed, &all)
	if err == nil && (completed != jobs || all != jobs) {
		err = fmt.Errorf("%d of %d rows are completed after %d jobs", completed, all, jobs)
	}
	return err
}

func (q *riverQueue) close() {
	_ = q.client.Stop(context.Background()) // without a deadline it cannot fail
	q.pool.Close()
}
