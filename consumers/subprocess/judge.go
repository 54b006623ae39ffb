package subprocess

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"syscall"

	"toolq/job"
	"toolq/toolsets"
)

const (
	// outputBytes is how much of the end of the output a plain result shows.
	outputBytes = 1500
	maxWarnings = 10
)

// judge turns the end of a command into the outcome of its run.
func judge(dir runDir, p plan, c *capture, code int, interruption *job.Error) job.Outcome {
	out := job.Outcome{ReturnCode: &code, Progress: c.progress.latest, Partial: slices.Contains(p.PartialCodes, code)}
	succeeded := interruption == nil &&
		(out.Partial || slices.Contains(p.SuccessCodes, code) || code == 0 && len(p.SuccessCodes) == 0)

	// A timeout has the exit code that the shim's own signal gave it, which says nothing.
	applicable := slices.DeleteFunc(slices.Clone(p.Diagnoses), func(d toolsets.Diagnosis) bool {
		return d.OnSuccess != succeeded || len(d.ExitCodes) > 0 && (interruption != nil || !slices.Contains(d.ExitCodes, code))
	})
	end, findings := review(dir, applicable)

	if !succeeded {
		out.Partial, out.Error = false, failure(p, code, interruption, findings, end)
		return out
	}
	for _, f := range findings {
		if f.fail {
			out.Partial = false
			out.Error = job.Errorf(job.CodeFailed, "%s (The command itself exited with status %d.)", f.cause, code).WithHint("%s", f.fix)
			return out
		}
		if len(out.Warnings) < maxWarnings {
			out.Warnings = append(out.Warnings, job.Clip(strings.TrimSpace(f.cause+" "+f.fix), 500))
		}
	}
	var err error
	if out.Result, err = result(p, c, end); err != nil {
		out.Partial = false
		out.Error = c.masker.maskError(job.Errorf(job.CodeBadResult, "the command succeeded, but %v", err).
			WithHint("get_job_log shows what it printed. The manifest's `result` says where the result is looked for.").AsPermanent())
	}
	return out
}

func failure(p plan, code int, interruption *job.Error, findings []finding, end []byte) *job.Error {
	e := interruption
	switch {
	case e != nil:
	case code < 0:
		e = job.Errorf(job.CodeExit, "%s was ended by signal %d (%v)", p.Argv[0], -code, syscall.Signal(-code))
	default:
		e = job.Errorf(job.CodeExit, "%s exited with status %d", p.Argv[0], code)
	}
	if len(findings) > 0 {
		return job.Errorf(e.Code, "%s (%s.)", findings[0].cause, e.Message).WithHint("%s", cmp.Or(findings[0].fix, e.Hint))
	}
	// Most programs end by saying what went wrong, and then at most close their JSON.
	for _, line := range slices.Backward(strings.Split(string(end), "\n")) {
		if interruption == nil && strings.Trim(line, "{}[], \t") != "" {
			return job.Errorf(e.Code, "%s: %s", e.Message, job.Clip(strings.TrimSpace(line), 300))
		}
	}
	return e
}

// A finding is a diagnosis that applies.
type finding struct {
	cause, fix string
	fail       bool
}

// review reads the output that was kept. It returns its end, with one byte more
// than outputBytes if there is more, and the diagnoses that match, in their order.
func review(dir runDir, diagnoses []toolsets.Diagnosis) (end []byte, findings []finding) {
	matches := make([]*finding, len(diagnoses))
	for i, d := range diagnoses {
		if d.Match == nil {
			matches[i] = &finding{d.Cause, d.Fix, d.Fail}
		}
	}
	r := newSpoolReader(dir)
	for _, text := r.next(); len(text) > 0; _, text = r.next() {
		end = append(end, text[max(0, len(text)-outputBytes-1):]...)
		end = end[max(0, len(end)-outputBytes-1):]
		for i, d := range diagnoses {
			if matches[i] == nil {
				matches[i] = find(d, text)
			}
		}
	}
	for _, match := range matches {
		if match != nil {
			findings = append(findings, *match)
		}
	}
	return end, findings
}

// outputLines yields the lines of output that were kept.
func outputLines(dir runDir) iter.Seq[string] {
	return func(yield func(string) bool) {
		r := newSpoolReader(dir)
		for _, text := r.next(); len(text) > 0; _, text = r.next() {
			for line := range bytes.Lines(text) {
				if !yield(string(line[:len(line)-1])) {
					return
				}
			}
		}
	}
}

func find(d toolsets.Diagnosis, text []byte) *finding {
	for line := range bytes.Lines(text) {
		if line = line[:len(line)-1]; !d.Match.Match(line) {
			continue
		}
		groups := d.Match.FindSubmatchIndex(line)
		expand := func(template string) string {
			for i, name := range d.Match.SubexpNames() {
				if name != "" {
					template = strings.ReplaceAll(template, "{"+name+"}", string(line[max(0, groups[2*i]):max(0, groups[2*i+1])]))
				}
			}
			return template
		}
		return &finding{expand(d.Cause), expand(d.Fix), d.Fail}
	}
	return nil
}

func result(p plan, c *capture, end []byte) (json.RawMessage, error) {
	var data []byte
	switch {
	case p.ResultFile != "":
		file, err := toolsets.ReadFile(p.ResultFile, job.MaxResultBytes)
		if err != nil {
			return nil, fmt.Errorf("its result file cannot be read: %w", err)
		}
		if data = bytes.TrimPrefix(file, bom); !json.Valid(data) {
			return nil, fmt.Errorf("%s is not JSON: %w", p.ResultFile, json.Unmarshal(data, new(any)))
		}
	case p.ResultStdout:
		if data = lastJSON(bytes.TrimPrefix(c.stdout, bom), c.stdoutCut); data == nil {
			return nil, fmt.Errorf("its standard output does not end in a JSON value of at most %d bytes", job.MaxResultBytes)
		}
	default:
		return job.Marshal(plainResult(end))
	}
	return c.masker.maskJSON(bytes.ToValidUTF8(data, []byte("\uFFFD")))
}

var bom = []byte("\uFEFF")

// lastJSON returns the JSON value that output ends in, so that a program may
// print other lines first. If the output was cut, its first line does not count.
func lastJSON(output []byte, cut bool) []byte {
	const maxTries = 1000

	output = bytes.TrimSpace(output)
	if !cut && json.Valid(output) {
		return output
	}
	for end, tries := len(output), 0; tries < maxTries; {
		if end = bytes.LastIndexByte(output[:end], '\n'); end < 0 {
			break
		}
		// An object or list that starts a line, or any value on the last one.
		if rest := output[end+1:]; tries == 0 || rest[0] == '{' || rest[0] == '[' {
			if tries++; json.Valid(rest) {
				return rest
			}
		}
	}
	return nil
}

type plain struct {
	Output string `json:"output"`
	// Truncated says that the log has more.
	Truncated bool `json:"truncated,omitempty"`
}

func plainResult(end []byte) plain {
	end = bytes.TrimSuffix(end, []byte("\n"))
	if len(end) < outputBytes {
		return plain{Output: string(end)}
	}
	if _, whole, found := bytes.Cut(end, []byte("\n")); found {
		end = whole
	}
	return plain{Output: strings.ToValidUTF8(string(end), ""), Truncated: true}
}
