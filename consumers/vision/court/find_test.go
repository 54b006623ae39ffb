package court_test

import (
	"fmt"
	"testing"

	"toolq/consumers/vision/court"
)

func TestFindsCourtsFromRandomCameras(t *testing.T) {
	t.Parallel()
	var whole, cropped tally
	for seed := range 10 * *effort {
		d := newDice(seed)
		p, n := d.degrade(rendered(t, d.hall(), d.IntN(150))), &cropped
		if p.whole() {
			n = &whole
		}
		n.add(t, fmt.Sprint("seed", seed), p)
	}
	whole.demand(t, 0.9, 0.01)
	cropped.demand(t, 0.5, 0.05)
}

func TestRefusesTennisCourtsFromRandomCameras(t *testing.T) {
	t.Parallel()
	for seed := range 4 * *effort {
		d := newDice(seed)
		o := d.hall()
		o.Tennis = true
		if c, err := court.Find(d.degrade(rendered(t, o, 0)).Image); err == nil {
			t.Errorf("seed %d: found %+v", seed, c.Corners)
		}
	}
}
