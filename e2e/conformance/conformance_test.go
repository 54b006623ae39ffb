// Package conformance runs the official MCP conformance suite against the
// gateway, with a real broker, store and worker behind it. `make conformance`
// sets up what the suite needs.
package conformance

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"toolq/broker"
	"toolq/consumers"
	"toolq/consumers/workflow"
	"toolq/mcp"
	"toolq/producers"
	"toolq/store"
	"toolq/toolsets"
	"toolq/toolsets/jobs"
)

const suite = "node_modules/@modelcontextprotocol/conformance/dist/index.js"

// tolerated are the checks that may warn. Both recommend streams that can be
// resumed; a client of toolq's finds its job again instead, on any gateway.
var tolerated = map[string]bool{"server-sse-priming-event": true, "server-sse-retry-field": true}

func TestConformance(t *testing.T) {
	node := os.Getenv("TOOLQ_CONFORMANCE_NODE")
	if node == "" {
		t.Skip("the official suite needs Node.js 22; `make conformance` runs it")
	}
	url := serve(t)
	for _, revision := range []string{"2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			judge(t, run(t, node, url, "--suite", "all", "--spec-version", revision))
		})
	}
	t.Run("tasks", func(t *testing.T) {
		list, err := exec.Command(node, suite, "list", "--server").Output()
		must(t, err)
		var checks []check
		for _, scenario := range regexp.MustCompile(`\btasks-\S+`).FindAllString(string(list), -1) {
			checks = append(checks, run(t, node, url, "--scenario", scenario)...)
		}
		judge(t, checks)
	})
}

// A check is one finding of the suite.
type check struct {
	Scenario     string `json:"-"`
	ID           string `json:"id"`
	Status       string `json:"status"`
	ErrorMessage string `json:"errorMessage"`
}

// run runs the chosen scenarios and returns their checks.
func run(t *testing.T, node, url string, choice ...string) (checks []check) {
	t.Helper()
	dir := t.TempDir()
	output, err := exec.Command(node, append([]string{suite, "server", "--url", url, "--output-dir", dir}, choice...)...).CombinedOutput()
	reports, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
	if err != nil || len(reports) == 0 {
		t.Errorf("the suite, given %q: %v\n%s", choice, err, output[max(0, len(output)-1000):])
	}
	folder := regexp.MustCompile(`^server-|-\d{4}-\d\d-\d\dT.*$`)
	for _, report := range reports {
		var found []check
		data, err := os.ReadFile(report)
		must(t, err)
		must(t, json.Unmarshal(data, &found))
		for _, c := range found {
			c.Scenario = folder.ReplaceAllString(filepath.Base(filepath.Dir(report)), "")
			checks = append(checks, c)
		}
	}
	return checks
}

// judge is stricter than the suite: a warning fails too, unless it is tolerated.
func judge(t *testing.T, checks []check) {
	t.Helper()
	scenarios, counts := map[string]bool{}, map[string]int{}
	for _, c := range checks {
		scenarios[c.Scenario] = true
		counts[c.Status]++
		switch {
		case c.Status == "SUCCESS" || c.Status == "INFO":
		case c.Status == "SKIPPED" || c.Status == "WARNING" && tolerated[c.ID]:
			t.Logf("%s: %s %s: %s", strings.ToLower(c.Status), c.Scenario, c.ID, c.ErrorMessage)
		default:
			t.Errorf("%s: %s %s: %s", strings.ToLower(c.Status), c.Scenario, c.ID, c.ErrorMessage)
		}
	}
	t.Logf("%d scenarios: %d checks passed, %d failed, %d warned, %d skipped",
		len(scenarios), counts["SUCCESS"], counts["FAILURE"], counts["WARNING"], counts["SKIPPED"])
	if counts["SUCCESS"] == 0 {
		t.Error("the suite checked nothing")
	}
}

// serve starts all of toolq with the fixtures, and returns the gateway's URL.
func serve(t *testing.T) string {
	t.Helper()
	ctx, dir, manifests := t.Context(), t.TempDir(), t.TempDir()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))

	server, err := broker.StartServer(ctx, broker.ServerConfig{Dir: filepath.Join(dir, "streams"), Token: "conformance", Logger: log})
	must(t, err)
	t.Cleanup(server.Stop)
	conn, err := server.Connect(ctx, "conformance")
	must(t, err)
	t.Cleanup(conn.Close)
	client := producers.New(conn, nil)

	must(t, os.WriteFile(filepath.Join(manifests, "workflows.yaml"), []byte(workflows), 0o600))
	catalog := toolsets.NewCatalog(toolsets.CatalogConfig{
		Builtin: toolsets.Only(jobs.Toolset(client.Source()), fixtures(t, manifests)), ManifestDir: manifests,
	})
	if problems := catalog.View().Faults(); len(problems) > 0 {
		t.Fatal(problems)
	}
	worker, err := consumers.Start(ctx, consumers.Config{
		Conn: conn, Catalog: catalog, Pools: map[string]int{toolsets.PoolSubprocess: 8, toolsets.PoolWorkflow: 8},
		JournalDir: filepath.Join(dir, "journals"), Workflows: workflow.New(client, catalog), Logger: log,
	})
	must(t, err)
	t.Cleanup(func() { worker.Stop(ctx) })

	history, err := store.Open(conn, store.Config{Path: filepath.Join(dir, "store.db"), Logger: log})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	gateway := mcp.New(mcp.Config{Catalog: catalog, Source: client.Source(), Version: "conformance", Customize: addForeignFixtures, Logger: log})

	var parts sync.WaitGroup
	for _, part := range []func(context.Context) error{
		history.Run,
		func(ctx context.Context) error { return gateway.ServeListener(ctx, listener, mcp.HTTPConfig{}) },
	} {
		parts.Go(func() {
			if err := part(ctx); ctx.Err() == nil {
				t.Errorf("a part of toolq stopped: %v", err)
			}
		})
	}
	t.Cleanup(func() {
		parts.Wait()
		must(t, history.Close())
	})
	return "http://" + listener.Addr().String() + mcp.DefaultPath
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
