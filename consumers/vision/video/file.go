// Package video decodes plain local video files, and nothing else.
//
// FFmpeg, which decodes for OpenCV, would also follow URLs, playlists and patterns
// of file names. So a file must begin like a known container before FFmpeg sees it,
// and FFmpeg is confined to those containers and to the file protocol.
package video

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"toolq/toolsets/badminton/scan"
)

// containers are the marks by which a file is known, with their offsets.
var containers = [...]struct {
	at   int
	mark string
}{
	{4, "ftyp"}, {4, "moov"}, {4, "mdat"}, {4, "free"}, {4, "wide"}, {4, "skip"}, // MP4 and QuickTime
	{8, "AVI "},
	{0, "\x1a\x45\xdf\xa3"},                          // Matroska and WebM
	{0, "\x00\x00\x01\xba"}, {0, "\x00\x00\x01\xb3"}, // MPEG program and elementary streams
	{0, "\x47\x40"},         // MPEG transport stream
	{0, "\x30\x26\xb2\x75"}, // ASF, the container of WMV
}

// Check reports why path cannot be a video, without decoding any of it.
func Check(path string) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%w: %q is not the absolute path of a local file", scan.ErrNotFound, path)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %s", scan.ErrNotFound, path)
	case err != nil:
		return fmt.Errorf("%w: %w", scan.ErrUnreadable, err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%w: %s is not a plain file", scan.ErrNotVideo, path)
	case info.Size() == 0:
		return fmt.Errorf("%w: the file is empty", scan.ErrUnreadable)
	case info.Size() > scan.MaxFileBytes:
		return fmt.Errorf("%w: %.1f GiB, and the limit is %d GiB", scan.ErrTooLarge, float64(info.Size())/(1<<30), scan.MaxFileBytes>>30)
	}
	return checkContainer(path)
}

func checkContainer(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w: %w", scan.ErrUnreadable, err)
	}
	defer file.Close()
	var head [12]byte
	if _, err := io.ReadFull(file, head[:]); err == nil {
		for _, container := range containers {
			if bytes.HasPrefix(head[container.at:], []byte(container.mark)) {
				return nil
			}
		}
	}
	return fmt.Errorf("%w: its content is not MP4, QuickTime, AVI, Matroska, WebM, MPEG or WMV", scan.ErrUnreadable)
}
