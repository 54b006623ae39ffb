package court

import (
	"errors"
	"fmt"
	"image"
	"image/draw"
	"slices"
)

// An Image is a view of 8-bit pixels, as OpenCV lays them out. This package
// neither changes nor keeps them.
type Image struct {
	Pix           []byte
	Width, Height int
	Stride        int // bytes from one row to the next
	Channels      int // 1 for grey, 3 for blue, green and red
}

// FromImage copies a picture of the standard library.
func FromImage(src image.Image) Image {
	size := src.Bounds().Size()
	rgba := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(rgba, rgba.Rect, src, src.Bounds().Min, draw.Src)
	pix := make([]byte, 0, 3*size.X*size.Y)
	for p := range slices.Chunk(rgba.Pix, 4) {
		pix = append(pix, p[2], p[1], p[0])
	}
	return Image{pix, size.X, size.Y, 3 * size.X, 3}
}

func (m Image) check() error {
	switch {
	case m.Channels != 1 && m.Channels != 3:
		return fmt.Errorf("the picture has %d channels, not 1 or 3", m.Channels)
	case m.Width < 1 || m.Height < 1 || m.Stride < m.Width*m.Channels || len(m.Pix) < (m.Height-1)*m.Stride+m.Width*m.Channels:
		return fmt.Errorf("%d bytes with a stride of %d are no picture of %d x %d", len(m.Pix), m.Stride, m.Width, m.Height)
	}
	return nil
}

func (m Image) bounds() image.Rectangle { return image.Rect(0, 0, m.Width, m.Height) }

func (m Image) row(y int) []byte { return m.Pix[y*m.Stride:][:m.Width*m.Channels] }

func (m Image) crop(r image.Rectangle) Image {
	if r.Empty() {
		return newGrey(0, 0)
	}
	return Image{m.Pix[r.Min.Y*m.Stride+r.Min.X*m.Channels:], r.Dx(), r.Dy(), m.Stride, m.Channels}
}

func newGrey(width, height int) Image {
	return Image{make([]byte, width*height), width, height, width, 1}
}

func luma(bgr []byte) byte { return byte((29*uint(bgr[0]) + 150*uint(bgr[1]) + 77*uint(bgr[2])) >> 8) }

func (m Image) brightness(x, y int) int {
	pix := m.Pix[y*m.Stride+x*m.Channels:]
	if m.Channels == 1 {
		return int(pix[0])
	}
	return int(luma(pix))
}

// grey returns the picture's brightness.
func (m Image) grey() Image {
	if m.Channels == 1 {
		return m
	}
	out := newGrey(m.Width, m.Height)
	for y := range m.Height {
		src, dst := m.row(y), out.row(y)
		for x := range dst {
			dst[x] = luma(src[3*x : 3*x+3])
		}
	}
	return out
}

// halved returns a grey picture at half its size.
func (m Image) halved() Image {
	out := newGrey(m.Width/2, m.Height/2)
	for y := range out.Height {
		upper, lower, dst := m.row(2*y), m.row(2*y+1), out.row(y)
		for x := range dst {
			dst[x] = byte((uint(upper[2*x]) + uint(upper[2*x+1]) + uint(lower[2*x]) + uint(lower[2*x+1]) + 2) / 4)
		}
	}
	return out
}

// inverted returns the negative of a grey picture.
func (m Image) inverted() Image {
	out := newGrey(m.Width, m.Height)
	for y := range m.Height {
		dst := out.row(y)
		for x, v := range m.row(y) {
			dst[x] = ^v
		}
	}
	return out
}

// transposed returns a grey picture with its rows as columns.
func (m Image) transposed() Image {
	const band = 16 // rows that are read together, to stay in the cache
	out := newGrey(m.Height, m.Width)
	for top := 0; top < m.Height; top += band {
		for x := range m.Width {
			dst := out.Pix[x*out.Stride:][top:min(top+band, m.Height)]
			for i := range dst {
				dst[i] = m.Pix[(top+i)*m.Stride+x]
			}
		}
	}
	return out
}

// Median returns the median brightness of frames from a fixed camera. Three or
// five frames, a second or more apart, show the court without its players.
func Median(frames ...Image) (Image, error) {
	if len(frames) == 0 {
		return Image{}, errors.New("there are no frames to take a median of")
	}
	first := frames[0]
	greys := make([]Image, len(frames))
	for i, f := range frames {
		if err := f.check(); err != nil {
			return Image{}, err
		}
		if f.Width != first.Width || f.Height != first.Height {
			return Image{}, fmt.Errorf("frames of %d x %d and of %d x %d have no median", first.Width, first.Height, f.Width, f.Height)
		}
		greys[i] = f.grey()
	}
	out, rows := newGrey(first.Width, first.Height), newGrey(first.Width, len(frames))
	for y := range out.Height {
		for i, g := range greys {
			copy(rows.row(i), g.row(y))
		}
		// A selection sort of whole rows, as far as the middle, has no branches.
		for i := range len(frames)/2 + 1 {
			for j := i + 1; j < len(frames); j++ {
				low, high := rows.row(i), rows.row(j)
				for x := range low {
					a, b := int(low[x]), int(high[x])
					low[x], high[x] = byte(min(a, b)), byte(max(a, b))
				}
			}
		}
		copy(out.row(y), rows.row(len(frames)/2))
	}
	return out, nil
}
