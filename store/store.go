// Package store is everything in toolq that uses bbolt.
//
// A [Store] folds the broker's streams into one file, and answers what the
// streams cannot answer quickly: lists, counts and pages of logs. The file is
// a view. If it is lost it is built again, complete except for logs that have
// already left their stream. Several stores may run, each with its own file.
//
// A [Journal] is a worker's private note of the jobs that it holds.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sync/errgroup"

	"toolq/broker"
	"toolq/job"
)

// Defaults of [Config].
const (
	DefaultRetention   = 30 * 24 * time.Hour
	DefaultMaxLogBytes = 32 << 20
)

// fileVersion is the format of the bbolt files.
const fileVersion = 1

// ErrBusy means that another process has the file open.
var ErrBusy = errors.New("the file is in use by another process")

var (
	bucketMeta     = []byte("meta")      // the format, the feeds' positions and the counts
	bucketJobs     = []byte("jobs")      // a job's cursor → its last record
	bucketIndex    = []byte("index")     // see indexKeys
	bucketLogs     = []byte("logs")      // a job's id and a line number → a chunk
	bucketLogHeads = []byte("log-heads") // a job's id → its logHead

	keyVersion = []byte("version")
	keyCounts  = []byte("counts")
)

// Config describes a store.
type Config struct {
	Path string
	// Retention is how long a finished job is kept.
	Retention time.Duration
	// MaxLogBytes bounds each job's log. Half goes to its start, half to its end.
	MaxLogBytes int64
	Logger      *slog.Logger
}

// Store is the history of jobs and their logs.
type Store struct {
	cfg           Config
	db            *bolt.DB
	conn          *broker.Conn
	records, logs *folder
}

// Open opens or creates a store's file. One that is damaged is set aside.
func Open(conn *broker.Conn, cfg Config) (*Store, error) {
	cfg.Retention = cmp.Or(cfg.Retention, DefaultRetention)
	cfg.MaxLogBytes = cmp.Or(cfg.MaxLogBytes, DefaultMaxLogBytes)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())

	buckets := [][]byte{bucketJobs, bucketIndex, bucketLogs, bucketLogHeads}
	db, err := openFile(cfg.Path, bolt.Options{}, buckets...)
	if errors.Is(err, errDamaged) {
		cfg.Logger.Warn("building the store again from the streams", "error", err)
		if err = os.Rename(cfg.Path, cfg.Path+".damaged"); err == nil {
			db, err = openFile(cfg.Path, bolt.Options{}, buckets...)
		}
	}
	if err != nil {
		return nil, err
	}
	s := &Store{cfg: cfg, db: db, conn: conn}
	s.records = newFolder(db, "records", conn.Records(), s.foldRecords)
	s.logs = newFolder(db, "logs", conn.Logs(), s.foldLogs)
	return s, nil
}

// Run keeps the store current, answers queries and tidies up until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.records.run(ctx) })
	g.Go(func() error { return s.logs.run(ctx) })
	g.Go(func() error { return s.conn.ServeQueries(ctx, s) })
	g.Go(func() error { s.sweep(ctx); return nil })
	return g.Wait()
}

// Close closes the file. Run must have returned.
func (s *Store) Close() error { return s.db.Close() }

var errDamaged = errors.New("the file is damaged")

// openFile opens a bbolt file, checks its format and creates its buckets.
func openFile(path string, options bolt.Options, buckets ...[]byte) (db *bolt.DB, err error) {
	defer func() {
		if r := recover(); r != nil { // how bbolt reports a page that makes no sense
			err = fmt.Errorf("%w: %v", errDamaged, r)
		}
		if err != nil {
			if db != nil {
				_ = db.Close() // the first error says more
			}
			db, err = nil, fmt.Errorf("opening %s: %w", path, err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	options.Timeout, options.FreelistType = time.Millisecond, bolt.FreelistMapType
	db, err = bolt.Open(path, 0o600, &options)
	_, isSystemError := errors.AsType[*os.PathError](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrBusy
	case isSystemError:
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return db, db.Update(func(tx *bolt.Tx) error {
		for _, name := range append(buckets, bucketMeta) {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		meta := tx.Bucket(bucketMeta)
		if version, _ := strconv.Atoi(string(meta.Get(keyVersion))); version > fileVersion {
			return fmt.Errorf("format %d: %w", version, job.ErrNewerFormat)
		}
		return meta.Put(keyVersion, []byte(strconv.Itoa(fileVersion)))
	})
}

// getJSON leaves into as it is if the key is missing.
func getJSON(b *bolt.Bucket, key []byte, into any) error {
	if data := b.Get(key); data != nil {
		return json.Unmarshal(data, into)
	}
	return nil
}

func putJSON(b *bolt.Bucket, key []byte, value any) error {
	data, err := job.Marshal(value)
	if err != nil {
		return err
	}
	return b.Put(key, data)
}
