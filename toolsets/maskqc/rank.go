package maskqc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"toolq/job"
	"toolq/toolsets"
	"toolq/toolsets/maskqc/metrics"
)

// rankArgs are the arguments of a rank_masks job, whose cohort is a list by then.
type rankArgs struct {
	Task     string         `json:"task"`
	Metric   metrics.Metric `json:"metric"`
	Cases    []Case         `json:"cases"`
	Limit    int            `json:"limit"`
	Parallel int            `json:"max_parallel"`
}

func rankTool(check *toolsets.Tool) *toolsets.Tool {
	count := func(description string) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "integer", Minimum: new(1.0), Maximum: new(float64(toolsets.MaxBatchRows)), Description: description}
	}
	return &toolsets.Tool{
		Name: RankMasks, Mode: toolsets.Wait, Flat: true, Priority: job.Low, Hints: toolsets.Hints{ReadOnly: true, Idempotent: true},
		Spread: &toolsets.Spread{Batch: rankBatch, Sort: sortRows, Result: rankResult},
		Screen: respell, Prepare: func(d *toolsets.Draft) error {
			d.Calls = append(d.Calls, check)
			return prepareRank(d)
		},
		Description: "Run check_mask over a cohort, on all workers, and return it worst first. Give the folders images and masks, or csv, or cases. " +
			"get_batch_results pages through the whole ranking.",
		Input: toolsets.Object(slices.Concat([]toolsets.Field{
			taskField(),
			{Name: "images", Schema: path("A folder of scans.")},
			{Name: "masks", Schema: path("A folder of masks, matched to the scans by name.")},
			{Name: "csv", Schema: path("A table with the columns image, mask and optionally name.")},
			{Name: "cases", Schema: &jsonschema.Schema{Type: "array", MinItems: new(1), MaxItems: new(toolsets.MaxBatchRows), Items: toolsets.Object(
				toolsets.Field{Name: "image", Schema: path("")}, toolsets.Field{Name: "mask", Schema: path("")},
				toolsets.Field{Name: "name", Schema: &jsonschema.Schema{Type: "string"}},
			)}},
		}, scoringFields(), []toolsets.Field{
			{Name: "limit", Schema: count("Return this many cases. Unset, as many as fit a small reply.")},
			{Name: "max_parallel", Schema: count("Queue at most this many at a time.")},
		})...),
	}
}

// prepareRank turns folders or a table into a list of cases. The job then has
// the same cohort after a restart, whatever has happened to the folders.
func prepareRank(d *toolsets.Draft) error {
	var args rankArgs
	if err := d.Args.Decode(&args); err != nil {
		return invalid("%s: %v", RankMasks, err)
	}
	cases, err := cohort(d.Args, args.Cases)
	if err != nil {
		return err
	}
	if len(cases) > toolsets.MaxBatchRows {
		return invalid("the cohort has %d cases; the limit is %d", len(cases), toolsets.MaxBatchRows).WithHint("Split it.")
	}
	for i := range cases {
		for _, path := range []*string{&cases[i].Image, &cases[i].Mask} {
			if *path == "" {
				continue
			}
			if *path, err = d.Catalog.Confine(*path, d.Origin); err != nil {
				return fmt.Errorf("case %s: %w", cases[i].Label(), err)
			}
		}
	}
	maps.DeleteFunc(d.Args, func(name string, _ any) bool { return name == "images" || name == "masks" || name == "csv" })
	d.Args["cases"] = cases
	d.LimitWindow(args.Parallel)
	return nil
}

func cohort(args toolsets.Args, listed []Case) ([]Case, error) {
	switch images, masks, csv := args.String("images"), args.String("masks"), args.String("csv"); {
	case images != "" && masks != "" && csv == "" && listed == nil:
		return MatchFolders(images, masks)
	case images != "" || masks != "":
	case csv != "" && listed == nil:
		return readCSV(csv)
	case csv == "" && slices.ContainsFunc(listed, Case.Complete):
		return listed, nil
	}
	return nil, invalid("%s needs exactly one cohort", RankMasks).
		WithHint("Give the folders images and masks; or csv; or cases, each with an image and a mask.")
}

// decodeRank returns a job's arguments, and the cases that become its rows.
func decodeRank(given toolsets.Args) (args rankArgs, scored []Case, err error) {
	err = given.Decode(&args)
	return args, slices.DeleteFunc(slices.Clone(args.Cases), func(c Case) bool { return !c.Complete() }), err
}

func rankBatch(given toolsets.Args) (toolsets.Batch, error) {
	args, scored, err := decodeRank(given)
	batch, common := toolsets.Batch{Tool: CheckMask, Window: args.Parallel}, toolsets.Args{"task": args.Task}
	for _, field := range scoringFields() {
		if value := given[field.Name]; value != nil {
			common[field.Name] = value
		}
	}
	for _, c := range scored {
		row := maps.Clone(common)
		row["image"], row["mask"] = c.Image, c.Mask
		batch.Rows = append(batch.Rows, row)
	}
	return batch, err
}

