package camera_test

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"testing"

	"toolq/consumers/vision/camera"
	"toolq/consumers/vision/render"
)

const (
	width, height = camera.FrameWidth, 180
	fps, frames   = 10, 30
)

// A film returns its frames by number.
type film func(frame int) *image.Gray

func match(t *testing.T, o render.Options) (*render.Match, film) {
	t.Helper()
	o.Width, o.Height, o.FPS, o.Seconds = max(o.Width, width), max(o.Height, height), fps, 8
	m, err := render.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return m, func(frame int) *image.Gray {
		rgba := m.Frame(frame)
		grey := image.NewGray(rgba.Rect)
		for i := range grey.Pix {
			grey.Pix[i] = byte((int(rgba.Pix[4*i]) + 2*int(rgba.Pix[4*i+1]) + int(rgba.Pix[4*i+2])) / 4)
		}
		return grey
	}
}

func fixed(t *testing.T) film {
	t.Helper()
	_, f := match(t, render.Options{})
	return f
}

func corner(t *testing.T) film {
	t.Helper()
	_, f := match(t, render.Options{Seed: 1, Camera: render.Camera{Position: render.Vec{X: 9, Y: 16, Z: 3}, Target: render.Vec{X: 3, Y: 6}, FieldOfView: 70}})
	return f
}

// edited returns the film with each pixel changed.
func (f film) edited(edit func(frame, pixel int, v float64) float64) film {
	return func(frame int) *image.Gray {
		img := f(frame)
		for i, v := range img.Pix {
			img.Pix[i] = byte(min(max(edit(frame, i, float64(v)), 0), 255))
		}
		return img
	}
}

// then returns the film with another from the given frame on.
func (f film) then(from int, g film) film {
	return func(frame int) *image.Gray {
		if frame < from {
			return f(frame)
		}
		return g(frame)
	}
}

func (f film) track() (tracker *camera.Tracker, motions []camera.Motion) {
	tracker = new(camera.Tracker)
	for i := range frames {
		motions = append(motions, tracker.Add(f(i), float64(i)/fps))
	}
	return tracker, motions
}

func TestMeasuresEachFrameAndNamesTheState(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options render.Options
		want    camera.State
	}{
		"tripod":       {render.Options{}, camera.Fixed},
		"slight shake": {render.Options{Shake: 0.001}, camera.Shaking},
		"wild shake":   {render.Options{Shake: 0.025}, camera.Shaking},
		"creep":        {render.Options{Pan: 0.005}, camera.Moving},
		"pan":          {render.Options{Pan: -0.08}, camera.Moving},
		"large frames": {render.Options{Width: 2 * width, Height: 2 * height, Shake: 0.003}, camera.Shaking},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, f := match(t, c.options)
			tracker, motions := f.track()
			first, size := m.At(0).Offset, float64(m.Options.Width)
			for i, got := range motions {
				want := m.At(i).Offset
				if off := math.Hypot(got.X-(want.X-first.X)/size, got.Y-(want.Y-first.Y)/size); !(off < 0.001) || got.Cut || got.Jump {
					t.Fatalf("frame %d: %+v is off by %.4f", i, got, off)
				}
			}
			if s := tracker.Summary(); s.State != c.want || s.Shake > c.options.Shake+camera.MaxShake {
				t.Errorf("got %+v, want %s", s, c.want)
			}
		})
	}
}

func TestOnlyTheCameraCounts(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 1))
	for name, edit := range map[string]func(frame, pixel int, v float64) float64{
		"noise":  func(_, _ int, v float64) float64 { return v + 5*rng.NormFloat64() },
		"dimmer": func(frame, _ int, v float64) float64 { return v * (1 - float64(frame)/55) },
		"flashes": func(frame, _ int, v float64) float64 {
			return v + map[int]float64{10: 90, 17: 255, 24: -255}[frame]
		},
		"ticker": func(frame, pixel int, v float64) float64 {
			if x, y := pixel%width, pixel/width; y > height-25 {
				return 128 + 100*math.Sin(float64(x+frame)/2)*math.Sin(float64(y)/2)
			}
			return v
		},
	} {
		tracker, _ := fixed(t).edited(edit).track()
		if s := tracker.Summary(); s.State != camera.Fixed || len(s.Cuts)+len(s.Jumps) > 0 {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func TestEditsAreNoMotion(t *testing.T) {
	t.Parallel()
	a, b := fixed(t), corner(t)
	_, others := match(t, render.Options{Idle: true, Near: color.RGBA{255, 255, 255, 255}})
	panning, pan := match(t, render.Options{Pan: 0.03})
	still := b(0)
	for name, c := range map[string]struct {
		film        film
		cuts, jumps int
	}{
		"cut": {a.then(14, b), 1, 0},
		"dissolve": {a.edited(func(frame, pixel int, v float64) float64 {
			return v + min(max(float64(frame-9)/7, 0), 1)*(float64(still.Pix[pixel])-v)
		}), 1, 0},
		"nudged tripod": {a.then(14, func(int) *image.Gray { return pan(panning.Frames / 6) }), 1, 0},
		"splice":        {a.then(14, others), 0, 1},
	} {
		tracker, _ := c.film.track()
		s := tracker.Summary()
		if s.State != camera.Fixed || len(s.Cuts) != c.cuts || len(s.Jumps) != c.jumps {
			t.Errorf("%s: got %+v", name, s)
		} else if at := append(s.Cuts, s.Jumps...)[0]; math.Abs(at-14.0/fps) > 0.3 {
			t.Errorf("%s: at %.2f s, want %.2f", name, at, 14.0/fps)
		}
	}
}

func TestSummaryOfSpans(t *testing.T) {
	t.Parallel()
	_, shaken := match(t, render.Options{Shake: 0.005})
	tracker, _ := corner(t).then(15, shaken).track()
	for span, want := range map[camera.Span]camera.State{{Start: 0, End: 1.4}: camera.Fixed, {Start: 1.6, End: 3}: camera.Shaking} {
		if s := tracker.Summary(span); s.State != want || len(s.Cuts) > 0 {
			t.Errorf("%v: got %+v, want %s", span, s, want)
		}
	}
}

func TestAViewThatNeverHoldsIsNotFixed(t *testing.T) {
	t.Parallel()
	views := []*image.Gray{fixed(t)(0), corner(t)(0)}
	tracker, _ := film(func(frame int) *image.Gray { return views[frame/5%2] }).track()
	if s := tracker.Summary(); s.State != camera.Moving {
		t.Errorf("got %+v", s)
	}
}

func TestPicturesWithNothingToFollow(t *testing.T) {
	t.Parallel()
	if s := new(camera.Tracker).Summary(); s.State != camera.Fixed {
		t.Errorf("no frames: got %+v", s)
	}
	for _, size := range []image.Point{{}, {1, 1}, {2000, 2}, {width, height}} {
		tracker, _ := film(func(int) *image.Gray { return image.NewGray(image.Rectangle{Max: size}) }).track()
		if s := tracker.Summary(); s.State != camera.Fixed || s.Shake != 0 || len(s.Cuts) > 0 {
			t.Errorf("%v: got %+v", size, s)
		}
	}
}
