package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"toolq/internal/testkit"
)

// typeScriptClients names the adapter in ts/ for the official client of each revision.
var typeScriptClients = map[string]string{coreTasksRevision: "sdk", testkit.Stateless: "client"}

// typeScriptRunner returns the script that runs a scenario, or skips the test.
func typeScriptRunner(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("the TypeScript clients need Node.js")
	}
	if _, err := os.Stat("ts/node_modules"); err != nil {
		t.Skip("the TypeScript clients are not installed; `make test` installs them")
	}
	runner, err := filepath.Abs("ts/run.mjs")
	if err != nil {
		t.Fatal(err)
	}
	return runner
}

// inTypeScript is the test that runs a scenario of ts/scenarios.mjs.
func inTypeScript(runner, scenario string) func(*testing.T, wire) {
	return func(t *testing.T, w wire) {
		place := []string{"stdio", w.Binary}
		if w.transport == "http" {
			place = []string{"http", w.server.URL, w.server.Token}
		}
		cmd := exec.Command("node", append([]string{runner, typeScriptClients[w.revision], scenario, w.file("")}, place...)...)
		cmd.Dir, cmd.Env = w.Dir, w.Environ()
		if r := w.RunCommand(cmd); r.Code != 0 || !strings.Contains(r.Stdout, scenario+" passed") {
			t.Errorf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr)
		}
	}
}

func TestTypeScriptClients(t *testing.T) {
	t.Parallel()
	runner := typeScriptRunner(t)
	w := serveWires(t, manySlots, lab, inquiries)
	for _, scenario := range []string{"calls", "tasks", "questions"} {
		w.each(scenario, inTypeScript(runner, scenario), taskRevisions...)
	}
}

func TestTypeScriptClientsWithChattyJobs(t *testing.T) {
	t.Parallel()
	runner := typeScriptRunner(t)
	site := testkit.New(t, `
toolset: chatty
tools:
  chatty:
    description: Count quickly, and start over now and then.
    mode: wait
    input: {steps: integer, note: string}
    command: [sh, -c, 'for i in $(seq "$1"); do sleep 0.04; echo "at $((i % 5))"; done', chatty, "{steps}", "{note}"]
    progress: 'at (?P<done>\d+)'
`).Plain().Configure(manySlots + "durability: lazy")
	wire{Site: site, t: t, server: site.Serve("serve")}.each("200 jobs", inTypeScript(runner, "chatty"), taskRevisions...)
}
