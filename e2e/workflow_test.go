package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/internal/testkit"
)

const flows = `
toolset: flows
tools:
  measure:
    description: Give a word's length.
    input: {word: string}
    command: [sh, -c, 'printf "{\"length\": %d, \"tags\": [\"x\", \"y\"]}" "${#1}"', measure, "{word}"]
    result: stdout
  diamond:
    description: One step, two side by side, and a last one.
    input: {dir: path, word: {type: string, default: hello}, extra: boolean, skip: array, code: integer}
    skip: skip
    steps:
      - {name: first, tool: measure, with: {word: "{word}"}}
      - {name: left, tool: gate, with: {name: "{dir}/left", code: "{code}"}}
      - {name: right, tool: gate, needs: [first], with: {name: "{dir}/right"}}
      - {name: extra, tool: echo, needs: [], if: extra}
      - name: last
        tool: echo
        needs: [left, right, extra]
        with: {words: ["{steps.first.length} letters", "{steps.first.tags.1}"]}
    result: {said: "{steps.last.output}", length: "{steps.first.length}"}
  chain:
    description: Three steps in a row.
    input: {dir: path}
    steps:
      - {name: a, tool: gate, with: {name: "{dir}/a"}}
      - {name: b, tool: sh, with: {script: "{dir}/b"}}
      - {name: c, tool: gate, with: {name: "{dir}/c"}}
  nested:
    description: A workflow within a workflow.
    input: {dir: path}
    steps: [{name: inner, tool: chain, with: {dir: "{dir}"}}]
  pair:
    description: Two quick steps.
    input: {n: string}
    steps:
      - {name: a, tool: measure, with: {word: "{n}"}}
      - {name: b, tool: echo, with: {words: ["{n}", "{steps.a.length}"]}}
    result: "{steps.b.output}"
`

func TestAWorkflowRunsItsStepsAsTheirNeedsAllow(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab, flows)
	c := s.Stdio(testkit.ClientConfig{})
	id := c.Start("diamond", args{"dir": "."})
	s.AwaitLines("left.starts", 1)
	s.AwaitLines("right.starts", 1)

	left := c.Call("list_jobs", args{"parent_job_id": id, "tool": "gate"}).Text("jobs.1.job_id")
	testkit.Eventually(t, "the parent shows its child's progress", func() bool {
		return c.Call("get_job_status", args{"job_id": id}).Text("progress.message") == "left: 1 of 2"
	})
	c.Call("get_job_status", args{"job_id": id}).Expect(t,
		"progress.current_stage", "left", "progress.current_child_job_id", left, "progress.stages_done", 1, "progress.stages_total", 4)

	s.Write("left", "")
	s.Write("right", "")
	c.Wait(id).Expect(t, "status", "succeeded", "result", args{"said": "5 letters\ny", "length": 5}, "progress.stages_done", 4)
	log := c.Call("get_job_log", args{"job_id": id}).Texts("lines")
	for _, line := range []string{"[left] step 2 of 2", "[right] step 1 of 2", "[last] 5 letters", "step extra: skipped", "step last: succeeded"} {
		if !slices.Contains(log, line) {
			t.Errorf("the log lacks %q: %q", line, log)
		}
	}

	skipping := c.Wait(c.Start("diamond", args{"dir": ".", "skip": []string{"left", "right"}, "extra": true})).Expect(t, "status", "succeeded")
	c.Call("list_jobs", args{"parent_job_id": skipping.Text("job_id")}).Expect(t, "jobs.0.step", "last", "jobs.2.status", "succeeded", "jobs.3", nil)
	c.Wait(c.Start("diamond", args{"dir": ".", "skip": []string{"first"}})).Expect(t, "error", containing("{steps.first.length} has no value"))
}

func TestARetryResumesAtTheStepThatFailed(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab, flows)
	s.Write("a", "")
	s.Write("c", "")
	s.Write("b", "echo b >>b.starts; echo broken; exit 7")
	c := s.Stdio(testkit.ClientConfig{})
	id := c.Start("nested", args{"dir": "."})
	for range 2 {
		c.Wait(id).Expect(t, "status", "failed", "returncode", 7, "error", containing("step b failed: sh exited with status 7: broken"))
		if s.Read("b.starts") == "b\nb\n" {
			s.Write("b", "echo b >>b.starts")
		}
		id = c.Start("retry_job", args{"job_id": id})
	}
	c.Wait(id).Expect(t, "status", "succeeded", "result.steps.0.result.steps.0.status", "succeeded")
	if got := []int{len(s.Lines("a.starts")), len(s.Lines("b.starts")), len(s.Lines("c.starts"))}; !slices.Equal(got, []int{1, 3, 1}) {
		t.Errorf("the steps were started %v times", got)
	}
	c.Call("get_job_log", args{"job_id": id, "search": "[c]"}).Expect(t, "lines", []string{"[c] step 1 of 2", "[c] step 2 of 2"})
}

