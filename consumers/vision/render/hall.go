package render

import (
	"image"
	"image/color"
	"math"

	"toolq/consumers/vision/court"
)

const (
	paintWidth  = 0.04
	matMargin   = 0.7 // metres of mat around the court
	hallMargin  = 3.2 // metres from the court to the boards
	boardHeight = 1.0
)

// A stripe is a painted rectangle of floor.
type stripe struct{ left, far, right, near float64 }

// stripes returns the painted lines. They follow the Laws, not package court,
// so that each checks the other.
func stripes(tennis bool) (all []stripe) {
	const w, l, p = court.Width, court.Length, paintWidth
	quarter := []stripe{
		{0, 0, p, l / 2}, {0.46, 0, 0.46 + p, l / 2}, {(w - p) / 2, 0, w / 2, 4.72},
		{0, 0, w / 2, p}, {0, 0.76, w / 2, 0.76 + p}, {0, 4.72 - p, w / 2, 4.72},
	}
	if tennis {
		const singles, service = w * 1.37 / 10.97, l * 5.485 / 23.77
		quarter = []stripe{
			{0, 0, p, l / 2}, {singles, 0, singles + p, l / 2}, {(w - p) / 2, service, w / 2, l / 2},
			{0, 0, w / 2, p}, {singles, service, w / 2, service + p},
		}
	}
	for _, s := range quarter {
		all = append(all, s,
			stripe{w - s.right, s.far, w - s.left, s.near},
			stripe{s.left, l - s.near, s.right, l - s.far},
			stripe{w - s.right, l - s.near, w - s.left, l - s.far})
	}
	return all
}

// covers returns the share of a pixel's footprint that lies in s.
func (s *stripe) covers(foot *stripe) float64 {
	if foot.right <= s.left || foot.left >= s.right || foot.near <= s.far || foot.far >= s.near {
		return 0
	}
	return (min(s.right, foot.right) - max(s.left, foot.left)) / (foot.right - foot.left) *
		(min(s.near, foot.near) - max(s.far, foot.far)) / (foot.near - foot.far)
}

// A hall is the floor, the boards around it and the stands behind them.
type hall struct {
	options *Options
	lens    *lens
	stripes []stripe
}

// paint casts a ray through every pixel.
func (h *hall) paint() *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, h.options.Width, h.options.Height))
	eye := h.lens.eye
	for y := range h.options.Height {
		for x := range h.options.Width {
			ray := h.lens.ray(x, y)
			toSide, toEnd := leave(eye.X, ray.X, court.Width), leave(eye.Y, ray.Y, court.Length)
			depth := min(toSide, toEnd)
			p, blur := eye.add(ray.mul(depth)), depth/h.lens.focal
			along := p.X
			if toSide < toEnd {
				along = p.Y
			}
			c := h.wall(along, p.Z)
			if onFloor := min(0.5-p.Z/blur, 1); onFloor > 0 && ray.Z < 0 {
				c = mix(c, h.floor(ray), onFloor)
			}
			img.SetRGBA(x, y, c)
		}
	}
	return img
}

// leave returns the depth at which a ray passes the boards along one axis.
func leave(from, direction, size float64) float64 {
	if direction > 0 {
		return (size + hallMargin - from) / direction
	}
	return (from + hallMargin) / math.Abs(direction)
}

func (h *hall) floor(ray Vec) color.RGBA {
	l := h.lens
	depth := -l.eye.Z / ray.Z
	p := l.eye.add(ray.mul(depth))
	// How far the point moves for half a pixel each way gives the footprint.
	u, v := l.right.sub(ray.mul(l.right.Z/ray.Z)), l.down.sub(ray.mul(l.down.Z/ray.Z))
	k := 0.6 * depth / l.focal
	dx, dy := k*math.Sqrt(u.X*u.X+v.X*v.X), k*math.Sqrt(u.Y*u.Y+v.Y*v.Y)
	foot := stripe{p.X - dx, p.Y - dy, p.X + dx, p.Y + dy}

	mat := stripe{-matMargin, -matMargin, court.Width + matMargin, court.Length + matMargin}
	onMat := mat.covers(&foot)
	c := mix(h.options.Surround, h.options.Mat, onMat)
	if onMat > 0 {
		var painted float64
		for i := range h.stripes {
			painted += h.stripes[i].covers(&foot)
		}
		c = mix(c, h.options.Lines, min(painted, 1))
	}
	off := p.sub(Vec{court.Width / 2, netY, 0})
	return mix(c, rgb(0, 0, 0), min(off.dot(off)/400, 0.5)) // the lights are over the net
}

