package e2e

import (
	"maps"
	"strings"
	"sync"
	"testing"

	"toolq/internal/testkit"
	"toolq/toolsets/badminton/demo"
)

// fixtureArgs returns a demo case as the arguments of open_identity_session, with others added.
func fixtureArgs(t *testing.T, name string, others args) args {
	t.Helper()
	c, err := demo.Fixture(name)
	if err != nil {
		t.Fatal(err)
	}
	in := args(testkit.ToObject(t, c.Evidence))
	maps.Copy(in, others)
	return in
}

func TestIdentityLoopIsTracedAcrossGatewaysAndRestarts(t *testing.T) {
	t.Parallel()
	s := testkit.New(t)
	c := s.Stdio(testkit.ClientConfig{})
	run := c.Call("start_trace", args{"subject_name": "Mei Lin"}).Text("run_id")
	in := fixtureArgs(t, demo.Unresolved, args{"run_id": run})
	in["samples"] = append(in["samples"].([]any), []int{1, 2, 3}, "junk")
	session := c.Call("open_identity_session", in).
		Expect(t, "samples", 63, "samples_dropped", 2, "fps", 30, "rallies", 3, "has_enrolled_signature", true).Text("session_id")
	c.Call("explain_identity_difference", args{"target_sig": in["enrolled_sig"], "other_sigs": in["rival_sigs"], "run_id": run}).
		Expect(t, "largest_gap", 0.3865, "regions_used", 4, "floor", 0.02, "degraded_to_defaults", false, "degraded_because", nil, "evidence.0.where", "r00c0")
	first := c.Call("propose_identity", args{"session_id": session, "run_id": run}).Expect(t,
		"outcome", "plan", "anchor_key", []int{0, 40, 21}, "claimed_frames", 42, "rallies_covered", 2, "rallies_total", 3, "sample_coverage_pct", 66.7)

	s.KillDaemon()
	c = s.Stdio(testkit.ClientConfig{})
	avoid := []any{first.Get("anchor_key")}
	second := c.Call("propose_identity", args{"session_id": session, "avoid_anchors": avoid, "run_id": run}).Expect(t, "anchor_key", []int{190, 230, 21})
	c.Call("propose_identity", args{"session_id": session, "avoid_anchors": append(avoid, second.Get("anchor_key")), "run_id": run}).
		Expect(t, "outcome", "no_plan", "anchor_key", nil, "claimed_frames", 0, "rallies_covered", 0, "anchors_excluded", 2, "reason", containing("excluded"))
	c.Call("compare_identity_plans", args{"session_id": session, "run_id": run}).
		Expect(t, "plans_tried", 3, "best.plan_id", first.Text("plan_id"), "ranked.1.plan_id", second.Text("plan_id"), "ranked.2.anchor_key", nil)
	c.Call("score_identity_plan", args{"session_id": session, "plan_id": first.Text("plan_id")}).
		Expect(t, "coverage_pct", 66.7, "claimed_frames", 42, "rallies_missed", []int{3})

	trace := c.Call("read_trace", args{"run_id": run}).Expect(t, "schema", "abc_vision_mcp/decision_trace/v1",
		"summary.tool_calls", 6, "summary.decisions", 4, "summary.branching_decisions", 4, "summary.human_approval_requests", 1,
		"summary.nodes_visited", []string{"SEPARABILITY_GATE", "COVERAGE_GATE", "COVERAGE_GATE", "IDENTITY_EXHAUSTED"},
		"summary.subject_handle", containing("sha256:"), "records.0.args.samples.shape", []int{65}, "records.9.seq", 10)
	if strings.Contains(trace.String(), "Mei") {
		t.Errorf("the trace names its subject: %s", trace)
	}
}

