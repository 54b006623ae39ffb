package probe

import (
	"cmp"
	"iter"
	"math"
	"math/bits"

	"toolq/toolsets/badminton/scan"
)

// The ids of Matroska's elements.
const (
	idEBML           = 0x1A45DFA3
	idSegment        = 0x18538067
	idInfo           = 0x1549A966
	idTimestampScale = 0x2AD7B1
	idDuration       = 0x4489
	idTracks         = 0x1654AE6B
	idTrackEntry     = 0xAE
	idTrackNumber    = 0xD7
	idTrackType      = 0x83
	idFrameDuration  = 0x23E383
	idVideo          = 0xE0
	idPixelWidth     = 0xB0
	idPixelHeight    = 0xBA
	idCluster        = 0x1F43B675
	idTimestamp      = 0xE7
	idBlockGroup     = 0xA0
	idBlock          = 0xA1
	idSimpleBlock    = 0xA3
)

// varint reads a number whose leading zeros give its length, which is 0 if it is malformed.
func varint(d data) (value uint64, length int) {
	if length = bits.LeadingZeros8(uint8(d.big(0, 1))) + 1; length > min(8, len(d)) {
		return 0, 0
	}
	return d.big(0, length) &^ (1 << (7 * length)), length
}

// elements yields the elements within a span. It steps into the segment, its
// clusters and their block groups rather than over them, since a live recording
// does not know their sizes.
func (f *file) elements(parent span) iter.Seq2[uint64, span] {
	return func(yield func(uint64, span) bool) {
		for at := parent.start; at < parent.end; {
			head := f.at(at, 16)
			_, idLength := varint(head)
			size, sizeLength := varint(head.from(idLength))
			id, element := head.big(0, idLength), parent.inner("", at+int64(idLength+sizeLength), size)
			if idLength == 0 || sizeLength == 0 || !yield(id, element) {
				return
			}
			if at = element.end; id == idSegment || id == idCluster || id == idBlockGroup {
				at = element.start
			}
		}
	}
}

// element returns the first element with an id, or an empty span.
func (f *file) element(parent span, want uint64) span {
	for id, element := range f.elements(parent) {
		if id == want {
			return element
		}
	}
	return span{}
}

func (f *file) unsigned(element span) uint64 {
	d := f.at(element.start, min(8, element.end-element.start))
	return d.big(0, len(d))
}

func (f *file) float(element span) float64 {
	if element.end-element.start == 4 {
		return float64(math.Float32frombits(uint32(f.unsigned(element))))
	}
	return math.Float64frombits(f.unsigned(element))
}

func readMatroska(f *file) (scan.Video, error) {
	const videoType, defaultScale = 1, 1_000_000

	info, tracks := f.element(f.whole(), idInfo), f.element(f.whole(), idTracks)
	if tracks == (span{}) {
		return scan.Video{}, errCutShort
	}
	tick := float64(cmp.Or(f.unsigned(f.element(info, idTimestampScale)), defaultScale)) / 1e9
	for id, entry := range f.elements(tracks) {
		if id != idTrackEntry || f.unsigned(f.element(entry, idTrackType)) != videoType {
			continue
		}
		picture := f.element(entry, idVideo)
		v := scan.Video{
			DurationSec: f.float(f.element(info, idDuration)) * tick,
			Width:       int(uint32(f.unsigned(f.element(picture, idPixelWidth)))),
			Height:      int(uint32(f.unsigned(f.element(picture, idPixelHeight)))),
		}
		times := f.blockTimes(f.unsigned(f.element(entry, idTrackNumber)), tick)
		if len(times) == 0 && !f.spent() {
			return v, scan.ErrNoFrames
		}
		v.FPS = rate(times)
		if nanoseconds := f.unsigned(f.element(entry, idFrameDuration)); nanoseconds > 0 {
			v.FPS = 1e9 / float64(nanoseconds)
		}
		return v, nil
	}
	return scan.Video{}, errNoVideo
}

// blockTimes returns the times of a track's first frames.
func (f *file) blockTimes(track uint64, tick float64) (times []float64) {
	var clusterTime float64
	for id, element := range f.elements(f.whole()) {
		switch id {
		case idTimestamp:
			clusterTime = float64(f.unsigned(element))
		case idBlock, idSimpleBlock:
			head := f.at(element.start, 10)
			if number, length := varint(head); number == track {
				times = append(times, (clusterTime+float64(int16(head.big(length, 2))))*tick)
			}
		}
		if len(times) == framesForRate {
			break
		}
	}
	return times
}
