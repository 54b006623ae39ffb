package video

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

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

const mp4Head = "\x00\x00\x00\x14ftypisom\x00\x00\x00\x00isom"

func TestCheck(t *testing.T) {
	t.Parallel()
	huge, pipe := write(t, "huge.mp4", []byte(mp4Head)), filepath.Join(t.TempDir(), "pipe.mp4")
	if err := errors.Join(os.Truncate(huge, scan.MaxFileBytes+1), syscall.Mkfifo(pipe, 0o600)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{
		write(t, "fine.mp4", []byte(mp4Head)):  nil,
		"file:fine.mp4":                        scan.ErrNotFound,
		filepath.Join(t.TempDir(), "%03d.mp4"): scan.ErrNotFound,
		t.TempDir():                            scan.ErrNotVideo,
		pipe:                                   scan.ErrNotVideo,
		huge:                                   scan.ErrTooLarge,
		write(t, "empty.mp4", nil):             scan.ErrUnreadable,
		write(t, "playlist.mp4", []byte("#EXTM3U\n#EXTINF:1,\nfine.mp4\n")):     scan.ErrUnreadable,
		write(t, "concat.mp4", []byte("ffconcat version 1.0\nfile fine.mp4\n")): scan.ErrUnreadable,
	} {
		if err := Check(path); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", path, err, want)
		}
	}
}
