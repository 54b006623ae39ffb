package table

import (
	"errors"
	"io"
	"strings"
	"unicode"

	"toolq/job"
)

// separators are the ones tried when the file names none, likeliest first.
const separators = ",;\t|"

// header is a guess at which record is the header.
type header struct {
	record
	at        int
	separator byte
	matches   int
}

func (h header) beats(other header) bool {
	return h.matches > other.matches || h.matches == other.matches && h.width > other.width
}

func (r *Reader) readHeader(known []string) error {
	names := newNames(known)
	best, blank := r.findHeader(names)
	switch {
	case r.lines.err != nil && !errors.Is(r.lines.err, io.EOF):
		return r.lines.err
	case blank:
		return job.Errorf(job.CodeInvalid, "the table is empty").
			WithHint("It needs a header row with these columns: %s.", strings.Join(known, ", "))
	case best.matches == 0:
		return job.Errorf(job.CodeInvalid, "the table has no header: none of its first %d lines names a known column", MaxHeaderLine).
			WithHint("The known columns are %s.", strings.Join(known, ", "))
	}
	r.separator = best.separator
	r.lines.drop(best.at + best.span)
	for _, title := range best.cells {
		name := names.match(title)
		if name != "" && r.Has(name) {
			return job.Errorf(job.CodeInvalid, "line %d: the header has the column %s twice", best.line, name).
				WithHint("Remove or rename one of them.")
		}
		r.columns = append(r.columns, Column{Title: title, Name: name})
	}
	return nil
}

// findHeader tries every separator on each of the first lines. It also
// reports whether they were all blank.
func (r *Reader) findHeader(names names) (best header, blank bool) {
	blank = true
	candidates := r.candidateSeparators()
	for at := range MaxHeaderLine {
		for _, separator := range []byte(candidates) {
			rec, ok := r.lines.record(at, separator)
			if !ok {
				return best, blank
			}
			blank = blank && rec.err == nil && len(rec.cells) == 0
			guess := header{record: rec, at: at, separator: separator, matches: names.count(rec.cells)}
			if rec.err == nil && guess.beats(best) {
				best = guess
			}
		}
	}
	return best, false
}

// candidateSeparators honours the "sep=;" line that Excel understands.
func (r *Reader) candidateSeparators() string {
	first, _ := r.lines.peek(0)
	named, found := strings.CutPrefix(strings.ToLower(strings.Trim(first.text, `" `)), "sep=")
	if found && named != "" && named[0] < unicode.MaxASCII {
		return named[:1]
	}
	return separators
}

// names maps the known names, exact and folded, to the exact ones.
type names map[string]string

func newNames(known []string) names {
	n := make(names, 2*len(known))
	for _, name := range known {
		n[fold(name)] = name
	}
	for _, name := range known {
		n[name] = name
	}
	delete(n, "")
	return n
}

func (n names) match(title string) string {
	if name, ok := n[title]; ok {
		return name
	}
	return n[fold(title)]
}

// count returns how many different known names are among the titles.
func (n names) count(titles []string) int {
	found := map[string]bool{}
	for _, title := range titles {
		found[n.match(title)] = true
	}
	delete(found, "")
	return len(found)
}

// fold keeps only the letters and digits of a title, in lower case.
func fold(title string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, Plain(title))
}
