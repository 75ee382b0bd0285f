package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/backprop/backprop/tablefile/internal/limit"
)

// The size of a sheet.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
)

// Options says how to read a sheet.
type Options struct {
	DecimalComma bool               // numbers are spelt with one
	Skips        func(row int) bool // rows count from 1; nil skips none
}

// Cells are the values of a sheet. Row n is Rows[n-1], up to its last value.
// Numbers have their shortest spelling, and times one ISO layout in each column.
type Cells struct {
	Rows         [][]string
	HasFractions bool // some stored number has a decimal mark
}

// A place is a cell's row and column, counting from 0.
type place struct{ row, column int32 }

// A sheetReader collects cells as the tags of a sheet go by.
type sheetReader struct {
	Cells
	Options
	book *Workbook

	at    place    // of the last cell
	row   []string // the one being read
	value []byte
	times []place

	hasNumbers bool
	uncomputed error // about the first formula without a value
}

// Read returns the cells of a sheet. A value merged over several rows stands in each.
func (w *Workbook) Read(sheet Sheet, options Options) (Cells, error) {
	r := &sheetReader{Options: options, book: w, at: place{row: -1}}
	if err := w.scan(sheet.part, r.visit); err != nil {
		return Cells{}, err
	}
	if err := r.endRow(); err != nil {
		return Cells{}, err
	}
	r.shortenTimes()
	return r.Cells, r.uncomputed
}

// Contents tells what the top of a sheet holds.
type Contents int

// A table has several rows, and numbers or several columns.
const (
	Nothing Contents = iota
	Notes
	Table
)

