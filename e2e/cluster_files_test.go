package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"toolq/broker"
	"toolq/internal/testkit"
	"toolq/job"
)

// post has tools with declared files. A gate is an undeclared path, and so the worker's own.
const post = `
toolset: post
x-upper: &upper
  description: Copy a file in capitals, once the gate is there.
  mode: wait
  input: {source: {file: input}, target: {file: output}, gate: path}
  command:
    - sh
    - -c
    - |
      echo "reading $1"
      [ -z "$3" ] || echo "$1" >>"$3.starts"
      until [ -e "${3:-/}" ]; do sleep 0.02; done
      grep -q bad "$1" && echo "$1 is bad" && echo half >"$2" && exit 1
      tr a-z A-Z <"$1" >"$2" && echo "{\"wrote\": \"$2\"}"
    - upper
    - "{source}"
    - "{target}"
    - {if: gate, then: ["{gate}"]}
  result: stdout
tools:
  upper: *upper
  upper_nowhere: {<<: *upper, pool: nobody, mode: background}
  copy_pair:
    description: Copy a header and its image, but overwrite nothing.
    mode: wait
    input: {source: {file: input}, target: {file: output}}
    command: [sh, -c, 'set -C; cat "$1" >"$2" && cat "${1%hdr}img" >"${2%hdr}img"', sh, "{source}", "{target}"]
  copy_folder:
    description: Copy a folder, and note that in a ledger.
    mode: wait
    input: {source: {file: input}, target: {file: output_folder}, ledger: {file: both}}
    command: [sh, -c, 'mkdir -p "$2" && cp -R "$1/." "$2" && echo copied >>"$3"', sh, "{source}", "{target}", "{ledger}"]
  append:
    description: Join two files.
    input: {first: {file: input}, second: {file: input}, target: {file: output}}
    command: [sh, -c, '! grep bad "$2" && cat "$1" "$2" >"$3"', sh, "{first}", "{second}", "{target}"]
  remove:
    description: Delete a file.
    input: {file: path}
    command: [rm, "{file}"]
  letter:
    description: Capitalise a text and sign it.
    mode: wait
    input: {text: {file: input}, signature: {file: input}, target: {file: output}, tidy: boolean}
    steps:
      - {name: upper, tool: upper, with: {source: "{text}", target: "{target}.draft"}}
      - {name: sign, tool: append, with: {first: "{target}.draft", second: "{signature}", target: "{target}"}}
      - {name: tidy, tool: remove, with: {file: "{text}"}, if: tidy}
  undeclared:
    description: A workflow that says nothing of its output.
    input: {source: {file: input}, target: path}
    steps:
      - {name: upper, tool: upper, with: {source: "{source}", target: "{target}"}}
`

// A remote is a laptop, and a cluster whose worker cannot see its disk.
type remote struct {
	*testkit.Cluster
	laptop, far *testkit.Site
	worker      *testkit.Process
	bucket      jetstream.Stream
}

