// Package table reads tables as people and spreadsheets save them, and writes
// tables that are safe to open in a spreadsheet.
//
// A [Reader] is told which columns its caller knows. From them it finds the
// header, below any titles, and the separator: a comma, semicolon, tab or bar,
// or whatever a "sep=" line names. Text may be UTF-8, UTF-16 or Windows-1252,
// with any line ends. Rows are streamed, so memory does not grow with the file,
// and a row that cannot be read costs only that row.
//
// Blank rows, Markdown fences and "#" comment lines are skipped. A row may end
// early, and its missing cells are empty. Workbooks (.xlsx, .xls) are refused.
package table

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"toolq/job"
)

// The limits on a table. The number of rows has none.
const (
	// MaxRowBytes bounds the text of one row.
	MaxRowBytes = 1 << 20
	// MaxRowLines bounds the lines that a row with quoted line breaks spans.
	MaxRowLines = 1000
	// MaxColumns bounds the cells of one row. It is as many as Excel has.
	MaxColumns = 16384
	// MaxHeaderLine is the last line on which the header may start.
	MaxHeaderLine = 50
)

// Column is one column of a table.
type Column struct {
	// Title is the header cell as the file has it.
	Title string
	// Name is the known name that the title matches, or "" if there is none.
	Name string
}

// Row is one row below the header.
type Row struct {
	// Line is where the row starts in the file, counting from 1.
	Line int
	// Cells has one cell for each column. Space around a cell is removed.
	Cells []string
	// Values holds the cells of the known columns by name, without the empty ones.
	Values map[string]string
	// Err says why the row cannot be used. Values is then nil, and Cells holds
	// as much as could be read.
	Err error
}

// Reader reads the rows of one table.
type Reader struct {
	lines     *lines
	separator byte
	columns   []Column
	marks     decimalMarks
}

// NewReader reads up to the header: the row, among the first [MaxHeaderLine]
// lines, that has most of the known names. Titles match whatever their case,
// spacing and punctuation, so "Weight (kg)" is weight_kg. A fault in the file
// is a *job.Error with the code job.CodeInvalid.
func NewReader(src io.Reader, known []string) (*Reader, error) {
	lines, err := newLines(src)
	if err != nil {
		return nil, err
	}
	r := &Reader{lines: lines}
	if err := r.readHeader(known); err != nil {
		return nil, err
	}
	r.previewNumbers()
	return r, nil
}

// Columns returns the table's columns, in order. The caller must not change them.
func (r *Reader) Columns() []Column { return r.columns }

// Has reports whether the table has the column with this known name.
func (r *Reader) Has(name string) bool {
	for _, c := range r.columns {
		if c.Name == name {
			return true
		}
	}
	return false
}

// Rows yields the remaining rows, the bad ones included: see [Row.Err]. An
// error beside the row means that the source failed, and ends the sequence.
func (r *Reader) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for {
			rec, ok := r.lines.record(0, r.separator)
			if !ok {
				break
			}
			r.lines.drop(rec.span)
			if !r.isFiller(rec) && !yield(r.row(rec), nil) {
				return
			}
		}
		if !errors.Is(r.lines.err, io.EOF) {
			yield(Row{}, fmt.Errorf("reading line %d: %w", r.lines.count+1, r.lines.err))
		}
	}
}

// isFiller reports whether a record is there for the eye only.
func (r *Reader) isFiller(rec record) bool {
	switch {
	case rec.err != nil:
		return false
	case len(rec.cells) == 1:
		// In a table of one column, "#1" is more likely a value than a comment.
		return rec.cells[0] == "```" || strings.HasPrefix(rec.cells[0], "#") && rec.width == 1 && len(r.columns) > 1
	}
	return len(rec.cells) == 0
}

func (r *Reader) row(rec record) Row {
	row := Row{Line: rec.line, Cells: make([]string, len(r.columns)), Err: rec.err}
	copy(row.Cells, rec.cells)
	if row.Err == nil && len(rec.cells) > len(r.columns) {
		row.Err = job.Errorf(job.CodeInvalid, "the row has %d cells but the header has %d; put quotes around any cell that contains %q",
			len(rec.cells), len(r.columns), r.separator)
	}
	if row.Err != nil {
		return row
	}
	row.Values = make(map[string]string, len(r.columns))
	for i, c := range r.columns {
		if c.Name != "" && row.Cells[i] != "" {
			row.Values[c.Name] = row.Cells[i]
			r.marks.notice(row.Cells[i])
		}
	}
	return row
}

// previewNumbers looks at the first rows without consuming them, so that a
// doubtful number in the first can be settled by a plain one further down.
func (r *Reader) previewNumbers() {
	for at := 0; at < previewLines; {
		rec, ok := r.lines.record(at, r.separator)
		if !ok {
			return
		}
		r.row(rec)
		at += rec.span
	}
}