func TestIdentityRefusalsAndOwners(t *testing.T) {
	t.Parallel()
	s := testkit.New(t)
	server := s.Serve("serve")
	member := func(name string) *testkit.Client {
		return testkit.HTTP(t, server.URL, s.OK("token", "create", name), testkit.ClientConfig{})
	}
	ada, bo := member("ada"), member("bo")
	open := func(others args) string {
		return ada.Call("open_identity_session", fixtureArgs(t, demo.Resolved, others)).Text("session_id")
	}
	run, session := ada.Call("start_trace", nil).Text("run_id"), open(nil)

	for _, id := range []string{session, "../x.*"} {
		bo.Call("propose_identity", args{"session_id": id}).Expect(t, "error", "unknown session_id", "session_id", id)
	}
	bo.Call("read_trace", args{"run_id": run}).Expect(t, "error", "unknown run_id", "run_id", run)
	bo.Call("explain_identity_difference", args{"target_sig": args{}, "other_sigs": []any{}, "run_id": run}).
		Expect(t, "trace_warning", containing("unknown run_id"), "degraded_to_defaults", true, "weights", args{"torso": 1, "lower": 1, "feet": 0.35})

	ada.Call("score_identity_plan", args{"session_id": session, "plan_id": "plan_0"}).Expect(t, "error", "unknown plan_id")
	ada.Call("propose_identity", args{"session_id": open(args{"enrolled_sig": nil})}).Expect(t, "error", "no_enrolled_signature", "detail", containing("height"))
	rangeless := open(args{"ranges": nil})
	plan := ada.Call("propose_identity", args{"session_id": rangeless}).Expect(t, "claimed_frames", 63, "rallies_covered", nil, "rallies_total", nil)
	ada.Call("score_identity_plan", args{"session_id": rangeless, "plan_id": plan.Text("plan_id")}).Expect(t, "error", "session has no rallies to score against")
	for want, others := range map[string]args{
		"samples[0]: a sample has 1 boxes": {"samples": [][]any{{0, [][]int{{0, 0, 9, 9, 1}}, nil, nil}}},
		"cell r00c0":                       {"enrolled_sig": args{"r00c0": []int{999, 0, 0}}},
		"a box is":                         {"samples": [][]any{{0, [][]float64{{0, 0, 9, 1e300, 1}}, []any{nil}, []int{9}}}},
		"fps must be":                      {"fps": 0},
		"come from the scan":               {"job_id": "any"},
	} {
		ada.Fail("open_identity_session", fixtureArgs(t, demo.Resolved, others)).Expect(t, "error", containing(want))
	}

	// Calls that overlap lose neither a plan nor a record.
	var calls sync.WaitGroup
	for range 6 {
		calls.Go(func() { ada.Call("propose_identity", args{"session_id": session, "run_id": run}) })
	}
	calls.Wait()
	ada.Call("compare_identity_plans", args{"session_id": session}).Expect(t, "plans_tried", 6, "best.rallies_covered", 3)
	testkit.HTTP(t, server.URL, server.Token, testkit.ClientConfig{}).Call("read_trace", args{"run_id": run}).
		Expect(t, "summary.tool_calls", 6, "summary.decisions", 6, "records.11.chose", "accept_plan")
}

func TestScanSubmitRefusesABadFileWithoutAJob(t *testing.T) {
	t.Parallel()
	s := testkit.New(t)
	s.Write("Mei Lin.txt", "text")
	s.Write("Mei Lin.MP4", "text")
	c := s.Stdio(testkit.ClientConfig{})
	run := c.Call("start_trace", nil).Text("run_id")
	for name, want := range map[string]string{"Mei Lin.pdf": "file not found", "Mei Lin.txt": "not a video file", "Mei Lin.MP4": "could not be opened as video"} {
		c.Call("scan_submit", args{"video_path": name, "run_id": run}).Expect(t, "error", containing(want), "video_accepted", false, "job_id", nil)
		c.Fail("analyze_match", args{"video_path": name}).Expect(t, "error", containing(want))
	}
	c.Fail("scan_submit", args{"video_path": "Mei Lin.MP4", "playerName": []string{"Mei"}, "run_id": run})
	s.JSON("call", "scan_submit", "video_path=Mei Lin.txt", "run_id="+run).Expect(t, "video_accepted", false)
	c.Call("list_jobs", nil).Expect(t, "jobs", []any{})
	for _, tool := range []string{"scan_status", "scan_result"} {
		c.Call(tool, args{"job_id": "scan_0"}).Expect(t, "error", "unknown job_id", "job_id", "scan_0")
	}
	trace := c.Call("read_trace", args{"run_id": run}).Expect(t, "summary.tool_calls_failed", 5).String()
	if strings.Contains(trace, "Mei") || strings.Contains(trace, s.Dir) || !strings.Contains(trace, "file not found: sha256:") {
		t.Errorf("the trace is not redacted as it should be: %s", trace)
	}
}
