package volume_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"toolq/toolsets/maskqc/volume"
)

func orientations() (all []volume.Orientation) {
	for _, axes := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		for flips := range 8 {
			var o volume.Orientation
			for i, axis := range axes {
				o[i] = volume.Direction{Axis: axis, Reversed: flips>>i&1 == 1}
			}
			all = append(all, o)
		}
	}
	return all
}

// numbered returns a slightly oblique scan whose voxels all differ.
func numbered() volume.Scan {
	v := volume.New[float32](volume.Grid{
		Dims: [3]int{3, 4, 5}, Spacing: [3]float64{1, 2, 3},
		Affine: volume.Affine{{1, 0.2, 0, 10}, {-0.1, 2, 0.3, -20}, {0, -0.2, 3, 30}},
	})
	for i := range v.Data {
		v.Data[i] = float32(i + 1)
	}
	return v
}

func position(v volume.Scan, value float32) [3]float64 {
	i := slices.Index(v.Data, value)
	return v.Affine.Apply([3]float64{float64(i % v.Dims[0]), float64(i / v.Dims[0] % v.Dims[1]), float64(i / v.Dims[0] / v.Dims[1])})
}

func expectInPlace(t *testing.T, v, original volume.Scan) {
	t.Helper()
	for _, value := range v.Data {
		if got, want := position(v, value), position(original, value); math.Abs(got[0]-want[0])+math.Abs(got[1]-want[1])+math.Abs(got[2]-want[2]) > 1e-9 {
			t.Fatalf("in %v, voxel %g is at %v, want %v", v.Grid, value, got, want)
		}
	}
}

func TestReorientingLeavesEachVoxelWhereItIsInThePatient(t *testing.T) {
	t.Parallel()
	original, all, rng := numbered(), orientations(), rand.New(rand.NewPCG(1, 2))
	for _, o := range all {
		v := original.Reorient(all[rng.IntN(len(all))]).Reorient(o)
		if v.Orientation() != o {
			t.Fatalf("asked for %v, got %v", o, v.Orientation())
		}
		expectInPlace(t, v, original)
		if back := v.Reorient(volume.RAS()); !slices.Equal(back.Data, original.Data) || back.Spacing != original.Spacing || back.Offset(original.Grid) > 1e-9 {
			t.Fatalf("the way back from %v leads to %v", o, back.Grid)
		}
	}
}

func TestCroppingToTheBoundsKeepsAllThatIsAboveZero(t *testing.T) {
	t.Parallel()
	original := numbered()
	sparse := volume.New[float32](original.Grid)
	if !sparse.Bounds().Empty() {
		t.Errorf("a blank volume has the bounds %v", sparse.Bounds())
	}
	sparse.Data[sparse.Index(2, 1, 1)], sparse.Data[sparse.Index(1, 2, 3)], sparse.Data[0] = 5, 5, -5
	box := sparse.Bounds()
	if want := (volume.Box{Min: [3]int{1, 1, 1}, Max: [3]int{3, 3, 4}}); box != want {
		t.Fatalf("the bounds are %v, want %v", box, want)
	}
	expectInPlace(t, original.Crop(box), original)
}
