package e2e

import (
	"strings"
	"testing"

	"toolq/internal/testkit"
)

// newWorkingStudy has a scan, and stages that each make what the next one needs.
func newWorkingStudy(t *testing.T) *study {
	t.Helper()
	s := newStudy(t)
	s.Write(s.in("raw/sub-01_T1w.nii.gz"), "")
	s.does("morphologist", `make "$2/derivatives/morphologist-6.0/subjects/sub-01/t1mri/wk40/folds/Rsub-01.arg"`)
	s.does("cortical_tiles", `make "$2/cortical_tiles-2026/crops/canonical_25/2mm/S.Or./mask/Lskeleton.npy"
		echo "Run summary: side L, step generate_crops: 1 skipped subject(s): sub-02; causes: none"; exit 3`)
	s.does("config", `make "${1%/derivatives/*}/derivatives/champollion_V1/configs/dataset/DEMO/SOr_left.yaml"`)
	s.does("embeddings", `echo "Fold 1/2: SOr_left"; await go
		make "$2/derivatives/champollion_V1/canonical_25/region_embeddings/SOr_left/full_embeddings.csv"`)
	s.does("combine", `make "$3/SOr_left_embeddings.csv"`)
	s.does("snapshots", `make "$2/umap.png"`)
	return s
}

func TestChampollionPipelineRunsFromRawScans(t *testing.T) {
	t.Parallel()
	s := newWorkingStudy(t)
	c := s.client()
	launch := c.Call(s.plainCall("pipeline", args{"path_to_graph": "t1mri/*/folds", "regions": []string{"SOr_left"}, "log": false}))
	id := launch.Text("job_id")
	requireRecord(t, launch.Expect(t, "stage", "pipeline", "active_stages.5", "snapshots", "output_dir", s.data, "progress.stages_total", 6))

	job := awaitJob(t, c, id, "progress.fold_current", 1)
	job.Expect(t, "progress.current_stage", "embeddings", "progress.stages_done", 3, "progress.fold_total", 2)
	c.Call("get_job_status", args{"job_id": job.Text("progress.current_child_job_id")}).Expect(t, "stage", "embeddings", "status", "running")
	purge := c.Start(s.plainCall("purge", nil))
	s.release("go")

	results, subjects := s.in("derivatives/champollion_V1/canonical_25"), s.in("derivatives/morphologist-6.0/subjects")
	c.Wait(id).Expect(t, "status", "succeeded", "outcome", "partial", "skipped_subjects", []string{"sub-02"}, "result.embeddings_dir", results+"/embeddings")
	c.Wait(purge)
	s.expectNoted("calls", "morphologist", "cortical_tiles", "config", "embeddings", "combine", "snapshots", "purge")
	s.expectNoted("cortical_tiles.argv", subjects, s.in("derivatives"), "--path_to_graph", "t1mri/*/folds", "--path_sk_with_hull", "seg", "--masks", "canonical_25")
	s.expectNoted("combine.argv", results+"/region_embeddings", "--output_path", results+"/embeddings", "--regions", "SOr_left")
	s.expectNoted("snapshots.argv", "--output_dir", results+"/snapshots", "--morphologist_dir", subjects,
		"--embeddings_dir", results+"/embeddings", "--cortical_tiles_dir", s.in(studyCrops))
	if log := s.Read(launch.Text("log_path")); !strings.Contains(log, "Fold 1/2: SOr_left") || !strings.Contains(log, "snapshots: succeeded") {
		t.Errorf("the mirrored log lacks the stages' output:\n%s", log)
	}
}

func TestChampollionPipelineResumesWhereItFailed(t *testing.T) {
	t.Parallel()
	s := newWorkingStudy(t)
	c := s.client()
	retry := func(job testkit.Reply) testkit.Reply {
		return c.Wait(c.Start("retry_job", args{"job_id": job.Text("job_id")}))
	}
	config, embeddings := s.Read(s.pipeline+"/config.sh"), s.Read(s.pipeline+"/embeddings.sh")
	s.does("config", "true")
	s.does("embeddings", "echo CUDA out of memory; exit 1")

	job := s.run(c, "pipeline", nil)
	job.Expect(t, "status", "failed", "error", containing("config ended without its output"))
	s.does("config", config)
	job = retry(job)
	job.Expect(t, "status", "failed", "progress.current_stage", "embeddings", "error", containing("GPU is out of memory"), "hint", containing("cpu"))

	s.does("embeddings", embeddings)
	id := c.Start("retry_job", args{"job_id": job.Text("job_id")})
	stage := awaitJob(t, c, id, "progress.fold_current", 1)
	job = c.Call("cancel_job", args{"job_id": id, "output_dir": s.data})
	s.mirrored(job.Expect(t, "status", "cancelled").Text("log_path")).Expect(t, "status", "cancelled")
	testkit.Eventually(t, "the stage is gone", func() bool { return !testkit.Alive(stage.Int("pid")) })

	s.release("go")
	retry(job).Expect(t, "status", "succeeded", "skipped_subjects", []string{"sub-02"})
	s.expectNoted("calls", "morphologist", "cortical_tiles", "config", "config", "embeddings", "embeddings", "embeddings", "combine", "snapshots")
}

func TestChampollionPipelineIsCheckedBeforeItStarts(t *testing.T) {
	t.Parallel()
	s := newWorkingStudy(t)
	c := s.client()
	for want, more := range map[containing]args{
		"crop_path must be an absolute": {"crop_path": "crops"},
		"models_path must be":           {"models_path": "../models"},
		"they differ":                   {"model_version": "canonical_25", "masks_version": "other"},
		"stage embeddings: masks":       {"model_version": "other"},
		"takes model names":             {"regions": []string{"S.Or."}},
		"stage config":                  {"dataset": "--help"},
		`did you mean "morphologist"`:   {"skip_stages": []string{"morpholgist"}},
		`did you mean "cortical_tiles"`: {"skip_stages": []string{"tiles"}},
		"holds no *.nii":                {"input_dir": s.data},
		"stage cortical_tiles":          {"skip_stages": []string{"morphologist"}},
	} {
		c.Fail(s.plainCall("pipeline", more)).Expect(t, "error", want)
	}
	c.Call("list_jobs", nil).Expect(t, "jobs", []any{})

	all := strings.Fields("morphologist cortical_tiles config embeddings combine snapshots training")
	s.run(c, "pipeline", args{"skip_stages": all}).Expect(t, "status", "succeeded", "active_stages", []any{}, "warnings.0", containing("training"))
	s.expectNoted("calls")
}
