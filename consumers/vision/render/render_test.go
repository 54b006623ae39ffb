package render_test

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"toolq/consumers/vision/court"
	"toolq/consumers/vision/render"
)

func plan(t *testing.T, o render.Options) *render.Match {
	t.Helper()
	m, err := render.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestPlayIsPossible(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		m := plan(t, render.Options{Seed: seed, Seconds: 40, FPS: 15})
		if len(m.Rallies) < 2 {
			t.Fatalf("seed %d: %d rallies in 40 s", seed, len(m.Rallies))
		}
		for _, r := range m.Rallies {
			for i, s := range r.Shots[1:] {
				if before := r.Shots[i]; s.Player == before.Player || s.Start != before.End || s.From != before.To {
					t.Fatalf("seed %d: the shot at %.2f s does not answer the one before", seed, s.Start)
				}
			}
			if last := r.Shots[len(r.Shots)-1]; last.To.Z != 0 || last.End != r.End || r.End > 40 {
				t.Errorf("seed %d: the rally ends at %.2f s, %.2f m up", seed, r.End, last.To.Z)
			}
		}
		for frame, last := 1, m.At(0); frame < m.Frames; frame++ {
			now := m.At(frame)
			if p := now.Shuttle.Position; now.Shuttle.InFlight && (p.Z < -0.01 || math.Abs(p.Y-court.Length/2) < 0.05 && p.Z < 1.55) {
				t.Fatalf("seed %d, frame %d: the shuttle at %v is in the floor or the net", seed, frame, p)
			}
			for i, p := range now.Players {
				if speed := 15 * p.Position.Distance(last.Players[i].Position); !(speed < 6) || (p.Position.Y > court.Length/2) != (i == render.Near) {
					t.Fatalf("seed %d, frame %d: player %d is at %v, at %.1f m/s", seed, frame, i, p.Position, speed)
				}
			}
			last = now
		}
	}
}

func TestPicturesShowTheTruth(t *testing.T) {
	t.Parallel()
	m := plan(t, render.Options{Width: 854, Height: 480, Seconds: 16, RallySeconds: 4, PauseSeconds: 2, Shake: 0.01, SitOut: []int{1}})
	for i, r := range m.Rallies {
		frame := int((r.Start + 0.3) * m.Options.FPS)
		at, img := m.At(frame), m.Frame(frame)
		if c := img.RGBAAt(int(at.Shuttle.Pixel.X+0.5), int(at.Shuttle.Pixel.Y+0.5)); !at.Shuttle.InFlight || !at.Shuttle.Visible || min(c.R, c.G, c.B) < 200 {
			t.Errorf("rally %d: %+v has the colour %v", i, at.Shuttle, c)
		}
		near, want := at.Players[render.Near], m.Options.Near
		if i == 1 {
			want = m.Options.Substitute
		}
		if c := img.RGBAAt((near.Box.Min.X+near.Box.Max.X)/2, near.Box.Min.Y+near.Box.Dy()/3); c != want || near.Shirt != want {
			t.Errorf("rally %d: the near shirt is %v, said to be %v; want %v", i, c, near.Shirt, want)
		}
	}
}

func TestTheSeedDecides(t *testing.T) {
	t.Parallel()
	a, b, c := plan(t, render.Options{Seed: 1}), plan(t, render.Options{Seed: 1}), plan(t, render.Options{Seed: 2})
	if !reflect.DeepEqual(a.Rallies, b.Rallies) || a.At(99) != b.At(99) || a.At(99) == c.At(99) {
		t.Error("want the same match from the same seed, and another from another")
	}
	if idle := plan(t, render.Options{Idle: true}); len(idle.Rallies) > 0 || idle.At(99).Shuttle.Visible {
		t.Error("an idle match has play")
	}
}

func TestFileHoldsEveryFrameWhereItsIndexSays(t *testing.T) {
	t.Parallel()
	for _, size := range []image.Point{{320, 176}, {211, 101}} {
		m, path := plan(t, render.Options{Width: size.X, Height: size.Y, Seconds: 1, FPS: 5, Idle: true}), filepath.Join(t.TempDir(), "match.avi")
		if err := m.WriteFile(path); err != nil {
			t.Fatal(err)
		}
		file, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		word := func(at int) int { return int(binary.LittleEndian.Uint32(file[at:])) }
		movie := bytes.Index(file, []byte("movi"))
		index := movie + word(movie-4)
		if word(4) != len(file)-8 || string(file[index:index+4]) != "idx1" || word(index+4) != 16*m.Frames {
			t.Fatalf("%v: the sizes of the chunks do not add up", size)
		}
		for i := range m.Frames {
			entry := index + 8 + 16*i
			got, err := jpeg.Decode(bytes.NewReader(file[movie+word(entry+8)+8:][:word(entry+12)]))
			if err != nil {
				t.Fatalf("%v, frame %d: %v", size, i, err)
			}
			var plain bytes.Buffer
			if err := jpeg.Encode(&plain, m.Frame(i), &jpeg.Options{Quality: 82}); err != nil {
				t.Fatal(err)
			}
			if want, _ := jpeg.Decode(&plain); !reflect.DeepEqual(got, want) {
				t.Errorf("%v, frame %d differs from the frame encoded in one piece", size, i)
			}
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	t.Parallel()
	for want, o := range map[string]render.Options{
		"size":        {Width: 8},
		"FPS":         {FPS: math.NaN()},
		"Seconds":     {Seconds: -1},
		"FieldOfView": {Camera: render.Camera{Position: render.Vec{Y: 20, Z: 5}}},
		"floor":       {Camera: render.Camera{FieldOfView: 50}},
		"SitOut":      {Seconds: 5, SitOut: []int{3}},
	} {
		if _, err := render.New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
