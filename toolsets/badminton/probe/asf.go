package probe

import (
	"iter"

	"toolq/toolsets/badminton/scan"
)

// The GUIDs of ASF, as they are stored.
const (
	guidSize = 16

	asfHeader           = "\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9\x00\xaa\x00\x62\xce\x6c"
	asfData             = "\x36\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9\x00\xaa\x00\x62\xce\x6c"
	asfFileProperties   = "\xa1\xdc\xab\x8c\x47\xa9\xcf\x11\x8e\xe4\x00\xc0\x0c\x20\x53\x65"
	asfStreamProperties = "\x91\x07\xdc\xb7\xb7\xa9\xcf\x11\x8e\xe6\x00\xc0\x0c\x20\x53\x65"
	asfVideoMedia       = "\xc0\xef\x19\xbc\x4d\x5b\xcf\x11\xa8\xfd\x00\x80\x5f\x5c\x44\x2b"
)

// objects yields the objects within a span.
func (f *file) objects(parent span) iter.Seq[span] {
	const header = guidSize + 8

	return func(yield func(span) bool) {
		for at := parent.start; at+header <= parent.end; {
			head := f.at(at, header)
			object := parent.inner(head.text(0, guidSize), at+header, head.little(guidSize, 8)-header)
			if len(head) < header || !yield(object) {
				return
			}
			at = object.end
		}
	}
}

func readASF(f *file) (scan.Video, error) {
	const broadcast = 1 // a flag: the file's length was not known

	var properties, video data
	var packets int64
	for top := range f.objects(f.whole()) {
		if top.kind == asfData {
			packets = top.start + 26
			break
		}
		for object := range f.objects(span{start: top.start + 6, end: top.end}) {
			switch head := f.at(object.start, 80); {
			case object.kind == asfFileProperties:
				properties = head
			case object.kind == asfStreamProperties && head.text(0, guidSize) == asfVideoMedia && video == nil:
				video = head
			}
		}
	}
	switch {
	case properties == nil || packets == 0:
		return scan.Video{}, errCutShort
	case video == nil:
		return scan.Video{}, errNoVideo
	}
	v := scan.Video{Width: int(video.little(54, 4)), Height: int(video.little(58, 4))}
	if properties.little(64, 4)&broadcast == 0 {
		played, preroll := float64(properties.little(40, 8))/1e7, float64(properties.little(56, 8))/1e3
		v.DurationSec = played - preroll
	}

	var times []float64
	for size := int64(properties.little(68, 4)); len(times) < framesForRate; packets += size {
		packet := f.at(packets, size)
		if packet == nil {
			break
		}
		times = append(times, frameTimes(packet, video.little(48, 1)&0x7f)...)
	}
	if len(times) == 0 && !f.spent() {
		return v, scan.ErrNoFrames
	}
	v.FPS = rate(times)
	return v, nil
}

// frameTimes returns the presentation times of a stream's frames that begin in a packet.
func frameTimes(packet data, stream uint64) (times []float64) {
	take := func(n int) uint64 {
		value := packet.little(0, n)
		packet = packet.from(n)
		return value
	}
	// Two bits of a flag byte give the width of most fields.
	field := func(flags uint64, shift int) uint64 { return take([]int{0, 1, 2, 4}[flags>>shift&3]) }

	if first := packet.little(0, 1); first&0x80 != 0 { // error correction
		packet = packet.from(1 + int(first&0xf))
	}
	layout, widths := take(1), take(1)
	field(layout, 5) // length
	field(layout, 1) // sequence
	field(layout, 3) // padding
	take(6)          // when to send it, and for how long
	payloads := uint64(1)
	if several := layout&1 != 0; several {
		payloads = take(1)
	}
	for range payloads & 0x3f {
		of := take(1) & 0x7f
		field(widths, 4) // the frame's number
		offset, described := field(widths, 2), field(widths, 0)
		switch {
		case of != stream:
		case described == 1: // small frames are packed together, and the offset is the first one's time
			times = append(times, float64(offset)/1e3)
		case described >= 8 && offset == 0:
			times = append(times, float64(packet.little(4, 4))/1e3)
		}
		packet = packet.from(int(described))
		length := field(payloads, 6)
		packet = packet.from(int(length))
	}
	return times
}
