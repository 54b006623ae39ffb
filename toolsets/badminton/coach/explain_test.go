package coach

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"toolq/internal/testkit"
	"toolq/job"
	"toolq/toolsets/badminton/outcome"
)

func TestOnlyTheSummaryIsSent(t *testing.T) {
	t.Parallel()
	f := setUp(t, say("1. You were found in seven of 9 rallies.\n\n- Treat level 4-5 as a guide."))
	f.explain(testkit.Object{
		"job_id": "abc", "status": "succeeded", "outcome": "given_level", "rallies_total": 9, "rallies_covered": 7, "shots_total": 88,
		"level": testkit.Object{"min": 4, "max": 5, "basis": "private"}, "subject_name": "private", "video_path": "/private.mp4",
	}).Expect(t, "source", "nemotron", "why_withheld", nil, "tips", []string{"You were found in seven of 9 rallies.", "Treat level 4-5 as a guide."})
	f.expectCalls(1)[0].Expect(t, "tools", nil, "messages.2", nil, "messages.0.content", explainInstructions,
		"messages.1.content", `{"status":"published","level":"4 to 5","rallies_total":9,"rallies_covered":7}`)
}

func TestRulesReplaceTipsThatFailAGuard(t *testing.T) {
	t.Parallel()
	declined := testkit.Object{"outcome": "camera_shake", "rallies_total": 9, "rallies_covered": 7}
	for name, test := range map[string]struct {
		report       testkit.Object
		tips, reason string
	}{
		"a number":          {published, "Practise for 20 minutes.", "ungrounded"},
		"a spelled number":  {published, "Practise twice a week.", "ungrounded"},
		"another level":     {published, "You are level 7.", "ungrounded"},
		"a level withheld":  {declined, "You look like level 7.", "ungrounded"},
		"a level in a word": {declined, "Good for a beginner.", "ungrounded"},
		"too many":          {declined, "Run.\nJump.\nHit.\nRest.", "budget"},
		"too long":          {declined, strings.Repeat("Run. ", 70), "budget"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, say(test.tips))
			byRules := setUp(t).explain(test.report)
			f.explain(test.report).Expect(t, "source", "rules", "reason", test.reason, "tips", byRules.Get("tips"), "why_withheld", byRules.Get("why_withheld"))
			f.expectCalls(1)
		})
	}
}

func TestRulesExplainEachOutcome(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	for _, r := range remedies {
		for _, report := range []testkit.Object{{"outcome": r.outcome}, {"decline_reason": r.outcome}, {"decline_reason": r.outcome.Meaning()}} {
			f.explain(report).Expect(t, "tips.0", r.advice, "why_withheld", testkit.Containing(r.outcome.Meaning()))
		}
	}
	f.explain(testkit.Object{"outcome": outcome.ShortTracking, "decline_reason": "Only 12 s, since the camera moved.", "rallies_total": 3, "rallies_covered": 1}).Expect(t,
		"why_withheld", "No level was given: Only 12 s, since the camera moved.",
		"tips.0", testkit.Containing("more rallies"), "tips.1", testkit.Containing("1 of 3"), "tips.2", wholeCourt, "tips.3", nil)
	f.explain(testkit.Object{"outcome": outcome.CameraShake, "rallies_total": 3, "rallies_covered": 0}).Expect(t, "tips.1", wholeCourt, "tips.2", nil)
	f.explain(testkit.Object{"outcome": outcome.ShortTracking, "rallies_total": 3, "rallies_covered": 3}).Expect(t,
		"tips.1", testkit.Containing("keep this camera position"), "tips.2", nil)
	f.explain(published).Expect(t, "why_withheld", nil, "tips.0", testkit.Containing("level 4 to 5"), "tips.3", nil)
	f.explain(testkit.Object{"level": 3}).Expect(t, "summary.level", 3, "why_withheld", nil)
	f.explain(testkit.Object{"status": "declined", "level": nil}).Expect(t, "why_withheld", testkit.Containing("no reason"), "tips", []string{wholeCourt})
	f.must(f.try("explain_report", testkit.Object{"case": "resolved"})).Expect(t, "why_withheld", nil, "tips.0", testkit.Containing("3 of 3"))
	f.must(f.try("explain_report", testkit.Object{"case": "unresolved"})).Expect(t, "why_withheld", testkit.Containing("2 of 3"))
}

func TestABadReportIsRefused(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	report := func(key string, value any) testkit.Object {
		return testkit.Object{"report": testkit.Object{key: value, "rallies_covered": 2}}
	}
	for want, args := range map[string]testkit.Object{
		"exactly one of":                        {},
		"exactly one":                           {"case": "resolved", "job_id": "x"},
		"none of the keys":                      {"report": testkit.Object{"name": "x"}},
		"rallies_total cannot be a JSON string": report("rallies_total", "many"),
		"negative":                              report("rallies_total", -1),
		"more than rallies_total":               report("rallies_total", 1),
		"level must be":                         report("level", testkit.Object{"name": "x"}),
		"status is longer":                      report("status", strings.Repeat("x", 41)),
	} {
		if _, err := f.try("explain_report", args); !job.HasCode(err, job.CodeInvalid) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestAJobsReportIsExplainedToItsCaller(t *testing.T) {
	t.Parallel()
	f := setUp(t, say("Use a tripod."))
	store := func(tool string, status job.Status) testkit.Object {
		j := job.New(job.NewID(), job.Spec{Tool: tool, Pool: "vision", Priority: job.Normal, Caller: "guest"}, time.Now())
		j.Status, j.Result = status, []byte(`{"outcome":"camera_shake","level":null}`)
		if _, err := f.conn.Append(t.Context(), j); err != nil {
			t.Fatal(err)
		}
		return testkit.Object{"job_id": j.ID}
	}
	done := store(outcome.Tool, job.Succeeded)
	f.must(f.try("explain_report", done)).Expect(t, "tips", []string{"Use a tripod."}, "why_withheld", "No level was given: the camera moved too much.")

	refused := func(args testkit.Object, code job.Code) {
		t.Helper()
		if _, err := f.try("explain_report", args); !job.HasCode(err, code) {
			t.Errorf("got %v, want the code %s", err, code)
		}
	}
	refused(store(outcome.Tool, job.Pending), job.CodeConflict)
	refused(store("other", job.Succeeded), job.CodeInvalid)
	f.from.Caller = "stranger"
	refused(done, job.CodeNotFound)
}
