package main

import (
	"cmp"
	"io"
	"iter"
	"os"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile"
)

// readFlags are [tablefile.Options], under the same names.
type readFlags struct {
	Sheet     string    `placeholder:"NAME" help:"The sheet of a workbook."`
	Variables []string  `placeholder:"NAME" help:"The variables of a MATLAB file."`
	Transpose bool      `help:"A MATLAB file's matrices have a column for each sample."`
	Header    int       `placeholder:"LINE" help:"The line or row of the column names, or -1 for none."`
	Names     []string  `placeholder:"NAME" help:"New names for all columns."`
	SkipLines []int     `placeholder:"LINE" help:"Lines or rows to leave out, such as units or totals."`
	NoTotals  bool      `help:"The last rows are data, even if they look like totals."`
	Missing   spellings `placeholder:"TEXT" help:"More spellings of a missing value, such as -999."`
	Text      []string  `placeholder:"COLUMN" help:"Columns to keep as text."`
	Separator string    `placeholder:"CHAR" help:"What stands between cells: a character, tab or space."`
	Decimal   string    `placeholder:"CHAR" help:"The decimal mark: a point or a comma."`
	DateOrder string    `placeholder:"ORDER" help:"How dates are written: dmy, mdy or ymd."`
	Encoding  string    `placeholder:"NAME" help:"That of text, such as windows-1252, gb18030 or shift_jis."`
	MaxBytes  int64     `placeholder:"N" help:"Raises the limit on a file's size."`
	Format    string    `placeholder:"EXT" help:"The format, such as xlsx, if the name does not tell it."`
}

// spellings is a list whose items may start with a minus, which kong's own lists refuse.
type spellings []string

func (s *spellings) Decode(ctx *kong.DecodeContext) error {
	var list string
	err := ctx.Scan.PopValueInto("text", &list)
	*s = append(*s, kong.SplitEscaped(list, ',')...)
	return err
}

func (f *readFlags) options() (o tablefile.Options, err error) {
	o = tablefile.Options{Sheet: f.Sheet, Variables: f.Variables, Transpose: f.Transpose}
	o.CSVOptions = backprop.CSVOptions{
		Header: f.Header, Names: f.Names, SkipLines: f.SkipLines, NoTotals: f.NoTotals,
		Missing: f.Missing, Text: f.Text, DateOrder: f.DateOrder, MaxBytes: f.MaxBytes,
	}
	if o.Separator, err = character("--separator", f.Separator); err != nil {
		return o, err
	}
	if o.Decimal, err = character("--decimal", f.Decimal); err != nil {
		return o, err
	}
	if f.Encoding != "" {
		if o.Encoding, err = htmlindex.Get(f.Encoding); err != nil {
			return o, usagef("--encoding %q is unknown; use a name such as windows-1252, gb18030 or shift_jis",
				f.Encoding)
		}
	}
	return o, nil
}

// character reads a flag's one character, or 0 if it has none.
func character(flag, value string) (rune, error) {
	switch value {
	case "":
		return 0, nil
	case "tab", `\t`:
		return '\t', nil
	case "space":
		return ' ', nil
	}
	if utf8.RuneCountInString(value) > 1 {
		return 0, usagef("%s is %q; give one character", flag, value)
	}
	return []rune(value)[0], nil
}

// A source is an open file that holds a table.
type source struct {
	io.Reader
	name    string // which tells the format
	options tablefile.Options
	close   func() error
}

// open takes a path, or "-" for standard input.
func (s *session) open(path string, flags *readFlags) (*source, error) {
	options, err := flags.options()
	if err != nil {
		return nil, err
	}
	in := &source{Reader: s.stdin, name: "stdin", options: options, close: func() error { return nil }}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		in.Reader, in.name, in.close = file, path, file.Close
	}
	if flags.Format != "" {
		in.name += " as ." + flags.Format
	}
	return in, nil
}

func (s *session) readTable(path string, flags *readFlags) (*backprop.Table, error) {
	in, err := s.open(path, flags)
	if err != nil {
		return nil, err
	}
	t, err := tablefile.Decode(in.Reader, in.name, in.options)
	return t, cmp.Or(err, in.close())
}

// readPieces reads a table of any length a piece at a time.
func (s *session) readPieces(path string, flags *readFlags) iter.Seq2[*backprop.Table, error] {
	return func(yield func(*backprop.Table, error) bool) {
		in, err := s.open(path, flags)
		if err != nil {
			yield(nil, err)
			return
		}
		defer func() { _ = in.close() }()
		tablefile.DecodePieces(in.Reader, in.name, in.options)(yield)
	}
}
