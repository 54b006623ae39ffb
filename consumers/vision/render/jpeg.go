package render

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
)

const (
	jpegQuality = 82
	blockSize   = 16 // pixels on a side of the blocks that image/jpeg writes in colour
	maxTile     = 5  // blocks
)

// JPEG's markers, each of which follows a byte 0xff.
const (
	markFrame    = 0xc0
	markRestart  = 0xd0 // and the next seven, in turn
	markEnd      = 0xd9
	markScan     = 0xda
	markInterval = 0xdd
)

// A tiledEncoder encodes a series of pictures as JPEG, and spends time only on
// what changed. JPEG lets the coding restart after a fixed number of blocks,
// so the data of a small picture of that many blocks can stand as a tile of a
// large one.
type tiledEncoder struct {
	tiles    []tile
	interval int // blocks in a tile
	previous *image.RGBA
	header   []byte
	scratch  bytes.Buffer
}

type tile struct {
	area image.Rectangle
	data []byte
}

func newTiledEncoder(bounds image.Rectangle) *tiledEncoder {
	e := &tiledEncoder{interval: maxTile, previous: image.NewRGBA(bounds)}
	for across := (bounds.Dx() + blockSize - 1) / blockSize; across%e.interval != 0; {
		e.interval--
	}
	for y := 0; y < bounds.Dy(); y += blockSize {
		for x := 0; x < bounds.Dx(); x += e.interval * blockSize {
			e.tiles = append(e.tiles, tile{area: image.Rect(x, y, x+e.interval*blockSize, y+blockSize).Intersect(bounds)})
		}
	}
	return e
}

// encode appends img to out as a whole JPEG file.
func (e *tiledEncoder) encode(out []byte, img *image.RGBA) ([]byte, error) {
	for i := range e.tiles {
		t := &e.tiles[i]
		if changed := e.remember(img, t.area); !changed && t.data != nil {
			continue
		}
		e.scratch.Reset()
		if err := jpeg.Encode(&e.scratch, img.SubImage(t.area), &jpeg.Options{Quality: jpegQuality}); err != nil {
			return nil, err
		}
		file := e.scratch.Bytes()
		_, data := segment(file, markScan)
		t.data = append(t.data[:0], file[data:len(file)-2]...)
		if e.header == nil {
			e.header = e.widen(file[:data])
		}
	}
	out = append(out, e.header...)
	for i, t := range e.tiles {
		out = append(append(out, t.data...), 0xff, markRestart+byte(i%8))
	}
	out[len(out)-1] = markEnd
	return out, nil
}

// remember keeps an area of img, and reports whether it differs from the last picture's.
func (e *tiledEncoder) remember(img *image.RGBA, area image.Rectangle) (changed bool) {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		from, to := img.PixOffset(area.Min.X, y), img.PixOffset(area.Max.X, y)
		if !bytes.Equal(img.Pix[from:to], e.previous.Pix[from:to]) {
			copy(e.previous.Pix[from:to], img.Pix[from:to])
			changed = true
		}
	}
	return changed
}

// widen turns a tile's header into the whole picture's.
func (e *tiledEncoder) widen(header []byte) []byte {
	scan, _ := segment(header, markScan)
	out := append(bytes.Clone(header[:scan]), 0xff, markInterval, 0, 4, 0, byte(e.interval))
	frame, _ := segment(out, markFrame)
	binary.BigEndian.PutUint16(out[frame+5:], uint16(e.previous.Rect.Dy()))
	binary.BigEndian.PutUint16(out[frame+7:], uint16(e.previous.Rect.Dx()))
	return append(out, header[scan:]...)
}

// segment finds a segment that image/jpeg always writes.
func segment(file []byte, marker byte) (start, end int) {
	for start = 2; ; start = end {
		end = start + 2 + int(binary.BigEndian.Uint16(file[start+2:]))
		if file[start+1] == marker {
			return start, end
		}
	}
}
