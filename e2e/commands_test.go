package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolq/internal/testkit"
)

func TestValuesReachACommandAsText(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab)
	c := s.Stdio(testkit.ClientConfig{})
	words := []string{"$(touch pwned)", "; touch pwned", "`touch pwned`", "{words}", "a  b", "*", "'\"\\", "é→"}
	c.Call("echo", args{"words": words}).Expect(t, "result.output", strings.Join(words, "\n"))
	c.Fail("echo", args{"words": []string{"fine", "--version"}}).Expect(t, "error", containing("take for an option"))
	c.Fail("echo", args{"words": []string{"nul\x00"}}).Expect(t, "error", containing("NUL"))
	if _, err := os.Stat(s.Path("pwned")); err == nil {
		t.Error("a value was run as code")
	}
	c.Call("list_jobs", nil).Expect(t, "jobs.1", nil)
}

func TestHowACommandEnds(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, `
toolset: endings
x-run: &run {description: Run a script., mode: wait, input: {script: path}, command: [sh, "{script}"]}
tools:
  judged:
    <<: *run
    success_codes: [0, 1]
    partial_codes: [3]
    diagnose:
      - {match: 'no module (?P<name>\w+)', cause: "{name} is not installed.", fix: "Install {name}."}
      - {exit_codes: [-9], cause: It was killed., fix: Give it more memory.}
      - {when: success, match: deprecated, cause: It uses an old option.}
      - {when: success, fail: true, match: ^0 files, cause: It did nothing., fix: Check the folder.}
  from_stdout: {<<: *run, result: stdout}
  from_file: {<<: *run, result: {file: out.json}}
  missing: {description: Run nothing., mode: wait, command: [no-such-program]}
  beside:
    description: Run a script that lies beside the manifest.
    mode: wait
    input: {text: string, where: path, level: {type: integer, default: 0}, unset: string}
    command: [./beside.sh]
    dir: "{where}"
    stdin: "{text}"
    env: {LEVEL: "{level}", UNSET: "{unset}"}
`)
	s.Write(s.Home+"/toolsets/beside.sh", "#!/bin/sh\necho \"$(cat) in $(pwd) at $LEVEL, ${UNSET-unset}, attempt $TOOLQ_ATTEMPT\"")
	c := s.Stdio(testkit.ClientConfig{})
	for _, test := range []struct {
		tool, script string
		want         []any
	}{
		{"judged", "exit 1", []any{"status", "succeeded", "returncode", 1, "outcome", nil}},
		{"judged", "exit 3", []any{"status", "succeeded", "outcome", "partial"}},
		{"judged", "echo oops >&2; exit 2", []any{"status", "failed", "returncode", 2, "error", "sh exited with status 2: oops"}},
		{"from_stdout", `echo oops >&2; printf '\n}\n'; exit 1`, []any{"error", "sh exited with status 1: oops"}},
		{"judged", "echo no module torch; exit 2", []any{"error", containing("torch is not installed."), "hint", "Install torch."}},
		{"judged", "kill -9 $$", []any{"returncode", -9, "hint", "Give it more memory."}},
		{"judged", "echo deprecated", []any{"status", "succeeded", "warnings", []string{"It uses an old option."}}},
		{"judged", "echo 0 files", []any{"status", "failed", "returncode", 0, "hint", "Check the folder."}},
		{"from_stdout", `echo starting; echo '{"no":1}' >&2; printf '{\n "n": 9007199254740993,\n "a": [\n{}\n]\n}\n'`, []any{"result.a", []args{{}}}},
		{"from_stdout", "echo 42", []any{"result", 42}},
		{"from_stdout", "echo words", []any{"error_code", "bad_result", "returncode", 0}},
		{"from_file", "true", []any{"error", containing("out.json")}},
		{"from_file", `printf '\357\273\277{"ok":true}\r\n' >out.json`, []any{"result.ok", true}},
	} {
		s.Write("script", test.script)
		t.Log(test.script)
		s.JSON("call", test.tool, "script=script").Expect(t, test.want...)
	}
	c.Fail("missing", nil).Expect(t, "error_code", "cannot_start", "error", containing("no-such-program"))
	s.Write("sub/file", "")
	c.Call("beside", args{"text": "hello", "where": "sub"}).Expect(t, "result.output", "hello in "+s.Path("sub")+" at 0, unset, attempt 1")
	c.Fail("beside", args{"where": "nowhere"}).Expect(t, "error", containing("working directory"))
}

