package players

import (
	"image"
	"math"
	"slices"

	"toolq/toolsets/badminton/scan"
)

type rgb [3]uint8

// signature describes the person in a box by their own pixels, so that it does not change
// with the floor behind them. Each row of the grid is split into columns that hold equal
// numbers of those pixels, so that it changes little when they lean or lunge.
func (m *mask) signature(box image.Rectangle) scan.Signature {
	var (
		signature scan.Signature
		pixels    []rgb
	)
	box = box.Intersect(m.shared())
	for row := range scan.Rows {
		band := box
		band.Min.Y = box.Min.Y + box.Dy()*row/scan.Rows
		band.Max.Y = max(band.Min.Y+1, box.Min.Y+box.Dy()*(row+1)/scan.Rows)
		pixels = m.body(pixels, band)
		if len(pixels) == 0 {
			continue
		}
		for column := range scan.Columns {
			from := len(pixels) * column / scan.Columns
			to := max(from+1, len(pixels)*(column+1)/scan.Columns)
			signature[row*scan.Columns+column] = hsv(medianColour(pixels[from:to]))
		}
	}
	return signature
}

// body lists, from left to right, the pixels of a band that are surely the person's: those
// away from the outline, where colours blend. Failing that it takes all that are marked,
// and failing that the middle of the band, where the person looks like the scene.
func (m *mask) body(pixels []rgb, band image.Rectangle) []rgb {
	third := band.Dx() / 3
	for _, belongs := range [...]func(x, y int) bool{
		func(x, y int) bool { return m.at(x, y) && m.at(x-1, y) && m.at(x+1, y) },
		m.at,
		func(x, _ int) bool { return x >= band.Min.X+third && x < band.Max.X-third },
	} {
		pixels = pixels[:0]
		for x := band.Min.X; x < band.Max.X; x++ {
			for y := band.Min.Y; y < band.Max.Y; y++ {
				if belongs(x, y) {
					pixels = append(pixels, rgb(m.seen(x, y)))
				}
			}
		}
		if len(pixels) >= 2*scan.Columns {
			break
		}
	}
	return pixels
}

// medianColour ignores a number or a stripe on a shirt, as a mean would not.
func medianColour(pixels []rgb) (median rgb) {
	for c := range median {
		slices.SortFunc(pixels, func(a, b rgb) int { return int(a[c]) - int(b[c]) })
		median[c] = pixels[len(pixels)/2][c]
	}
	return median
}

// hsv converts to whole numbers on OpenCV's scales.
func hsv(colour rgb) scan.Cell {
	r, g, b := float64(colour[0]), float64(colour[1]), float64(colour[2])
	value := max(r, g, b)
	chroma := value - min(r, g, b)
	var sixths float64
	switch {
	case chroma == 0:
		return scan.Cell{V: float32(value), Seen: true}
	case value == r:
		sixths = 6 + (g-b)/chroma
	case value == g:
		sixths = 2 + (b-r)/chroma
	default:
		sixths = 4 + (r-g)/chroma
	}
	return scan.Cell{H: float32(round(30*sixths) % 180), S: float32(math.Round(255 * chroma / value)), V: float32(value), Seen: true}
}
