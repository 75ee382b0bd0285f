package csvfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/backprop/backprop/internal/cell"
)

// Options mirrors the CSVOptions that error messages name.
type Options struct {
	Separator rune
	Decimal   rune
	Header    int
	Names     []string
	SkipLines []int
	NoTotals  bool
	Missing   []string
	Text      []string
	Encoding  encoding.Encoding
	MaxBytes  int64
	DateOrder string
}

func (o *Options) check() error {
	switch s := o.Separator; {
	case s < 0 || s > '~' || strings.ContainsRune("\"\r\n.+-eE0123456789", s):
		return fmt.Errorf("CSVOptions.Separator is %q; "+
			"use an ASCII character that is no quote, line end or part of a number", s)
	case o.Decimal != 0 && o.Decimal != '.' && o.Decimal != ',':
		return fmt.Errorf("CSVOptions.Decimal is %q; use '.' or ','", o.Decimal)
	case o.Header < -1:
		return fmt.Errorf("CSVOptions.Header is %d; use a line number, or -1 for none", o.Header)
	case slices.ContainsFunc(o.SkipLines, func(line int) bool { return line < 1 }):
		return errors.New("CSVOptions.SkipLines has a number below 1; lines count from 1")
	case o.MaxBytes < 0:
		return errors.New("CSVOptions.MaxBytes is negative; use 0 for the default")
	case o.DateOrder != "" && o.dateOrder() == 0:
		return fmt.Errorf(`CSVOptions.DateOrder is %.20q; use "dmy", "mdy" or "ymd"`, o.DateOrder)
	}
	return nil
}

// dateOrder returns the order that DateOrder names, or 0.
func (o *Options) dateOrder() cell.Order {
	for _, order := range []cell.Order{cell.DMY, cell.MDY, cell.YMD} {
		if strings.EqualFold(o.DateOrder, order.String()) {
			return order
		}
	}
	return 0
}

// skippedLines says which lines the options leave out.
type skippedLines struct {
	header int   // those above this one
	listed []int // and these, which ascend
}

func (o *Options) skippedLines() skippedLines {
	return skippedLines{header: o.Header, listed: slices.Sorted(slices.Values(o.SkipLines))}
}

func (s skippedLines) has(line int) bool {
	_, listed := slices.BinarySearch(s.listed, line)
	return listed || line < s.header
}

// endBefore reports whether neither the given line nor a later one is skipped.
func (s skippedLines) endBefore(line int) bool {
	return line >= s.header && (len(s.listed) == 0 || line > s.listed[len(s.listed)-1])
}