// Ranking is the result of rank_masks.
type Ranking struct {
	Task           string         `json:"task"`
	Metric         metrics.Metric `json:"metric"`
	HigherIsBetter bool           `json:"higher_is_better"`
	Scored         int            `json:"scored"`
	Failed         int            `json:"failed"`
	Unmatched      int            `json:"unmatched"`
	Median         *float64       `json:"median_qc_score"`
	// The lists are cut to the limit.
	Ranking        []Ranked  `json:"ranking"`
	Failures       []Failure `json:"failures,omitempty"`
	UnmatchedCases []Failure `json:"unmatched_cases,omitempty"`
	Note           string    `json:"note,omitempty"`
}

// Ranked is a case that has been scored.
type Ranked struct {
	Rank       int        `json:"rank"`
	Case       string     `json:"case"`
	Score      *float64   `json:"qc_score"`
	BadClasses []BadClass `json:"bad_classes,omitempty"`
	Warnings   []string   `json:"warnings,omitempty"`
	// JobID is the check_mask job, which has the paths and the full result.
	JobID string `json:"job_id"`
}

// Failure is a case that has no score.
type Failure struct {
	Case  string `json:"case"`
	Error string `json:"error"`
	JobID string `json:"job_id,omitempty"`
}

// A verdict is the result of one row.
type verdict struct {
	Result
	row int
}

// rankScore is what a mask is ranked by. That is its score, unless that hides
// a mislabelled class.
func (r Result) rankScore() *float64 {
	score := r.Score
	for _, b := range r.BadClasses {
		if b.Fault == faultMislabelled && worseFirst(r.Metric, r.PerClass[b.Class], score) < 0 {
			score = r.PerClass[b.Class]
		}
	}
	return score
}

// judge returns the rows that have a result, worst first, and the indices of the others.
func judge(rows []job.Job) (verdicts []verdict, others []int) {
	for i, row := range rows {
		if v := (verdict{row: i}); row.Status == job.Succeeded && json.Unmarshal(row.Result, &v.Result) == nil {
			verdicts = append(verdicts, v)
		} else {
			others = append(others, i)
		}
	}
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return worseFirst(a.Metric, a.rankScore(), b.rankScore()) })
	return verdicts, others
}

func sortRows(rows []job.Job) (order []int) {
	verdicts, others := judge(rows)
	for _, v := range verdicts {
		order = append(order, v.row)
	}
	return append(order, others...)
}

func rankResult(given toolsets.Args, rows []job.Job) (any, error) {
	const maxError = 300

	args, cases, err := decodeRank(given)
	if err != nil {
		return nil, err
	}
	verdicts, others := judge(rows)
	r := Ranking{Task: args.Task, Metric: args.Metric, HigherIsBetter: args.Metric.HigherIsBetter(), Median: median(verdicts)}
	for i, v := range verdicts {
		r.Ranking = append(r.Ranking, Ranked{i + 1, cases[v.row].Label(), v.Score, v.BadClasses, v.Warnings, rows[v.row].ID})
	}
	for _, i := range others {
		r.Failures = append(r.Failures, Failure{cases[i].Label(), job.Clip(whyNot(rows[i]).Message, maxError), rows[i].ID})
	}
	for _, c := range args.Cases {
		if c.Image == "" {
			r.UnmatchedCases = append(r.UnmatchedCases, Failure{Case: c.Label(), Error: "it has no scan"})
		} else if c.Mask == "" {
			r.UnmatchedCases = append(r.UnmatchedCases, Failure{Case: c.Label(), Error: "it has no mask"})
		}
	}
	if len(verdicts) == 0 && len(others) > 0 {
		first := whyNot(rows[others[0]])
		return nil, job.Errorf(job.CodeStepFailed, "none of the %d cases could be scored; the first, %s: %s", len(rows), r.Failures[0].Case, first.Message).
			WithHint("%s", cmp.Or(first.Hint, "get_batch_results shows each case.")).AsPermanent()
	}
	r.Scored, r.Failed, r.Unmatched = len(r.Ranking), len(r.Failures), len(r.UnmatchedCases)
	return r.limited(args.Limit), nil
}

func whyNot(row job.Job) *job.Error {
	if row.Error != nil {
		return row.Error
	}
	return job.Errorf(job.CodeStepFailed, "its job is %s, with no result to rank", row.Status)
}

func median(verdicts []verdict) *float64 {
	var scores []float64
	for _, v := range verdicts {
		if v.Score != nil {
			scores = append(scores, *v.Score)
		}
	}
	if len(scores) == 0 {
		return nil
	}
	return rounded(metrics.Percentile(scores, 50))
}

// limited cuts the lists to a limit or, without one, to what fits a reply.
func (r Ranking) limited(limit int) Ranking {
	// recordRoom is left for the job's record, which wait_job puts around a result.
	const most, fewFailures, recordRoom = 50, 5, 1000

	if limit > 0 {
		return r.cut(limit, limit)
	}
	for n := most; ; n-- {
		if short := r.cut(n, max(min(n, fewFailures), n/2)); n == 1 || toolsets.Fits([]any{short, strings.Repeat(" ", recordRoom)}) {
			return short
		}
	}
}

func (r Ranking) cut(ranked, failures int) Ranking {
	r.Ranking, r.Failures, r.UnmatchedCases = r.Ranking[:min(ranked, r.Scored)], r.Failures[:min(failures, r.Failed)], r.UnmatchedCases[:min(failures, r.Unmatched)]
	if ranked < r.Scored || failures < r.Failed {
		r.Note = "The lists are cut short. get_batch_results with this job_id has every case, worst first and then the failed ones."
	}
	return r
}
