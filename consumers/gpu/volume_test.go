package gpu

import (
	"strings"
	"testing"

	"toolq/toolsets/maskqc/bundle"
	"toolq/toolsets/maskqc/volume"
)

func TestViewIsBoundedByTheModel(t *testing.T) {
	model := &bundle.Volume{Spacing: [3]float64{1, 1, 1}, Smallest: [3]int{30, 40, 24}, Largest: [3]int{40, 60, 48}, Multiple: 8}
	for name, c := range map[string]struct {
		dims, organ, padded [3]int
		mm                  float64
		says                string
	}{
		"as in training": {dims: [3]int{35, 50, 32}, mm: 1.03, padded: [3]int{40, 56, 32}},
		"finer":          {dims: [3]int{70, 100, 64}, mm: 0.5, padded: [3]int{40, 56, 32}, says: "resampled"},
		"small":          {dims: [3]int{20, 50, 32}, mm: 1, padded: [3]int{24, 56, 32}, says: "covers little"},
		"a whole head":   {dims: [3]int{120, 100, 90}, mm: 1, padded: [3]int{40, 64, 48}, says: "Only 40×60×48 voxels"},
		"too long":       {dims: [3]int{120, 50, 32}, organ: [3]int{50, 20, 20}, mm: 1, padded: [3]int{40, 56, 32}, says: "outside that box, 4000 of 20000,"},
		"in metres":      {dims: [3]int{35, 50, 32}, mm: 0.001, says: "voxels of 0.001×"},
		"in micrometres": {dims: [3]int{35, 50, 32}, mm: 1000, says: "voxels of 1000×"},
		"another organ":  {dims: [3]int{60, 60, 60}, organ: [3]int{50, 50, 50}, mm: 3, says: "the mask spreads over 50×50×50"},
	} {
		mask := volume.New[uint8](volume.NewGrid(c.dims, [3]float64{c.mm, c.mm, c.mm}))
		fill(mask, [3]int{10, 10, 10}, [3]int{15, 15, 15}, 1)
		fill(mask, [3]int{}, c.organ, 1)
		v, err := newView(model, mask)
		said := strings.Join(v.warnings, " ")
		if err != nil {
			said = err.Error()
		}
		if v.padded != c.padded || !strings.Contains(said, c.says) || (said == "") != (c.says == "") {
			t.Errorf("%s: got %v and %q, want %v and %q", name, v.padded, said, c.padded, c.says)
		}
	}
}
