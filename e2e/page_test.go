package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"toolq/internal/testkit"
)

// These tests are of what lies behind the web page. Package page tests the page itself.

// fetchPage makes a request of the gateway, as a POST if there is a body.
func fetchPage(t *testing.T, address, body string, header ...string) (status int, _ http.Header, _ string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""], address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // a short text fails the checks
	return resp.StatusCode, resp.Header, string(text)
}

func ticketOf(ui testkit.Object) string {
	_, ticket, _ := strings.Cut(ui.Text("url"), "ticket=")
	return ticket
}

// redeem returns the token that a link from `toolq ui` gives, or "".
func redeem(t *testing.T, ui testkit.Object) string {
	t.Helper()
	_, _, text := fetchPage(t, ui.Text("page")+"page/sign-in", `{"ticket": "`+ticketOf(ui)+`"}`)
	var reply struct{ Token string }
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		t.Fatalf("signing in gave %q", text)
	}
	return reply.Token
}

func admitsToken(t *testing.T, page, token string) bool {
	t.Helper()
	status, _, _ := fetchPage(t, page+"metrics", "", "Authorization", "Bearer "+token)
	return status == http.StatusOK
}

func TestUISignsInOnce(t *testing.T) {
	t.Parallel()
	site := testkit.New(t, lab)
	site.Env = append(site.Env, "BROWSER="+site.Write("browser", "#!/bin/sh\necho \"$@\" >opened\n"))
	site.OK("jobs")
	site.JSON("status").Expect(t, "running", true, "http", nil)

	ui := site.JSON("ui", "--port", "0").Expect(t, "browser_started", true)
	page := ui.Text("page")
	site.JSON("status").Expect(t, "http", page+"mcp")
	opened := site.AwaitLines("opened", 1)[0]
	if info, err := os.Stat(strings.TrimPrefix(opened, "file://")); err != nil || info.Mode().Perm() != 0o600 || strings.Contains(opened, ticketOf(ui)) {
		t.Fatalf("the browser was given %s, want a private file and no ticket: %v", opened, err)
	}

	pass := redeem(t, ui)
	if !admitsToken(t, page, pass) || admitsToken(t, page, strings.Replace(pass, "page_", "page_1", 1)) || admitsToken(t, page, ticketOf(ui)) {
		t.Error("the pass must be admitted, and neither one with a later expiry nor the ticket")
	}
	if redeem(t, ui) != "" {
		t.Error("a ticket was good twice")
	}
	stale := site.JSON("ui", "--no-browser").Expect(t, "page", page, "browser_started", false)
	files, _ := filepath.Glob(filepath.Join(site.Home, "hosts", "*", "page", "*.html"))
	if len(files) != 1 || os.Chtimes(files[0], time.Time{}, time.Now().Add(-11*time.Minute)) != nil || redeem(t, stale) != "" {
		t.Errorf("want one ticket, which expires; there are %q", files)
	}
	site.Stdio(testkit.ClientConfig{}).Fail("sh", args{"script": files[0]}).Expect(t, "error_code", "forbidden")

	// `toolq serve` takes over the port too, and the passes of the page's own gateway end with it.
	address, _ := url.Parse(page)
	site.Serve("serve", "--port", address.Port())
	if admitsToken(t, page, pass) {
		t.Error("a pass outlived the gateway that was opened for the page")
	}
	if !admitsToken(t, page, redeem(t, site.JSON("ui", "--no-browser").Expect(t, "page", page))) {
		t.Error("a daemon that already serves refused its own pass")
	}
}

func TestUIFindsAPort(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	site := testkit.New(t).Configure("http: {host: 0.0.0.0, port: " + port + "}")

	site.JSON("ui", "--port", port).Expect(t, "error", containing("is in use"))
	if out := site.OK("ui"); !strings.Contains(out, "Open this link") || !strings.Contains(out, "ssh -N -L") || strings.Contains(out, ":"+port+"/") {
		t.Errorf("with no browser and the usual port taken, it printed:\n%s", out)
	}
	testkit.HTTP(t, site.JSON("status").Text("http"), redeem(t, site.JSON("ui")), testkit.ClientConfig{}).
		Call("protocol_info", nil).Expect(t, "transport_security.bound_to", containing("127.0.0.1:"))
}

func TestUIWithoutADaemon(t *testing.T) {
	t.Parallel()
	queue := testkit.New(t, lab)
	id := queue.OK("call", "gate", "name=never")
	site := testkit.New(t)
	site.Env = append(site.Env, "TOOLQ_NATS_URL="+queue.JSON("env").Text("NATS_URL"))

	p := site.Launch("ui", "--port", "0", "--json")
	p.Await("}")
	var ui testkit.Object
	if err := json.Unmarshal([]byte(p.Output()), &ui); err != nil {
		t.Fatal(err)
	}
	testkit.HTTP(t, ui.Text("page")+"mcp", redeem(t, ui), testkit.ClientConfig{}).Call("list_jobs", nil).Expect(t, "jobs.0.job_id", id)
}

