package csvfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// findStart returns the row on which the table starts, and whether it is a
// header. The caller may know the header's line, or that there is none (-1).
func (s *sample) findStart(header int) (first int, headed bool, err error) {
	switch {
	case header > 0 && s.rows[0].line != header:
		return 0, false, fmt.Errorf("line %d is blank or skipped; "+
			"set CSVOptions.Header to the line of the column names", header)
	case header != 0:
		return 0, header > 0, nil
	case !slices.Contains(s.numeric, true):
		return s.findStartOfText()
	}
	data := slices.IndexFunc(s.rows, s.isData)
	if data < 0 {
		data = len(s.rows)
	}
	first = -1
	for i, r := range s.rows[:data] {
		// Of several rows of names, those above a blank line are a preamble.
		belowPreamble := first >= 0 && (s.afterGap(i) && r.count(word) >= s.used || isComment(s.rows[first]))
		if s.isHeader(r) && (first < 0 || belowPreamble) {
			first = i
		}
	}
	if first >= 0 {
		return first, true, s.refuseUnits(first)
	}
	first = slices.IndexFunc(s.rows, s.isTableRow)
	if first < 0 {
		return 0, true, nil
	}
	for first > 0 && s.hasOnlyFirstValue(first-1) {
		first--
	}
	if first > 0 && s.uncomment(first-1) {
		return first - 1, true, nil
	}
	if err := s.refuseLostRows(first); err != nil {
		return 0, false, err
	}
	return first, false, s.refuseNumericNames(first)
}

// hasOnlyFirstValue reports whether row i, which looks like a title, is a row of the table below it.
func (s *sample) hasOnlyFirstValue(i int) bool {
	return s.worded[0] && s.rows[i].fits(s.width) && !s.afterGap(i+1) && (s.used == 2 || s.recurs(i, 0))
}

// nameRowNames gives the header a blank first cell if it has none for the
// names of the rows. R writes tables so, with quotes around all names. Without
// quotes it takes a given header between spaces, where no last name can be blank.
func (s *sample) nameRowNames(headerGiven bool) {
	likeR := func(r row) bool { return r.quoted || headerGiven && s.separator == ' ' }
	header, below := &s.rows[0], s.rows[1:]
	if len(below) == 0 || !likeR(*header) || header.count(word) != s.width-1 || len(header.cells) != s.width-1 {
		return
	}
	for i, r := range below {
		if !likeR(r) || len(r.cells) != s.width || s.recurs(1+i, 0) {
			return
		}
	}
	header.cells = slices.Insert(header.cells, 0, "")
	header.kinds = slices.Insert(header.kinds, 0, blank)
	header.filled++
	s.fitting++
}

// findStartOfText is findStart where there are no numbers to tell names from.
// The first row is then a header, unless most of its values are like those below.
func (s *sample) findStartOfText() (first int, headed bool, err error) {
	first = max(0, slices.IndexFunc(s.rows, s.isTableRow))
	if first+2 < len(s.rows) && (s.afterGap(first+1) && !s.afterGap(first+2) || s.namesCategories(first+1)) {
		return 0, false, fmt.Errorf("line %d or line %d could hold the column names; "+
			"set CSVOptions.Header to the one that does", s.rows[first].line, s.rows[first+1].line)
	}
	repeats := 0
	for j := range s.rows[first].filled {
		if s.recurs(first, j) || s.startsTimes(first, j) {
			repeats++
		}
	}
	return first, 2*repeats <= s.used, s.refuseLostRows(first)
}

// startsTimes reports whether cell j is a time, both in row i and in the next.
func (s *sample) startsTimes(i, j int) bool {
	isTime := func(i int) bool { return i < len(s.rows) && j < s.rows[i].filled && cell.IsTime(s.rows[i].cells[j]) }
	return isTime(i) && isTime(i+1)
}

// namesCategories reports whether row i stands out as names would: none of its
// cells comes again, though in two or more columns every value below does.
func (s *sample) namesCategories(i int) bool {
	const enoughRows = 8
	below, categorical := s.rows[i+1:], 0
	for j := range s.rows[i].filled {
		if s.recurs(i, j) {
			return false
		}
		counts := map[string]int{}
		for _, r := range below {
			if j < len(r.cells) && r.kinds[j] != blank {
				counts[r.cells[j]]++
			}
		}
		if len(counts) > 0 && !slices.Contains(slices.Collect(maps.Values(counts)), 1) {
			categorical++
		}
	}
	return categorical >= 2 && len(below) >= enoughRows
}

// amongNumbers counts the words and numbers that r has in numeric columns,
// and returns the column of the first such word.
func (s *sample) amongNumbers(r row) (words, numbers, firstWord int) {
	for j, k := range r.kinds[:min(len(r.kinds), s.width)] {
		if s.numeric[j] && k == number {
			numbers++
		} else if s.numeric[j] && k == word {
			words++
			if words == 1 {
				firstWord = j
			}
		}
	}
	return words, numbers, firstWord
}

