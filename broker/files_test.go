package broker_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"toolq/broker"
	"toolq/internal/brokertest"
	"toolq/job"
)

// sendRandom sends a file of random bytes.
func sendRandom(t *testing.T, transfer broker.Transfer, size int) (job.File, []byte, error) {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	files := []job.File{{Path: filepath.Join(t.TempDir(), "file"), Size: int64(size)}}
	if err := os.WriteFile(files[0].Path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	err := transfer.Send(t.Context(), files, func(f job.File) string { return f.Path })
	return files[0], content, err
}

func jetStream(t *testing.T, b *brokertest.Broker) jetstream.JetStream {
	nc := must(nats.Connect(b.URL()))
	t.Cleanup(nc.Close)
	return must(jetstream.New(nc))
}

func TestAnyClientOfTheObjectStoreCanReadAndWriteObjects(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	conn, js, ctx := b.Conn(), jetStream(t, b), t.Context()
	f, content, err := sendRandom(t, broker.Transfer{Conn: conn, Owner: "job", Way: broker.ToWorker}, 700_000)
	if err != nil || !bytes.Equal(must(must(js.ObjectStore(ctx, "TOOLQ_FILES")).GetBytes(ctx, f.Object)), content) {
		t.Errorf("the library reads another file: %v", err)
	}

	blobs := must(js.ObjectStore(ctx, "TOOLQ_BLOBS"))
	must(blobs.PutBytes(ctx, "blob", content))
	if !bytes.Equal(must(conn.Blob(ctx, job.Blob{Name: "blob"})), content) {
		t.Error("a blob that the library wrote reads differently")
	}
	must(conn.PutBlob(ctx, "blob", "", []byte("short")))
	if got, size := must(blobs.GetString(ctx, "blob")), must(blobs.Status(ctx)).Size(); got != "short" || size > 1000 {
		t.Errorf("a blob that was replaced reads %.20q, and the bucket has %d bytes", got, size)
	}
}

func TestFilesGoWhenNobodyWillAskForThem(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	conn, js, ctx := b.Conn(), jetStream(t, b), t.Context()
	bucket := must(js.Stream(ctx, "OBJ_TOOLQ_FILES"))
	j := pending()
	j.Files = &job.Sent{Owner: j.ID}
	for _, way := range []broker.Way{broker.ToWorker, broker.ToCaller} {
		if _, _, err := sendRandom(t, broker.Transfer{Conn: conn, Owner: j.ID, Way: way}, 10); err != nil {
			t.Fatal(err)
		}
	}
	// A sender was killed in the middle of a file.
	must(js.Publish(ctx, "$O.TOOLQ_FILES.C."+job.NewID()+".in.upload", []byte("chunk")))
	sweep := func(when string, abandoned time.Time, want uint64) {
		t.Helper()
		if err := conn.SweepFiles(ctx, abandoned); err != nil || must(bucket.Info(ctx)).State.Msgs != want {
			t.Fatalf("%s, the bucket has %d messages, not %d: %v", when, bucket.CachedInfo().State.Msgs, want, err)
		}
	}
	sweep("while jobs may yet be made", time.Now().Add(-time.Hour), 5)
	j = must(conn.Append(ctx, j))
	sweep("once the unfinished upload is abandoned", time.Now(), 4)
	j = must(conn.Append(ctx, must(j.Cancel(time.Now()))))
	sweep("once the job has ended", time.Now(), 2)
	if err := conn.Purge(ctx, j); err != nil {
		t.Fatal(err)
	}
	sweep("after its retention", time.Time{}, 0)
}

func TestAFullBucketRefusesAFileAndKeepsNoneOfIt(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	conn := must(broker.Connect(t.Context(), broker.Config{URL: b.URL(), MaxFileBytes: 1 << 20}))
	defer conn.Close()
	transfer := broker.Transfer{Conn: conn, Owner: "job", Way: broker.ToWorker}
	if _, _, err := sendRandom(t, transfer, 2<<20); !job.HasCode(err, job.CodeUnavailable) {
		t.Errorf("a file that does not fit: %v", err)
	}
	if _, _, err := sendRandom(t, transfer, 900<<10); err != nil {
		t.Errorf("one that does: %v", err)
	}
}
