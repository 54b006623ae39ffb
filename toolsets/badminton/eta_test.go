package badminton

import (
	"strings"
	"testing"

	"toolq/toolsets/badminton/scan"
)

func TestAnEstimateGoesByScansOfLikeSize(t *testing.T) {
	minute := megapixels(scan.Video{FPS: 30, Width: 1280, Height: 720}, 60)
	if eta, basis := estimate(nil, minute); eta != 12 || !strings.HasPrefix(basis, "assumed") {
		t.Errorf("with no history: %v, %s", eta, basis)
	}
	// Short scans are slow for their size, and one long scan shared its machine.
	past := []timing{{10, 1}, {10, 1}, {10, 1}, {10, 1}, {1000, 10}, {1000, 90}, {2000, 20}, {500, 5}, {4000, 40}, {0, 3}}
	for size, want := range map[float64]float64{20: 2, 3000: 30} {
		if eta, basis := estimate(past, size); eta != want || !strings.HasPrefix(basis, "measured") {
			t.Errorf("%v megapixels: %v, %s; want %v", size, eta, basis, want)
		}
	}
}
