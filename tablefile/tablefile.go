// Package tablefile reads and writes tables in the files where people keep
// them. The end of a file's name tells its format:
//
//	.csv .tsv        delimited text, as by [backprop.ReadCSV]
//	.xlsx .xlsm      Excel workbooks (.xlsm is only read)
//	.parquet .pq     Parquet
//	.jsonl .ndjson   JSON Lines: an object on each line (.json is read so too)
//	.arff            Weka's format (only read)
//	.mat             the arrays of MATLAB's versions 5 to 7 (only read)
//
// Any other name is read as delimited text. After a format of text, .gz means gzip.
//
// It is a package of its own so that programs that do not need it link none of
// its dependencies.
package tablefile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"reflect"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile/internal/limit"
)

// Options settles what a file does not show. Few files need any: where one
// does, the error names it. One that cannot apply to the format is an error.
type Options struct {
	// CSVOptions apply to the other formats too, where a workbook's rows count
	// as lines. MaxBytes, by default 1 GiB, is then what a file may expand to,
	// and its cells may take half as much memory. Plain delimited text keeps
	// the limits of [backprop.ReadCSV].
	backprop.CSVOptions

	// Sheet names the sheet of a workbook. The default is the only visible one with a table.
	Sheet string

	// Variables names a MATLAB file's arrays to set side by side. The default is all but scalars.
	Variables []string
	// Transpose says that a MATLAB file's matrices have a column for each sample.
	// The default is to tell by the length that they share, or else to take rows.
	Transpose bool
}

const defaultMaxBytes = 1 << 30

// Read reads the table in a file, with at most one [Options].
func Read(path string, options ...Options) (*backprop.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	defer file.Close()
	return Decode(file, path, options...)
}

// Decode is [Read] for the contents of a file of the given name, which may be
// just an extension, such as ".xlsx".
func Decode(r io.Reader, name string, options ...Options) (*backprop.Table, error) {
	in, err := newInput(r, name, options)
	if err != nil {
		return nil, inFile(name, err)
	}
	t, err := in.read()
	return t, inFile(name, err)
}

// DecodePieces is [Decode] for a file that may not fit in memory. Delimited text,
// gzipped or not, comes as by [backprop.ReadCSVPieces], and other formats in one piece.
func DecodePieces(r io.Reader, name string, options ...Options) iter.Seq2[*backprop.Table, error] {
	return func(yield func(*backprop.Table, error) bool) {
		in, err := newInput(r, name, options)
		if err == nil && in.format.delimited && in.gzipped {
			err = in.gunzip()
		}
		if err != nil {
			yield(nil, inFile(name, err))
			return
		}
		if !in.format.delimited {
			t, err := in.read()
			yield(t, inFile(name, err))
			return
		}
		for t, err := range backprop.ReadCSVPieces(in.Reader, in.CSVOptions) {
			if !yield(t, inFile(name, err)) {
				return
			}
		}
	}
}

// An input is a file being read.
type input struct {
	io.Reader
	Options
	format  *format
	gzipped bool
	budget  *limit.Budget
}

func newInput(r io.Reader, name string, options []Options) (*input, error) {
	switch {
	case isNil(r):
		return nil, errors.New("the reader is nil; pass an open file")
	case len(options) > 1:
		return nil, errors.New("there are several Options; put all the settings in one")
	}
	in := &input{Reader: r}
	if len(options) == 1 {
		in.Options = options[0]
	}
	var err error
	if in.format, in.gzipped, err = formatOf(name); err != nil {
		return nil, err
	}
	if err := in.format.check(in.Options); err != nil {
		return nil, err
	}
	in.Separator = cmp.Or(in.Separator, in.format.separator)
	in.budget = &limit.Budget{MaxBytes: cmp.Or(in.MaxBytes, defaultMaxBytes)}
	return in, nil
}

func (in *input) read() (*backprop.Table, error) {
	if in.gzipped {
		if err := cmp.Or(in.probeGzip(), in.gunzip()); err != nil {
			return nil, err
		}
		in.Reader = in.budget.Reader(in.Reader)
	}
	return in.format.read(in)
}

// Write writes a table to a file, as [backprop.SaveFile] does a model: after an
// error, a file that was there is as it was.
func Write(path string, t *backprop.Table) error {
	return backprop.SaveFile(path, &output{name: path, table: t})
}

type output struct {
	name  string
	table *backprop.Table
}

func (o *output) Save(w io.Writer) error { return Encode(w, o.name, o.table) }

// Encode is [Write] for the contents of a file of the given name, which may be
// just an extension, such as ".xlsx".
func Encode(w io.Writer, name string, t *backprop.Table) error {
	return inFile(name, encode(w, name, t))
}

func encode(w io.Writer, name string, t *backprop.Table) error {
	if isNil(w) {
		return errors.New("the writer is nil; pass an open file")
	}
	f, gzipped, err := formatOf(name)
	if err != nil || f.write == nil {
		return errors.New("cannot write such a file; end its name in .xlsx or .parquet, " +
			"or in .csv, .tsv or .jsonl with or without .gz")
	}
	if _, err := t.With(); err != nil { // a table that cannot be used says why
		return err
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	if !gzipped {
		return cmp.Or(f.write(buffered, t), buffered.Flush())
	}
	zipped := gzip.NewWriter(buffered)
	return cmp.Or(f.write(zipped, t), zipped.Close(), buffered.Flush())
}

func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}

// A fileError puts the name of a file before its cause.
type fileError struct {
	name  string
	cause error
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return &fileError{name: name, cause: err}
}

func (e *fileError) Error() string {
	return "backprop: " + e.name + ": " + strings.TrimPrefix(e.cause.Error(), "backprop: ")
}

func (e *fileError) Unwrap() error { return e.cause }