func (s *sample) isData(r row) bool {
	words, numbers, _ := s.amongNumbers(r)
	setting := r.filled == 2 && r.kinds[0] == word && s.used > 2 // as in: Rows,344,,,
	return r.fits(s.width) && numbers > words && !setting
}

func (s *sample) isHeader(r row) bool {
	words, _, _ := s.amongNumbers(r)
	indexed := r.kinds[0] == blank && r.count(word) == s.used-1 // as pandas and R write it
	return r.fits(s.width) && (indexed || words > 0 && 2*r.present() > s.used)
}

// isTitle reports whether r is a line of text, padded or not with separators.
func (s *sample) isTitle(r row) bool { return r.filled == 1 && r.kinds[0] == word && s.used > 1 }

func (s *sample) isTableRow(r row) bool { return r.fits(s.width) && !s.isTitle(r) }

func isComment(r row) bool {
	return strings.HasPrefix(r.cells[0], "# ") || r.cells[0] == "#" && r.count(word) < len(r.cells)
}

func (s *sample) afterGap(i int) bool { return i > 0 && s.rows[i].line > s.rows[i-1].nextLine }

// recurs reports whether cell j of row i comes again below.
func (s *sample) recurs(i, j int) bool {
	c := s.rows[i].cells[j]
	hasIt := func(r row) bool { return j < len(r.cells) && r.cells[j] == c }
	return c != "" && slices.ContainsFunc(s.rows[i+1:], hasIt)
}

// uncomment makes a header of row i if it is one behind a comment sign, as
// NumPy and gnuplot write it: # x y z.
func (s *sample) uncomment(i int) bool {
	r := &s.rows[i]
	if s.separator != ' ' || r.cells[0] != "#" && r.cells[0] != "%" || r.filled != s.width+1 {
		return false
	}
	r.cells, r.kinds = r.cells[1:], r.kinds[1:]
	r.filled = s.width
	return true
}

// refuseLostRows refuses to skip, above a table with no sure header, a line
// that could be its header or one of its rows.
func (s *sample) refuseLostRows(first int) error {
	for i, r := range s.rows[:first] {
		adjoins := i == first-1 && !s.afterGap(first)
		// A lone name above two columns may head one column of decimal commas.
		doubtful := r.count(word) == 0 || adjoins && (r.filled > 1 || s.width == 2 && s.separator == ',')
		if doubtful && !strings.HasPrefix(r.cells[0], "#") {
			return fmt.Errorf("line %d ends after column %d, but line %d has %d columns separated by %q; "+
				"give every row the same cells, list the line in CSVOptions.SkipLines if it is a title, "+
				"set CSVOptions.Header to the line of the column names, or set CSVOptions.Separator",
				r.line, r.filled, s.rows[first].line, s.width, rune(s.separator))
		}
	}
	return nil
}

// refuseUnits refuses a second row of words below the header.
func (s *sample) refuseUnits(header int) error {
	if header+1 == len(s.rows) {
		return nil
	}
	r := s.rows[header+1]
	words, numbers, j := s.amongNumbers(r)
	if words == 0 && r.count(missing) == r.present() {
		// Dashes are the unit of pure numbers, unless they mark gaps below too.
		j = r.filled - 1
		if r.cells[j] != "" && strings.Trim(r.cells[j], "-–—") == "" && !s.recurs(header+1, j) {
			words = r.present()
		}
	}
	if words == 0 || numbers > 0 || !r.fits(s.width) {
		return nil
	}
	for k, worded := range s.worded {
		if words == 1 && worded && s.recurs(header+1, k) {
			return nil // a row of data with a stray word
		}
	}
	return fmt.Errorf("line %d, column %d: %.40q stands above numbers, so the line looks like units or "+
		"a second header; list it in CSVOptions.SkipLines, "+
		"or set CSVOptions.Header to the line of the column names", r.line, j+1, r.cells[j])
}

// refuseSplitDecimals refuses two columns of integers that are more likely one
// of decimal commas, as 3,05 and -0,5 show.
func (s *sample) refuseSplitDecimals(first int) error {
	if s.separator != ',' {
		return nil
	}
	var err error
	for _, r := range s.rows[first:] {
		text := strings.Join(r.cells, ",")
		if _, _, n := cell.Scan(text, ','); n < len(text) || len(r.cells) != 2 {
			return nil
		}
		if err == nil && (r.cells[0] == "-0" || len(r.cells[1]) > 1 && r.cells[1][0] == '0') {
			err = fmt.Errorf("line %d: %.40q could be one number or two; "+
				"set CSVOptions.Decimal to ',' for one, or CSVOptions.Separator to ',' for two", r.line, text)
		}
	}
	return err
}
