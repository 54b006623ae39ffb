package camera

import (
	"math"
	"math/cmplx"
	"slices"
)

const (
	minPatches   = 4
	coarseFactor = 4
	searchReach  = 6 // coarse pixels: 7% of the width from one frame to the next
)

// A keyFrame is the frame that later ones are measured against.
type keyFrame struct {
	picture, coarse plane
	patches         []patch

	matches []match   // scratch
	numbers []float64 // scratch
}

// A match is a patch that was found: where it was, from the picture's middle, and how it moved.
type match struct{ from, shift complex128 }

func newKeyFrame(img plane) *keyFrame {
	k := &keyFrame{patches: pickPatches(img)}
	k.picture.reduce(img, 1)
	k.coarse.reduce(img, coarseFactor)
	return k
}

// search returns the shift of img to the nearest pixel, looking far around a guess.
func (k *keyFrame) search(img, coarse plane, guess complex128) complex128 {
	x, y := bestShift(k.coarse, coarse, int(real(guess)/coarseFactor), int(imag(guess)/coarseFactor), searchReach, 3)
	x, y = bestShift(k.picture, img, x*coarseFactor, y*coarseFactor, coarseFactor/2, 7)
	return complex(float64(x), float64(y))
}

// locate returns the pose of img, given nearly the right one, and the share of
// the patches that agree on it.
func (k *keyFrame) locate(img plane, guess pose) (pose, float64) {
	middle := complex(float64(img.width-patchSide)/2, float64(img.height-patchSide)/2)
	sought := 0
	k.matches = k.matches[:0]
	for i := range k.patches {
		p := &k.patches[i]
		from := complex(float64(p.x), float64(p.y)) - middle
		if shift := guess.move(from) - from; p.inside(img, shift) {
			sought++
			if shift, ok := p.track(img, shift); ok {
				k.matches = append(k.matches, match{from, shift})
			}
		}
	}
	if len(k.matches) < minPatches {
		return guess, 0
	}
	found, agreed := k.consensus(guess.turn)
	return found, float64(agreed) / float64(sought)
}

// consensus starts from the median shift, and refits to the better matches a few times.
func (k *keyFrame) consensus(turn complex128) (p pose, agreed int) {
	const (
		rounds    = 3
		precision = 0.05 // pixels: nothing closer is an outlier
		maxMiss   = 1.0  // pixels: lenses and parallax explain no more
	)
	p = pose{turn: turn, shift: complex(
		k.median(func(m match) float64 { return real(m.shift - turn*m.from) }),
		k.median(func(m match) float64 { return imag(m.shift - turn*m.from) }))}
	miss := func(m match) float64 { return math.Sqrt(squared(p.move(m.from) - m.from - m.shift)) }
	for range rounds {
		limit := max(2*k.median(miss), precision)
		var n, from, shift, product, spread complex128
		for _, m := range k.matches {
			if miss(m) <= limit {
				n, from, shift = n+1, from+m.from, shift+m.shift
				product, spread = product+m.shift*cmplx.Conj(m.from), spread+m.from*cmplx.Conj(m.from)
			}
		}
		p.turn = (product - shift*cmplx.Conj(from)/n) / (spread - from*cmplx.Conj(from)/n)
		p.shift = (shift - p.turn*from) / n
	}
	for _, m := range k.matches {
		if miss(m) < maxMiss {
			agreed++
		}
	}
	return p, agreed
}

func (k *keyFrame) median(of func(match) float64) float64 {
	k.numbers = k.numbers[:0]
	for _, m := range k.matches {
		k.numbers = append(k.numbers, of(m))
	}
	slices.Sort(k.numbers)
	return k.numbers[len(k.numbers)/2]
}
