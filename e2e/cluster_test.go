package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"toolq/broker"
	"toolq/internal/testkit"
	"toolq/job"
	"toolq/producers"
)

// unserved is a job that no worker takes.
func unserved() job.Job {
	return job.New(job.NewID(), job.Spec{Tool: "nothing", Pool: "nobody", Priority: job.Normal}, time.Now())
}

func TestClusterStartsInAnyOrder(t *testing.T) {
	t.Parallel()
	c := testkit.NewBareCluster(t)
	worker := c.Join(testkit.New(t, lab), testkit.Worker, "").Launch("worker", "--pool", "subprocess")
	worker.Await("toolq setup")
	laptop := c.Join(testkit.New(t, lab), testkit.Gateway, "")
	if r := laptop.Run("call", "echo", "words=hi"); r.Code != 3 || !strings.Contains(r.Stderr, "toolq setup") {
		t.Errorf("a call before the streams exist: %+v", r)
	}

	// Each of these would give the installation another secret.
	ids := make([]string, 5)
	var racing errgroup.Group
	for i := range ids {
		racing.Go(func() error {
			conn, err := broker.Connect(t.Context(), c.Config(testkit.Admin))
			if err == nil {
				ids[i] = conn.KeyedID("", "tool", "key")
				conn.Close()
			}
			return err
		})
	}
	if err := racing.Wait(); err != nil || len(slices.Compact(ids)) != 1 {
		t.Fatalf("processes that race to create the streams: %v, with the ids %q", err, ids)
	}
	streams := c.Join(testkit.New(t), testkit.Admin, "").JSON("setup").Objects("streams")
	if len(streams) == 0 || slices.ContainsFunc(streams, func(s testkit.Object) bool { return s.Int("replicas") != 3 }) {
		t.Errorf("setup lists %v", streams)
	}
	worker.Await("msg=started ")
	if out := laptop.OK("call", "echo", "words=hi"); out != "hi" {
		t.Errorf("the worker that waited for the streams gave %q", out)
	}
}

