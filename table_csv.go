package backprop

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/csvfile"
	"github.com/backprop/backprop/internal/series"
)

// CSVOptions settles what [ReadCSV] cannot tell from a file. Few files need
// any: where one does, the error names it. Lines count from 1, as in an editor.
type CSVOptions struct {
	// Separator stands between cells; ' ' means any run of spaces and tabs.
	// The default is to find a comma, semicolon, tab, '|' or ' '.
	Separator rune
	// Decimal is the decimal mark, '.' or ','; the other may group thousands.
	// The default is the one that the file's numbers show.
	Decimal rune
	// Header is the line of the column names, above which all is skipped,
	// or -1 if there is none. The default is to find it.
	Header int
	// Names replaces the names of all columns. Those without one are
	// otherwise "column1", "column2" and so on, by position.
	Names []string
	// SkipLines lists lines to leave out, such as rows of units or totals.
	SkipLines []int
	// NoTotals says that the last rows are data even if they look like totals.
	NoTotals bool
	// Missing adds spellings of a missing value. One that is a number, such
	// as "-999", matches that number however it is written.
	Missing []string
	// Text names columns to keep as text, even where it looks like a number
	// or like a usual spelling of a missing value, such as "NA".
	Text []string
	// Encoding is that of a file without a byte-order mark, such as
	// charmap.Windows1252. The default is UTF-8.
	Encoding encoding.Encoding
	// MaxBytes limits the length of the file. The default is 4 GiB, and for a
	// stream of unknown length also a table of at most 512 MiB in memory.
	MaxBytes int64
}

// ReadCSV reads a table from delimited text, with at most one [CSVOptions].
//
// It finds the separator, the decimal mark and the header, if there is one.
// It passes over a byte-order mark, title lines, blank rows, empty columns
// without a name and spaces around cells, and knows the usual spellings of a
// missing value. Where a file can be read in two ways, the error names the
// line, the column and the option that settles it. A stray word among numbers
// is such an error only when its column is used.
//
// A file may have 100,000 columns, 16 MiB in a row, and [CSVOptions.MaxBytes] in all.
func ReadCSV(r io.Reader, options ...CSVOptions) (*Table, error) {
	var o CSVOptions
	switch {
	case r == nil || check.NotNilPointer(r) != nil:
		return nil, errors.New("backprop: the reader is nil; pass an open file")
	case len(options) > 1:
		return nil, errors.New("backprop: ReadCSV takes one CSVOptions; put all the settings in it")
	case len(options) == 1:
		o = options[0]
	}
	read, notes, err := csvfile.Read(r, csvfile.Options(o))
	if err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	columns := make([]series.Column, len(read))
	for j, c := range read {
		columns[j] = series.Column{Name: c.Name, Numbers: c.Numbers, Padding: c.Padding, Codes: c.Codes, Words: c.Words, Lines: c.Lines}
	}
	t, err := newTable(columns)
	if err != nil {
		return nil, err
	}
	t.notes = notes
	return t, nil
}

// WriteCSV writes the table as UTF-8 with a header, commas and decimal points.
// Numbers are written in full, and missing values as empty cells. Text that a
// spreadsheet would run as a formula gets a leading apostrophe, which
// [ReadCSV] takes off again.
func (t *Table) WriteCSV(w io.Writer) error {
	if err := t.check(); err != nil {
		return err
	}
	if w == nil || check.NotNilPointer(w) != nil {
		return errors.New("backprop: the writer is nil; pass an open file")
	}
	out := csv.NewWriter(w)
	cells := t.Names()
	for j, name := range cells {
		cells[j] = cell.Escape(name)
	}
	err := out.Write(cells)
	for i := 0; i < t.Len() && err == nil; i++ {
		for j := range cells {
			c := &t.columns[j]
			if cells[j] = c.Label(i); c.Word(i) != "" {
				cells[j] = cell.Escape(cells[j])
			}
		}
		if !slices.ContainsFunc(cells, func(s string) bool { return s != "" }) {
			cells[0] = "NA" // a blank row would be skipped
		}
		err = out.Write(cells)
	}
	out.Flush()
	if err := out.Error(); err != nil {
		return fmt.Errorf("backprop: writing the table: %w", err)
	}
	return nil
}
