package tablefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile/internal/xlsx"
)

func readXLSX(in *input) (*backprop.Table, error) {
	const compoundFile = "\xd0\xcf\x11\xe0"
	file, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	if hasPrefix(file, compoundFile) {
		return nil, errors.New("the workbook has a password, or is an old .xls file; save it as a plain .xlsx")
	}
	book, err := xlsx.Open(file, file.Size(), in.budget)
	if err != nil {
		return nil, err
	}
	sheet, err := chooseSheet(book, in.Sheet)
	if err != nil {
		return nil, err
	}
	skipped := slices.Sorted(slices.Values(in.SkipLines))
	cells, err := book.Read(sheet, xlsx.Options{
		DecimalComma: in.Decimal == ',',
		Skips: func(row int) bool {
			_, listed := slices.BinarySearch(skipped, row)
			return listed || row < in.Header
		},
	})
	if err != nil {
		return nil, err
	}
	width := 0
	for _, row := range cells.Rows {
		width = max(width, len(row))
	}
	if err := in.budget.Reserve(int64(len(cells.Rows)), 8*int64(width)); err != nil {
		return nil, err
	}
	o := in.CSVOptions
	o.MaxBytes = 0
	if cells.HasFractions {
		o.Decimal = cmp.Or(o.Decimal, '.')
	}
	return backprop.TableFromRecords(cells.Rows, o)
}

// randomAccess returns the rest of the input, which is read into memory unless it is a file.
func (in *input) randomAccess() (*io.SectionReader, error) {
	if file, ok := in.Reader.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			start, err := file.Seek(0, io.SeekCurrent)
			return io.NewSectionReader(file, start, info.Size()-start), err
		}
	}
	// Reading takes twice the memory that it ends with.
	contents, err := io.ReadAll(io.LimitReader(in.Reader, in.budget.MaxBytes/4+1))
	if err := cmp.Or(err, in.budget.Reserve(int64(len(contents)), 2)); err != nil {
		return nil, err
	}
	return io.NewSectionReader(bytes.NewReader(contents), 0, int64(len(contents))), nil
}

func hasPrefix(file io.ReaderAt, prefix string) bool {
	start := make([]byte, len(prefix))
	n, _ := file.ReadAt(start, 0) // the next read meets any error again
	return string(start[:n]) == prefix
}

// chooseSheet returns the named sheet or, without a name, the only visible one that holds the most.
func chooseSheet(book *xlsx.Workbook, name string) (xlsx.Sheet, error) {
	if name != "" {
		for _, sheet := range book.Sheets {
			if strings.EqualFold(strings.TrimSpace(sheet.Name), strings.TrimSpace(name)) {
				return sheet, nil
			}
		}
		return xlsx.Sheet{}, fmt.Errorf("there is no sheet %q; set Options.Sheet to one of %s",
			name, sheetNames(book.Sheets))
	}
	visible := slices.DeleteFunc(slices.Clone(book.Sheets), func(sheet xlsx.Sheet) bool { return sheet.Hidden })
	byContents := map[xlsx.Contents][]xlsx.Sheet{}
	for _, sheet := range visible {
		contents, err := book.Peek(sheet)
		if err != nil {
			return xlsx.Sheet{}, err
		}
		byContents[contents] = append(byContents[contents], sheet)
	}
	found := byContents[xlsx.Table]
	if found == nil {
		found = byContents[xlsx.Notes]
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return xlsx.Sheet{}, fmt.Errorf("several sheets have data; set Options.Sheet to one of %s", sheetNames(found))
	case len(visible) < len(book.Sheets):
		return xlsx.Sheet{}, fmt.Errorf("no visible sheet has data; set Options.Sheet to one of %s",
			sheetNames(book.Sheets))
	}
	return xlsx.Sheet{}, errors.New("no sheet has data; check that the workbook is the right one")
}

func sheetNames(sheets []xlsx.Sheet) string {
	return quoteAll(convert(sheets, func(sheet xlsx.Sheet) string { return sheet.Name }))
}
