package table

import (
	"encoding/csv"
	"io"
	"strings"
)

// Writer writes CSV that a spreadsheet shows as it is. A cell that would be
// run as a formula gets an apostrophe in front; negative numbers do not.
type Writer struct {
	csv  *csv.Writer
	safe []string
}

// NewWriter returns a buffered writer of UTF-8 with commas. Call [Writer.Flush] at the end.
func NewWriter(w io.Writer) *Writer { return &Writer{csv: csv.NewWriter(w)} }

// Write writes one row. It does not change or keep cells.
func (w *Writer) Write(cells []string) error {
	w.safe = w.safe[:0]
	for _, cell := range cells {
		if isFormula(cell) {
			cell = "'" + cell
		}
		w.safe = append(w.safe, cell)
	}
	return w.csv.Write(w.safe)
}

// Flush writes what is buffered, and returns the first error of any write.
func (w *Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

func isFormula(cell string) bool {
	text := Plain(cell)
	if text == "" || !strings.ContainsAny(text[:1], "=+-@") {
		return false
	}
	_, isNumber := splitNumber(text)
	return !isNumber
}
