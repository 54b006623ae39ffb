//go:build opencv && onnx

package vision_test

import (
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolq/consumers/vision"
	"toolq/consumers/vision/players"
	"toolq/toolsets/badminton/scan"
)

func TestPersonModel(t *testing.T) {
	t.Parallel()
	model, err := players.OpenFastestDet(shared(t, "models/FastestDet.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	// In one frame nobody moves, so only the model can find anybody.
	req := scan.Request{Path: shared(t, "clips/bangkok.mp4"), MaxSeconds: 0.01}
	if without := mustScan(t, req); len(without.Samples) > 0 {
		t.Fatalf("movement found %+v", without.Samples)
	}
	result, err := vision.Scanner{Model: model}.Scan(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Samples) != 1 || result.Meta.Detector != "onnx" {
		t.Fatalf("%d samples from the detector %q", len(result.Samples), result.Meta.Detector)
	}
	nearPlayer, box := image.Pt(722, 400), result.Samples[0].People[0].Box
	if !nearPlayer.In(image.Rect(int(box[0]), int(box[1]), int(box[2]), int(box[3]))) {
		t.Errorf("the surest box is %v, and the near player is at %v", box, nearPlayer)
	}
}

func TestAFileThatIsNoModel(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "notes.onnx")
	if err := os.WriteFile(path, []byte("not a model"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := players.OpenFastestDet(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("error = %v", err)
	}
}
