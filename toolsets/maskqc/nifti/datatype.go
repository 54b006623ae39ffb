package nifti

import (
	"encoding/binary"
	"math"
)

// A datatype is NIfTI's code for a kind of number.
type datatype int

const (
	typeUint8   datatype = 2
	typeInt16   datatype = 4
	typeInt32   datatype = 8
	typeFloat32 datatype = 16
	typeFloat64 datatype = 64
	typeInt8    datatype = 256
	typeUint16  datatype = 512
	typeUint32  datatype = 768
	typeInt64   datatype = 1024
	typeUint64  datatype = 1280
)

// size returns the bytes of one number, or 0 for a type that cannot be read.
func (t datatype) size() int {
	switch t {
	case typeUint8, typeInt8:
		return 1
	case typeInt16, typeUint16:
		return 2
	case typeInt32, typeUint32, typeFloat32:
		return 4
	case typeInt64, typeUint64, typeFloat64:
		return 8
	}
	return 0
}

// decode fills out with the numbers in data, which it may scramble.
func (t datatype) decode(out []float64, data []byte, bigEndian bool) {
	if bigEndian {
		swap(data[:len(out)*t.size()], t.size())
	}
	le := binary.LittleEndian
	for i := range out {
		switch t {
		case typeUint8:
			out[i] = float64(data[i])
		case typeInt8:
			out[i] = float64(int8(data[i]))
		case typeInt16:
			out[i] = float64(int16(le.Uint16(data[2*i:])))
		case typeUint16:
			out[i] = float64(le.Uint16(data[2*i:]))
		case typeInt32:
			out[i] = float64(int32(le.Uint32(data[4*i:])))
		case typeUint32:
			out[i] = float64(le.Uint32(data[4*i:]))
		case typeFloat32:
			out[i] = float64(math.Float32frombits(le.Uint32(data[4*i:])))
		case typeInt64:
			out[i] = float64(int64(le.Uint64(data[8*i:])))
		case typeUint64:
			out[i] = float64(le.Uint64(data[8*i:]))
		case typeFloat64:
			out[i] = math.Float64frombits(le.Uint64(data[8*i:]))
		}
	}
}

// encode is the reverse of decode.
func (t datatype) encode(data []byte, values []float64, bigEndian bool) {
	size := t.size()
	for i, v := range values {
		bits := uint64(int64(v))
		switch t {
		case typeFloat32:
			bits = uint64(math.Float32bits(float32(v)))
		case typeFloat64:
			bits = math.Float64bits(v)
		}
		for b := range size {
			data[i*size+b] = byte(bits >> (8 * b))
		}
	}
	if bigEndian {
		swap(data[:len(values)*size], size)
	}
}

// swap reverses the bytes of each number.
func swap(data []byte, size int) {
	for ; len(data) > 0; data = data[size:] {
		for i, j := 0, size-1; i < j; i, j = i+1, j-1 {
			data[i], data[j] = data[j], data[i]
		}
	}
}
