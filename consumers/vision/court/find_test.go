package court_test

import (
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"
	"testing"

	"toolq/consumers/vision/court"
	"toolq/consumers/vision/render"
)

func TestFindsCourtsFromRandomCameras(t *testing.T) {
	t.Parallel()
	var whole, cropped tally
	for seed := range 8 * *effort {
		d := newDice(seed)
		p, n := d.degrade(rendered(t, d.hall(), d.IntN(150))), &cropped
		if p.whole() {
			n = &whole
		}
		n.add(t, fmt.Sprint("seed", seed), p)
	}
	whole.demand(t, 0.9, 0.01)
	cropped.demand(t, 0.8, 0.05)
}

func TestRefusesTennisCourtsFromRandomCameras(t *testing.T) {
	t.Parallel()
	for seed := range 3 * *effort {
		d := newDice(seed)
		o := d.hall()
		o.Tennis = true
		if c, err := court.Find(d.degrade(rendered(t, o, 0)).Image); err == nil {
			t.Errorf("seed %d: found %+v", seed, c.Corners)
		}
	}
}

// small is a picture that is quick to draw and to search.
func small() render.Options { return render.Options{Width: 640, Height: 360, Seconds: 6} }

func TestFindsTheCourtAndItsMetres(t *testing.T) {
	t.Parallel()
	side := render.Camera{Position: render.Vec{X: -10, Y: 6.7, Z: 7}, Target: render.Vec{X: 3, Y: 6.5}, FieldOfView: 70}
	for name, change := range map[string]func(*render.Options){
		"broadcast":          func(*render.Options) {},
		"from the side":      func(o *render.Options) { o.Camera = side },
		"dark lines on wood": func(o *render.Options) { o.Mat, o.Lines = color.RGBA{205, 165, 110, 255}, color.RGBA{20, 20, 20, 255} },
		"large":              func(o *render.Options) { o.Width, o.Height = 1440, 810 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := small()
			change(&o)
			p := rendered(t, o, 70)
			c, err := court.Find(p.Image)
			if err != nil {
				t.Fatal(err)
			}
			if p.miss(c) > 0.001 || c.Confidence < 0.8 || c.Visible != 1 || !c.Verify(p.Image) {
				t.Errorf("found %+v, want the corners %+v", c, p.corners)
			}
			if got := c.Metres(p.corners.NearRight); got.Distance(court.Point{X: 6.08, Y: 13.38}) > 0.03 {
				t.Errorf("the near right corner is at %v m", got)
			}
		})
	}
}

func TestAllowsForAWideLens(t *testing.T) {
	t.Parallel()
	o := render.Options{Width: 960, Height: 540, Seconds: 6}
	o.Camera = render.Camera{Position: render.Vec{X: 5, Y: 16.5, Z: 4}, Target: render.Vec{X: 3, Y: 10}, FieldOfView: 90}
	// A fisheye's law, which is not the one that Find fits.
	const focal = 650
	radially := func(law func(float64) float64) func(court.Point) court.Point {
		return func(p court.Point) court.Point {
			r := math.Hypot(p.X-479.5, p.Y-269.5) / focal
			return court.Point{X: 479.5 + (p.X-479.5)*law(r)/r, Y: 269.5 + (p.Y-269.5)*law(r)/r}
		}
	}
	straight := rendered(t, o, 0)
	p := straight.warp(960, 540, radially(math.Tan), radially(math.Atan))
	c, err := court.Find(p.Image)
	if err != nil {
		t.Fatal(err)
	}
	truth, _ := court.New(straight.corners)
	middle := court.Point{X: 3, Y: 11}
	if off := c.Metres(radially(math.Atan)(truth.Pixels(middle))).Distance(middle); p.miss(c) > 0.002 || off > 0.05 {
		t.Errorf("the corners are off by %.4f of the width, and the floor by %.2f m", p.miss(c), off)
	}
	if !c.Verify(p.Image) {
		t.Error("the court does not verify in its own picture")
	}
}

