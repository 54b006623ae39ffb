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

func write(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// sample returns one of the small files with which containers are tested.
func sample(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../toolsets/badminton/probe/testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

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

func TestABrowsersRecordingHasItsRealRate(t *testing.T) {
	t.Parallel()
	if v := open(t, sample(t, "odd/browser.webm")).Video; v.FPS < 10 || v.FPS > 40 || v.DurationSec != 0 {
		t.Errorf("video = %+v", v)
	}
}

func TestSeekFindsTheFrameThatAScanSaw(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"plain.mp4", "variable.mp4", "trimmed.mp4", "plain.mkv", "plain.avi", "mpeg2.mpeg", "odd/live.webm", "odd/browser.webm"} {
		data := sample(t, name)
		var times []float64
		for r := open(t, data); r.Next(0); {
			times = append(times, r.Time())
		}
		for _, want := range []float64{times[0], times[len(times)/2], times[len(times)-5]} {
			r := open(t, data)
			if err := r.Seek(t.Context(), want); err != nil || math.Abs(r.Time()-want) > 0.5/r.Video.FPS {
				t.Errorf("%s: came to %v s for %v s (error: %v)", name, r.Time(), want, err)
			}
		}
		if open(t, data).Seek(t.Context(), 60) == nil {
			t.Errorf("%s has a picture after its end", name)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	whole := encode(t, 64, 64, 10)
	for path, want := range map[string]error{
		"file:clip.mp4":                        scan.ErrNotFound,
		filepath.Join(t.TempDir(), "%03d.mp4"): scan.ErrNotFound,
		write(t, "cut.mp4", whole[:bytes.LastIndex(whole, []byte("moov"))-4]):   scan.ErrUnreadable,
		write(t, "playlist.mp4", []byte("#EXTM3U\n#EXTINF:1,\nfine.mp4\n")):     scan.ErrUnreadable,
		write(t, "concat.mp4", []byte("ffconcat version 1.0\nfile fine.mp4\n")): scan.ErrUnreadable,
		write(t, "wide.mp4", encode(t, scan.MaxSide+16, 16, 1)):                 scan.ErrTooLarge,
	} {
		if _, err := Open(path); !errors.Is(err, want) || !scan.Refused(err) {
			t.Errorf("%s: error = %v, want %v", path, err, want)
		}
	}
}
