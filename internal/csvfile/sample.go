package csvfile

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// likelySeparators come before runs of spaces, and win ties in this order.
const likelySeparators = "\t;,|"

// The kinds of cell, in short.
const (
	blank   = cell.Blank
	missing = cell.NoNumber
	number  = cell.Numeral
	word    = cell.Word
)

// A row is one row of a sample.
type row struct {
	line, nextLine int
	cells          []string
	kinds          []cell.Kind
	filled         int  // the number of cells up to the last that is not blank
	quoted         bool // the first cell is
}

func (r *row) count(k cell.Kind) (n int) {
	for _, each := range r.kinds {
		if each == k {
			n++
		}
	}
	return n
}

// number returns cell j, if it is a number with either decimal mark.
func (r *row) number(j int) (float64, bool) {
	if j >= len(r.cells) || r.kinds[j] != number {
		return 0, false
	}
	return cell.ParseEither(r.cells[j])
}

// resize adds or drops blank cells at the end.
func (r *row) resize(width int) {
	more := max(0, width-len(r.cells))
	r.cells = append(r.cells, make([]string, more)...)[:width]
	r.kinds = append(r.kinds, make([]cell.Kind, more)...)[:width]
}

// present returns the number of cells that are not blank.
func (r *row) present() int { return len(r.cells) - r.count(blank) }

// A sample is the first rows of a file that are not blank, split by one separator.
type sample struct {
	separator separator
	rows      []row
	tooWide   bool
	width     int // the number of columns that most rows fit
	fitting   int // how many rows do
	used      int // the width less the last columns, if those rows leave them blank

	numeric []bool // the columns that hold mostly numbers
	worded  []bool // and those that hold mostly words
}

func splitSample(text []byte, sep separator) *sample {
	s := &sample{separator: sep}
	if end := sep.wholeRows(text); end > 0 {
		text = text[:end]
	}
	for line, cells := range sep.rows(text, 1) {
		nextLine := line + 1
		for _, c := range cells {
			nextLine += strings.Count(c, "\n")
		}
		s.addRow(line, nextLine, cells)
		if len(cells) == 1 && cells[0] == "" { // written as "", since an empty line gives no cells
			r := row{line: line, nextLine: nextLine, cells: []string{""}, kinds: []cell.Kind{missing}, filled: 1}
			s.rows = append(s.rows, r)
		}
	}
	// That is a missing value in a file of one column, and otherwise a blank row.
	if slices.ContainsFunc(s.rows, func(r row) bool { return len(r.cells) > 1 }) {
		s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r.filled == 1 && r.cells[0] == "" })
	}
	s.findQuotedRows(text)
	s.measure()
	return s
}

// addRow adds a row unless it is blank.
func (s *sample) addRow(line, nextLine int, cells []string) {
	if len(cells) > maxColumns {
		s.tooWide = true
		cells = cells[:maxColumns]
	}
	r := row{line: line, nextLine: nextLine}
	r.resize(len(cells))
	for j, c := range cells {
		r.cells[j] = cell.Clean(c)
		r.kinds[j] = cell.KindOf(r.cells[j])
		if r.kinds[j] != blank {
			r.filled = j + 1
		}
	}
	if r.filled > 0 {
		s.rows = append(s.rows, r)
	}
}

func (s *sample) findQuotedRows(text []byte) {
	rows, line := s.rows, 1
	for text := range bytes.Lines(text) {
		if len(rows) > 0 && rows[0].line == line {
			rows[0].quoted = text[0] == '"'
			rows = rows[1:]
		}
		line++
	}
}

// measure finds the width that most rows fit.
func (s *sample) measure() {
	for _, r := range s.rows {
		width, fitting := len(r.cells), 0
		for i := range s.rows {
			if s.rows[i].fits(width) {
				fitting++
			}
		}
		if fitting > s.fitting || fitting == s.fitting && width > s.width {
			s.width, s.fitting = width, fitting
		}
	}
	for _, r := range s.rows {
		if r.fits(s.width) {
			s.used = max(s.used, r.filled)
		}
	}
}

// fits reports whether r can be a row of a table of the given width.
func (r *row) fits(width int) bool { return r.filled <= width && width <= len(r.cells) }

// plausible reports whether the separator makes a table of the sample. Spaces
// are common within text, so they must set apart numbers or quoted text, or
// split every row into the same three or more cells.
func (s *sample) plausible() bool {
	if s.separator != ' ' || s.fitting == len(s.rows) && s.width > 2 {
		return s.width > 1
	}
	wasQuoted := func(c string) bool { return strings.Contains(c, " ") }
	return s.width > 1 && slices.ContainsFunc(s.rows, func(r row) bool {
		return r.fits(s.width) && (r.count(number) > 0 || slices.ContainsFunc(r.cells, wasQuoted))
	})
}

// merit ranks separators: first by whether they split a header cleanly, then
// by the numbers they set free less the cells they leave unsplit, then by how
// few rows they leave ragged.
func (s *sample) merit() []float64 {
	var headed, score, rows, ragged float64
	for i, r := range s.rows {
		if rows > 0 && !r.fits(s.width) {
			ragged++
		}
		if !s.isTableRow(r) {
			continue
		}
		if rows == 0 && s.splitsHeader(i) {
			headed = 1
		}
		rows++
		score += float64(r.count(number) - r.unsplit())
	}
	return []float64{headed, math.Round(score / max(rows, 1)), -ragged}
}

// splitsHeader reports whether row i falls cleanly into names, with a row right below.
func (s *sample) splitsHeader(i int) bool {
	r := s.rows[i]
	if r.unsplit() > 0 || r.count(word) != s.used || i+1 == len(s.rows) || s.afterGap(i+1) {
		return false
	}
	// Any title splits cleanly at its spaces, so the row below must too.
	below := s.rows[i+1]
	return s.separator != ' ' || below.unsplit() == 0 && below.count(number) > 1
}

// unsplit counts the words of r that could be several cells.
func (r *row) unsplit() (n int) {
	for j, c := range r.cells {
		if r.kinds[j] == word && looksUnsplit(c) {
			n++
		}
	}
	return n
}

func looksUnsplit(s string) bool {
	if strings.ContainsAny(s, likelySeparators+`"`) {
		return true
	}
	first, rest, _ := strings.Cut(s, " ")
	second, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return cell.KindOf(first) == number && cell.KindOf(second) == number
}

// findNumericColumns judges by the later rows, which are below any title, and
// by the earlier ones only where those are empty.
func (s *sample) findNumericColumns() {
	numbers, words := make([]int, s.width), make([]int, s.width)
	seen := 0
	for _, r := range slices.Backward(s.rows) {
		if !r.fits(s.width) {
			continue
		}
		seen++
		for j, k := range r.kinds[:s.width] {
			switch {
			case 2*seen > s.fitting+1 && numbers[j]+words[j] > 0:
			case k == number:
				numbers[j]++
			case k == word:
				words[j]++
			}
		}
	}
	for j := range s.width {
		s.numeric = append(s.numeric, numbers[j] > 0 && numbers[j] >= words[j])
		s.worded = append(s.worded, words[j] > numbers[j])
	}
}
