package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"toolq/job"
)

// Decode returns src without a byte-order mark, and as UTF-8 if it is UTF-16.
// It refuses the binary files that are most often mistaken for text.
func Decode(src io.Reader) (io.Reader, error) {
	in := bufio.NewReader(src)
	head, err := in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	zero := func(i, j int) bool { return len(head) == 4 && head[i] == 0 && head[j] == 0 }
	switch {
	case starts("PK\x03\x04"), starts("\xd0\xcf\x11\xe0"):
		return nil, job.Errorf(job.CodeInvalid, "the file is a workbook or an archive, not text").WithHint("Save the sheet as CSV.")
	case starts("\x1f\x8b"):
		return nil, job.Errorf(job.CodeInvalid, "the file is compressed with gzip").WithHint("Unpack it first.")
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return nil, job.Errorf(job.CodeInvalid, "the file is UTF-32 text").WithHint("Save it as UTF-8.")
	case starts("\xef\xbb\xbf"):
		_, err := in.Discard(3)
		return in, err
	case starts("\xff\xfe"), zero(1, 3):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(in), nil
	case starts("\xfe\xff"), zero(0, 2):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(in), nil
	}
	return in, nil
}

// Plain replaces full-width letters, no-break spaces and the like with their
// plain forms. It suits keywords and numbers, but not names or paths.
func Plain(cell string) string { return strings.TrimSpace(norm.NFKC.String(cell)) }

// line is one line of the file, without its end.
type line struct {
	number int
	text   string
	// tooLong means that the text was dropped.
	tooLong bool
}

// lines splits a file into lines and lets its reader look ahead.
type lines struct {
	in      *bufio.Reader
	ahead   []line
	count   int
	afterCR bool
	// err is what ended the file: io.EOF unless the source failed.
	err error
}

func newLines(src io.Reader) (*lines, error) {
	text, err := Decode(src)
	if err != nil {
		return nil, err
	}
	return &lines{in: bufio.NewReader(text)}, nil
}

// peek returns the line that is at lines ahead, if the file has one.
func (l *lines) peek(at int) (line, bool) {
	for len(l.ahead) <= at && l.err == nil {
		l.read()
	}
	if at >= len(l.ahead) {
		return line{}, false
	}
	return l.ahead[at], true
}

// drop consumes n lines that have been peeked at.
func (l *lines) drop(n int) {
	clear(l.ahead[:n])
	l.ahead = l.ahead[n:]
}

// read adds the next line to those ahead. A line ends at LF, CRLF or CR.
func (l *lines) read() {
	var text []byte
	for {
		c, err := l.in.ReadByte()
		if err != nil {
			// After a failure the last line may be cut short, and must not pass for a row.
			if l.err = err; len(text) > 0 && errors.Is(err, io.EOF) {
				l.add(text)
			}
			return
		}
		secondHalf := l.afterCR && c == '\n'
		l.afterCR = c == '\r'
		switch {
		case secondHalf:
		case c == '\r' || c == '\n':
			l.add(text)
			return
		case len(text) <= MaxRowBytes:
			text = append(text, c)
		}
	}
}

func (l *lines) add(text []byte) {
	l.count++
	if len(text) > MaxRowBytes {
		l.ahead = append(l.ahead, line{number: l.count, tooLong: true})
		return
	}
	// Decided line by line, since the first accent may come late in a long file.
	if !utf8.Valid(text) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text) // every byte has a mapping
	}
	l.ahead = append(l.ahead, line{number: l.count, text: string(text)})
}