func TestKillsBetweenAndDuringStepsRepeatNone(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab, flows)
	s.Write("b", "echo b >>b.starts")
	id := s.OK("call", "chain", "dir=.")

	s.AwaitLines("a.starts", 1)
	s.KillDaemon()
	s.Write("a", "") // the step ends with nobody there to start the next
	testkit.Eventually(t, "the step ends", func() bool { return len(living(s.Lines("a.starts"))) == 0 })
	s.OK("workers")
	s.AwaitLines("c.starts", 1)
	s.KillDaemon()
	s.OK("workers")
	s.OK("stop", "--now")
	s.Write("c", "")

	s.JSON("wait", id).Expect(t, "status", "succeeded")
	for _, step := range []string{"a", "b", "c"} {
		if starts := s.Lines(step + ".starts"); len(starts) != 1 {
			t.Errorf("step %s was started %d times", step, len(starts))
		}
	}
	s.JSON("logs", id, "--search", "[a]").Expect(t, "lines", []string{"[a] step 1 of 2", "[a] step 2 of 2"})
}

func TestCancelReachesTheChildren(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab, flows)
	s.Start("serve", "--no-http", "--pool", "subprocess")
	parents := s.Start("worker", "--pool", "workflow")
	c := s.Stdio(testkit.ClientConfig{})

	id := c.Start("nested", args{"dir": "."})
	s.AwaitLines("a.starts", 1)
	c.Call("cancel_job", args{"job_id": id}).Expect(t, "status", "cancelled")
	requireGone(t, s.Lines("a.starts"))

	// The same while no worker holds the parent.
	id = c.Start("chain", args{"dir": "."})
	s.AwaitLines("a.starts", 2)
	parents.Kill()
	s.AwaitStatus(id, "pending")
	c.Call("cancel_job", args{"job_id": id}).Expect(t, "status", "cancelled")
	c.Wait(c.Call("list_jobs", args{"parent_job_id": id}).Text("jobs.0.job_id")).Expect(t, "status", "cancelled")
	requireGone(t, s.Lines("a.starts"))
}

func TestARepeatedAnswerDoesNotGoToAnotherStep(t *testing.T) {
	t.Parallel()
	s := testkit.New(t, lab+`
  both:
    description: Ask two things side by side.
    input: {dir: path}
    steps:
      - {name: a, tool: guarded, with: {file: "{dir}/a"}}
      - {name: b, tool: guarded, with: {file: "{dir}/b"}, needs: []}
`)
	c := s.Stdio(testkit.ClientConfig{})
	id := c.Start("both", args{"dir": "."})
	answer := args{"job_id": id, "answer": args{"confirm": true}}
	testkit.Eventually(t, "one question is answered", func() bool {
		answer["question_id"] = c.Wait(id).Text("question.id")
		reply, err := c.Try(t.Context(), &mcp.CallToolParams{Name: "answer_job", Arguments: answer})
		return err == nil && !reply.Raw.IsError // the older question may just have taken its place
	})
	testkit.Eventually(t, "the other question shows", func() bool {
		next := c.Call("get_job_status", args{"job_id": id}).Text("question.id")
		return next != "" && next != answer["question_id"]
	})
	c.Fail("answer_job", answer).Expect(t, "error_code", "conflict")
}

func TestAHundredParentsShareOneSlot(t *testing.T) {
	t.Parallel()
	oneSlot := strings.Replace(flows, "    description: Two quick steps.\n", "    pool: subprocess\n", 1)
	s := testkit.New(t, lab, oneSlot).Plain().Configure("worker: {pools: {subprocess: 1}}")
	c := s.Stdio(testkit.ClientConfig{})
	c.Start("gate", args{"name": "g"})
	var ids []string
	for n := range 100 {
		ids = append(ids, c.Start("pair", args{"n": fmt.Sprint(n)}))
	}
	s.Write("g", "")
	for n, id := range ids {
		c.Wait(id).Expect(t, "result", fmt.Sprintf("%d\n%d", n, len(fmt.Sprint(n))))
	}
}
