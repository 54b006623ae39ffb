package damage_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"toolq/toolsets/maskqc/damage"
	"toolq/toolsets/maskqc/metrics"
	"toolq/toolsets/maskqc/volume"
)

// egg returns an ellipsoid of two labels, in voxels that are twice as high as wide.
func egg() volume.Mask {
	m := volume.New[uint8](volume.NewGrid([3]int{32, 24, 10}, [3]float64{1, 1, 2}))
	for i := range m.Data {
		x, y, z := float64(i%32-16), float64(i/32%24-12), float64(i/32/24-5)
		if math.Hypot(math.Hypot(x/11, y/6), z/3.2) < 1 {
			m.Data[i] = uint8(1 + i%32/16)
		}
	}
	return m
}

func TestDamageGrowsWithSeverityAndRepeatsForASeed(t *testing.T) {
	t.Parallel()
	const seeds = 5
	whole := egg()
	for _, kind := range damage.Shapes() {
		var dice [2]float64
		for i, severity := range []float64{0.2, 1} {
			for seed := range uint64(seeds) {
				apply := func() volume.Mask { return damage.Apply(whole, kind, severity, rand.New(rand.NewPCG(seed, 0))) }
				m := apply()
				if seed == 0 && !slices.Equal(m.Data, apply().Data) || m.Bounds().Empty() || slices.Max(m.Data) > 2 {
					t.Fatalf("%s of %g is not repeatable, is empty or has new labels", kind, severity)
				}
				o := metrics.NewPair(whole, m).Overlap(metrics.Foreground)
				if kind == damage.Erosion && o.Both != o.B || kind == damage.Dilation && o.Both != o.A {
					t.Errorf("%s gave %+v", kind, o)
				}
				dice[i] += o.Dice() / seeds
			}
		}
		if dice[0] > 0.99 || dice[1] > dice[0]-0.05 {
			t.Errorf("%s: the mean Dice is %.2f when mild and %.2f when severe", kind, dice[0], dice[1])
		}
	}
	p := metrics.NewPair(whole, damage.Apply(whole, damage.Swap, 1, rand.New(rand.NewPCG(0, 0))))
	if p.Score(metrics.Dice, metrics.Foreground) != 1 || p.Score(metrics.Dice, 1) != 0 || !slices.Equal(whole.Data, egg().Data) {
		t.Error("a swap must change the labels of a copy, and nothing else")
	}
}

func TestASingleVoxelSurvives(t *testing.T) {
	t.Parallel()
	dot := volume.New[uint8](volume.NewGrid([3]int{3, 3, 1}, [3]float64{1, 1, 1}))
	dot.Data[0] = 1
	for _, kind := range damage.Shapes() {
		if damage.Apply(dot, kind, 1, rand.New(rand.NewPCG(1, 1))).Bounds().Empty() {
			t.Errorf("%s left nothing", kind)
		}
	}
}
