package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"toolq/broker"
)

// Bounds of one transaction. Waiting a little lets one sync serve many
// entries; a query that needs them cuts the wait short.
const (
	batchLinger  = 250 * time.Millisecond
	batchEntries = 5000
	batchBytes   = 2 << 20
)

// A folder applies a feed to the file. Its position is stored in the same
// transaction as the entries, so that a crash loses and repeats nothing.
type folder struct {
	db    *file
	key   []byte
	feed  broker.Feed
	apply func(*bolt.Tx, []broker.Entry) error
	hurry chan struct{}

	mu sync.Mutex
	// folded is the last sequence in the file, and wanted the highest that a
	// query has waited for.
	folded, wanted uint64
	// moved is closed, and replaced, whenever folded changes.
	moved chan struct{}
}

func newFolder(db *file, name string, feed broker.Feed, apply func(*bolt.Tx, []broker.Entry) error) *folder {
	return &folder{db: db, key: []byte("position-" + name), feed: feed, apply: apply, hurry: make(chan struct{}, 1), moved: make(chan struct{})}
}

func (f *folder) run(ctx context.Context) error {
	var at broker.Position
	if err := f.db.View(func(tx *bolt.Tx) error { return getJSON(tx.Bucket(bucketMeta), f.key, &at) }); err != nil {
		return err
	}
	f.moveTo(at.Seq)

	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	entries := make(chan broker.Entry, 64)
	following.Go(func() { f.feed.Follow(ctx, at, entries) })

	for {
		batch := f.collect(ctx, entries)
		if len(batch) == 0 {
			return nil
		}
		end := batch[len(batch)-1].Position
		err := f.db.Update(func(tx *bolt.Tx) error {
			if err := f.apply(tx, batch); err != nil {
				return err
			}
			return putJSON(tx.Bucket(bucketMeta), f.key, end)
		})
		if err != nil {
			return fmt.Errorf("updating %s: %w", f.db.Path(), err)
		}
		f.moveTo(end.Seq)
	}
}

// collect gathers the next batch. It is empty only if ctx has ended.
func (f *folder) collect(ctx context.Context, entries <-chan broker.Entry) (batch []broker.Entry) {
	var due <-chan time.Time
	for size := 0; len(batch) < batchEntries && size < batchBytes; {
		select {
		case entry := <-entries:
			if batch, size = append(batch, entry), size+len(entry.Data); due == nil {
				due = time.After(batchLinger)
			}
		case <-f.hurry:
		case <-due:
			return batch
		case <-ctx.Done():
			return batch
		}
		if len(batch) > 0 && f.awaited(batch[len(batch)-1].Seq) {
			break
		}
	}
	return batch
}

// awaited reports whether storing the entries up to seq would free a query.
func (f *folder) awaited(seq uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.folded < f.wanted && f.wanted <= seq
}

func (f *folder) moveTo(seq uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.folded = seq
	close(f.moved)
	f.moved = make(chan struct{})
}

// view reads the file once it holds all that the feed held when view was
// called. Whoever has seen a state therefore never reads an earlier one.
func (f *folder) view(ctx context.Context, read func(*bolt.Tx) error) error {
	if err := f.catchUp(ctx); err != nil {
		return err
	}
	err := f.db.View(read)
	if errors.Is(err, errDamaged) {
		<-ctx.Done() // the store is about to stop; the query is then asked of the next one
	}
	return err
}

func (f *folder) catchUp(ctx context.Context) error {
	const recheck = 100 * time.Millisecond

	end, err := f.feed.End(ctx)
	if err != nil {
		return err
	}
	for {
		f.mu.Lock()
		folded, moved := f.folded, f.moved
		if f.wanted <= folded || end < f.wanted {
			f.wanted = end
		}
		f.mu.Unlock()
		if folded >= end {
			return nil
		}
		select {
		case f.hurry <- struct{}{}:
		default:
		}
		select {
		case <-moved:
		case <-time.After(recheck):
			// The entries up to the end may have been purged, and never come.
			if more, err := f.feed.HasAfter(ctx, folded); err != nil || !more {
				return err
			}
		case <-ctx.Done():
			return fmt.Errorf("the store is still catching up: %w", ctx.Err())
		}
	}
}
