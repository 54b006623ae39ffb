package producers_test

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"toolq/internal/brokertest"
	"toolq/internal/testkit"
	"toolq/job"
	"toolq/producers"
)

func TestChangesFromManyProcessesAllCount(t *testing.T) {
	t.Parallel()
	b, key := brokertest.Start(t), job.DocKey{Kind: "counter", ID: "a"}
	var writers sync.WaitGroup
	for range 4 {
		client := producers.New(b.Conn(), nil)
		writers.Go(func() {
			for range 10 {
				if _, err := producers.Change(t.Context(), client, key, time.Hour, func(n *int) error { *n++; return nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	b.Stop()
	b.Resume()

	client, refusal := producers.New(b.Conn(), nil), errors.New("no")
	if _, err := producers.Change(t.Context(), client, key, time.Hour, func(n *int) error { *n = 0; return refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refused change: %v", err)
	}
	var n int
	if found, err := client.Load(t.Context(), key, &n); !found || n != 40 {
		t.Errorf("the counter is %d: %v", n, err)
	}
	if found, err := client.Load(t.Context(), job.DocKey{Kind: "counter", ID: "*"}, &n); found || err != nil {
		t.Errorf("a wildcard as an id: %t, %v", found, err)
	}
}

func TestABigDocumentIsNeverSeenHalfWritten(t *testing.T) {
	t.Parallel()
	client, key := producers.New(brokertest.Start(t).Conn(), nil), job.DocKey{Kind: "big", ID: "a"}
	const size = 1200 << 10
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for _, letter := range "abcz" {
			if err := client.Save(t.Context(), key, time.Hour, strings.Repeat(string(letter), size)); err != nil {
				t.Error(err)
			}
		}
	})
	testkit.Eventually(t, "the last version stands", func() bool {
		var text string
		found, err := client.Load(t.Context(), key, &text)
		if err != nil || found && strings.Count(text, text[:1]) != size {
			t.Fatalf("read %d bytes that are not one version: %v", len(text), err)
		}
		return strings.HasPrefix(text, "z")
	})
}

func TestDocumentsExpire(t *testing.T) {
	t.Parallel()
	client, key := producers.New(brokertest.Start(t).Conn(), nil), job.DocKey{Kind: "brief", ID: "a"}
	if err := client.Save(t.Context(), key, time.Second, 1); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the document is gone", func() bool {
		found, err := client.Load(t.Context(), key, new(int))
		return !found && err == nil
	})
}

func TestSecretsDifferByInstallationAndPurpose(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	one, same, other := producers.New(b.Conn(), nil), producers.New(b.Conn(), nil), producers.New(brokertest.Start(t).Conn(), nil)
	if key := one.Secret("a"); !bytes.Equal(key, same.Secret("a")) || bytes.Equal(key, one.Secret("b")) || bytes.Equal(key, other.Secret("a")) {
		t.Error("a secret must depend on the installation and the purpose, and on nothing else")
	}
}
