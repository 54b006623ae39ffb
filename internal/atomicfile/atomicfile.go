// Package atomicfile writes files that a reader, or a crash, sees whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Private is the mode of a file that only its owner may read.
const Private fs.FileMode = 0o600

// Write replaces a file with data. The umask applies to mode.
func Write(path string, mode fs.FileMode, data []byte) error {
	return publish(path, mode, content(data), os.Rename)
}

// Stream is [Write] for content that comes piece by piece.
func Stream(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return publish(path, mode, write, os.Rename)
}

// Create is [Write] for a new file. Of several callers that race, all but one
// get [fs.ErrExist].
func Create(path string, mode fs.FileMode, data []byte) error {
	return publish(path, mode, content(data), os.Link)
}

func content(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func publish(path string, mode fs.FileMode, write func(io.Writer) error, name func(from, to string) error) error {
	f, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".new-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if err := errors.Join(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return name(f.Name(), path)
}
