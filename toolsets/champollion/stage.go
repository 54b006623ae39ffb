package champollion

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"toolq/configs"
	"toolq/job"
	"toolq/toolsets"
)

// A stage is a tool that runs one of the pipeline's scripts.
type stage struct {
	*toolsets.Tool
	filing
	// name is the stage as replies call it.
	name string
}

// A filing says which argument names the folder that a tool's jobs are filed under.
type filing struct {
	// output, if the call has it, is made before the script starts.
	output string
	// otherwise is left alone: it is an input, or one that the script must make.
	otherwise string
}

var filings = map[string]filing{
	"morphologist":          {output: "output_dir"},
	"cortical_tiles":        {output: "output_dir"},
	"config":                {output: "output", otherwise: "crop_path"},
	"embeddings":            {otherwise: "datasets_root"},
	"combine":               {output: "output_path"},
	"snapshots":             {output: "output_dir"},
	"training":              {otherwise: "output_dir"},
	"streaming":             {output: "output_dir"},
	"purge_subject":         {otherwise: "derivatives"},
	"prune_failed_subjects": {otherwise: "output"},
	"pipeline":              {output: "output_dir"},
}

// scannedInputs are folders whose every entry a script takes for a subject or a region.
var scannedInputs = []string{"input_dir", "crop_path", "embeddings_source"}

var diagnoses = sync.OnceValue(func() map[string][]toolsets.Diagnosis {
	lists, problems := toolsets.ParseDiagnoses("champollion/diagnoses.yaml", configs.ChampollionDiagnoses)
	if len(problems) > 0 {
		panic(fmt.Sprint("a file that is part of toolq is broken: ", problems))
	}
	return lists
})

func stageName(tool string) string { return strings.TrimPrefix(tool, "start_") }

func completeStage(t *toolsets.Tool) stage {
	s := stage{Tool: t, name: stageName(t.Name), filing: filings[stageName(t.Name)]}
	t.Prepare, t.Extend = s.prepare, extend(t)
	t.Command.ShowProcess, t.Command.Adjust = true, s.adjust
	switch s.name {
	case "embeddings", "training":
		t.Claims = claimGPU
	case "cortical_tiles":
		t.Command.Finish = noteSkippedSubjects
	case "purge_subject":
		t.Command.Finish = noteIdlePurge
	}
	return s
}

// claimGPU lets one job at a time have the GPU, whose memory either script fills.
func claimGPU(args toolsets.Args) []job.Lock {
	if args.Bool("cpu") {
		return nil
	}
	return []job.Lock{{Name: "champollion-gpu", Limit: 1}}
}

// script returns the file name that follows the interpreter in the manifest.
func (s stage) script() string { return literal(s.Command.Argv[1]) }

// literal returns the text of an argument, or "" if that depends on the call.
func literal(arg toolsets.Arg) string {
	text, _ := arg.Text.Render(toolsets.Scope{})
	return text
}

func (s stage) prepare(d *toolsets.Draft) error {
	c, err := newCall(d)
	if err == nil {
		_, err = c.checkout.script(s.script())
	}
	switch {
	case err != nil:
	case s.name == "training":
		err = c.completeTraining()
	case s.name == "purge_subject":
		err = c.checkSubject()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	s.file(d)
	return nil
}

func (s stage) adjust(l *toolsets.Launch) error {
	c, err := findCheckout(l.Env[envPipelineDir], l.Dir)
	if err != nil {
		return err
	}
	if l.Argv[0], err = c.python(l.Env["PATH"]); err != nil {
		return err
	}
	if l.Argv[1], err = c.script(l.Argv[1]); err != nil {
		return err
	}
	c.activate(l.Env)
	// Python holds back what it prints to a pipe, and progress with it.
	if _, set := l.Env["PYTHONUNBUFFERED"]; !set {
		l.Env["PYTHONUNBUFFERED"] = "1"
	}
	l.Dir, l.Diagnoses = string(c), slices.Concat(diagnoses()["any"], diagnoses()[s.name])
	return s.makeOutput(l.Args)
}

// file labels a job with its folder, and with the place of its mirror if that
// has to be another.
func (f filing) file(d *toolsets.Draft) {
	dir := d.Args.String(f.output)
	if dir == "" {
		dir = d.Args.String(f.otherwise)
	}
	dir = filepath.Clean(dir)
	d.Labels[labelOutputDir] = dir
	if slices.ContainsFunc(scannedInputs, func(name string) bool { return filepath.Clean(d.Args.String(name)) == dir }) {
		d.Labels[labelMirrorDir], _ = d.Catalog.Confine(filepath.Dir(dir), d.Origin) // outside the roots there is none
	}
}

// makeOutput makes the output folder, as some scripts expect, unless that
// would bring a missing input into being.
func (f filing) makeOutput(args toolsets.Args) error {
	dir := args.String(f.output)
	wouldAppear := func(name string) bool {
		input := args.String(name)
		return input != "" && job.Contains(filepath.Clean(input), filepath.Clean(dir)) && !isDir(input)
	}
	if dir == "" || slices.ContainsFunc(scannedInputs, wouldAppear) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return job.Errorf(job.CodeCannotStart, "%s cannot be made: %v", f.output, err).WithHint("Give a folder that you can write to.")
	}
	return nil
}