// painted returns a floor seen as television sees a court, with light paint wherever on says.
func painted(t *testing.T, on func(metres court.Point) bool) court.Image {
	t.Helper()
	m, _ := render.New(small())
	view, err := court.New(m.Corners)
	if err != nil {
		t.Fatal(err)
	}
	img := court.Image{Pix: make([]byte, 640*360), Width: 640, Height: 360, Stride: 640, Channels: 1}
	for i := 120 * 640; i < len(img.Pix); i++ {
		img.Pix[i] = 80
		for _, d := range [...]float64{-0.33, 0, 0.33} {
			if on(view.Metres(court.Point{X: float64(i%640) + d, Y: float64(i/640) + d})) {
				img.Pix[i] += 50
			}
		}
	}
	return img
}

func TestRefusesOtherFloors(t *testing.T) {
	t.Parallel()
	tiles := func(x, y float64) func(court.Point) bool {
		return func(p court.Point) bool { return near(math.Remainder(p.X, x), 0) || near(math.Remainder(p.Y, y), 0) }
	}
	d := newDice(1)
	for name, on := range map[string]func(court.Point) bool{
		"speckled":    func(court.Point) bool { return d.IntN(3) == 0 },
		"large tiles": tiles(1, 1),
		"small tiles": tiles(0.5, 0.78),
		"volleyball": func(p court.Point) bool {
			return p.X > 0 && p.X < 6.1 && p.Y > 0 && p.Y < 12.1 && (near(p.X, 0.03, 6.03) || near(p.Y, 0.03, 4.03, 6.03, 8.03, 12.03))
		},
		"a court's lines without their ends": func(p court.Point) bool {
			return near(p.X, 0.02, 0.48, 3.05, 5.62, 6.08) || near(p.Y, 0.02, 0.78, 4.7, 8.7, 12.62, 13.38)
		},
	} {
		if c, err := court.Find(painted(t, on)); !errors.As(err, new(court.Refusal)) {
			t.Errorf("%s: got %+v and %v, want a refusal", name, c.Corners, err)
		}
	}
}

func TestNamesTennis(t *testing.T) {
	t.Parallel()
	o := small()
	o.Tennis = true
	if _, err := court.Find(rendered(t, o, 0).Image); !errors.Is(err, court.ErrTennis) {
		t.Errorf("got %v, want %v", err, court.ErrTennis)
	}
}

func TestOddPicturesAreErrors(t *testing.T) {
	t.Parallel()
	known, _ := court.New(rendered(t, small(), 0).corners)
	pix := make([]byte, 9000)
	for name, img := range map[string]court.Image{
		"zero":          {},
		"one pixel":     {Pix: pix, Width: 1, Height: 1, Stride: 1, Channels: 1},
		"one row":       {Pix: pix, Width: 3000, Height: 1, Stride: 9000, Channels: 3},
		"one column":    {Pix: pix, Width: 1, Height: 9000, Stride: 1, Channels: 1},
		"four channels": {Pix: pix, Width: 10, Height: 10, Stride: 40, Channels: 4},
		"too few bytes": {Pix: pix, Width: 100, Height: 100, Stride: 100, Channels: 1},
	} {
		_, found := court.Find(img)
		_, refined := known.Refine(img)
		if found == nil || refined == nil || known.Verify(img) {
			t.Errorf("%s: Find gave %v, Refine %v and Verify %v", name, found, refined, known.Verify(img))
		}
	}
}

func TestTakesTheWholeCourtAmongItsNeighbours(t *testing.T) {
	t.Parallel()
	img := painted(t, func(p court.Point) bool {
		// Folded about the middle of the nearest court, in a row of them.
		x, y := math.Abs(math.Remainder(p.X-court.Width/2, court.Width+0.8)), math.Abs(p.Y-court.Length/2)
		return x < 3.06 && y < 6.71 && (near(x, 2.57, 3.03) || near(y, 2, 5.92, 6.68) || near(x, 0) && y > 2)
	})
	m, _ := render.New(small())
	if c, err := court.Find(img); err != nil || c.Corners.Distance(m.Corners) > 1 {
		t.Errorf("got %+v and %v, want %+v", c.Corners, err, m.Corners)
	}
}

// near reports whether v is within half a line's width of one of the places.
func near(v float64, places ...float64) bool {
	return slices.ContainsFunc(places, func(p float64) bool { return math.Abs(v-p) < 0.03 })
}
