package jobs

import (
	"context"
	"maps"
	"slices"

	"toolq/job"
	"toolq/toolsets"
)

// What a step can be besides a job with a status.
const (
	stepNotStarted = "not_started"
	stepSkipped    = "skipped"
	stepAnswered   = "answered"
)

// A stepStatus is one step of a workflow, whether or not it has begun.
type stepStatus struct {
	Name   string   `json:"name"`
	Tool   string   `json:"tool,omitempty"`
	Needs  []string `json:"needs,omitempty"`
	Status string   `json:"status"`
	// Job may belong to an earlier try of the workflow.
	Job *toolsets.Report `json:"job,omitempty"`
}

// full reports all that is known of the job, where a default reply leaves out
// whatever does not fit.
func (v visit) full(ctx context.Context) (report toolsets.Report, err error) {
	report = v.Catalog.Report(v.job)
	if v.client.Stranded(ctx, v.job) {
		report = report.WithoutWorker()
	}
	extra := map[string]any{}
	maps.Copy(extra, report.Extra)
	if blob := v.job.ArgsBlob; blob != nil && blob.Size > largePage {
		extra["args_bytes"] = blob.Size
	} else if report.Args, err = v.client.Args(ctx, v.job); err != nil {
		return report, err
	}
	if len(v.job.Answers) > 0 {
		extra["answers"] = v.job.Answers
	}
	switch tool, unknown := v.Catalog.Lookup(v.job.Tool); {
	case unknown != nil: // its manifest is gone
	case tool.HasRows():
		extra["has_rows"] = true
	case tool.Workflow != nil:
		args, _ := toolsets.ParseArgs(report.Args) // without them, no step counts as excluded
		extra["steps"], err = v.steps(ctx, tool.Workflow.Steps, args)
	}
	report.Extra = extra
	return report, err
}

func (v visit) steps(ctx context.Context, steps []toolsets.Step, args toolsets.Args) ([]stepStatus, error) {
	family, err := v.client.Family(ctx, v.job)
	if err != nil {
		return nil, err
	}
	tries := append([]job.Job{v.job}, family.Predecessors...)
	statuses := make([]stepStatus, len(steps))
	// Backwards, since a step without a job was skipped if one that needs it has begun.
	passed := map[string]bool{}
	for i, step := range slices.Backward(steps) {
		child, _, err := family.Child(ctx, step.Name)
		if err != nil {
			return nil, err
		}
		question := "step-" + step.Name
		s := stepStatus{Name: step.Name, Tool: step.Tool, Needs: step.Needs, Status: stepNotStarted}
		switch {
		case child.ID != "":
			s.Job = new(v.Catalog.Report(child).Brief())
			s.Status = string(s.Job.Status)
		case v.job.Question != nil && v.job.Question.ID == question:
			s.Status = string(job.AwaitingInput)
		case slices.ContainsFunc(tries, func(j job.Job) bool { return j.Answers[question] != nil }):
			s.Status = stepAnswered
		case passed[step.Name] || v.job.Status == job.Succeeded || step.Excluded != nil && step.Excluded(args):
			s.Status = stepSkipped
		}
		if begun := s.Status != stepNotStarted && s.Status != stepSkipped; begun || passed[step.Name] {
			for _, name := range step.Needs {
				passed[name] = true
			}
		}
		statuses[i] = s
	}
	return statuses, nil
}
