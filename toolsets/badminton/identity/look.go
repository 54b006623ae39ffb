package identity

import (
	"cmp"
	"math"
	"slices"

	"toolq/toolsets/badminton/figure"
	"toolq/toolsets/badminton/scan"
)

// Floor is the least gap between two cells that counts as a difference.
const Floor = 0.02

// The share of hue, chroma and value in the gap between two cells.
const (
	hueShare    = 1.0 / 2.3
	chromaShare = 0.6 / 2.3
	valueShare  = 0.7 / 2.3
	// fullChroma is the chroma from which a cell counts as wholly coloured.
	fullChroma = 0.35
)

// chroma is how coloured a cell is, from 0 to 1. Unlike saturation it is small,
// and steady, in the dark.
func chroma(c scan.Cell) float64 { return float64(c.S) * float64(c.V) / (255 * 255) }

// cellGap is the difference between two colours, from 0 to under 1. Hue counts
// only as far as both are coloured.
func cellGap(a, b scan.Cell) float64 {
	turn := math.Abs(float64(a.H - b.H))
	coloured := min(1, min(chroma(a), chroma(b))/fullChroma)
	return hueShare*coloured*min(turn, 180-turn)/90 +
		chromaShare*math.Abs(chroma(a)-chroma(b)) +
		valueShare*math.Abs(float64(a.V-b.V))/255
}

// part names the part of the body that a cell lies on.
func part(cell int) string {
	return [scan.Rows]string{"head", "torso", "torso", "torso", "torso", "lower", "lower", "lower", "lower", "feet"}[cell/scan.Columns]
}

// weight says how much a cell tells about who is there. Shirt and shorts tell
// most. The head differs between front and back, and limbs move about.
func weight(cell int) float64 {
	row := [scan.Rows]float64{0.1, 0.3, 1, 1, 1, 1, 0.5, 0.5, 0.5, 0.5}[cell/scan.Columns]
	if cell%scan.Columns == scan.Columns/2 {
		return row
	}
	return 0.7 * row
}

// distance is the weighted root mean square of the gaps between two looks. It
// is infinite if they have no cell in common.
func distance(a, b *scan.Signature) float64 {
	var sum, total float64
	for i := range a {
		if a[i].Seen && b[i].Seen {
			gap := cellGap(a[i], b[i])
			sum, total = sum+weight(i)*gap*gap, total+weight(i)
		}
	}
	if total == 0 {
		return math.Inf(1)
	}
	return math.Sqrt(sum / total)
}

// lean says where a look lies between two people's, judged by the cells in
// which those differ: 0 is at the first and 1 at the second. It is one half if
// they cannot be told apart.
func lean(look, first, second *scan.Signature) float64 {
	var toFirst, toSecond float64
	for i := range look {
		if !look[i].Seen || !first[i].Seen || !second[i].Seen {
			continue
		}
		if gap := cellGap(first[i], second[i]); gap >= Floor {
			telling := weight(i) * gap * gap
			toFirst, toSecond = toFirst+telling*cellGap(look[i], first[i]), toSecond+telling*cellGap(look[i], second[i])
		}
	}
	if toFirst+toSecond == 0 {
		return 0.5
	}
	return toFirst / (toFirst + toSecond)
}

// Blank reports whether a signature has no cell.
func Blank(s *scan.Signature) bool { return *s == scan.Signature{} }

// typical returns the look that several sightings have in common.
func typical(looks []*scan.Signature) (out scan.Signature) {
	cells := make([]scan.Cell, 0, len(looks))
	for i := range out {
		cells = cells[:0]
		for _, look := range looks {
			if look[i].Seen {
				cells = append(cells, look[i])
			}
		}
		out[i] = typicalCell(cells)
	}
	return out
}

// typicalCell is the median colour, taken in the colour cone, where hues have no seam.
func typicalCell(cells []scan.Cell) scan.Cell {
	if len(cells) == 0 {
		return scan.Cell{}
	}
	xs, ys, values := make([]float64, len(cells)), make([]float64, len(cells)), make([]float64, len(cells))
	for i, c := range cells {
		sin, cos := math.Sincos(float64(c.H) * math.Pi / 90)
		xs[i], ys[i], values[i] = chroma(c)*cos, chroma(c)*sin, float64(c.V)
	}
	x, y, value := figure.Median(xs), figure.Median(ys), figure.Median(values)
	return scan.Cell{
		H:    float32(math.Mod(math.Round(math.Atan2(y, x)*90/math.Pi)+180, 180)),
		S:    float32(math.Round(min(255, math.Hypot(x, y)*255*255/max(1, value)))),
		V:    float32(math.Round(value)),
		Seen: true,
	}
}

// A Difference is a cell that tells one person from others.
type Difference struct {
	Where string `json:"where"`
	Part  string `json:"part"`
	// Gap is to the other person who is most alike in this cell.
	Gap          float64 `json:"gap"`
	TargetColour string  `json:"target_colour"`
	OtherColour  string  `json:"other_colour"`
}

// Differences returns the cells that a look has in common with any of the
// others, with the widest gap first.
func Differences(target *scan.Signature, others []scan.Signature) []Difference {
	var all []Difference
	for i, cell := range target {
		d := Difference{Where: scan.CellName(i), Part: part(i), Gap: math.Inf(1), TargetColour: colourName(cell)}
		for _, other := range others {
			if gap := cellGap(cell, other[i]); cell.Seen && other[i].Seen && gap < d.Gap {
				d.Gap, d.OtherColour = gap, colourName(other[i])
			}
		}
		if d.OtherColour != "" {
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b Difference) int { return cmp.Compare(b.Gap, a.Gap) })
	return all
}

// shirt names the colour of the middle of the torso.
func shirt(look *scan.Signature) string {
	const middle = scan.Columns / 2
	cells := []scan.Cell{look[2*scan.Columns+middle], look[3*scan.Columns+middle], look[4*scan.Columns+middle]}
	return colourName(typicalCell(slices.DeleteFunc(cells, func(c scan.Cell) bool { return !c.Seen })))
}

func colourName(c scan.Cell) string {
	grey := chroma(c) < 0.12 || c.S < 50
	switch {
	case !c.Seen:
		return "unknown"
	case grey && c.V < 70:
		return "black"
	case grey && c.V < 170:
		return "grey"
	case grey:
		return "white"
	case c.H < 8 || c.H >= 168:
		return "red"
	case c.H < 21:
		return "orange"
	case c.H < 35:
		return "yellow"
	case c.H < 88:
		return "green"
	case c.H < 128:
		return "blue"
	case c.H < 150:
		return "purple"
	}
	return "pink"
}
