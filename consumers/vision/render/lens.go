package render

import (
	"image"
	"math"
	"math/rand/v2"

	"toolq/consumers/vision/court"
)

// A Vec is a place or a direction in metres.
type Vec struct{ X, Y, Z float64 }

func (v Vec) add(w Vec) Vec                { return Vec{v.X + w.X, v.Y + w.Y, v.Z + w.Z} }
func (v Vec) sub(w Vec) Vec                { return Vec{v.X - w.X, v.Y - w.Y, v.Z - w.Z} }
func (v Vec) mul(k float64) Vec            { return Vec{v.X * k, v.Y * k, v.Z * k} }
func (v Vec) dot(w Vec) float64            { return v.X*w.X + v.Y*w.Y + v.Z*w.Z }
func (v Vec) norm() float64                { return math.Sqrt(v.dot(v)) }
func (v Vec) unit() Vec                    { return v.mul(1 / v.norm()) }
func (v Vec) flat() Vec                    { return Vec{v.X, v.Y, 0} }
func (v Vec) towards(w Vec, t float64) Vec { return v.add(w.sub(v).mul(t)) }

// A Camera is a pinhole camera in the hall.
type Camera struct {
	Position, Target Vec
	FieldOfView      float64 // across the picture's width, in degrees
	Roll             float64 // in degrees
}

// broadcast returns television's view: raised, behind the near baseline.
func broadcast() Camera {
	return Camera{Position: Vec{court.Width / 2, 27, 7}, Target: Vec{court.Width / 2, 6, 0.9}, FieldOfView: 44}
}

// A lens projects the hall into a picture.
type lens struct {
	eye, forward, right, down Vec
	focal                     float64 // in pixels
	middle                    court.Point
}

func newLens(c Camera, width, height int) lens {
	const degree = math.Pi / 180
	forward := c.Target.sub(c.Position).unit()
	right := Vec{-forward.Y, forward.X, 0}.unit()
	down := forward.mul(forward.Z).sub(Vec{Z: 1}).unit()
	sin, cos := math.Sincos(c.Roll * degree)
	return lens{
		eye: c.Position, forward: forward,
		right:  right.mul(cos).add(down.mul(sin)),
		down:   down.mul(cos).sub(right.mul(sin)),
		focal:  float64(width) / 2 / math.Tan(c.FieldOfView*degree/2),
		middle: court.Point{X: float64(width-1) / 2, Y: float64(height-1) / 2},
	}
}

func (l lens) shifted(by court.Point) lens {
	l.middle = court.Point{X: l.middle.X + by.X, Y: l.middle.Y + by.Y}
	return l
}

// nearest is the least depth, in metres, at which anything is drawn.
const nearest = 0.1

func (l *lens) depth(p Vec) float64 { return p.sub(l.eye).dot(l.forward) }

// scale returns the pixels to a metre at p.
func (l *lens) scale(p Vec) float64 { return l.focal / max(l.depth(p), nearest) }

func (l *lens) pixel(p Vec) court.Point {
	d, k := p.sub(l.eye), l.scale(p)
	return court.Point{X: l.middle.X + k*d.dot(l.right), Y: l.middle.Y + k*d.dot(l.down)}
}

// ray returns the direction that a pixel looks in, one metre deep.
func (l *lens) ray(x, y int) Vec {
	return l.forward.add(l.right.mul((float64(x) - l.middle.X) / l.focal)).add(l.down.mul((float64(y) - l.middle.Y) / l.focal))
}

// bounds returns the pixels that rods can cover.
func (l *lens) bounds(rods []rod) (box image.Rectangle) {
	for _, r := range rods {
		for _, end := range [...]ball{r.from, r.to} {
			p, radius := l.pixel(end.at), end.radius*l.scale(end.at)
			box = box.Union(image.Rect(int(math.Floor(p.X-radius)), int(math.Floor(p.Y-radius)), int(math.Ceil(p.X+radius))+1, int(math.Ceil(p.Y+radius))+1))
		}
	}
	return box
}

// A sway is the movement of a hand: a few waves, from a slow swing to a tremor.
type sway [4]struct{ hertz, phaseX, phaseY float64 }

func newSway(rng *rand.Rand) (s sway) {
	for i := range s {
		s[i].hertz = (0.4 + 0.2*rng.Float64()) * math.Pow(2.3, float64(i))
		s[i].phaseX, s[i].phaseY = rng.Float64(), rng.Float64()
	}
	return s
}

// at returns an offset whose root mean square over time is 1.
func (s *sway) at(t float64) (x, y float64) {
	size := 1 / math.Sqrt(float64(len(s)))
	for _, wave := range s {
		x += size * math.Sin(2*math.Pi*(wave.hertz*t+wave.phaseX))
		y += size * math.Sin(2*math.Pi*(wave.hertz*t+wave.phaseY))
	}
	return x, y
}