func TestClusterShowsEveryWriteOnEveryServer(t *testing.T) {
	t.Parallel()
	c, ctx := testkit.NewCluster(t), t.Context()
	c.Join(testkit.New(t), testkit.Store, "").Start("store")
	var conns []*broker.Conn
	for _, node := range c.Nodes {
		conns = append(conns, c.Conn(testkit.Gateway, node))
	}
	counter := job.DocKey{Kind: "test", ID: "counter"}
	var rivals errgroup.Group
	const rounds = 12
	for i, writer := range conns {
		reader := conns[(i+1)%len(conns)]
		rivals.Go(func() error {
			for range rounds {
				_, err := producers.Change(ctx, producers.New(writer, nil), counter, time.Hour, func(n *int) error { *n++; return nil })
				if err := errors.Join(err, writeAndReadBack(ctx, writer, reader), raceForOneJob(ctx, conns)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var count int
	err := rivals.Wait()
	if _, loadErr := producers.New(conns[0], nil).Load(ctx, counter, &count); err != nil || count != rounds*len(conns) {
		t.Errorf("the counter is at %d: %v", count, errors.Join(err, loadErr))
	}
}

func writeAndReadBack(ctx context.Context, writer, reader *broker.Conn) error {
	j, args := unserved(), []byte(strings.Repeat(rand.Text(), 12_000))
	j.Labels = map[string]string{"id": j.ID}
	blob, err := writer.PutBlob(ctx, j.ID+"/args", "text/plain", args)
	if err != nil {
		return err
	}
	if data, err := reader.Blob(ctx, *blob); !bytes.Equal(data, args) {
		return fmt.Errorf("a blob came back with %d of %d bytes: %w", len(data), len(args), err)
	}
	if j, err = writer.Append(ctx, j); err != nil {
		return err
	}
	if seen, err := reader.Get(ctx, j.ID); seen.Seq != j.Seq {
		return fmt.Errorf("the record at %d was read as %d: %w", j.Seq, seen.Seq, err)
	}
	if list, err := reader.List(ctx, job.ListQuery{Filter: job.Filter{Labels: j.Labels}, Limit: 1}); len(list.Jobs) != 1 {
		return fmt.Errorf("a list lacks the new job: %w", err)
	}
	return nil
}

// raceForOneJob has each connection create the same job. A loser must find the
// winner's record, although that was still being replicated when it lost.
func raceForOneJob(ctx context.Context, conns []*broker.Conn) error {
	req := job.Request{Spec: unserved().Spec, Key: rand.Text()}
	joined := make([]bool, len(conns))
	var racing errgroup.Group
	for i, conn := range conns {
		racing.Go(func() (err error) {
			_, joined[i], err = producers.New(conn, nil).Submit(ctx, req)
			return err
		})
	}
	if err := racing.Wait(); err != nil || slices.Index(joined, false) < 0 || slices.Contains(joined[slices.Index(joined, false)+1:], false) {
		return fmt.Errorf("of calls with one key, these joined: %v: %w", joined, err)
	}
	return nil
}

func TestClusterOutlivesEachOfItsServers(t *testing.T) {
	t.Parallel()
	c := testkit.NewCluster(t)
	c.Join(testkit.New(t), testkit.Store, "").Start("store")
	c.Join(testkit.New(t, lab), testkit.Worker, "").Start("worker", "--pool", "subprocess=8")
	laptop := c.Join(testkit.New(t, lab), testkit.Gateway, "")
	client := laptop.Stdio(testkit.ClientConfig{})
	var gates, ids []string
	submit := func() {
		gate := laptop.Path(fmt.Sprint("gate", len(gates)))
		var id string
		testkit.Eventually(t, "a call is taken", func() bool { // one may find no leader in time; its key makes it safe to repeat
			id = laptop.JSON("call", "gate", "name="+gate, "idempotency_key="+gate).Text("job_id")
			return id != ""
		})
		gates, ids = append(gates, gate), append(ids, id)
		laptop.AwaitLines(gate+".starts", 1)
	}
	submit()
	for _, lose := range []func(*testkit.Node){(*testkit.Node).Kill, (*testkit.Node).Stop} {
		leader := c.Leader(broker.StreamJobs)
		lose(leader)
		submit()
		leader.Start()
	}
	for i, id := range ids {
		laptop.Write(gates[i], "")
		client.Wait(id).Expect(t, "status", "succeeded")
		if log, starts := laptop.OK("logs", id), laptop.Lines(gates[i]+".starts"); log != "step 1 of 2\nstep 2 of 2" || len(starts) != 1 {
			t.Errorf("job %d started %d times, and logged %q", i, len(starts), log)
		}
	}
}

func TestClusterDistrustsAndLeavesALoneServer(t *testing.T) {
	t.Parallel()
	c := testkit.NewCluster(t)
	leader := c.Leader(broker.StreamJobs)
	conn := c.Conn(testkit.Gateway, leader)
	j, err := conn.Append(t.Context(), unserved())
	if err != nil {
		t.Fatal(err)
	}

	// For all that the leader knows, the others have elected one of themselves,
	// which they may do after four seconds. It steps down only after ten or more.
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *testkit.Node) bool { return n == leader })
	for _, n := range others {
		n.Freeze()
	}
	time.Sleep(4 * time.Second)
	soon, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := conn.Get(soon, j.ID); !job.HasCode(err, job.CodeUnavailable) {
		t.Errorf("a read from a leader without followers: %v", err)
	}
	for _, n := range others {
		n.Thaw()
	}

	// A transfer goes on through another server, without repeating or losing a chunk.
	leader = c.Leader("OBJ_TOOLQ_FILES")
	s, content := testkit.New(t), strings.Repeat(rand.Text(), 40_000)
	transfer := broker.Transfer{Conn: c.Conn(testkit.Gateway, leader), Owner: j.ID, Way: broker.ToWorker, Patience: testkit.Patience}
	files := []job.File{{Path: s.Write("sent", content), Size: int64(len(content))}}
	leader.Freeze()
	err = transfer.Send(t.Context(), files, func(f job.File) string { return f.Path })
	leader.Thaw() // it still has the first try of the first chunk to deal with
	if err == nil {
		err = transfer.Fetch(t.Context(), files, func(job.File) string { return s.Path("fetched") })
	}
	if fetched, _ := os.ReadFile(s.Path("fetched")); err != nil || string(fetched) != content {
		t.Errorf("%d of %d bytes arrived: %v", len(fetched), len(content), err)
	}
}
