package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"toolq/job"
)

// The streams.
const (
	// StreamJobs holds every job's records. It has no limit of size or age,
	// since dropping either old or new records would lose jobs.
	StreamJobs = "TOOLQ"
	// StreamLogs carries output to the stores, which keep it.
	StreamLogs = "TOOLQ_LOGS"
	// StreamLatest holds values of which only the newest matters and whose
	// loss breaks no promise: progress, and the jobs that calls can join.
	StreamLatest = "TOOLQ_LATEST"
	// StreamLocks holds who may run under a concurrency limit or a data lock.
	StreamLocks = "TOOLQ_LOCKS"
	// StreamDocs holds what toolsets keep between calls, each until it expires.
	StreamDocs = "TOOLQ_DOCS"

	blobBucket = "TOOLQ_BLOBS"
	fileBucket = "TOOLQ_FILES"

	logsMaxBytes   = 256 << 20
	latestMaxBytes = 64 << 20
)

// Keys of the job stream's metadata.
const (
	metaFormat = "toolq_format"
	metaSalt   = "toolq_salt"
)

// recordSubject is toolq.jobs.<pool>.<priority>.<id> for a record that puts a
// job in the queue, and toolq.state.… for all others.
func recordSubject(j job.Job) string {
	kind := "state"
	if j.Status == job.Pending {
		kind = "jobs"
	}
	return strings.Join([]string{"toolq", kind, j.Pool, string(j.Priority), j.ID}, ".")
}

func anyRecordOf(id string) string     { return "toolq.*.*.*." + id }
func logSubject(id string) string      { return "toolq.logs." + id }
func progressSubject(id string) string { return "toolq.progress." + id }
func joinSubject(hash string) string   { return "toolq.joins." + hash }
func lockSubject(name string) string   { return "toolq.locks." + name }

func lastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

type streams struct {
	jobs, logs, latest, locks, docs jetstream.Stream
	blobs, files                    bucket
	all                             []jetstream.Stream
}

func (c *Conn) openStreams(ctx context.Context, replicas int, maxFileBytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, openTime)
	defer cancel()
	blobs, files := &c.streams.blobs, &c.streams.files
	*blobs, *files = bucket{conn: c, name: blobBucket}, bucket{conn: c, name: fileBucket}
	// Not syncing each write is many times faster, but only one server can do it.
	unsynced := jetstream.DefaultPersistMode
	if replicas == 1 {
		unsynced = jetstream.AsyncPersistMode
	}
	for _, s := range []struct {
		into *jetstream.Stream
		cfg  jetstream.StreamConfig
	}{
		{&c.streams.jobs, jetstream.StreamConfig{
			Name: StreamJobs, Description: "toolq: every state of every job",
			Subjects: []string{"toolq.jobs.>", "toolq.state.>"},
			// Subscribers to toolq.> would also see the writes that the fence rejects.
			RePublish: &jetstream.RePublish{Source: "toolq.>", Destination: "live.>"},
			Metadata:  map[string]string{metaFormat: strconv.Itoa(job.FormatVersion), metaSalt: rand.Text()},
		}},
		{&c.streams.logs, jetstream.StreamConfig{
			Name: StreamLogs, Description: "toolq: recent output of jobs",
			Subjects: []string{logSubject("*")}, MaxBytes: logsMaxBytes, PersistMode: unsynced,
		}},
		{&c.streams.latest, jetstream.StreamConfig{
			Name: StreamLatest, Description: "toolq: progress, and jobs that identical calls join",
			Subjects: []string{progressSubject("*"), joinSubject("*")},
			MaxBytes: latestMaxBytes, MaxMsgsPerSubject: 1, PersistMode: unsynced,
		}},
		{&c.streams.locks, jetstream.StreamConfig{
			Name: StreamLocks, Description: "toolq: holders of concurrency limits and data locks",
			Subjects: []string{lockSubject("*")}, MaxMsgsPerSubject: 1,
		}},
		{&c.streams.docs, jetstream.StreamConfig{
			Name: StreamDocs, Description: "toolq: sessions, traces and counters of toolsets",
			Subjects: []string{"toolq.docs.>"}, MaxMsgsPerSubject: 1, AllowMsgTTL: true,
		}},
		{&blobs.stream, blobs.config("toolq: big arguments, results and pictures", replicas, 0)},
		{&files.stream, files.config("toolq: files on their way to and from workers", replicas, maxFileBytes)},
	} {
		s.cfg.Replicas = replicas
		var err error
		if *s.into, err = c.openStream(ctx, s.cfg); err != nil {
			return fmt.Errorf("%s: %w", s.cfg.Name, err)
		}
		c.streams.all = append(c.streams.all, *s.into)
	}

	meta := c.streams.jobs.CachedInfo().Config.Metadata
	if format, _ := strconv.Atoi(meta[metaFormat]); format > job.FormatVersion {
		return fmt.Errorf("%s has format %d: %w", StreamJobs, format, job.ErrNewerFormat)
	}
	c.salt = meta[metaSalt]
	if c.streams.jobs.CachedInfo().Config.AllowAtomicPublish {
		c.batcher = &batcher{}
	}
	return nil
}

// openStream creates a stream if it is missing.
func (c *Conn) openStream(ctx context.Context, cfg jetstream.StreamConfig) (stream jetstream.Stream, err error) {
	var missing bool
	err = c.persist(ctx, func(ctx context.Context) (err error) {
		stream, err = c.js.Stream(ctx, cfg.Name)
		if missing = errors.Is(err, jetstream.ErrStreamNotFound); missing {
			stream, err = c.js.CreateStream(ctx, cfg)
		}
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return fmt.Errorf("another process is creating it: %w", jetstream.ErrNoStreamResponse)
		}
		return err
	})
	if missing && job.HasCode(err, job.CodeForbidden) {
		return nil, job.Errorf(job.CodeUnavailable, "it does not exist, and these credentials may not create it").
			WithHint("Run `toolq setup` with those of the role admin.")
	}
	return stream, err
}

// swap replaces the message on a subject if it is still the one at seq.
func (c *Conn) swap(ctx context.Context, subject string, seq uint64, data []byte) (swapped bool, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		_, err := c.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(seq))
		return err
	})
	if fenced(err) {
		return false, nil
	}
	return err == nil, err
}

// fenced reports whether a write was refused because another came first.
func fenced(err error) bool { return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) }
