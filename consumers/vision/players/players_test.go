package players

import (
	"image"
	"image/color"
	"image/draw"
	"testing"

	"toolq/consumers/vision/court"
	"toolq/toolsets/badminton/scan"
)

var (
	mat    = color.RGBA{60, 170, 100, 255}
	shade  = color.RGBA{45, 128, 75, 255}
	red    = color.RGBA{200, 0, 0, 255}
	yellow = color.RGBA{200, 200, 0, 255}
)

type hall struct{ court.Court }

func newHall(t *testing.T) hall {
	t.Helper()
	c, err := court.New(court.Corners{
		FarLeft: court.Point{X: 110, Y: 70}, FarRight: court.Point{X: 210, Y: 70},
		NearRight: court.Point{X: 260, Y: 165}, NearLeft: court.Point{X: 60, Y: 165},
	})
	if err != nil {
		t.Fatal(err)
	}
	return hall{c}
}

func (h hall) body(at court.Point) image.Rectangle {
	feet, metre := h.Pixels(at), h.PixelsPerMetre(at)
	return image.Rect(round(feet.X-0.25*metre), round(feet.Y-1.6*metre), round(feet.X+0.25*metre), round(feet.Y))
}

// snapshot shows people in red over yellow, with their shadows.
func (h hall) snapshot(shift image.Point, people ...court.Point) Snapshot {
	s := Snapshot{image.NewRGBA(image.Rect(0, 0, 320, 180)), shift}
	fill := func(r image.Rectangle, c color.RGBA) {
		draw.Draw(s.RGBA, r.Add(shift), image.NewUniform(c), image.Point{}, draw.Src)
	}
	fill(s.Rect.Sub(shift), mat)
	for _, at := range people {
		b := h.body(at)
		fill(image.Rect(b.Min.X-10, b.Max.Y-4, b.Max.X+10, b.Max.Y+6), shade)
		fill(b, yellow)
		b.Max.Y -= b.Dy() / 2
		fill(b, red)
	}
	return s
}

func TestFind(t *testing.T) {
	t.Parallel()
	h := newHall(t)
	near, far, judge, waiting := court.Point{X: 1, Y: 11}, court.Point{X: 4, Y: 2}, court.Point{X: 7.6, Y: 7}, court.Point{X: 5, Y: 11}
	var background Background
	background.Learn([]Snapshot{h.snapshot(image.Point{}, waiting)}, 1)

	shift := image.Pt(5, -3)
	people, err := NewFinder(&background, h.Court, nil).Find(h.snapshot(shift, far, near, judge))
	if err != nil || len(people) != 2 {
		t.Fatalf("found %d people (error: %v), want neither the judge nor the one who has left", len(people), err)
	}
	for i, at := range []court.Point{near, far} {
		if want := h.body(at).Add(shift); people[i].Box != want {
			t.Errorf("box %d = %v, want %v", i, people[i].Box, want)
		}
		shirt, shorts := people[i].Signature[2*scan.Columns], people[i].Signature[7*scan.Columns+2]
		if shirt != (scan.Cell{H: 0, S: 255, V: 200, Seen: true}) || shorts != (scan.Cell{H: 30, S: 255, V: 200, Seen: true}) {
			t.Errorf("person %d wears %v and %v", i, shirt, shorts)
		}
	}
}

func TestWhoWaitsLongIsNotScenery(t *testing.T) {
	t.Parallel()
	h := newHall(t)
	var snapshots []Snapshot
	for i := range 40 {
		snapshots = append(snapshots, h.snapshot(image.Point{}, court.Point{X: 0.5 * float64(max(0, i-28)), Y: 11}))
	}
	var background Background
	background.Learn(snapshots, 1)
	if people, err := NewFinder(&background, h.Court, nil).Find(snapshots[0]); err != nil || len(people) != 1 {
		t.Errorf("found %d people (error: %v)", len(people), err)
	}
}
