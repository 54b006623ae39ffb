// Package court finds a badminton court in a picture, and maps between its
// pixels and metres on the floor.
//
// Metres run from the far left corner as the camera sees it: X to the right,
// up to [Width], and Y towards the camera, up to [Length]. The net stands at
// Y = Length/2. Pixel (0, 0) is the centre of the top left pixel.
//
// [Find] traces thin bright strokes, tries the court's pattern on
// quadrilaterals of them, fits the best few by least squares, and accepts the
// winner only if the lines that make it a badminton court are really there.
// [Court.Verify] and [Court.Refine] follow a known court at a fraction of the
// cost.
//
// The lines must be lighter than the floor and straight in the picture, and
// the picture must be upright.
package court

import (
	"errors"
	"math"
)

// The doubles court's size in metres, to the outer edges of its lines.
const (
	Width  = 6.10
	Length = 13.40
)

// A Point is a place in pixels or in metres.
type Point struct{ X, Y float64 }

// Distance returns how far p is from q.
func (p Point) Distance(q Point) float64 { return p.sub(q).norm() }

func (p Point) add(q Point) Point     { return Point{p.X + q.X, p.Y + q.Y} }
func (p Point) sub(q Point) Point     { return Point{p.X - q.X, p.Y - q.Y} }
func (p Point) mul(k float64) Point   { return Point{p.X * k, p.Y * k} }
func (p Point) dot(q Point) float64   { return p.X*q.X + p.Y*q.Y }
func (p Point) cross(q Point) float64 { return p.X*q.Y - p.Y*q.X }
func (p Point) norm() float64         { return math.Sqrt(p.dot(p)) }

// towards returns the point that lies share t of the way from p to q.
func (p Point) towards(q Point, t float64) Point { return p.add(q.sub(p).mul(t)) }

// Corners are the pixels where the middles of the outer lines cross. They may
// lie outside the picture.
type Corners struct{ FarLeft, FarRight, NearRight, NearLeft Point }

// Points lists the corners clockwise from the far left.
func (c Corners) Points() [4]Point { return [4]Point{c.FarLeft, c.FarRight, c.NearRight, c.NearLeft} }

// Distance returns the mean distance between the corners of c and d.
func (c Corners) Distance(d Corners) float64 {
	var sum float64
	for i, p := range c.Points() {
		sum += p.Distance(d.Points()[i])
	}
	return sum / 4
}

// A Court is a court's place in a picture. Get one from [Find] or [New].
type Court struct {
	Corners Corners
	// Confidence is the share, 0 to 1, of the lines inside the picture that
	// were seen where the fit puts them.
	Confidence float64
	// Visible is the share, 0 to 1, of the floor that lies inside the picture.
	Visible float64

	toPixels, toMetres homography
}

// New returns the court that has the given corners, fully trusted.
func New(corners Corners) (Court, error) {
	p := corners.Points()
	for i := range p {
		if turn := p[(i+1)%4].sub(p[i]).cross(p[(i+2)%4].sub(p[i])); !(turn > 0) || math.IsInf(turn, 0) {
			return Court{}, errors.New("the corners do not go clockwise around a convex figure")
		}
	}
	c := Court{Confidence: 1, Visible: 1}
	return c.placed(fromSquare(p).times(fromSquare(badminton().corners()).inverse())), nil
}

// placed returns c with another mapping from metres to pixels.
func (c Court) placed(h homography) Court {
	m := badminton().corners()
	c.Corners = Corners{h.apply(m[0]), h.apply(m[1]), h.apply(m[2]), h.apply(m[3])}
	c.toPixels, c.toMetres = h, h.inverse()
	return c
}

// Pixels returns where a point of the floor appears.
func (c Court) Pixels(metres Point) Point { return c.toPixels.apply(metres) }

// Metres returns the point of the floor that a pixel shows. A pixel above the
// horizon shows none, and gives a point very far away in its direction.
func (c Court) Metres(pixel Point) Point { return c.toMetres.apply(pixel) }

// PixelsPerMetre returns the picture's scale at a point of the floor, in the
// direction that is not foreshortened. It is also about the scale of a person
// who stands there.
func (c Court) PixelsPerMetre(metres Point) float64 {
	most, _ := stretch(c.toPixels.slopes(metres))
	return most
}

// Homography returns the matrix, row by row, that takes metres to pixels.
func (c Court) Homography() [9]float64 { return c.toPixels }

// Scaled returns the court in a picture that was resized by the given factors.
func (c Court) Scaled(x, y float64) Court {
	return c.placed(homography{x, 0, (x - 1) / 2, 0, y, (y - 1) / 2, 0, 0, 1}.times(c.toPixels))
}

// Shifted returns the court in a picture whose content moved by so many pixels.
func (c Court) Shifted(x, y float64) Court {
	return c.placed(homography{1, 0, x, 0, 1, y, 0, 0, 1}.times(c.toPixels))
}
