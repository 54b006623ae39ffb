package probe_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"toolq/toolsets/badminton/probe"
	"toolq/toolsets/badminton/scan"
)

func content(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(data []byte) (scan.Video, error) {
	return probe.Read(bytes.NewReader(data), int64(len(data)))
}

func TestHeadersAgreeWithDecoding(t *testing.T) {
	for line := range strings.Lines(string(content(t, "facts.tsv"))) {
		var name string
		want := scan.Video{Width: 48, Height: 32}
		if _, err := fmt.Sscan(line, &name, &want.DurationSec, &want.FPS); err != nil {
			t.Fatal(err)
		}
		if name == "rotated.mp4" {
			want.Width, want.Height, want.Rotation = 32, 48, 90
		}
		got, err := probe.File(filepath.Join("testdata", name))
		if err != nil || math.Abs(got.DurationSec-want.DurationSec) > 0.05 || math.Abs(got.FPS/want.FPS-1) > 0.02 ||
			got.Width != want.Width || got.Height != want.Height || got.Rotation != want.Rotation {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
}

func TestAFileWithoutALengthIsAccepted(t *testing.T) {
	for name, fps := range map[string]float64{"live.webm": 30, "piped.avi": 25, "transport.mpg": 0} {
		if got, err := read(content(t, "odd/"+name)); err != nil || got.DurationSec != 0 || got.FPS != fps {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	save := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	before := func(name, marker string, more int) []byte {
		data := content(t, name)
		return data[:bytes.Index(data, []byte(marker))+more]
	}
	wide := content(t, "plain.avi")
	wide[bytes.Index(wide, []byte("strf"))+13] = 0x20
	huge, pipe := save("huge.mp4", content(t, "plain.mp4")), filepath.Join(dir, "pipe.mp4")
	if err := errors.Join(os.Truncate(huge, scan.MaxFileBytes+1), syscall.Mkfifo(pipe, 0o600)); err != nil {
		t.Fatal(err)
	}
	cases := map[string]error{
		filepath.Join(dir, "missing.txt"): scan.ErrNotFound,
		dir:                               scan.ErrNotFound,
		pipe:                              scan.ErrNotFound,
		huge:                              scan.ErrTooLarge,

		save("clip.txt", content(t, "plain.mp4")):                        scan.ErrNotVideo,
		save("empty.mp4", nil):                                           scan.ErrUnreadable,
		save("playlist.mp4", []byte("#EXTM3U\nfile:clip.mp4\n")):         scan.ErrUnreadable,
		save("no_index.mp4", before("plain.mp4", "moov", -4)):            scan.ErrUnreadable,
		save("index_only.mov", before("faststart.mov", "mdat", 4)):       scan.ErrNoFrames,
		save("no_fragment.mp4", before("fragments.mp4", "moof", -4)):     scan.ErrNoFrames,
		save("header.avi", before("plain.avi", "movi", 4)):               scan.ErrNoFrames,
		save("header.webm", before("plain.webm", "\x1f\x43\xb6\x75", 0)): scan.ErrNoFrames,
		save("wide.avi", wide):                                           scan.ErrTooLarge,
		save("MISNAMED.MOV", content(t, "plain.mkv")):                    nil,
	}
	for _, format := range []string{"mp4", "mkv", "avi", "mpg", "wmv"} {
		cases["testdata/odd/sound."+format] = scan.ErrUnreadable
	}
	for path, want := range cases {
		if _, err := probe.File(path); !errors.Is(err, want) || want != nil && !strings.HasPrefix(err.Error(), want.Error()) {
			t.Errorf("%s: got %v, want %v", filepath.Base(path), err, want)
		}
	}
}

// endless is a file of one small box after another.
type endless struct{ reads int }

func (e *endless) ReadAt(p []byte, _ int64) (int, error) {
	e.reads++
	return io.ReadFull(strings.NewReader(strings.Repeat("\x00\x00\x00\x08free", len(p)/8+1)), p)
}

func TestReadingIsBounded(t *testing.T) {
	var f endless
	if _, err := probe.Read(&f, scan.MaxFileBytes); !errors.Is(err, scan.ErrUnreadable) || f.reads > 300_000 {
		t.Errorf("got %v after %d reads", err, f.reads)
	}
}

func FuzzRead(f *testing.F) {
	for line := range strings.Lines(string(content(f, "facts.tsv"))) {
		data := content(f, strings.Fields(line)[0])
		for _, length := range []int{20, 200, 700, len(data) / 2, len(data)} {
			f.Add(data[:length])
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := read(data)
		sound := v.FPS >= 0 && v.DurationSec >= 0 && v.DurationSec <= 1e7 && min(v.Width, v.Height) >= 0 && max(v.Width, v.Height) <= scan.MaxSide
		if !sound || err != nil && !scan.Refused(err) {
			t.Errorf("got %+v, %v", v, err)
		}
	})
}
