package broker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"toolq/job"
)

// Headers of a log chunk. Its body is the text itself.
const (
	headerVersion = "Toolq-Version"
	headerRun     = "Toolq-Run"
	headerFirst   = "Toolq-First-Line"
	headerAbove   = "Toolq-Above"
	headerStep    = "Toolq-Step"
)

// AppendLog sends a chunk of a job's output on its way to the stores.
func (c *Conn) AppendLog(ctx context.Context, id string, chunk job.LogChunk) error {
	return c.persist(ctx, func(ctx context.Context) error {
		header := nats.Header{
			headerVersion: {strconv.Itoa(job.FormatVersion)},
			headerRun:     {strconv.Itoa(chunk.Run)},
			headerFirst:   {strconv.FormatInt(chunk.First, 10)},
		}
		if len(chunk.Above) > 0 {
			header.Set(headerAbove, strings.Join(chunk.Above, " "))
			header.Set(headerStep, chunk.Step)
		}
		_, err := c.js.PublishMsg(ctx, &nats.Msg{Subject: logSubject(id), Header: header, Data: chunk.Text})
		return err
	})
}

// Position is a place in a [Feed].
type Position struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

// Entry is one message of a [Feed].
type Entry struct {
	Position
	JobID string
	Data  []byte

	header nats.Header
}

// Chunk reads an entry of the log feed.
func (e Entry) Chunk() (job.LogChunk, error) {
	if version, _ := strconv.Atoi(e.header.Get(headerVersion)); version > job.FormatVersion {
		return job.LogChunk{}, fmt.Errorf("log chunk of format %d: %w", version, job.ErrNewerFormat)
	}
	run, runErr := strconv.Atoi(e.header.Get(headerRun))
	first, firstErr := strconv.ParseInt(e.header.Get(headerFirst), 10, 64)
	if runErr != nil || firstErr != nil || first < 0 || len(e.Data) == 0 || e.Data[len(e.Data)-1] != '\n' {
		return job.LogChunk{}, errors.New("malformed log chunk")
	}
	return job.LogChunk{
		Run: run, First: first, Text: e.Data,
		Above: strings.Fields(e.header.Get(headerAbove)), Step: e.header.Get(headerStep),
	}, nil
}

// Feed is a stream as a store reads it: whole, and in order.
type Feed struct {
	conn   *Conn
	stream jetstream.Stream
}

// Records is the feed of job records.
func (c *Conn) Records() Feed { return Feed{c, c.streams.jobs} }

// Logs is the feed of log chunks.
func (c *Conn) Logs() Feed { return Feed{c, c.streams.logs} }

// End returns the sequence of the last entry that was ever added.
func (f Feed) End(ctx context.Context) (seq uint64, err error) {
	err = f.conn.persist(ctx, func(ctx context.Context) error {
		info, err := f.conn.leaderInfo(ctx, f.stream)
		if err == nil {
			seq = info.State.LastSeq
		}
		return err
	})
	return seq, err
}

// HasAfter reports whether the feed still holds an entry after seq.
func (f Feed) HasAfter(ctx context.Context, seq uint64) (bool, error) {
	msg, err := f.conn.next(ctx, f.stream, "toolq.>", seq)
	return msg != nil, err
}

// Follow sends the entries after from to out, until ctx ends. After a crash of
// the broker an entry may come twice.
func (f Feed) Follow(ctx context.Context, from Position, out chan<- Entry) {
	for ctx.Err() == nil {
		link := f.conn.Link()
		if err := f.follow(ctx, link, &from, out); ctx.Err() == nil && link.Err() == nil {
			f.conn.log.Warn("following a stream; trying again", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

func (f Feed) follow(ctx, link context.Context, at *Position, out chan<- Entry) error {
	// In a cluster the consumer lives on one server, whose loss two missed heartbeats reveal.
	const readAhead, heartbeat = 2 << 20, 2 * time.Second

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(link, cancel)()

	cfg, err := f.resume(ctx, *at)
	if err != nil {
		return err
	}
	consumer, err := f.stream.OrderedConsumer(ctx, cfg)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(1024, readAhead), jetstream.PullHeartbeat(heartbeat))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err == nil {
			err = f.conn.awaitSync(ctx, msg.Headers(), meta.Sequence.Stream)
		}
		if err != nil {
			return err
		}
		entry := Entry{Position{meta.Sequence.Stream, meta.Timestamp}, lastToken(msg.Subject()), msg.Data(), msg.Headers()}
		select {
		case out <- entry:
			*at = entry.Position
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// resume says where to go on reading. A stream that does not sync each write
// can lose its end in a crash and then use the same sequences again; in that
// case only the time tells what is new.
func (f Feed) resume(ctx context.Context, at Position) (jetstream.OrderedConsumerConfig, error) {
	cfg := jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: at.Seq + 1, InactiveThreshold: time.Minute,
	}
	end, err := f.End(ctx)
	if err != nil || at.Seq == 0 {
		return cfg, err
	}
	msg, err := f.conn.next(ctx, f.stream, "toolq.>", at.Seq-1)
	if end < at.Seq || msg != nil && msg.Sequence == at.Seq && !msg.Time.Equal(at.Time) {
		cfg.DeliverPolicy, cfg.OptStartSeq, cfg.OptStartTime = jetstream.DeliverByStartTimePolicy, 0, &at.Time
	}
	return cfg, err
}
