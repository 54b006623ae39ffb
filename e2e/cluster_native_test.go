package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolq/consumers/vision/render"
	"toolq/internal/testkit"
	"toolq/toolsets/maskqc/bundle/shipped"
	"toolq/toolsets/maskqc/nifti"
)

// startFar starts a native worker that cannot see the laptop's disk.
func (r *remote) startFar(t *testing.T, program string, flags ...string) *testkit.Site {
	far := r.Join(testkit.New(t).Native(program), testkit.Worker, "")
	far.Binary = far.Beside(program)
	far.ApartFrom(r.laptop).Start(flags...)
	return far
}

func checkMaskFromALaptop(t *testing.T, r *remote, s *testkit.Site) {
	r.startFar(t, "toolq-gpu", "--threads", "1")
	if err := os.CopyFS(s.Dir, shipped.Template()); err != nil {
		t.Fatal(err)
	}
	client := s.Stdio(testkit.ClientConfig{Roots: []string{s.Dir}})
	checked := client.Call("check_mask", args{
		"task": "hippocampus", "image": shipped.TemplateScan, "mask": shipped.TemplateLabel, "save_reconstruction": "model.nii.gz",
	}).Expect(t, "status", "succeeded", "interpretation", containing("High agreement"), "reconstruction", s.Path("model.nii.gz"))
	label, labelErr := nifti.ReadMask(t.Context(), s.Path(shipped.TemplateLabel))
	saved, err := nifti.ReadMask(t.Context(), s.Path("model.nii.gz"))
	if err != nil || labelErr != nil || foregroundDice(saved, label) < qcScore(checked)-1e-4 {
		t.Errorf("the saved reconstruction does not give the score of %s: %v, %v", checked, err, labelErr)
	}
	r.awaitClean(t, checked.Text("job_id"))

	table := s.Write("cohort.csv", "name,image,mask\nwhole,"+shipped.TemplateScan+","+shipped.TemplateLabel+"\ncut,"+shipped.TemplateScan+",cut.nii\n")
	s.Write("cut.nii", "not a volume")
	ranked := client.Wait(client.Start("rank_masks", args{"task": "hippocampus", "csv": table})).
		Expect(t, "result.ranking.0.qc_score", checked.Get("qc_score"), "result.failures.0.error", containing(" "+s.Path("cut.nii")))
	r.awaitClean(t, ranked.Text("job_id"))
}

func scanFromALaptop(t *testing.T, r *remote, s *testkit.Site) {
	far := r.startFar(t, "toolq-vision")
	match, err := render.New(render.Options{Seed: 1, Width: 640, Height: 360, FPS: 25, Seconds: 8, RallySeconds: 5, PauseSeconds: 1})
	if err == nil {
		err = match.WriteFile(s.Path("match.avi"))
	}
	if err != nil {
		t.Fatal(err)
	}
	client := s.Stdio(testkit.ClientConfig{Roots: []string{s.Dir}})
	scan := client.Start("scan_submit", args{"video_path": "match.avi"})
	analysis := s.OK("call", "analyze_match", "video_path=match.avi", "--detach")
	if err := os.Remove(s.Path("match.avi")); err != nil {
		t.Fatal(err)
	}
	client.Wait(scan).Expect(t, "status", "succeeded")
	client.Call("scan_result", args{"job_id": scan}).Expect(t, "rallies_found", 1)

	// The run that follows the answer gets the video again.
	asking := client.Wait(analysis)
	asking.Expect(t, "status", "awaiting_input")
	if _, pictured := asking.Raw.Content[len(asking.Raw.Content)-1].(*mcp.ImageContent); !pictured {
		t.Errorf("the question has no picture: %s", asking)
	}
	client.Call("answer_job", args{"job_id": analysis, "answer": args{"player": 1}})
	if report := client.Wait(analysis).Expect(t, "status", "succeeded"); strings.Contains(report.String(), far.Home) {
		t.Errorf("the report names the worker's copy: %s", report)
	}
	r.awaitClean(t, scan)
	r.awaitClean(t, analysis)
}
