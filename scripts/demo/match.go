package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/consumers/vision/render"
	"toolq/toolsets/badminton/analysis"
	"toolq/toolsets/badminton/trace"
)

// analysisJob is the record of an analyze_match job.
type analysisJob struct {
	JobID    string                   `json:"job_id"`
	Status   string                   `json:"status"`
	Question struct{ Message string } `json:"question"`
	Result   analysis.Report          `json:"result"`
}

// match renders a clip in which a substitute plays the second rally, and has it analysed.
func (d *demo) match(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(filepath.Dir(d.toolq), "toolq-vision")); err != nil {
		fmt.Println("   Skipped: toolq-vision was not built. `make build` says what it lacks.")
		return nil
	}
	clip := filepath.Join(d.dir, "match.avi")
	truth, err := render.New(render.Options{Width: 960, Height: 540, Seconds: 20, RallySeconds: 5, SitOut: []int{1}})
	if err == nil {
		err = truth.WriteFile(clip)
	}
	if err != nil {
		return err
	}
	for i, rally := range truth.Rallies {
		fmt.Printf("   Drawn: rally %d from %.1f to %.1f s, with %d shots.\n", i+1, rally.Start, rally.End, len(rally.Shots))
	}
	fmt.Println("   A substitute plays the second for the near player, who is the one we ask about.")

	job, err := d.analyse(ctx, "analyze_match", map[string]any{"video_path": clip, "player": "near"})
	if err == nil && job.Status == "awaiting_input" {
		question := strings.NewReplacer("\n\n", "\n     ", "\n", "\n     ").Replace(job.Question.Message)
		fmt.Printf("\n   The job asks, with a picture:\n     %s\n   We answer 1, and it goes on without scanning again.\n\n", question)
		job, err = d.analyse(ctx, "answer_job", map[string]any{"job_id": job.JobID, "answer": map[string]int{"player": 1}})
	}
	r := job.Result
	if err != nil || r.DistanceM == nil {
		return errors.Join(err, fmt.Errorf("analyze_match did not follow the player: %s", r.DeclineReason))
	}
	for i, rally := range r.Rallies {
		fmt.Printf("   Found: rally %d from %.1f to %.1f s, with %d shots; the player is in it: %v.\n", i+1, rally.StartSec, rally.EndSec, rally.Shots, rally.Covered)
	}
	fmt.Printf("   The player ran %.1f m, on %.0f%% of their half. Outcome %s: %s.\n", *r.DistanceM, r.CoveragePct, r.Outcome, r.DeclineReason)

	var view trace.View
	if err := d.callInto(ctx, "read_trace", map[string]any{"run_id": r.RunID}, &view); err != nil {
		return err
	}
	fmt.Println("   The decisions in its trace:")
	for _, record := range view.Records {
		if decision := record.Decision; decision != nil {
			fmt.Printf("     %-19s %s, not %s\n", decision.Node, decision.Chose, strings.Join(decision.Alternatives, " or "))
		}
	}
	return nil
}

// analyse calls a tool, and waits until its job asks or ends.
func (d *demo) analyse(ctx context.Context, tool string, args map[string]any) (job analysisJob, err error) {
	err = d.callInto(ctx, tool, args, &job)
	for waiting := true; err == nil && waiting; waiting = job.Status == "pending" || job.Status == "running" {
		err = d.callInto(ctx, "wait_job", map[string]any{"job_id": job.JobID}, &job)
	}
	return job, err
}

func (d *demo) callInto(ctx context.Context, tool string, args map[string]any, result any) error {
	reply, err := d.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return err
	}
	text := reply.Content[0].(*mcp.TextContent).Text
	if reply.IsError {
		return fmt.Errorf("%s: %s", tool, text)
	}
	return json.Unmarshal([]byte(text), result)
}
