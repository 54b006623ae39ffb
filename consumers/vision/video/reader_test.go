//go:build opencv

package video

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"math"
	"os"
	"path/filepath"
	"testing"

	"gocv.io/x/gocv"

	"toolq/toolsets/badminton/scan"
)

// encode returns a second of black video, with a white square in its top left corner.
func encode(t *testing.T, width, height int, fps float64) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "clip.mp4")
	writer, err := gocv.VideoWriterFile(path, "mp4v", fps, width, height, true)
	if err != nil {
		t.Fatal(err)
	}
	frame := gocv.Zeros(height, width, gocv.MatTypeCV8UC3)
	square := frame.Region(image.Rect(0, 0, 16, 16))
	defer release(&frame, &square)
	square.SetTo(gocv.NewScalar(255, 255, 255, 0))
	for range int(fps) {
		err = errors.Join(err, writer.Write(frame))
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func open(t *testing.T, data []byte) *Reader {
	t.Helper()
	r, err := Open(write(t, "clip %03d.mp4", data))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func TestAPhoneHeldUpright(t *testing.T) {
	t.Parallel()
	data := encode(t, 128, 64, 10)
	// The track's header has a matrix, which is set to a quarter turn clockwise.
	matrix := data[bytes.LastIndex(data, []byte("tkhd"))+44:]
	for i, v := range []int32{0, 1 << 16, 0, -1 << 16, 0} {
		binary.BigEndian.PutUint32(matrix[4*i:], uint32(v))
	}
	r := open(t, data)
	if want := (scan.Video{FPS: 10, DurationSec: 1, Width: 64, Height: 128, Rotation: 90}); r.Video != want {
		t.Errorf("video = %+v, want %+v", r.Video, want)
	}
	whole, small := image.NewGray(image.Rect(0, 0, 64, 128)), image.NewGray(image.Rect(0, 0, 8, 16))
	if err := r.Gray(whole, small); err != nil {
		t.Fatal(err)
	}
	if whole.GrayAt(56, 8).Y < 200 || small.GrayAt(7, 0).Y < 200 || small.GrayAt(0, 0).Y > 50 {
		t.Errorf("the square is not at the top right; the top row is %v", small.Pix[:8])
	}
}

func TestAHighFrameRateIsThinned(t *testing.T) {
	t.Parallel()
	for fps, want := range map[float64]int{25: 25, 30: 30, 50: 25, 60: 30, 120: 30} {
		r := open(t, encode(t, 64, 64, fps))
		frames := 1
		for ; r.Next(1.0 / 36); frames++ {
			if math.Abs(r.Time()-float64(frames)/float64(want)) > 1e-3 {
				t.Fatalf("%v fps: frame %d is at %v s", fps, frames, r.Time())
			}
		}
		if frames != want || r.Uneven() {
			t.Errorf("%v fps: %d frames, want %d; uneven: %v", fps, frames, want, r.Uneven())
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	whole := encode(t, 64, 64, 10)
	for want, data := range map[error][]byte{
		scan.ErrUnreadable: whole[:bytes.LastIndex(whole, []byte("moov"))-4],
		scan.ErrTooLarge:   encode(t, scan.MaxSide+16, 16, 1),
	} {
		if _, err := Open(write(t, "clip.mp4", data)); !errors.Is(err, want) || !scan.Refused(err) {
			t.Errorf("error = %v, want %v", err, want)
		}
	}
}