func TestOpenPageKeepsTheDaemon(t *testing.T) {
	t.Parallel()
	site, unused := testkit.New(t).Configure("idle_exit: 2s"), testkit.New(t).Configure("idle_exit: 4s")
	other := site.Stdio(testkit.ClientConfig{})
	other.Call("list_jobs", nil) // it keeps the daemon until the stream is open
	ui := site.JSON("ui", "--port", "0")
	page := testkit.RawHTTP(t, ui.Text("page")+"mcp", redeem(t, ui), testkit.Stateless, nil)
	page.Begin("subscriptions/listen", args{"notifications": args{"toolsListChanged": true}})
	page.Heard("notifications/subscriptions/acknowledged")
	if err := other.Close(); err != nil {
		t.Fatal(err)
	}

	// A more patient daemon, whose page nobody opens, serves as the clock.
	unused.OK("ui", "--port", "0")
	testkit.Eventually(t, "the unused daemon has left", func() bool { return unused.DaemonPID() == 0 })
	if site.DaemonPID() == 0 {
		t.Fatal("the daemon left under an open page")
	}
	page.HangUp()
	testkit.Eventually(t, "the daemon has left", func() bool { return site.DaemonPID() == 0 })
}

func TestPageIsGuarded(t *testing.T) {
	t.Parallel()
	page := strings.TrimSuffix(testkit.New(t).Serve("serve").URL, "mcp")

	status, header, text := fetchPage(t, page, "")
	policy := header.Get("Content-Security-Policy")
	if status != http.StatusOK || !strings.Contains(text, `data-endpoint="./mcp"`) || strings.Contains(policy, "unsafe") {
		t.Fatalf("the page is %d, under the policy %q:\n%s", status, policy, text)
	}
	for _, want := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, want) {
			t.Errorf("the policy lacks %s", want)
		}
	}
	for _, c := range []struct {
		path, body string
		header     []string
		want       int
	}{
		{"", "", []string{"If-None-Match", header.Get("ETag")}, http.StatusNotModified},
		{"", "", []string{"Host", "rebound.example"}, http.StatusMisdirectedRequest},
		{"page/js/main.js", "", nil, http.StatusOK},
		{"page/js/", "", nil, http.StatusNotFound},
		{"page/sign-in", `{"ticket": "../../../http.token"}`, nil, http.StatusForbidden},
		{"page/sign-in", `{"ticket": "` + strings.Repeat("x", 2000) + `"}`, nil, http.StatusBadRequest},
	} {
		if got, _, text := fetchPage(t, page+c.path, c.body, c.header...); got != c.want {
			t.Errorf("/%s with %q: got %d, want %d: %.200s", c.path, c.header, got, c.want, text)
		}
	}
}

func TestJobToolsForThePage(t *testing.T) {
	t.Parallel()
	site := testkit.New(t, lab, `
toolset: flows
tools:
  flow:
    description: Skip a step, and wait in the next.
    input: {extra: boolean, notes: string}
    steps:
      - {name: bonus, tool: echo, if: extra, with: {words: [more]}}
      - {name: hold, tool: gate, with: {name: go}}
      - {name: sure, ask: "Go on?"}
`)
	c := site.Stdio(testkit.ClientConfig{})
	notes := strings.Repeat("n", 40_000)
	id := c.Start("flow", args{"notes": notes})
	site.AwaitLines("go.starts", 1)

	c.Call("get_job_status", args{"job_id": id}).Expect(t, "args", nil, "steps", nil)
	c.Call("get_job_status", args{"job_id": id, "full": true}).Expect(t, "args.notes", notes,
		"steps.0.status", "skipped", "steps.1.job.status", "running", "steps.2.status", "not_started", "steps.2.needs", []string{"hold"})
	c.Call("list_jobs", args{"top_level": true}).Expect(t, "jobs.0.job_id", id, "jobs.1", nil)
	c.Call("get_queue_status", nil).Expect(t, "pools.0.name", "subprocess", "pools.0.running", 1, "pools.0.pending", 0, "workers.0.pid", site.DaemonPID())

	site.Write("go", "")
	c.Wait(id)
	c.Call("answer_job", args{"job_id": id, "answer": args{"confirm": true}})
	c.Wait(id)
	c.Call("get_job_status", args{"job_id": id, "full": true}).Expect(t, "steps.2.status", "answered", "answers.step-sure.confirm", true)
}
