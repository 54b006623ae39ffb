package page

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"toolq/internal/testkit"
)

// markup would run a script, or show an element, if it were ever parsed.
const markup = `<img src=x onerror=alert(1)><b>bold</b>`

const lab = `
toolset: lab
description: '` + markup + `'
tools:
  gate:
    description: 'Wait for a file. ` + markup + `'
    input: {name: path, say: {type: string, default: hello}}
    command: [sh, -c, 'echo "$2"; echo "step 1 of 4"; until [ -e "$1" ]; do sleep 0.05; done; echo "let through"', gate, "{name}", "{say}"]
    progress: 'step (?P<done>\d+) of (?P<total>\d+)'
  flaky:
    description: Fail on both attempts.
    attempts: 2
    backoff: 10ms
    command: [sh, -c, 'echo "no luck" >&2; exit 3']
  count:
    description: Print many lines.
    command: [seq, -f, "line %.0f", "1000000"]
  elsewhere:
    description: Wait for a worker that never comes.
    pool: farm
    input: {n: integer}
    command: [echo, "{n}"]
  say:
    description: Print a word.
    input: {word: string}
    command: [echo, "{word}"]
  review:
    description: Ask twice, and leave a step out.
    input: {picture: path, extra: boolean}
    steps:
      - {name: first, tool: say, with: {word: ready}}
      - {name: bonus, tool: say, if: extra, with: {word: more}}
      - name: side
        ask: {message: "Which side?", picture: "{picture}", input: {side: {enum: [left, right]}}, required: [side]}
      - {name: sure, ask: "Really {steps.side.side}?"}
      - {name: last, tool: say, with: {word: "{steps.side.side}"}}
`

func TestJobsAreLive(t *testing.T) {
	site := newSite(t, lab)
	c := site.Stdio(testkit.ClientConfig{})
	b := signedIn(t, site)
	b.see(".empty", "No jobs yet")

	gate := c.Start("gate", testkit.Args{"name": "go", "say": markup})
	b.see("tr", "25%1 of 4")
	b.see(".pool", "subprocess")
	b.until(`() => document.querySelector('.pool [data-tone=info] dd').textContent === '1'`)

	// A job that arrives above the focused one must not take the focus away.
	eval[bool](b, `() => !document.querySelector('.row-link').focus()`)
	flaky := c.Start("flaky", nil)
	b.see("tr", "Failed")
	b.fitsPhone()
	b.press(kb.Enter)
	if shown := b.jobID(); shown != gate {
		t.Fatalf("Enter opened %s, want %s", shown, gate)
	}
	b.see(".log-lines", markup)
	b.see(".tree", markup)
	b.fitsPhone()
	site.Write("go", "")
	b.see(".page-title", "Succeeded")
	b.see(".log-lines", "let through")
	if elements := b.texts("main b, main img"); len(elements) > 0 {
		t.Errorf("text became %d elements", len(elements))
	}

	b.click("header.bar a", "Jobs")
	b.click(".segments label", "Failed")
	b.gone("tr", gate)
	b.click("tr", flaky)
	b.see(".notice", "no luck")
	b.see(".timeline", "Run 2")
	b.click("button", "Retry")
	b.see(".facts", "Retry of"+flaky)

	b.visit("/jobs/" + c.Start("gate", testkit.Args{"name": "never"}))
	b.see(".page-title", "Running")
	b.click("button", "Cancel")
	b.click("dialog button", "Cancel the job")
	b.see(".page-title", "Cancelled")
	site.AwaitStatus(b.jobID(), "cancelled")

	b.visit("/jobs/nonesuch")
	b.see(".empty", "There is no such job")
	b.visit("/workers")
	b.see(".listing", fmt.Sprint("pid ", site.DaemonPID()))
	b.fitsPhone()
}

func TestWorkflowAsks(t *testing.T) {
	site := newSite(t, lab)
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 48))); err != nil {
		t.Fatal(err)
	}
	id := site.OK("call", "review", "picture="+site.Write("court.png", picture.String()))
	b := signedIn(t, site, id)
	steps := func(want ...string) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint("the steps are ", want), func() bool { return slices.Equal(b.texts(".steps .badge"), want) })
	}

	steps("Succeeded", "Skipped", "Needs input", "Not started", "Not started")
	b.until(`() => document.querySelector('.question img').naturalWidth === 64`)
	b.fitsPhone()
	b.click("button", "Send the answer")
	b.see(".problem", "This is required")
	b.click(".question label", "right")
	b.click("button", "Send the answer")
	b.see(".question", "Really right?")
	b.click("button", "Yes, go ahead")
	steps("Succeeded", "Skipped", "Answered", "Answered", "Succeeded")
	b.see(".log-lines", "[last] right")
	b.click(".steps a", "last")
	b.see(".facts", "Part of"+id)
}

func TestLongListIsPaged(t *testing.T) {
	site := newSite(t, lab)
	c := site.Stdio(testkit.ClientConfig{})
	rows := make([]testkit.Args, 55)
	for i := range rows {
		rows[i] = testkit.Args{"n": i}
	}
	batch := c.Start("submit_batch", testkit.Args{"tool": "elsewhere", "rows": rows})
	b := signedIn(t, site)
	count := func(n int) {
		t.Helper()
		b.until(`(n) => document.querySelectorAll('.jobs tbody tr').length === n`, n)
	}

	b.see(".pool", "farmno workerrunning0pending55")
	count(1)
	b.click("label", "Steps and rows")
	count(50)
	b.click("button", "Older")
	count(6)
	b.click("tr", batch)
	b.click("button", "Next")
	b.see(".pager", "11 to 20 of 55")
	b.click(".steps a", "Row 12")
	b.see(".notice", "toolq worker --pool farm")
}

func TestMillionLineLog(t *testing.T) {
	site := newSite(t, lab).Plain()
	id := site.OK("call", "count")
	site.AwaitStatus(id, "succeeded")
	b := signedIn(t, site, id)

	b.see(".log-lines", "line 1000000")
	b.until(`() => {
		const pane = document.querySelector('.log-lines');
		pane.scrollTop = 0;
		return pane.firstChild.dataset.line < 998700;
	}`)
	lines := b.texts(".log-lines > div")
	if len(lines) != 1000 {
		t.Errorf("the page holds %d lines, want its bound of 1000", len(lines))
	}
	for _, line := range lines {
		if number, text, _ := strings.Cut(line, "line "); number != text {
			t.Fatalf("line %s is shown as number %s", text, number)
		}
	}

	b.search("LINE 12345")
	b.until(`() => document.querySelectorAll('.log-lines mark').length === 11`)
	b.click(".log-lines a", "123456")
	b.see(".chosen", "line 123456")
	b.see(".log-lines", "line 123460")
	b.until(`() => location.hash.endsWith('?line=123456')`)
	b.click("button", "Go to the end")
	b.see(".log-lines", "line 1000000")

	b.click("button", ".*")
	b.enter(".log input", "(")
	b.see(".log .notice", "not a regular expression")
	b.enter(".log input", `^line 7$`)
	b.until(`() => document.querySelector('.log-lines').textContent === '7line 7'`)
}