// wall returns the colour at a height on the boards or, above them, in the stands.
func (h *hall) wall(along, up float64) color.RGBA {
	dark := rgb(16, 19, 30)
	if up < boardHeight {
		const panel, letter = 2.5, 0.125 // metres
		number := math.Floor(along / panel)
		c := mix(h.tint(number, 0), dark, 0.25)
		if x := along/panel - number; x > 0.2 && x < 0.8 && up > 0.375 && up < 0.75 && h.noise(along/letter, up/letter) > 0.45 {
			c = mix(c, rgb(255, 255, 255), 0.7)
		}
		return c
	}
	const seat, tier = 0.55, 0.7 // metres
	row := math.Floor((up - boardHeight) / tier)
	column := math.Floor(along/seat + row/2)
	if h.noise(column, row+100) < 0.3 {
		return dark
	}
	x, y := (along/seat+row/2-column-0.5)*seat, up-boardHeight-row*tier-0.1*h.noise(column, row+200)
	light := 0.5 / (1 + 0.45*row)
	const edge = 0.03 // the stands are out of focus
	if head := (0.1 - math.Sqrt(x*x+(y-0.48)*(y-0.48))) / edge; head > 0 {
		return mix(dark, rgb(214, 164, 126), light*min(head, 1))
	}
	return mix(dark, h.tint(column, row+1), light*min(max((0.22-math.Sqrt(x*x+(y-0.16)*(y-0.16)))/edge, 0), 1))
}

func (h *hall) tint(x, y float64) color.RGBA {
	tints := [...]color.RGBA{rgb(190, 45, 60), rgb(40, 90, 190), rgb(20, 140, 150), rgb(110, 60, 160), rgb(215, 120, 40)}
	return tints[int(h.noise(x, y+300)*float64(len(tints)))]
}

// noise returns a number in [0, 1) that is fixed for each unit square.
func (h *hall) noise(x, y float64) float64 {
	n := (uint64(int64(math.Floor(x)))<<20 + uint64(int64(y)) + h.options.Seed<<40) * 0x9e3779b97f4a7c15
	n = (n ^ n>>29) * 0xbf58476d1ce4e5b9
	return float64(n>>40) / (1 << 24)
}

// netRods returns the net with its tape and posts.
func netRods() (rods []rod) {
	const left, right, bottom, mesh = paintWidth / 2, court.Width - paintWidth/2, netHeight - 0.76, 0.095
	cord := color.RGBA{12, 12, 16, 110}
	add := func(x0, z0, x1, z1, radius float64, c color.RGBA) {
		rods = append(rods, rod{ball{Vec{x0, netY, z0}, radius}, ball{Vec{x1, netY, z1}, radius}, c})
	}
	for x := left; x < right; x += mesh {
		add(x, bottom, x, netHeight, 0.005, cord)
	}
	for z := bottom; z < netHeight; z += mesh {
		add(left, z, right, z, 0.005, cord)
	}
	add(left, netHeight-0.02, right, netHeight-0.02, 0.02, rgb(240, 240, 240))
	for _, x := range [...]float64{left, right} {
		add(x, 0, x, netHeight, 0.025, rgb(225, 175, 40))
		add(x, 0.06, x+math.Copysign(0.3, x-court.Width/2), 0.06, 0.08, rgb(190, 145, 30))
	}
	return rods
}

func mix(a, b color.RGBA, t float64) color.RGBA {
	k := int(t * 256)
	blend := func(a, b uint8) uint8 { return uint8((int(a)*(256-k) + int(b)*k + 128) >> 8) }
	return color.RGBA{blend(a.R, b.R), blend(a.G, b.G), blend(a.B, b.B), blend(a.A, b.A)}
}
