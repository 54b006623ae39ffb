package court_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"toolq/consumers/vision/court"
)

func television() court.Corners {
	return court.Corners{
		FarLeft: court.Point{X: 450, Y: 260}, FarRight: court.Point{X: 830, Y: 260},
		NearRight: court.Point{X: 980, Y: 650}, NearLeft: court.Point{X: 300, Y: 650},
	}
}

func ExampleCourt_Metres() {
	c, _ := court.New(television())
	feet := c.Metres(court.Point{X: 640, Y: 500})
	fmt.Printf("%.2f m from the left, %.2f m behind the net\n", feet.X, feet.Y-court.Length/2)
	// Output: 3.05 m from the left, 3.22 m behind the net
}

func TestMappingsAgree(t *testing.T) {
	t.Parallel()
	c, err := court.New(television())
	if err != nil {
		t.Fatal(err)
	}
	if c.Corners.Distance(television()) > 1e-9 {
		t.Errorf("the corners became %+v", c.Corners)
	}
	moved, h, d := c.Scaled(0.5, 2).Shifted(3, -4), c.Homography(), newDice(1)
	for range 100 {
		m := court.Point{X: d.between(-2, 8), Y: d.between(-2, 15)}
		p, w := c.Pixels(m), h[6]*m.X+h[7]*m.Y+h[8]
		for name, off := range map[string]float64{
			"Metres":             c.Metres(p).Distance(m),
			"Homography":         p.Distance(court.Point{X: (h[0]*m.X + h[1]*m.Y + h[2]) / w, Y: (h[3]*m.X + h[4]*m.Y + h[5]) / w}),
			"Scaled and Shifted": moved.Pixels(m).Distance(court.Point{X: (p.X+0.5)/2 - 0.5 + 3, Y: (p.Y+0.5)*2 - 0.5 - 4}),
		} {
			if !(off < 1e-6) {
				t.Fatalf("%s is off by %g at %v", name, off, m)
			}
		}
	}
	if got, want := c.PixelsPerMetre(court.Point{X: 3.05, Y: 13.38}), 680/6.06; math.Abs(got-want) > 0.01 {
		t.Errorf("the near baseline has %.2f pixels a metre, want %.2f", got, want)
	}
	if sky := c.Metres(court.Point{X: 640, Y: -1000}); !(sky.Y < -1000) {
		t.Errorf("a pixel above the horizon is at %v", sky)
	}
}

func TestNewRefusesCornersOfNoCourt(t *testing.T) {
	t.Parallel()
	crossed, unknown := television(), television()
	crossed.FarLeft, crossed.FarRight = crossed.FarRight, crossed.FarLeft
	unknown.NearLeft.X = math.NaN()
	for _, corners := range []court.Corners{{}, crossed, unknown} {
		if _, err := court.New(corners); err == nil {
			t.Errorf("accepted %+v", corners)
		}
	}
}

func TestMedian(t *testing.T) {
	t.Parallel()
	row := func(pix ...byte) court.Image {
		return court.Image{Pix: pix, Width: len(pix), Height: 1, Stride: len(pix), Channels: 1}
	}
	first := row(9, 1, 5)
	got, err := court.Median(first, row(1, 2, 4), row(5, 3, 3), row(7, 4, 2), row(3, 5, 1))
	if err != nil || !slices.Equal(got.Pix, []byte{5, 3, 3}) || first.Pix[0] != 9 {
		t.Errorf("got %v and %v, and the first frame is now %v", got.Pix, err, first.Pix)
	}
	for _, frames := range [][]court.Image{nil, {first, row(1)}} {
		if _, err := court.Median(frames...); err == nil {
			t.Errorf("accepted %v", frames)
		}
	}
}
