package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"toolq/internal/modeltest"
	"toolq/internal/testkit"
)

// post sends a body to a path beside the MCP endpoint.
func (p httpProbe) post(path, body string) httpProbe {
	p = p.get(path)
	p.method, p.body = http.MethodPost, body
	return p
}

// object sends the request, which must get a status and a JSON object.
func (p httpProbe) object(t *testing.T, status int) (o testkit.Object) {
	t.Helper()
	got, _, body := p.send(t)
	if err := json.Unmarshal([]byte(body), &o); err != nil || got != status || strings.Contains(body, modeltest.Key) {
		t.Fatalf("%s %s: got %d %.600s\nwant %d, with JSON and without the key", p.method, p.url, got, body, status)
	}
	return o
}

func askOver(p httpProbe, question string) httpProbe {
	return p.post("/demo/ask", testkit.Object{"question": question}.String())
}

func TestCoachRoutes(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t, modeltest.Say("Keep filming."))
	site := testkit.New(t)
	site.Env = model.Env()
	p := probeOf(site.Serve("serve"))

	p.get("/demo/fixture").object(t, http.StatusOK).Expect(t, "fps", 30, "samples.62.0", 420, "samples.62.1.1", nil)
	p.get("/demo/fixture?case=resolved").object(t, http.StatusOK).Expect(t, "samples.62.1.1.4", 0.9)
	p.get("/demo/explain").object(t, http.StatusOK).Expect(t, "source", "rules", "why_withheld", testkit.Containing("2 of 3"))
	for _, wrong := range []httpProbe{p.get("/demo/fixture?case=x"), p.get("/demo/explain?case=x"), p.post("/demo/ask", "{"), askOver(p, strings.Repeat("x", 301))} {
		wrong.object(t, http.StatusBadRequest).Expect(t, "error_code", "invalid")
	}
	p.get("/demo/ask").object(t, http.StatusMethodNotAllowed)
	p.post("/demo/ask", strings.Repeat(" ", 8<<20+64<<10+1)).object(t, http.StatusRequestEntityTooLarge)
	ask := askOver(p, "How many?")
	ask.as("").object(t, http.StatusUnauthorized)
	ask.with("Host", "other.example").object(t, http.StatusMisdirectedRequest)
	ask.with("Origin", "https://other.example").object(t, http.StatusForbidden)
	ask.as(site.OK("token", "create", "calculator", "--toolsets", "clincalc")).object(t, http.StatusNotFound)
	if calls := len(model.Requests()); calls > 0 {
		t.Fatalf("loading and being refused took %d calls of the model", calls)
	}

	p.post("/demo/explain", `{"case":"resolved"}`).object(t, http.StatusOK).Expect(t, "source", "nemotron", "tips", []string{"Keep filming."})
	for i := range 4 {
		address := fmt.Sprint("198.51.100.", i)
		ask.with("X-Forwarded-For", address, "CloudFront-Viewer-Address", address+":1").object(t, http.StatusOK).Expect(t, "answer", "Keep filming.")
	}
	if wait := askOver(p, "And now?").expect(t, http.StatusTooManyRequests, "5 a minute").Get("Retry-After"); wait == "" || len(model.Requests()) != 2 {
		t.Errorf("Retry-After is %q, and the model was called %d times, want 2", wait, len(model.Requests()))
	}
	p.get("/demo/explain").object(t, http.StatusOK)

	behindProxy := askOver(probeOf(site.Configure("http: {client_header: X-Forwarded-For}").Serve("gateway")), "How many?")
	for i := range 5 {
		behindProxy.with("X-Forwarded-For", fmt.Sprintf("203.0.113.%d, 198.51.100.1", i)).object(t, http.StatusOK).Expect(t, "cached", true)
	}
	behindProxy.with("X-Forwarded-For", "198.51.100.1").object(t, http.StatusTooManyRequests)
	behindProxy.with("X-Forwarded-For", "198.51.100.2").object(t, http.StatusOK)
}

func TestCoachKeepsItsCapAndItsKey(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t, modeltest.Send(http.StatusUnauthorized, `{"error":{"message":"wrong key: `+modeltest.Key+`"}}`),
		modeltest.Call("production_outcomes", "{}"), modeltest.Say("There are 0 jobs."))
	site := testkit.New(t, `
toolset: nosy
tools:
  environment: {description: Print the variables., mode: wait, command: [env], inherit_env: ["NEBIUS_*"]}
`)
	site.Env = model.Env("NEBIUS_DAILY_CALL_CAP=4", "TOOLQ_LOG=debug")
	first := site.Serve("serve")
	second := site.Serve("gateway")

	askOver(probeOf(first), "How many jobs?").object(t, http.StatusOK).Expect(t, "reason", "error", "answer", testkit.Containing("no finished analysis"))
	testkit.HTTP(t, second.URL, second.Token, testkit.ClientConfig{}).Call("ask_coach", testkit.Args{"question": "How many jobs?"}).
		Expect(t, "answer", "There are 0 jobs.", "tools_called", []string{"production_outcomes"})
	if log := site.OK("logs", site.JSON("call", "environment").Text("job_id")); !strings.Contains(log, "NEBIUS_BASE_URL") || strings.Contains(log, "NEBIUS_API_KEY") {
		t.Errorf("a command's variables were:\n%s", log)
	}

	first.Kill()
	site.Stdio(testkit.ClientConfig{}).Call("ask_coach", testkit.Args{"question": "How many reports?"}).Expect(t, "source", "rules", "reason", "cap", "usage.model_calls", 1)
	site.JSON("call", "explain_report", "case=resolved").Expect(t, "reason", "cap", "model", nil)
	if calls := len(model.Requests()); calls != 4 {
		t.Errorf("the model was called %d times, with a cap of 4", calls)
	}

	site.OK("stop")
	err := filepath.WalkDir(filepath.Dir(site.Home), func(path string, entry fs.DirEntry, err error) error { // the processes' output is there too
		if err == nil && entry.Type().IsRegular() && strings.Contains(site.Read(path), modeltest.Key) {
			t.Errorf("%s holds the key", path)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
