package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"toolq/job"
)

// PictureBlob names the picture that goes with a job's question.
func PictureBlob(id string) string { return id + "/picture" }

// ResultPictureBlob names one of the pictures that go with a job's result.
func ResultPictureBlob(id string, n int) string { return fmt.Sprintf("%s/picture-%d", id, n) }

// PutBlob stores bytes that are too big for a record.
func (c *Conn) PutBlob(ctx context.Context, name, mediaType string, data []byte) (*job.Blob, error) {
	err := c.persistFor(ctx, blobTimeout, func(ctx context.Context) error {
		_, err := c.streams.blobs.PutBytes(ctx, name, data)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("storing %s: %w", name, err)
	}
	return &job.Blob{Name: name, Size: int64(len(data)), MediaType: mediaType}, nil
}

const blobTimeout = time.Minute

// Blob returns the bytes of a blob.
func (c *Conn) Blob(ctx context.Context, blob job.Blob) (data []byte, err error) {
	err = c.persistFor(ctx, blobTimeout, func(ctx context.Context) (err error) {
		data, err = c.streams.blobs.GetBytes(ctx, blob.Name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", blob.Name, err)
	}
	return data, nil
}

// Inline returns inline, or the bytes of the blob that stands in for it.
func (c *Conn) Inline(ctx context.Context, inline []byte, blob *job.Blob) ([]byte, error) {
	if blob == nil {
		return inline, nil
	}
	return c.Blob(ctx, *blob)
}

// DeleteBlob deletes a blob, if it exists.
func (c *Conn) DeleteBlob(ctx context.Context, name string) error {
	return c.persist(ctx, func(ctx context.Context) error {
		if err := c.streams.blobs.Delete(ctx, name); errors.Is(err, jetstream.ErrObjectNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		// The Object Store would keep a marker of the deletion for good.
		stream, err := c.js.Stream(ctx, "OBJ_"+blobBucket)
		if err != nil {
			return err
		}
		marker := "$O." + blobBucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
		return stream.Purge(ctx, jetstream.WithPurgeSubject(marker))
	})
}
