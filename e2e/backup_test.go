package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolq/internal/testkit"
)

func TestBackupOfALiveInstallationIsRestored(t *testing.T) {
	t.Parallel()
	from := testkit.New(t, lab).Plain().Configure("worker: {pools: {subprocess: 2}}\nmax_log_size: 1MiB\n")
	from.OK("token", "create", "ada")
	long := strings.Repeat("x", 40<<10) // too big for a record
	big := from.JSON("call", "echo", "words="+long, "idempotency_key=once").Text("job_id")
	noisy := from.JSON("call", "sh", "script="+from.Write("noisy", "seq 400000")).Text("job_id")
	asking := from.JSON("call", "guarded", "file=made").Expect(t, "status", "awaiting_input").Text("job_id")
	single, again := from.OK("call", "gate", "name=single"), from.OK("call", "gate_again", "name=again")
	from.AwaitLines("single.starts", 1)
	from.AwaitLines("again.starts", 1)
	pending := from.OK("call", "gate", "name=pending")

	file := from.Path("backup.tar.gz")
	from.JSON("backup", file).Expect(t, "jobs", 6, "unfinished", 4)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup must be private: %v, %v", info, err)
	}
	from.JSON("backup", file).Expect(t, "error", containing("exists"))
	from.JSON("restore", file, "--resume").Expect(t, "error", containing("already running"))
	log := from.OK("logs", noisy)
	from.OK("cancel", pending)
	from.OK("stop", "--now")
	from.JSON("restore", file, "--resume").Expect(t, "error", containing("has jobs already"))

	to := testkit.New(t).Plain()
	to.JSON("restore", file).Expect(t, "hint", containing("--resume"))
	to.JSON("restore", file, "--resume").Expect(t, "jobs", 6)
	if to.OK("logs", noisy) != log || !strings.Contains(log, "[toolq:") {
		t.Error("the log, with its gap, must be as it was")
	}
	to.JSON("call", "echo", "words="+long, "idempotency_key=once").Expect(t, "job_id", big, "result.output", containing("xxx"))
	if !strings.Contains(to.OK("token", "list"), "ada") {
		t.Error("the token is gone")
	}
	to.OK("answer", asking, "confirm=true")
	from.Write("pending", "")
	from.Write("again", "")
	for _, id := range []string{asking, pending, again} {
		to.AwaitStatus(id, "succeeded")
	}
	to.JSON("jobs", single).Expect(t, "status", "failed", "error_code", "worker_lost")
	if starts := from.Lines("single.starts"); len(starts) != 1 {
		t.Errorf("a single-attempt command started %d times", len(starts))
	}

	cautious := testkit.New(t).Plain()
	cautious.OK("restore", file, "--cancel")
	for _, id := range []string{asking, single, again, pending} {
		cautious.JSON("jobs", id).Expect(t, "status", "cancelled")
	}
}

// archive makes a gzipped tar of names and contents.
func archive(t *testing.T, namesAndContents ...string) string {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	w := tar.NewWriter(zip)
	for i := 0; i < len(namesAndContents); i += 2 {
		if err := w.WriteHeader(&tar.Header{Name: namesAndContents[i], Size: int64(len(namesAndContents[i+1]))}); err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write([]byte(namesAndContents[i+1]))
	}
	_, _ = w.Close(), zip.Close()
	return out.String()
}

func TestABadBackupChangesNothing(t *testing.T) {
	t.Parallel()
	const header = `{"v": 1, "identity": "x"}`
	sound := archive(t, "toolq-backup.json", header, "home/toolsets/a.yaml", lab, "summary.json", "{}")
	flipped := []byte(sound)
	flipped[len(flipped)-6] ^= 1 // in the checksum
	site := testkit.New(t)
	for want, content := range map[string]string{
		"is not a backup":        "jobs,status\n",
		"not a backup of toolq":  archive(t, "notes.txt", "{}"),
		"newer toolq":            archive(t, "toolq-backup.json", `{"v": 2}`),
		"written by a newer":     archive(t, "toolq-backup.json", header, "jobs/1.jsonl", `{"v": 2}`),
		"cut short":              sound[:len(sound)/2],
		"invalid checksum":       string(flipped),
		"its end is missing":     archive(t, "toolq-backup.json", header),
		"does not belong":        archive(t, "toolq-backup.json", header, "home/toolsets/../../out", "x", "summary.json", "{}"),
		`"home/nats.token" does`: archive(t, "toolq-backup.json", header, "home/nats.token", "x", "summary.json", "{}"),
	} {
		site.JSON("restore", site.Write("bad", content)).Expect(t, "error", containing(want))
		if _, err := os.Stat(site.Home); err == nil {
			t.Fatalf("%s: the home was touched", want)
		}
	}
	site.OK("restore", site.Write("sound", sound))
	if site.Read(filepath.Join(site.Home, "toolsets", "a.yaml")) != lab {
		t.Error("the manifest was not restored")
	}
}
