package backprop

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"golang.org/x/text/encoding"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/csvfile"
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
	// or -1 if there is none. The default is to find it. A name that is repeated
	// on the given line gets a number: "x", "x_2".
	Header int
	// Names replaces the names of all columns. Those without one are
	// otherwise "column1", "column2" and so on, by position.
	Names []string
	// SkipLines lists lines to leave out, such as rows of units or totals.
	SkipLines []int
	// NoTotals says that the last rows are data even if they look like totals or notes.
	NoTotals bool
	// Missing adds spellings of a missing value. One that is a number, such
	// as "-999", matches that number however it is written.
	Missing []string
	// Text names columns to keep as text, even where it looks like a number,
	// a time, or a usual spelling of a missing value, such as "NA".
	Text []string
	// Encoding is that of a file without a byte-order mark, such as
	// charmap.Windows1252. The default is UTF-8.
	Encoding encoding.Encoding
	// MaxBytes limits the length of the file. The default is 4 GiB, and for a
	// stream of unknown length also a table of at most 512 MiB in memory.
	MaxBytes int64
	// DateOrder is that of dates such as 01/02/2024: "dmy", "mdy" or "ymd".
	// The default is the one that each column shows.
	DateOrder string
}

// ReadCSV reads a table from delimited text, with at most one [CSVOptions].
//
// It finds the separator, the decimal mark and the header, if there is one.
// It passes over a byte-order mark, title lines, blank rows, empty columns
// without a name and spaces around cells, and knows the usual spellings of a
// missing value. Where a file can be read in two ways, the error names the
// line, the column and the option that settles it. A stray word among numbers,
// or a date that may have the day or the month first, is such an error only
// when its column is used.
//
// A file may have 100,000 columns, 16 MiB in a row, and [CSVOptions.MaxBytes] in all.
func ReadCSV(r io.Reader, options ...CSVOptions) (*Table, error) {
	o, err := csvOptions(options)
	if err := cmp.Or(checkCSVReader(r), err); err != nil {
		return nil, err
	}
	return tableOfFile(csvfile.Read(r, o))
}

// ReadCSVPieces is [ReadCSV] for a file that may be larger than memory. It
// yields one or more tables of a few megabytes each, and stops after an error.
//
// All pieces have the same columns, but a column's kind is judged in each piece.
// Empty columns are kept if there are several pieces, and the last rows are
// compared for totals only with the last piece. [CSVOptions.MaxBytes] has no default.
func ReadCSVPieces(r io.Reader, options ...CSVOptions) iter.Seq2[*Table, error] {
	return func(yield func(*Table, error) bool) {
		o, err := csvOptions(options)
		if err := cmp.Or(checkCSVReader(r), err); err != nil {
			yield(nil, err)
			return
		}
		for piece, err := range csvfile.ReadPieces(r, o) {
			t, err := tableOfFile(piece, err)
			if !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// TableFromRecords is [ReadCSV] for rows that are split into cells already,
// such as a spreadsheet's or those of encoding/csv. Line n is records[n-1]. A
// record may omit its last cells, and leading apostrophes stay.
//
// With a Header of -1 and Names, a record of empty cells is a row of missing
// values. Separator, Encoding and MaxBytes do not apply.
func TableFromRecords(records [][]string, options ...CSVOptions) (*Table, error) {
	o, err := csvOptions(options)
	if err != nil {
		return nil, err
	}
	return tableOfFile(csvfile.ReadRecords(records, o))
}

func csvOptions(options []CSVOptions) (csvfile.Options, error) {
	switch len(options) {
	case 0:
		return csvfile.Options{}, nil
	case 1:
		return csvfile.Options(options[0]), nil
	}
	return csvfile.Options{}, errors.New("backprop: reading takes one CSVOptions; put all the settings in it")
}

func checkCSVReader(r io.Reader) error {
	if r == nil || check.NotNilPointer(r) != nil {
		return errors.New("backprop: the reader is nil; pass an open file")
	}
	return nil
}

// tableOfFile converts a result of package csvfile.
func tableOfFile(file csvfile.Table, err error) (*Table, error) {
	if err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	t, err := newTable(file.Columns)
	if err != nil {
		return nil, err
	}
	t.notes = file.Notes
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
			cells[j] = c.Label(i)
			if c.IsText() || c.Word(i) != "" {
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
