package scan

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func TestASampleKeepsItsShape(t *testing.T) {
	t.Parallel()
	const text = `[12,[[1,2,3.5,4,0.9]],[{"r00c0":[20.5,200,180],"r09c2":[0,0,0]}],[160]]`
	var s Sample
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(s); err != nil || string(again) != text {
		t.Errorf("came back as %s (error: %v)", again, err)
	}
}

func TestBadSamples(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`[1,[],[]]`:                ErrSampleShape.Error(),
		`["one",[],[],[]]`:         "frame_index",
		`[1,[[1,2,3,4,1]],[],[9]]`: "1 boxes, 0 signatures",
		`[1,[[1,2,3,4,1]],[{"r03c1":[300,0,0]}],[9]]`: "cell r03c1",
	} {
		if err := json.Unmarshal([]byte(text), new(Sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

func TestAirspace(t *testing.T) {
	t.Parallel()
	rectangle, triangle := Airspace{{10, 10}, {0, 0}}, Airspace{{0, 0}, {10, 0}, {0, 10}}
	if !rectangle.Contains(Point{9, 9}) || rectangle.Contains(Point{11, 9}) || !triangle.Contains(Point{2, 2}) || triangle.Contains(Point{9, 9}) {
		t.Error("a point is on the wrong side")
	}
	if err := errors.Join(rectangle.Validate(), triangle.Validate(), Airspace{}.Validate()); err != nil {
		t.Error(err)
	}
	for _, bad := range []Airspace{{{1, 1}}, {{1, 1}, {1, 9}}, {{0, 0}, {1, 1}, {2, 2}}, make(Airspace, MaxAirspace+1)} {
		if bad.Validate() == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
	picture := Video{Width: 640, Height: 360}
	if err := errors.Join(Airspace{{900, 300}, {-50, -50}}.Fits(picture), rectangle.Fits(Video{}), Airspace{}.Fits(picture)); err != nil {
		t.Error(err)
	}
	for _, bad := range []Airspace{{{0.1, 0}, {0.9, 0.8}}, {{700, 0}, {1200, 300}}} {
		if bad.Fits(picture) == nil {
			t.Errorf("%v was accepted for %+v", bad, picture)
		}
	}
}