func newRemote(t *testing.T) *remote {
	r := &remote{Cluster: testkit.NewCluster(t)}
	r.laptop = r.Join(testkit.New(t, post), testkit.Gateway, "")
	own := testkit.New(t, post)
	r.far = r.Join(own, testkit.Worker, fmt.Sprintf("allowed_roots: [%s]\nfiles: {max_size: 1MiB}\n", own.Dir)).ApartFrom(r.laptop)
	r.Join(testkit.New(t), testkit.Store, "").Start("store")
	r.worker = r.far.Start("worker")
	nc, err := nats.Connect(r.URL(), r.Config(testkit.Admin).Options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	js, _ := jetstream.New(nc)
	if r.bucket, err = js.Stream(t.Context(), "OBJ_TOOLQ_FILES"); err != nil {
		t.Fatal(err)
	}
	return r
}

// chunks counts what the bucket holds for the objects whose names match a pattern.
func (r *remote) chunks(t *testing.T, pattern string) int {
	info, err := r.bucket.Info(t.Context(), jetstream.WithSubjectFilter("$O.TOOLQ_FILES.C."+pattern))
	if err != nil {
		t.Fatal(err)
	}
	return len(info.State.Subjects)
}

func (r *remote) awaitClean(t *testing.T, id string) {
	t.Helper()
	testkit.Eventually(t, "nothing is left of the job's files", func() bool {
		copies, _ := filepath.Glob(filepath.Join(r.far.Home, "hosts", "*", "journals", "copies", id+".*"))
		return len(copies) == 0 && r.chunks(t, id+".>") == 0
	})
}

func wantFile(t *testing.T, s *testkit.Site, name, want string) {
	t.Helper()
	if got := s.Read(name); got != want {
		t.Errorf("%s holds %.80q, not %.80q", name, got, want)
	}
}

func TestFilesTravel(t *testing.T) {
	t.Parallel()
	r := newRemote(t)
	for name, test := range map[string]func(*testing.T, *remote, *testkit.Site){
		"there and back": thereAndBack, "pairs and folders": pairsAndFolders, "failure and retry": failureAndRetry,
		"the caller leaves": theCallerLeaves, "workflow": workflowWithFiles, "batch": batchWithFiles,
		"refusals": refusedFiles, "forged outputs": forgedOutputs, "check_mask": checkMaskFromALaptop, "scan": scanFromALaptop,
	} {
		t.Run(name, func(t *testing.T) {
			laptop := r.laptop.For(t)
			laptop.Dir = filepath.Dir(laptop.Write(name+"/.keep", ""))
			test(t, r, laptop)
		})
	}
	if refusals := r.Refusals(); len(refusals) > 0 {
		t.Errorf("the servers refused:\n%s", refusals)
	}
}

func thereAndBack(t *testing.T, r *remote, s *testkit.Site) {
	text := strings.Repeat(rand.Text()+" é\n", 20_000)
	source, target := s.Write("in put.txt", strings.ToLower(strings.ReplaceAll(text, "BAD", ""))), s.Path("new/out.txt")
	client := s.Stdio(testkit.ClientConfig{Roots: []string{s.Dir}})
	id := client.Call("upper", args{"source": source, "target": target}).Expect(t, "status", "succeeded", "result.wrote", target).Text("job_id")
	wantFile(t, s, target, strings.ReplaceAll(text, "BAD", ""))
	if log := s.OK("logs", id); !strings.HasPrefix(log, "reading "+source+"\n") {
		t.Errorf("the log is %q", log)
	}
	r.awaitClean(t, id)

	s.Write(target, "edited")
	client.Call("get_job_status", args{"job_id": id}).Expect(t, "warnings", nil)
	wantFile(t, s, target, "edited")

	// A file that the caller does not have is the worker's.
	s.JSON("call", "upper", "source="+r.far.Path("absent"), "target=out").Expect(t, "status", "failed", "error", containing(r.far.Path("absent")))
}

func pairsAndFolders(t *testing.T, r *remote, s *testkit.Site) {
	s.Write("scan.hdr", "header")
	s.Write("scan.img", "voxels")
	s.OK("call", "copy_pair", "source=scan.hdr", "target=copy.hdr")
	wantFile(t, s, "copy.hdr", "header")
	wantFile(t, s, "copy.img", "voxels")
	s.Write("scan.hdr", "another")
	s.JSON("call", "copy_pair", "source=scan.hdr", "target=copy.hdr").Expect(t, "status", "failed", "error", containing(s.Path("copy.hdr")))
	wantFile(t, s, "copy.hdr", "header")

	// So many that their list does not fit in a record.
	const many = 250
	for i := range many {
		s.Write(fmt.Sprintf("tree/deep/empty-%d", i), "")
	}
	if err := os.Symlink(s.Write("outside", "linked"), s.Path("tree/link")); err != nil {
		t.Fatal(err)
	}
	s.Write("ledger", "opened\n")
	s.Write("copy/kept", "mine")
	r.awaitClean(t, s.JSON("call", "copy_folder", "source=tree", "target=copy", "ledger=ledger").Expect(t, "status", "succeeded").Text("job_id"))
	wantFile(t, s, "copy/link", "linked")
	wantFile(t, s, "copy/kept", "mine")
	wantFile(t, s, "ledger", "opened\ncopied\n")
	if entries, err := os.ReadDir(s.Path("copy/deep")); len(entries) != many {
		t.Errorf("%d files came back: %v", len(entries), err)
	}

	// The worker chooses the names within a folder, and so must not get to follow its links.
	s.Write("small/exit/file", "text")
	if err := os.Symlink(s.Path("tree"), s.Path("copy/exit")); err != nil {
		t.Fatal(err)
	}
	id := s.JSON("call", "copy_folder", "source=small", "target=copy", "ledger=ledger").Expect(t, "outcome", "partial").Text("job_id")
	wantFile(t, s, "tree/file", "")
	wantFile(t, s, "ledger", "opened\ncopied\n")
	if err := os.Remove(s.Path("copy/exit")); err != nil {
		t.Fatal(err)
	}
	s.JSON("wait", id).Expect(t, "outcome", nil)
	wantFile(t, s, "copy/exit/file", "text")
}

func failureAndRetry(t *testing.T, r *remote, s *testkit.Site) {
	source := s.Write("in", "bad")
	s.Write("out", "earlier")
	id := s.JSON("call", "upper", "source=in", "target=out").Expect(t, "status", "failed", "error", containing(": "+source+" is bad")).Text("job_id")
	wantFile(t, s, "out", "earlier")
	r.awaitClean(t, id)

	r.Join(testkit.New(t, post), testkit.Gateway, "").JSON("retry", id).Expect(t, "error_code", "conflict", "error", containing(s.Home))
	s.Write("in", "mended")
	s.JSON("retry", id, "--wait").Expect(t, "status", "succeeded")
	wantFile(t, s, "out", "MENDED")

	gate := r.far.Path("never")
	id = s.OK("call", "upper", "source=in", "target=unwritten", "gate="+gate, "--detach")
	r.far.AwaitLines(gate+".starts", 1)
	s.JSON("cancel", id).Expect(t, "status", "cancelled")
	r.awaitClean(t, id)
}

func theCallerLeaves(t *testing.T, r *remote, s *testkit.Site) {
	gate := r.far.Path("gate")
	submit := func(text, target string) string {
		s.Write("in", text)
		return s.OK("call", "upper", "source=in", "target="+target, "gate="+gate, "--detach")
	}
	first, second := submit("one", "out"), submit("three", "out")
	if again := s.OK("call", "upper", "source=in", "target=out", "gate="+gate, "--detach"); first == second || again != second {
		t.Errorf("calls with the same paths must join only if the files are the same: %s, %s, %s", first, second, again)
	}
	if err := os.Remove(s.Path("in")); err != nil {
		t.Fatal(err)
	}
	for _, seen := range r.far.AwaitLines(gate+".starts", 2) {
		if !strings.HasPrefix(seen, r.far.Home) {
			t.Errorf("the command was given %s", seen)
		}
	}
	r.worker.Kill() // the next one adopts the commands, and sends their outputs
	r.far.Write(gate, "")
	r.worker = r.far.Start("worker")
	colleague := r.Join(testkit.New(t, post), testkit.Gateway, "")
	colleague.AwaitStatus(first, "succeeded")
	if warnings := colleague.AwaitStatus(second, "succeeded").Texts("warnings"); len(warnings) != 1 || !strings.Contains(warnings[0], s.Home) {
		t.Errorf("another machine is told %q", warnings)
	}
	wantFile(t, s, "out", "")
	testkit.Eventually(t, "the inputs are deleted", func() bool { return r.chunks(t, second+".in.*") == 0 })

	s.JSON("jobs", second).Expect(t, "result.wrote", s.Path("out"), "warnings", nil)
	wantFile(t, s, "out", "THREE")
	s.Write("out", "written since")
	if warnings := s.JSON("jobs", first).Texts("warnings"); len(warnings) != 1 || !strings.Contains(warnings[0], "left as it is") {
		t.Errorf("a late output gives %q", warnings)
	}
	wantFile(t, s, "out", "written since")
}

func workflowWithFiles(t *testing.T, _ *remote, s *testkit.Site) {
	s.Write("text", "dear all, ")
	s.Write("signature", "bad hand")
	call := []string{"call", "letter", "text=text", "signature=signature", "target=letter"}
	failed := s.JSON(call...).Expect(t, "status", "failed", "error", containing("step sign")).Text("job_id")
	s.Write("text", "not read again, ")
	s.Write("signature", "ada")
	s.JSON("retry", failed, "--wait").Expect(t, "status", "succeeded")
	wantFile(t, s, "letter", "DEAR ALL, ada")
	wantFile(t, s, "letter.draft", "")

	s.JSON(append(call, "tidy=true")...).Expect(t, "status", "failed", "error", containing("is on the caller's machine"))
	s.JSON("call", "undeclared", "source=text", "target=out").Expect(t, "error_code", "invalid", "hint", containing("`file:`"))
}

func batchWithFiles(t *testing.T, _ *remote, s *testkit.Site) {
	s.Write("a", "first")
	s.Write("b", "bad")
	s.Write("rows.csv", "source,target\na,out/a\nb,out/b\n")
	id := s.JSON("batch", "upper", "rows.csv", "--wait").Expect(t, "status", "failed", "result.succeeded", 1).Text("job_id")
	wantFile(t, s, "out/a", "FIRST")
	s.Write("out/a", "edited")
	s.Write("b", "second")
	s.JSON("retry", id, "--wait").Expect(t, "status", "succeeded")
	wantFile(t, s, "out/a", "edited")
	wantFile(t, s, "out/b", "SECOND")
}

func refusedFiles(t *testing.T, r *remote, s *testkit.Site) {
	s.Write("big", strings.Repeat("x", 1<<20+1))
	s.JSON("call", "upper", "source=big", "target=out").Expect(t, "status", "failed", "error", containing("files.max_size on the worker"))
	frugal := r.Join(testkit.New(t, post), testkit.Gateway, "files: {send: always, max_size: 1KiB}\n")
	frugal.JSON("call", "upper", "source="+s.Path("big"), "target=out").Expect(t, "error_code", "invalid", "error", containing("files.max_size is 1024"))

	s.Write("ledger", "")
	s.Write("tree/file", "")
	s.JSON("call", "upper", "source=ledger", "target=tree").Expect(t, "error_code", "invalid", "error", containing("not the kind of file"))
	if err := syscall.Mkfifo(s.Path("pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.JSON("call", "upper", "source=pipe", "target=out").Expect(t, "error_code", "invalid", "error", containing("cannot be sent"))
	if err := os.Symlink(frugal.Write("secret", "x"), s.Path("tree/link")); err != nil {
		t.Fatal(err)
	}
	s.Stdio(testkit.ClientConfig{Roots: []string{s.Dir}}).Fail("copy_folder", args{"source": "tree", "target": "copy", "ledger": "ledger"}).
		Expect(t, "error_code", "forbidden", "error", containing("tree/link"))
}

// forgedOutputs plays a worker that writes what it likes into a job's record.
func forgedOutputs(t *testing.T, r *remote, s *testkit.Site) {
	conn, ctx := r.Conn(testkit.Worker), t.Context()
	s.Write("in", "text")
	payload := s.Write("payload", "forged")
	for i, forgery := range []struct {
		forge func(*job.File)
		want  string
	}{
		{func(f *job.File) { f.Path = s.Path("other") }, "did not ask for"},
		{func(f *job.File) { f.Path += "/below" }, "did not ask for"},
		{func(f *job.File) { f.Path += "/../other" }, "did not ask for"},
		{func(f *job.File) { f.SHA256 = strings.Repeat("0", 64) }, "checksum"},
	} {
		target := s.Path(fmt.Sprint("out", i))
		j, err := conn.Get(ctx, s.OK("call", "upper_nowhere", "source=in", "target="+target))
		files := []job.File{{Path: target, Size: int64(len("forged")), Modified: time.Now()}}
		if err == nil {
			err = broker.Transfer{Conn: conn, Owner: j.ID, Way: broker.ToCaller}.Send(ctx, files, func(job.File) string { return payload })
		}
		if err != nil {
			t.Fatal(err)
		}
		forgery.forge(&files[0])
		j.Files.Paths = append(j.Files.Paths, job.Path{Name: s.Dir, Role: job.FileOutputFolder})
		j.Status, j.Outputs = job.Succeeded, &job.FileList{Paths: j.Files.Paths, Files: files}
		if _, err := conn.Append(ctx, j); err != nil {
			t.Fatal(err)
		}
		s.JSON("jobs", j.ID).Expect(t, "outcome", "partial", "warnings.0", containing(forgery.want))
	}
	entries, _ := os.ReadDir(s.Dir)
	if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return !slices.Contains([]string{".keep", "in", "payload"}, e.Name()) }); i >= 0 {
		t.Errorf("%s was written", entries[i].Name())
	}
}
