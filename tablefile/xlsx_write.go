package tablefile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"html"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/klauspost/compress/flate"
	"github.com/xuri/excelize/v2"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile/internal/xlsx"
)

const sheetName, sheetPart = "Sheet1", "xl/worksheets/sheet1.xml"

// A sheetColumn is a column and its place in a sheet.
type sheetColumn struct {
	column
	letters string
	style   int
}

// writeXLSX writes one sheet. Its text is stored as strings, which no spreadsheet runs.
//
// Excelize makes the workbook and its header, and the rows are put in after. Its stream
// writer would cut numbers to 15 digits, and its other calls take 600 bytes for a cell.
func writeXLSX(w io.Writer, t *backprop.Table) error {
	if t.Len() >= excelize.TotalRows || len(t.Names()) > excelize.MaxColumns {
		return fmt.Errorf("a sheet holds at most %d rows of %d columns; write .csv or .parquet",
			excelize.TotalRows-1, excelize.MaxColumns)
	}
	typed, err := columnsOf(t)
	if err != nil {
		return err
	}
	book := excelize.NewFile()
	defer book.Close()
	columns := make([]sheetColumn, len(typed))
	for j := range columns {
		c := &columns[j]
		c.column = typed[j]
		c.letters, _ = excelize.ColumnNumberToName(j + 1) // their number has been checked
		if err := c.addTo(book); err != nil {
			return err
		}
	}
	extent := fmt.Sprint("A1:", columns[len(columns)-1].letters, t.Len()+1)
	if err := book.SetSheetDimension(sheetName, extent); err != nil {
		return err
	}
	empty, err := book.WriteToBuffer()
	if err != nil {
		return err
	}
	return copyWithRows(w, empty.Bytes(), columns)
}

// addTo checks that a sheet can hold the column, and writes its name and its format.
func (c *sheetColumn) addTo(book *excelize.File) error {
	name := xlsx.Escape(c.name)
	tooLong := func(text string) bool {
		return len(text) > excelize.TotalCellChars && len(utf16.Encode([]rune(text))) > excelize.TotalCellChars
	}
	if tooLong(name) || slices.ContainsFunc(c.texts, tooLong) {
		return fmt.Errorf("column %.40q has text longer than the %d characters of a cell; write .csv or .parquet",
			c.name, excelize.TotalCellChars)
	}
	if err := book.SetCellStr(sheetName, c.letters+"1", name); err != nil {
		return err
	}
	firstDay := time.Date(1900, 3, 1, 0, 0, 0, 0, time.UTC) // on which all spreadsheets agree
	unfit := func(t time.Time) bool { return !t.IsZero() && t.Before(firstDay) || t.Nanosecond()%1e6 != 0 }
	if c.times == nil || slices.ContainsFunc(c.times, unfit) {
		c.times = nil
		return nil
	}
	layout := "yyyy-mm-dd"
	if slices.ContainsFunc(c.times, func(t time.Time) bool { return !t.Truncate(24 * time.Hour).Equal(t) }) {
		layout += " hh:mm:ss"
	}
	var err error
	if c.style, err = book.NewStyle(&excelize.Style{CustomNumFmt: &layout}); err != nil {
		return err
	}
	// A date in too narrow a column shows as ####.
	return book.SetColWidth(sheetName, c.letters, c.letters, float64(len(layout)+2))
}

// copyWithRows copies a workbook, and adds the columns' rows to its sheet.
func copyWithRows(w io.Writer, book []byte, columns []sheetColumn) error {
	source, err := zip.NewReader(bytes.NewReader(book), int64(len(book)))
	if err != nil {
		return err
	}
	target := zip.NewWriter(w)
	target.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(w, flate.DefaultCompression)
	})
	for _, part := range source.File {
		if part.Name == sheetPart {
			continue
		}
		if err := target.Copy(part); err != nil {
			return err
		}
	}
	sheet, err := fs.ReadFile(source, sheetPart)
	if err != nil {
		return err
	}
	part, err := target.Create(sheetPart)
	if err != nil {
		return err
	}
	end := bytes.LastIndex(sheet, []byte("</sheetData>"))
	text := slices.Clone(sheet[:end])
	for i := range columns[0].texts {
		if _, err := part.Write(text); err != nil {
			return err
		}
		text = appendRow(text[:0], columns, i)
	}
	_, err = part.Write(append(text, sheet[end:]...))
	return cmp.Or(err, target.Close())
}

func appendRow(dst []byte, columns []sheetColumn, i int) []byte {
	const dayMillis, daysTo1970 = 24 * 60 * 60 * 1000, 25569
	row := strconv.Itoa(i + 2)
	dst = append(dst, `<row r="`+row+`">`...)
	start := len(dst)
	for j := range columns {
		c := &columns[j]
		switch cell := c.letters + row; {
		case c.texts[i] == "":
		case c.numbers != nil:
			dst = appendNumberCell(dst, cell, c.style, c.numbers[i])
		case c.truths && c.texts[i] == "true":
			dst = append(dst, `<c r="`+cell+`" t="b"><v>1</v></c>`...)
		case c.truths:
			dst = append(dst, `<c r="`+cell+`" t="b"><v>0</v></c>`...)
		case c.times != nil:
			dst = appendNumberCell(dst, cell, c.style, float64(c.times[i].UnixMilli())/dayMillis+daysTo1970)
		default:
			dst = appendTextCell(dst, cell, c.texts[i])
		}
	}
	if len(dst) == start { // a blank row would be skipped
		dst = appendTextCell(dst, "A"+row, "NA")
	}
	return append(dst, "</row>"...)
}

func appendNumberCell(dst []byte, cell string, style int, v float64) []byte {
	dst = append(dst, `<c r="`+cell+`" s="`+strconv.Itoa(style)+`"><v>`...)
	return append(appendNumber(dst, v), "</v></c>"...)
}

func appendTextCell(dst []byte, cell, text string) []byte {
	dst = append(dst, `<c r="`+cell+`" t="inlineStr"><is><t>`...)
	dst = append(dst, html.EscapeString(xlsx.Escape(text))...)
	return append(dst, "</t></is></c>"...)
}
