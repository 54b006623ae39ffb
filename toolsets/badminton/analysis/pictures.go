package analysis

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"slices"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"toolq/toolsets"
	"toolq/toolsets/badminton/identity"
	"toolq/toolsets/badminton/scan"
)

var (
	floor  = color.RGBA{24, 38, 48, 255}
	chalk  = color.RGBA{235, 240, 240, 255}
	marker = color.RGBA{255, 220, 0, 255}
)

// LineUp draws each player, framed and numbered, from the still at their AtSec.
func LineUp(players []identity.Player, stills []image.Image) (toolsets.Picture, error) {
	const width, height, caption, columns = 240, 280, 40, 4

	if len(stills) != len(players) {
		return toolsets.Picture{}, fmt.Errorf("there are %d stills for %d players", len(stills), len(players))
	}
	sheet := image.NewRGBA(image.Rect(0, 0, width*min(columns, len(players)), (height+caption)*((len(players)+columns-1)/columns)))
	fill(sheet, sheet.Bounds(), floor)
	for i, p := range players {
		tile := image.Rect(0, 0, width, height).Add(image.Pt(i%columns*width, i/columns*(height+caption))).Inset(2)
		portrait(sheet, tile, stills[i], p.Box)
		write(sheet, image.Pt(tile.Min.X+6, tile.Max.Y), 3, marker, fmt.Sprint(p.Number))
		write(sheet, image.Pt(tile.Min.X+40, tile.Max.Y+8), 2, chalk, p.Side+", "+p.Shirt)
	}
	var out bytes.Buffer
	err := jpeg.Encode(&out, sheet, &jpeg.Options{Quality: 85})
	return toolsets.Picture{MediaType: "image/jpeg", Data: out.Bytes()}, err
}

// portrait fills a tile with the part of a still around a box, and frames the box.
func portrait(sheet *image.RGBA, tile image.Rectangle, still image.Image, box scan.Box) {
	const shareOfTile = 0.65

	w, h := max(1, box[2]-box[0]), max(1, box[3]-box[1])
	zoom := shareOfTile * min(float64(tile.Dx())/w, float64(tile.Dy())/h)
	around := func(x, y, w, h float64) image.Rectangle {
		return image.Rect(int(x-w/2), int(y-h/2), int(x+w/2), int(y+h/2))
	}
	crop := around(box[0]+w/2, box[1]+h/2, float64(tile.Dx())/zoom, float64(tile.Dy())/zoom).Add(still.Bounds().Min)
	seen := image.NewRGBA(crop) // black where the crop reaches beyond the still
	draw.Draw(seen, crop, still, crop.Min, draw.Src)
	draw.ApproxBiLinear.Scale(sheet, tile, seen, crop, draw.Over, nil)
	middle := tile.Min.Add(tile.Size().Div(2))
	frame(sheet, around(float64(middle.X), float64(middle.Y), w*zoom, h*zoom).Inset(-4), marker)
}

// HeatMap draws where the player stood, on their half of the court with the net at the top.
func (m *Movement) HeatMap() (toolsets.Picture, error) {
	const (
		perMetre = 50
		caption  = 24
		// The lines, in metres from the side line and from the net.
		singles, shortService, longService = 0.46, 1.98, halfLength - 0.76
	)
	pixel := func(x, y float64) image.Point { return image.Pt(int((x+surround)*perMetre), int(y*perMetre)+caption) }
	size := pixel(scan.CourtWidth+surround, halfLength+surround)
	picture := image.NewRGBA(image.Rectangle{Max: size.Add(image.Pt(0, caption))})
	fill(picture, picture.Bounds(), floor)

	var spots []image.Point
	for _, at := range m.spots {
		spots = append(spots, pixel(at[0], at[1]-halfLength))
	}
	glow(picture, image.Rectangle{Min: pixel(-surround, 0), Max: size}, spots, 0.3*perMetre)
	for _, r := range [][4]float64{
		{0, 0, scan.CourtWidth, halfLength},
		{singles, 0, scan.CourtWidth - singles, halfLength},
		{0, shortService, scan.CourtWidth, longService},
		{scan.CourtWidth / 2, shortService, scan.CourtWidth / 2, halfLength},
	} {
		frame(picture, image.Rectangle{Min: pixel(r[0], r[1]), Max: pixel(r[2], r[3])}.Inset(-1), chalk)
	}
	write(picture, image.Pt(size.X/2-10, 6), 1, chalk, "net")
	write(picture, image.Pt(8, size.Y+4), 1, chalk, fmt.Sprintf("%.0f s of play, %.0f m; brighter is longer", m.seconds, m.metres))

	var out bytes.Buffer
	err := png.Encode(&out, picture)
	return toolsets.Picture{MediaType: "image/png", Data: out.Bytes()}, err
}