// Peek reads no more of a sheet than it takes to tell its contents.
func (w *Workbook) Peek(sheet Sheet) (Contents, error) {
	const mostRows = 1000
	r := &sheetReader{book: w, at: place{row: -1}}
	errEnough := errors.New("enough")
	rows, wide := 0, false
	countRow := func() {
		values := len(slices.DeleteFunc(r.row, func(text string) bool { return text == "" }))
		rows += min(values, 1)
		wide = wide || values > 1
		r.row = r.row[:0]
	}
	isTable := func() bool { return rows > 1 && (wide || r.hasNumbers) }
	err := w.scan(sheet.part, func(s *scanner) error {
		if string(s.name) == "row" {
			countRow()
		}
		if isTable() || rows > mostRows || string(s.name) == "mergeCell" {
			return errEnough
		}
		return r.visit(s)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return Nothing, err
	}
	countRow()
	switch {
	case isTable():
		return Table, nil
	case rows > 0 || r.uncomputed != nil:
		return Notes, nil
	}
	return Nothing, nil
}

func (r *sheetReader) visit(s *scanner) error {
	switch string(s.name) {
	case "c":
		return r.readCell(s)
	case "row":
		return r.startRow(s.attribute("r"))
	case "mergeCell":
		return r.merge(s.attribute("ref"))
	}
	return nil
}

func (r *sheetReader) startRow(number []byte) error {
	if err := r.endRow(); err != nil {
		return err
	}
	row := int(r.at.row) + 1
	if len(number) > 0 {
		row = parseIndex(number) - 1
	}
	if row <= int(r.at.row) || row >= maxRows {
		return r.damaged("the next row is out of place")
	}
	r.at = place{row: int32(row), column: -1}
	return nil
}

func (r *sheetReader) endRow() error {
	if len(r.row) == 0 {
		return nil
	}
	blank := int(r.at.row) - len(r.Rows)
	r.Rows = append(r.Rows, make([][]string, blank)...)
	r.Rows = append(r.Rows, slices.Clone(r.row))
	size := limit.RowBytes*(blank+1) + limit.CellBytes*len(r.row)
	for _, text := range r.row {
		size += len(text)
	}
	r.row = r.row[:0]
	return r.book.budget.Reserve(1, int64(size))
}

func (r *sheetReader) damaged(what string) error {
	return fmt.Errorf("the sheet is damaged at row %d: %s; open it and save it again", r.at.row+1, what)
}

// A cell is what the XML says of one.
type cell struct {
	typ        byte // the first letter of its type, but 'f' for a formula's text
	kind       numberKind
	hasFormula bool
}

func (r *sheetReader) readCell(s *scanner) error {
	c := cell{typ: 'n'}
	column := int(r.at.column) + 1
	for name, value := s.nextAttribute(); len(name) > 0; name, value = s.nextAttribute() {
		switch string(name) {
		case "r":
			column, _ = parseReference(value)
		case "s":
			if style := parseIndex(value); 0 <= style && style < len(r.book.styles) {
				c.kind = r.book.styles[style]
			}
		case "t":
			if string(value) == "str" {
				c.typ = 'f'
			} else if len(value) > 0 {
				c.typ = value[0]
			}
		}
	}
	if column < len(r.row) || column >= maxColumns || int(r.at.row) < len(r.Rows) {
		return r.damaged("a cell is out of place")
	}
	r.at.column = int32(column)
	r.value = r.value[:0]
	for open := !s.closes; open && s.next(); {
		switch string(s.name) {
		case "c":
			open = false
		case "v":
			r.value = s.appendText(r.value)
		case "is":
			r.value = s.appendRichText(r.value)
		case "f":
			c.hasFormula = true
		}
	}
	if r.Skips != nil && r.Skips(int(r.at.row)+1) {
		return nil
	}
	text, err := r.spell(c)
	if text != "" {
		r.row = append(r.row, make([]string, column-len(r.row))...)
		r.row = append(r.row, text)
	}
	return err
}

// spell turns the stored value of a cell into text.
func (r *sheetReader) spell(c cell) (string, error) {
	if len(r.value) == 0 {
		if c.hasFormula && c.typ != 'f' && r.uncomputed == nil {
			r.uncomputed = fmt.Errorf("line %d, column %d: the formula has no stored value; open the workbook in a "+
				"spreadsheet and save it, or list the line in CSVOptions.SkipLines", r.at.row+1, r.at.column+1)
		}
		return "", nil
	}
	switch c.typ {
	case 'n':
		return r.spellNumber(c.kind), nil
	case 'b':
		return strconv.FormatBool(r.value[0] == '1' || r.value[0] == 't'), nil
	case 's':
		i := parseIndex(bytes.TrimSpace(r.value))
		if i < 0 || i >= len(r.book.shared) {
			return "", r.damaged("a cell's text is lost")
		}
		return r.book.shared[i], nil
	}
	return unescape(r.book.texts.add(r.value)), nil
}

func (r *sheetReader) spellNumber(kind numberKind) string {
	r.hasNumbers = true
	if kind != plain || !isShortest(r.value) {
		v, err := strconv.ParseFloat(string(r.value), 64)
		if err != nil {
			return r.book.texts.add(r.value)
		}
		if kind != plain {
			if text, ok := appendTime(r.value[:0], v, kind, r.book.from1904); ok {
				r.times = append(r.times, r.at)
				return r.book.texts.add(text)
			}
		}
		format := byte('f')
		if size := math.Abs(v); size >= 1e15 || size < 1e-15 && size > 0 {
			format = 'e'
		}
		r.value = strconv.AppendFloat(r.value[:0], v, format, -1, 64)
	}
	if point := bytes.IndexByte(r.value, '.'); point >= 0 {
		r.HasFractions = true
		if r.DecimalComma {
			r.value[point] = ','
		}
	}
	return r.book.texts.add(r.value)
}

// isShortest reports whether a number is surely not spelt as 12.0, 1E-3 or 1.1000000000000001.
func isShortest(number []byte) bool {
	point := false
	for _, c := range number {
		if c > '9' {
			return false
		}
		point = point || c == '.'
	}
	return !point || number[len(number)-1] != '0' && len(number) <= 16
}

// merge copies the value of a range down its first column, in the rows that have others.
func (r *sheetReader) merge(reference []byte) error {
	if err := r.endRow(); err != nil {
		return err
	}
	r.shortenTimes()
	from, to, _ := bytes.Cut(reference, []byte(":"))
	column, first := parseReference(from)
	_, last := parseReference(to)
	if column < 0 || first < 0 || first >= len(r.Rows) || column >= len(r.Rows[first]) {
		return nil
	}
	for i := first + 1; i <= last && i < len(r.Rows); i++ {
		lacking := max(0, column+1-len(r.Rows[i]))
		if err := r.book.budget.Reserve(int64(1+lacking), limit.CellBytes); err != nil {
			return err
		}
		if r.Rows[i] != nil {
			r.Rows[i] = append(r.Rows[i], make([]string, lacking)...)
			r.Rows[i][column] = r.Rows[first][column]
		}
	}
	return nil
}

// shortenTimes leaves off the zeros that all times of a column end in.
func (r *sheetReader) shortenTimes() {
	if r.times == nil {
		return
	}
	idle := slices.Repeat([]int{math.MaxInt}, maxColumns)
	for _, at := range r.times {
		idle[at.column] = min(idle[at.column], idleSuffix(r.Rows[at.row][at.column]))
	}
	for _, at := range r.times {
		text := r.Rows[at.row][at.column]
		r.Rows[at.row][at.column] = text[:len(text)-idle[at.column]]
	}
	r.times = nil
}

// parseReference reads a cell's name, such as B7, counting from 0. What is malformed is negative.
func parseReference(name []byte) (column, row int) {
	letters := 0
	for ; letters < min(len(name), 4) && name[letters]-'A' < 26; letters++ {
		column = 26*column + int(name[letters]-'A') + 1
	}
	return column - 1, parseIndex(name[letters:]) - 1
}

// parseIndex reads a whole number of up to 9 digits, or returns -1.
func parseIndex(digits []byte) int {
	if len(digits) == 0 || len(digits) > 9 {
		return -1
	}
	n := 0
	for _, c := range digits {
		if c-'0' > 9 {
			return -1
		}
		n = 10*n + int(c-'0')
	}
	return n
}
