package court_test

import (
	"testing"

	"toolq/consumers/vision/court"
)

func TestVerifyAndRefineFollowAShiftedCourt(t *testing.T) {
	t.Parallel()
	for seed := range 3 * *effort {
		d := newDice(seed)
		o := d.hall()
		c, err := court.Find(d.degrade(rendered(t, o, 0)).Image)
		if err != nil {
			continue
		}
		later := d.degrade(rendered(t, o, 100))
		if !c.Verify(later.Image) {
			t.Errorf("seed %d: the court is not verified once the players have moved", seed)
		}
		width := float64(later.Width)
		for _, by := range []court.Point{{X: 0.015}, {Y: -0.01}, {X: -0.008, Y: 0.018}} {
			off := c.Shifted(by.X*width, by.Y*width)
			if off.Verify(later.Image) {
				t.Errorf("seed %d: verified although off by %v", seed, by)
			}
			if got, err := off.Refine(later.Image); err != nil || later.miss(got) > 0.003 {
				t.Errorf("seed %d: refining from %v ends %.4f off: %v", seed, by, later.miss(got), err)
			}
		}
	}
}

func TestVerifyAndRefineNoticeAnotherView(t *testing.T) {
	t.Parallel()
	c, err := court.Find(rendered(t, small(), 0).Image)
	if err != nil {
		t.Fatal(err)
	}
	d, tennis, other := newDice(1), small(), small()
	tennis.Tennis, other.Camera = true, d.hall().Camera
	for name, img := range map[string]court.Image{
		"tennis":         rendered(t, tennis, 0).Image,
		"another camera": rendered(t, other, 0).Image,
		"noise":          painted(t, func(court.Point) bool { return d.IntN(2) == 0 }),
		"bare":           painted(t, func(court.Point) bool { return false }),
	} {
		if _, err := c.Refine(img); err == nil || c.Verify(img) {
			t.Errorf("%s: Refine gave %v and Verify %v", name, err, c.Verify(img))
		}
	}
}
