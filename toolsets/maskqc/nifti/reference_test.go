package nifti

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"toolq/toolsets/maskqc/volume"
)

const samples = "../../../../shared/maskqc/nifti"

type probe struct {
	Index []int
	Value float64
}

// reading is what nibabel makes of a file.
type reading struct {
	Version  int  `json:"nifti_version"`
	Pair     bool `json:"header_image_pair"`
	Endian   string
	Shape    []int
	Spacing  [3]float64
	Affine   [4][4]float64
	Codes    string  `json:"axis_codes"`
	NaNs     int     `json:"nan_voxels"`
	Sum      float64 `json:"voxel_sum"`
	Probe    probe
	RASShape []int `json:"ras_shape"`
	RASProbe probe `json:"ras_probe"`
}

func TestFilesReadAsInNibabel(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(filepath.Join(samples, "expected.json"))
	if err != nil {
		t.Skipf("the sample images are not here: %v", err)
	}
	var expected struct{ Files map[string]reading }
	if err := json.Unmarshal(data, &expected); err != nil || len(expected.Files) == 0 {
		t.Fatalf("%d files: %v", len(expected.Files), err)
	}
	for name, want := range expected.Files {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(samples, name)
			if want.Pair {
				path = Partner(path) // the header is found from the image
			}
			f, err := Open(path)
			if err != nil {
				t.Fatal(err)
			}
			want.expectHeader(t, f)
			want.expectVoxels(t, f)
		})
	}
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(b)) }

func (want reading) expectHeader(t *testing.T, f *File) {
	h := f.header
	if h.version != want.Version || h.pair != want.Pair || h.bigEndian != (want.Endian == "big") {
		t.Errorf("version %d, pair %v, big-endian %v; want %+v", h.version, h.pair, h.bigEndian, want)
	}
	if !slices.Equal(f.Dims[:], want.Shape[:3]) || f.Volumes != append(want.Shape, 1)[3] || f.Spacing != want.Spacing || f.Orientation().String() != want.Codes {
		t.Errorf("%d volumes of %v; want %+v", f.Volumes, f.Grid, want)
	}
	for r, row := range f.Affine {
		if !slices.EqualFunc(row[:], want.Affine[r][:], near) {
			t.Errorf("the affine is %v, want %v", f.Affine, want.Affine)
		}
	}
}

func (want reading) expectVoxels(t *testing.T, f *File) {
	var sum float64
	var nans int
	err := f.stream(t.Context(), f.header.voxels(), func(values []float64) error {
		for _, v := range values {
			if math.IsNaN(v) {
				nans++
			} else {
				sum += v
			}
		}
		return nil
	})
	if err != nil || nans != want.NaNs || !near(sum, want.Sum) {
		t.Errorf("the sum is %v with %d NaN, want %v with %d: %v", sum, nans, want.Sum, want.NaNs, err)
	}
	scan, err := f.Scan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ras := scan.Reorient(volume.RAS())
	at := func(v volume.Scan, p probe) float64 { return float64(v.At(p.Index[0], p.Index[1], p.Index[2])) }
	if !near(at(scan, want.Probe), want.Probe.Value) || !near(at(ras, want.RASProbe), want.RASProbe.Value) || !slices.Equal(ras.Dims[:], want.RASShape[:3]) {
		t.Errorf("the probes are %v and, in %v, %v; want %+v", at(scan, want.Probe), ras.Dims, at(ras, want.RASProbe), want)
	}
}

// Files that have both forms let the qform be checked against the sform.
func TestAnObliqueQformAgreesWithItsSform(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(samples); err != nil {
		t.Skipf("the sample images are not here: %v", err)
	}
	for _, name := range []string{"example4d.nii.gz", "example_nifti2.nii.gz", "someones_epi.nii.gz", "anatomical.nii"} {
		f, err := Open(filepath.Join(samples, name))
		if err != nil {
			t.Fatal(err)
		}
		f.header.codes[1] = 0
		if g, err := f.header.grid(); err != nil || g.Offset(f.Grid) > 1e-3 {
			t.Errorf("%s: the qform is %v, and the sform %v: %v", name, g.Affine, f.Affine, err)
		}
	}
}
