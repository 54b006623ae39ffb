package vision

import (
	"encoding/json"
	"testing"

	"toolq/consumers/vision/players"
	"toolq/toolsets/badminton/scan"
)

func TestALongVideoIsSampledEvenlyWithinTheLimit(t *testing.T) {
	t.Parallel()
	s := sampler{stride: 1, limit: 100}
	for i := range 1000 {
		if sec := float64(i) * snapshotGap; s.wants(sec) {
			s.add(sample{sec: sec, people: make([]players.Person, 2)})
		}
	}
	if n := len(s.samples); n > 50 || n < 25 {
		t.Fatalf("%d samples of two people, for a limit of 100", n)
	}
	for i, kept := range s.samples {
		if round(kept.sec/s.every()) != i {
			t.Fatalf("sample %d is at %v s, and they should be %v s apart", i, kept.sec, s.every())
		}
	}
}

func TestTheLargestResultFitsInAJob(t *testing.T) {
	t.Parallel()
	const resultLimit, lastFrame = 16 << 20, scan.MaxSeconds * 240
	person := scan.Person{Box: scan.Box{4000, 4000, 4000, 4000, 0.99}, Height: 4000}
	for i := range person.Signature {
		person.Signature[i] = scan.Cell{H: 179, S: 255, V: 255, Seen: true}
	}
	size := func(v any) int {
		data, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		return len(data) + len(",")
	}
	total := scan.MaxSightings*size(scan.Sample{Frame: lastFrame, People: []scan.Person{person}}) +
		maxTrackPoints*size(scan.TrackPoint{lastFrame, 4000, 4000}) +
		scan.MaxSeconds/minRallySec*size(scan.Rally{StartSec: 7199.99, EndSec: 7199.99, Confidence: 0.99, Density: 0.99, LongestGapSec: 0.99})
	if total > resultLimit {
		t.Errorf("a result can take %d bytes", total)
	}
}
