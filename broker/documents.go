package broker

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"toolq/job"
)

// A document is one message, replaced under a fence. What does not fit in a
// message goes first, in parts named after the write, so that a reader never
// meets half of one version.
const (
	docPartBytes = 512 << 10

	headerDocToken = "Toolq-Token"
	headerDocParts = "Toolq-Parts"
)

func docSubject(key job.DocKey) string { return "toolq.docs." + key.Kind + "." + key.ID }

func docPartSubject(key job.DocKey, token, part string) string {
	return docSubject(key) + "." + token + "." + part
}

// Document is one version of a document. One that does not exist has no Data.
type Document struct {
	Key  job.DocKey
	Data []byte

	seq   uint64
	token string
	parts int
}

// Document returns the latest version of a document.
func (c *Conn) Document(ctx context.Context, key job.DocKey) (Document, error) {
	doc := Document{Key: key}
	if !key.Valid() {
		return doc, nil
	}
	for {
		head, err := c.last(ctx, c.streams.docs, docSubject(key))
		if head == nil {
			return Document{Key: key}, err
		}
		if head.Sequence == doc.seq { // the parts expired a moment before the head
			return Document{Key: key, seq: doc.seq}, nil
		}
		doc = Document{Key: key, Data: head.Data, seq: head.Sequence, token: head.Header.Get(headerDocToken)}
		doc.parts, _ = strconv.Atoi(head.Header.Get(headerDocParts)) // most have none
		if whole, err := c.readParts(ctx, &doc); whole || err != nil {
			return doc, err
		}
	}
}

// readParts reports false if a part is gone, as it is once a newer version stands.
func (c *Conn) readParts(ctx context.Context, doc *Document) (whole bool, err error) {
	for i := range doc.parts {
		part, err := c.last(ctx, c.streams.docs, docPartSubject(doc.Key, doc.token, strconv.Itoa(i)))
		if part == nil {
			return false, err
		}
		doc.Data = append(doc.Data, part.Data...)
	}
	return true, nil
}

// Replace stores data as the version that follows doc, to be deleted after
// keep. It returns [ErrConflict] if another version has taken that place.
func (c *Conn) Replace(ctx context.Context, doc Document, data []byte, keep time.Duration) error {
	switch {
	case !doc.Key.Valid():
		return job.Errorf(job.CodeInvalid, "%q cannot name a document", doc.Key)
	case len(data) > job.MaxDocBytes:
		return job.Errorf(job.CodeInvalid, "%s would take %d bytes; the limit is %d", doc.Key, len(data), job.MaxDocBytes)
	}
	next := Document{Key: doc.Key, token: rand.Text()}
	ttl := jetstream.WithMsgTTL(max(keep, time.Second))
	first := min(len(data), docPartBytes)
	for part := range slices.Chunk(data[first:], docPartBytes) {
		if err := c.publish(ctx, &nats.Msg{Subject: docPartSubject(doc.Key, next.token, strconv.Itoa(next.parts)), Data: part}, ttl); err != nil {
			return fmt.Errorf("storing %s: %w", doc.Key, err)
		}
		next.parts++
	}
	head := &nats.Msg{
		Subject: docSubject(doc.Key), Data: data[:first],
		Header: nats.Header{headerDocToken: {next.token}, headerDocParts: {strconv.Itoa(next.parts)}},
	}
	err := c.persist(ctx, func(ctx context.Context) error {
		// By the id, a cluster knows a second try even if a rival has replaced the first since.
		_, err := c.js.PublishMsg(ctx, head, ttl, jetstream.WithExpectLastSequencePerSubject(doc.seq), jetstream.WithMsgID(next.token))
		return c.doubtFence(ctx, c.streams.docs, head.Subject, doc.seq, err)
	})
	if fenced(err) {
		// The rival may be an earlier try of this very write.
		var winner *jetstream.RawStreamMsg
		if winner, err = c.last(ctx, c.streams.docs, head.Subject); err == nil && (winner == nil || winner.Header.Get(headerDocToken) != next.token) {
			c.dropParts(ctx, next)
			return ErrConflict
		}
	}
	if err != nil {
		return fmt.Errorf("storing %s: %w", doc.Key, err)
	}
	c.dropParts(ctx, doc)
	return nil
}

func (c *Conn) publish(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) error {
	return c.persist(ctx, func(ctx context.Context) error {
		_, err := c.js.PublishMsg(ctx, msg, options...)
		return err
	})
}

func (c *Conn) dropParts(ctx context.Context, doc Document) {
	if doc.parts > 0 { // should this fail, they still expire
		_ = c.streams.docs.Purge(ctx, jetstream.WithPurgeSubject(docPartSubject(doc.Key, doc.token, "*")))
	}
}

// Secret returns a key that only this installation has, the same in all of its
// processes and another for each purpose.
func (c *Conn) Secret(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(c.salt))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}
