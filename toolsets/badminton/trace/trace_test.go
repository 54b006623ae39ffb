package trace_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"toolq/job"
	"toolq/toolsets/badminton/trace"
)

func init() { _ = flag.Set("rapid.seed", "1") }

var redactor = trace.NewRedactor([]byte("a key"))

func encode(value any) string {
	data, _ := job.Marshal(value)
	return string(data)
}

// sensitiveKey draws one of ABC Vision's keys, alone or within another, in any style.
func sensitiveKey(t *rapid.T) string {
	word := rapid.SampledFrom(strings.Fields(
		"video video_path path file filename src dst subject subject_id subject_hint subject_name player name nickname device_id email token key secret url")).Draw(t, "word")
	style := rapid.SampledFrom([]func(string) string{strings.ToLower, strings.ToUpper, func(s string) string { return strings.ToUpper(s[:1]) + s[1:] }}).Draw(t, "style")
	return rapid.SampledFrom([]string{"", "the_", "my", "x-", "a."}).Draw(t, "before") + style(word) + rapid.SampledFrom([]string{"", "s", "_2", "List"}).Draw(t, "after")
}

// buried puts a value within lists and objects, among harmless neighbours.
func buried(t *rapid.T, value any) any {
	for range rapid.IntRange(0, 4).Draw(t, "depth") {
		if rapid.Bool().Draw(t, "list") {
			value = []any{1, value}
		} else {
			value = map[string]any{"fps": 30, "inner": value}
		}
	}
	return value
}

func TestNoSecretSurvivesAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The marked letters occur nowhere else, so finding one is finding a leak.
		const marks = "ЖЯΩ"
		secret := rapid.StringMatching(`[a-z/]{0,3}[ЖЯΩ][ЖЯΩa-z0-9 "\\/<&.'\n-]{0,90}`).Draw(t, "secret")
		args := buried(t, map[string]any{sensitiveKey(t): buried(t, secret), "comment": "about " + secret, secret: 1})
		quoted := rapid.SampledFrom([]string{secret, fmt.Sprintf("%q", secret), job.Clip(encode(secret), 60)}).Draw(t, "quoted")
		text := strings.Repeat("x ", rapid.IntRange(0, 260).Draw(t, "padding")) + "cannot use " + quoted + ", sorry"

		var log trace.Log
		log.Begin("first", args)(nil, errors.New(text))
		log.Begin("second", nil)(map[string]any{"note": text}, nil)
		log.Decide(trace.Decision{Evidence: buried(t, []any{text})})
		tr := trace.New("run", secret, redactor)
		tr.Append(&log, redactor)
		if stored := encode(tr); strings.ContainsAny(stored, marks) {
			t.Fatalf("%q leaks in %s", secret, stored)
		}
	})
}

func TestHarmlessValuesAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		leaf := rapid.OneOf(rapid.Int().AsAny(), rapid.Bool().AsAny(), rapid.StringMatching(`[a-z ,.]{0,40}`).AsAny()).Draw(t, "leaf")
		value := buried(t, map[string]any{"rallies": leaf, "anchor_key": []int{0, 40, 21}})
		if got := encode(redactor.Value(value)); got != encode(value) {
			t.Fatalf("%s became %s", encode(value), got)
		}
	})
}

func TestValuesUnderSensitiveKeys(t *testing.T) {
	got := encode(redactor.Value(map[string]any{
		"subjectName": "Mei", "path": nil, "name": "", "player_id": 7, "video": map[string]int{"fps": 30}, "anchor_key": "abc",
	}))
	want := fmt.Sprintf(`{"anchor_key":%q,"name":"<redacted>","path":null,"player_id":"<redacted>","subjectName":%q,"video":"<redacted>"}`,
		redactor.Handle("abc"), redactor.Handle("Mei"))
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestHandlesAreKeyed(t *testing.T) {
	handle, unkeyed := redactor.Handle("Mei"), fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("Mei")))
	if len(handle) != 19 || strings.HasPrefix(unkeyed, handle) || handle == trace.NewRedactor([]byte("another")).Handle("Mei") {
		t.Errorf("the handle %s does not depend on the key", handle)
	}
}

func TestText(t *testing.T) {
	knowing := redactor.Knowing(map[string]string{"video_path": "club night/Mei Lin.mp4", "name": "Al"})
	for _, c := range []struct{ text, hidden string }{
		{"file not found: %s", "/home/mei/club night/Mei Lin.mp4"},
		{"open %s: denied", "Mei Lin.mp4"},
		{"Also, %s and Alma left", "Al"},
		{"%s is outside the roots", "~/films/a.mov"},
		{"GET %s failed", "https://example.org/a?b=c"},
		{"write to %s.", "mei@example.org"},
		{"3 m/s, and/or %s", `C:\Users\mei\a.mp4`},
	} {
		if got, want := knowing.Text(fmt.Sprintf(c.text, c.hidden)), fmt.Sprintf(c.text, knowing.Handle(c.hidden)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestValuesAreCutToSize(t *testing.T) {
	for value, want := range map[string]string{
		`[[[[[[[1]]]]]]]`:                `[[[[[[["<truncated:depth>"]]]]]]]`,
		encode(make([]int, 53)):          "[" + strings.Repeat("0,", 50) + `"<truncated:3 more>"]`,
		encode(strings.Repeat("é", 501)): encode(strings.Repeat("é", 500) + "<truncated>"),
		encode(map[string]any{"fps": 30, "samples": make([][40]int, 63)}): `{"fps":30,"samples":{"_type":"array","shape":[63]}}`,
	} {
		if got := encode(redactor.Value(json.RawMessage(value))); got != want {
			t.Errorf("got %.200s, want %.200s", got, want)
		}
	}
}

func TestATraceCountsAndIsBounded(t *testing.T) {
	var log trace.Log
	log.Begin("tool", nil)(nil, errors.New(strings.Repeat("e", 1000)))
	log.Decide(trace.Decision{Node: "FORCED", Chose: "a", Alternatives: []string{"a"}})
	log.Decide(trace.Decision{Node: "FREE", Chose: "a", Alternatives: []string{"a", "b"}, HumanApproval: true})
	tr := trace.New("run", "", redactor)
	tr.AppendOnce("step", &log, redactor)
	tr.AppendOnce("step", &log, redactor)
	if s := tr.View().Summary; s.ToolCalls != 1 || s.ToolCallsFailed != 1 || s.Branching != 1 || s.Approvals != 1 ||
		!slices.Equal(s.Nodes, []string{"FORCED", "FREE"}) || len(*tr.Records[0].Error) != 400 {
		t.Errorf("got %+v", s)
	}
	for range trace.MaxRecords {
		tr.Append(&log, redactor)
	}
	if last := tr.Records[len(tr.Records)-1]; last.Seq != trace.MaxRecords || tr.View().Summary.Dropped != 2*trace.MaxRecords+3 {
		t.Errorf("the last record is %d, with %d dropped", last.Seq, tr.Dropped)
	}
}
