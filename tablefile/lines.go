package tablefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile/internal/limit"
)

// The limits of [backprop.ReadCSV] hold for all formats.
const (
	maxLineBytes = 16 << 20
	maxColumns   = 100_000
)

var errTooWide = fmt.Errorf("the file has more than the limit of %d columns", maxColumns)

// readLines returns a record for each line, so that errors name the right one.
// It is nil for a line that is blank or skipped, or for which parse returns nil.
func (in *input) readLines(parse func(line string) ([]string, error)) ([][]string, error) {
	var decoder transform.Transformer = transform.Nop
	if in.Encoding != nil {
		decoder = in.Encoding.NewDecoder()
	}
	lines := bufio.NewScanner(transform.NewReader(in.Reader, unicode.BOMOverride(decoder)))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	skipped := slices.Sorted(slices.Values(in.SkipLines))
	var records [][]string
	for lines.Scan() {
		var record []string
		line := bytes.TrimSpace(lines.Bytes())
		if _, skip := slices.BinarySearch(skipped, len(records)+1); !skip && len(line) > 0 {
			err := in.checkEncoding(line)
			if err == nil {
				record, err = parse(string(line))
			}
			if err != nil {
				// A line that a failed read has cut short is not at fault.
				return nil, errors.Join(lines.Err(), fmt.Errorf("line %d: %w", len(records)+1, err))
			}
		}
		records = append(records, record)
		if err := in.budget.Reserve(1, int64(limit.RowBytes+limit.CellBytes*cap(record)+len(line))); err != nil {
			return nil, err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than the limit of %d MiB", len(records)+1, maxLineBytes>>20)
	}
	return records, lines.Err()
}

func (in *input) checkEncoding(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return errors.New("the text is not UTF-8; save the file as that, or set CSVOptions.Encoding")
	case in.Encoding != nil && bytes.ContainsRune(line, utf8.RuneError):
		return errors.New("the text is not in the given encoding; check CSVOptions.Encoding")
	}
	return nil
}

// namedTable reads records that are all data, by the rules of [backprop.ReadCSV] for their cells.
func (in *input) namedTable(names []string, records [][]string) (*backprop.Table, error) {
	o := in.CSVOptions
	o.Header, o.NoTotals, o.Encoding, o.SkipLines, o.MaxBytes = -1, true, nil, nil, 0
	if o.Names == nil {
		o.Names = names
	}
	if err := in.budget.Reserve(int64(len(records)), 8*int64(len(names))); err != nil {
		return nil, err
	}
	return backprop.TableFromRecords(records, o)
}

// withDecimal respells a stored number for the decimal mark of the file's text.
func (in *input) withDecimal(number string) string {
	if in.Decimal == ',' {
		return strings.Replace(number, ".", ",", 1)
	}
	return number
}
