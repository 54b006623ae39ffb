package probe

import (
	"fmt"
	"iter"
	"math"
	"math/bits"

	"toolq/toolsets/badminton/scan"
)

// boxes yields the boxes within a span.
func (f *file) boxes(parent span) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := parent.start; at+8 <= parent.end; {
			head := f.at(at, 16)
			size, header := head.big(0, 4), uint64(8)
			switch size {
			case 0:
				size = math.MaxUint64
			case 1:
				size, header = head.big(8, 8), 16
			}
			box := parent.inner(head.text(4, 4), at+int64(header), size-header)
			if len(head) < 8 || size < header || !yield(box) {
				return
			}
			at = box.end
		}
	}
}

// box returns the first box on a path below a span, or an empty span.
func (f *file) box(parent span, path ...string) span {
	if len(path) == 0 {
		return parent
	}
	for box := range f.boxes(parent) {
		if box.kind == path[0] {
			return f.box(box, path[1:]...)
		}
	}
	return span{}
}

// wide reports whether a box has the version whose times take 8 bytes.
func wide(box data) bool { return box.big(0, 1) == 1 }

// afterTimes returns what follows the creation and modification time in a header box.
func afterTimes(box data) data {
	if wide(box) {
		return box.from(20)
	}
	return box.from(12)
}

// A tally counts frames, and the ticks of the track's clock that they last.
type tally struct{ frames, ticks float64 }

func (t *tally) add(frames, each uint64) {
	t.frames, t.ticks = t.frames+float64(frames), t.ticks+float64(frames)*float64(each)
}

func readMP4(f *file) (scan.Video, error) {
	moov := f.box(f.whole(), "moov")
	if f.box(moov, "mvhd").kind == "" {
		return scan.Video{}, fmt.Errorf("%w: its index (the moov box) is missing, as when a recording or a copy is cut short", scan.ErrUnreadable)
	}
	err := errNoVideo
	if moov.end == f.size && f.box(f.whole(), "mdat").kind == "" && f.box(moov, "mvex").kind == "" {
		err = errCutShort
	}
	for trak := range f.boxes(moov) {
		if trak.kind != "trak" || f.read(f.box(trak, "mdia", "hdlr")).text(8, 4) != "vide" {
			continue
		}
		var v scan.Video
		if v, err = f.track(moov, trak); err == nil {
			return v, nil
		}
	}
	return scan.Video{}, err
}

func (f *file) track(moov, trak span) (scan.Video, error) {
	stbl, tkhd := f.box(trak, "mdia", "minf", "stbl"), f.read(f.box(trak, "tkhd"))
	entry := f.read(f.box(stbl, "stsd")).from(8)
	v := scan.Video{Width: int(entry.big(32, 2)), Height: int(entry.big(34, 2)), Rotation: rotation(tkhd)}
	if v.Rotation%180 != 0 {
		v.Width, v.Height = v.Height, v.Width
	}

	var t tally
	for runs := f.read(f.box(stbl, "stts")).from(8); len(runs) >= 8; runs = runs[8:] {
		t.add(runs.big(0, 4), runs.big(4, 4))
	}
	mvex := f.box(moov, "mvex")
	if mvex.kind != "" {
		f.addFragments(&t, mvex, afterTimes(tkhd).big(0, 4))
	}
	mdat := f.box(f.whole(), "mdat")
	if !f.spent() && (t.frames == 0 || mdat.start == f.size || mdat.kind == "") {
		return v, scan.ErrNoFrames
	}
	seconds := t.ticks / float64(afterTimes(f.read(f.box(trak, "mdia", "mdhd"))).big(0, 4))
	if v.FPS = t.frames / seconds; f.spent() {
		return v, nil
	}
	v.DurationSec = seconds
	if shown := f.edited(moov, trak); shown > 0 && mvex.kind == "" {
		v.DurationSec = min(seconds, shown)
	}
	return v, nil
}

// rotation reads the clockwise turn, in degrees, from a track's matrix.
func rotation(tkhd data) int {
	matrix := tkhd.from(40)
	if wide(tkhd) {
		matrix = tkhd.from(52)
	}
	cos, sin := int32(matrix.big(0, 4)), int32(matrix.big(4, 4))
	quarters := math.Round(math.Atan2(float64(sin), float64(cos)) / (math.Pi / 2))
	return (int(quarters) + 4) % 4 * 90
}

// edited returns how many seconds of a track its edit list shows. A clip that was
// trimmed without encoding it again keeps frames that are never shown.
func (f *file) edited(moov, trak span) float64 {
	elst, word := f.read(f.box(trak, "edts", "elst")), 4
	if wide(elst) {
		word = 8
	}
	var ticks float64
	for edits := elst.from(8); len(edits) > 0; edits = edits.from(2*word + 4) {
		if pause := edits.big(word, 4) == math.MaxUint32; !pause {
			ticks += float64(edits.big(0, word))
		}
	}
	return ticks / float64(afterTimes(f.read(f.box(moov, "mvhd"))).big(0, 4))
}

// addFragments counts a track's frames in a file that was written piece by piece.
func (f *file) addFragments(t *tally, mvex span, track uint64) {
	var each uint64
	for box := range f.boxes(mvex) {
		if trex := f.read(box); box.kind == "trex" && trex.big(4, 4) == track {
			each = trex.big(12, 4)
		}
	}
	for moof := range f.boxes(f.whole()) {
		if moof.kind != "moof" {
			continue
		}
		for traf := range f.boxes(moof) {
			if traf.kind == "traf" {
				f.addFragment(t, traf, track, each)
			}
		}
	}
}

func (f *file) addFragment(t *tally, traf span, track, each uint64) {
	// The flags of tfhd and of trun say which optional fields are there.
	const (
		hasBase, hasDescription, hasDefault = 0x1, 0x2, 0x8
		runFields, frameFields, hasDuration = 0x5, 0xf00, 0x100
	)
	tfhd := f.read(f.box(traf, "tfhd"))
	if tfhd.big(4, 4) != track {
		return
	}
	if flags := tfhd.big(1, 3); flags&hasDefault != 0 {
		each = tfhd.big(8+8*bits.OnesCount64(flags&hasBase)+4*bits.OnesCount64(flags&hasDescription), 4)
	}
	for box := range f.boxes(traf) {
		if box.kind != "trun" {
			continue
		}
		trun := f.read(box)
		flags := trun.big(1, 3)
		if flags&hasDuration == 0 {
			t.add(trun.big(4, 4), each)
			continue
		}
		stride := 4 * bits.OnesCount64(flags&frameFields)
		for frames := trun.from(8 + 4*bits.OnesCount64(flags&runFields)); len(frames) >= stride; frames = frames[stride:] {
			t.add(1, frames.big(0, 4))
		}
	}
}
