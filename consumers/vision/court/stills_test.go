package court_test

import (
	"encoding/json"
	"fmt"
	"image/jpeg"
	"os"
	"path/filepath"
	"testing"

	"toolq/consumers/vision/court"
)

const footage = "../../../../shared/badminton"

// stills returns the photographs whose labelled corners all lie in the picture.
func stills(t *testing.T) map[string]picture {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(footage, "labels.json"))
	if err != nil {
		t.Skipf("the labelled footage is not here: %v", err)
	}
	var labels struct {
		Stills []struct {
			File    string
			Corners struct{ Value map[string][2]float64 } `json:"court_corners"`
		}
	}
	if err := json.Unmarshal(data, &labels); err != nil {
		t.Fatal(err)
	}
	all := map[string]picture{}
	for _, still := range labels.Stills {
		if still.Corners.Value == nil {
			continue
		}
		f, err := os.Open(filepath.Join(footage, still.File))
		if err != nil {
			t.Fatal(err)
		}
		img, err := jpeg.Decode(f)
		f.Close()
		if err != nil {
			t.Fatal(err)
		}
		at := func(name string) court.Point {
			return court.Point{X: still.Corners.Value[name][0], Y: still.Corners.Value[name][1]}
		}
		corners := court.Corners{FarLeft: at("far_left"), FarRight: at("far_right"), NearRight: at("near_right"), NearLeft: at("near_left")}
		if p := (picture{court.Image{Width: img.Bounds().Dx(), Height: img.Bounds().Dy()}, corners}); p.whole() {
			all[still.File] = picture{court.FromImage(img), corners}
		}
	}
	return all
}

func TestFindsTheCourtInPhotographsAndTheirVariants(t *testing.T) {
	t.Parallel()
	var n tally
	for name, p := range stills(t) {
		n.add(t, name, p)
		for seed := range *effort {
			d := newDice(seed)
			n.add(t, fmt.Sprintf("%s, variant %d", name, seed), d.degrade(d.reframe(p)))
		}
	}
	n.demand(t, 0.9, 0)
}