// glow paints an area by how many spots lie near each pixel.
func glow(picture *image.RGBA, area image.Rectangle, spots []image.Point, sigma float64) {
	const shades = 24

	reach := int(3 * sigma)
	bell := make([]float64, 2*reach+1)
	for i := range bell {
		bell[i] = math.Exp(-float64((i-reach)*(i-reach)) / (2 * sigma * sigma))
	}
	heat := make([]float64, area.Dx()*area.Dy())
	for _, spot := range spots {
		near := image.Rect(-reach, -reach, reach+1, reach+1).Add(spot).Intersect(area)
		for y := near.Min.Y; y < near.Max.Y; y++ {
			for x := near.Min.X; x < near.Max.X; x++ {
				heat[(y-area.Min.Y)*area.Dx()+x-area.Min.X] += bell[y-spot.Y+reach] * bell[x-spot.X+reach]
			}
		}
	}
	hottest := max(1, slices.Max(heat))
	for i, h := range heat {
		// The root lets a place that was visited once still show.
		t := math.Floor(shades*math.Sqrt(h/hottest)) / shades
		rise := func(from uint8, start, end float64) uint8 {
			return from + uint8(float64(255-from)*min(1, max(0, (t-start)/(end-start))))
		}
		picture.SetRGBA(area.Min.X+i%area.Dx(), area.Min.Y+i/area.Dx(), color.RGBA{rise(floor.R, 0, 0.6), rise(floor.G, 0.35, 1.05), rise(floor.B, 0.8, 1.4), 255})
	}
}

func fill(picture *image.RGBA, r image.Rectangle, c color.RGBA) {
	draw.Draw(picture, r, image.NewUniform(c), image.Point{}, draw.Src)
}

// frame draws the edge of a rectangle, two pixels wide.
func frame(picture *image.RGBA, r image.Rectangle, c color.RGBA) {
	fill(picture, image.Rect(r.Min.X, r.Min.Y, r.Max.X, r.Min.Y+2), c)
	fill(picture, image.Rect(r.Min.X, r.Max.Y-2, r.Max.X, r.Max.Y), c)
	fill(picture, image.Rect(r.Min.X, r.Min.Y, r.Min.X+2, r.Max.Y), c)
	fill(picture, image.Rect(r.Max.X-2, r.Min.Y, r.Max.X, r.Max.Y), c)
}

// write draws enlarged text with its top left corner at a point.
func write(picture *image.RGBA, at image.Point, zoom int, c color.RGBA, text string) {
	face := basicfont.Face7x13
	small := image.NewRGBA(image.Rect(0, 0, face.Advance*len(text), face.Height))
	(&font.Drawer{Dst: small, Src: image.NewUniform(c), Face: face, Dot: fixed.P(0, face.Ascent)}).DrawString(text)
	draw.NearestNeighbor.Scale(picture, image.Rectangle{Min: at, Max: at.Add(small.Rect.Max.Mul(zoom))}, small, small.Rect, draw.Over, nil)
}