func TestSecretsReachOnlyTheirToolAndAreStoredNowhere(t *testing.T) {
	t.Parallel()
	const first, second = "s3cr3t-f1r5t\"&value", "s3cr3t-second-value"
	s := testkit.New(t, `
toolset: secrets
x-show: &show {description: Run a script., mode: wait, input: {script: path}, command: [sh, "{script}"]}
tools:
  trusted: {<<: *show, secrets: [API_KEY], inherit_env: [APP_*], progress: 'key (?P<message>.*)'}
  leaky: {<<: *show, secrets: [API_KEY], result: stdout}
  greedy: {<<: *show, inherit_env: ["*"]}
`)
	s.Write("show", `printf '%s\n' "$API_KEY" >>seen; echo "key ${API_KEY-none} ${APP_MODE-none} ${OTHER-none}"`)
	s.Write("json", `printf '{"k":"%s"}\n' "$(printf %s "$API_KEY" | sed 's/"/\\u0022/')" >result; printf '%.4s\033[31m%s\n' "$API_KEY" "${API_KEY#????}"; cat result`)
	s.Write("fail", `echo "$API_KEY"; exit 1`)
	client := func(env ...string) *testkit.Client {
		s.Env = env
		return s.Stdio(testkit.ClientConfig{})
	}
	// The first client's environment is also the daemon's.
	a, b, bare := client("API_KEY="+first, "APP_MODE=a", "OTHER=x"), client("API_KEY="+second), client()

	a.Call("trusted", args{"script": "show"}).Expect(t, "result.output", "key *** a none", "progress.message", "*** a none")
	b.Call("trusted", args{"script": "show"}).Expect(t, "result.output", "key *** none none")
	bare.Call("trusted", args{"script": "show"}).Expect(t, "result.output", "key none none none")
	a.Call("greedy", args{"script": "show"}).Expect(t, "result.output", "key none a x")
	if seen := s.Lines("seen"); !slices.Equal(seen, []string{first, second}) {
		t.Errorf("the commands saw %q", seen)
	}
	a.Fail("trusted", args{"script": "fail"}).Expect(t, "error", "sh exited with status 1: ***")
	id := b.Call("leaky", args{"script": "json"}).Expect(t, "result.k", "***").Text("job_id")
	b.Call("get_job_log", args{"job_id": id}).Expect(t, "lines.0", "***")

	s.OK("stop")
	for _, path := range filesHolding(t, s.Home, "s3cr3t") {
		if info, err := os.Stat(path); err != nil || filepath.Dir(path) != s.Home+"/profiles" || info.Mode().Perm() != 0o600 {
			t.Errorf("%s holds a secret", path)
		}
	}
}

func filesHolding(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestAWorkerChecksPathsAgainWhenTheJobStarts(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab)
	s.Configure("allowed_roots: [" + s.Path("data") + "]\nworker: {pools: {subprocess: 1}}")
	s.Write("data/script", "echo inside")
	s.Write("outside", "echo outside")
	s.JSON("call", "sh", "script=outside").Expect(t, "error_code", "forbidden", "error", containing("allowed_roots"))

	s.OK("call", "gate", "name=data/g")
	id := s.OK("call", "sh", "script=data/script", "--detach")
	if err := os.Remove(s.Path("data/script")); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(s.Path("outside"), s.Path("data/script")); err != nil {
		t.Fatal(err)
	}
	s.Write("data/g", "")
	s.JSON("wait", id).Expect(t, "status", "failed", "error_code", "forbidden", "returncode", nil)
}

func TestManifestEditsApplyAtOnceAndABrokenOneStandsAlone(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab)
	c := s.Stdio(testkit.ClientConfig{})
	c.Call("echo", nil)
	daemon := s.DaemonPID()

	greeter := func(word string) string {
		return "toolset: greeter\ntools:\n  greet:\n    mode: wait\n    command: [echo, " + word + "]\n"
	}
	s.Manifest("greeter.yaml", greeter("hello"))
	c.Call("greet", nil).Expect(t, "result.output", "hello")
	s.Manifest("greeter.yaml", greeter("goodbye"))
	c.Call("greet", nil).Expect(t, "result.output", "goodbye")

	s.Manifest("greeter.yaml", greeter("hello")+"    timout: 2h\n")
	const complaint = `greeter.yaml:6: tools.greet.timout: unknown field (did you mean "timeout"?)`
	for _, command := range [][]string{{"check"}, {"doctor"}, {"call", "greet"}} {
		if r := s.Run(command...); r.Code == 0 || !strings.Contains(r.Stdout+r.Stderr, complaint) {
			t.Errorf("toolq %v: %+v", command, r)
		}
	}
	c.Call("echo", nil).Expect(t, "status", "succeeded")
	s.Stdio(testkit.ClientConfig{Args: []string{"--toolsets", "greeter,lab"}}).Call("echo", nil)
	if s.DaemonPID() != daemon {
		t.Error("the daemon was restarted")
	}
}

func TestTheShippedExampleBacksUpAFolder(t *testing.T) {
	t.Parallel()
	s := testkit.New(t)
	s.OK("example", "files", "--install")
	s.Write("photos/a b.txt", "one")
	s.Write("photos/deep/c.txt", "two")
	id := s.OK("call", "back_up", "folder=photos", "archive=photos.tgz", "then_delete=yes")
	s.JSON("wait", id).Expect(t, "status", "awaiting_input", "question.message", containing("Delete "+s.Path("photos")))
	s.JSON("answer", id, "yes", "--wait").Expect(t, "status", "succeeded", "result.bytes", len(s.Read("photos.tgz")))
	if _, err := os.Stat(s.Path("photos")); err == nil {
		t.Error("the folder is still there")
	}
}
