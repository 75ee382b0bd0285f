package csvfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/parallel"
)

// assemble joins the blocks into columns, and decides what each holds.
func assemble(blocks []*block, l *layout, o *Options) ([]Column, error) {
	drafts := make([]draft, len(l.names))
	rows := countRows(blocks)
	_ = forEachColumn(len(drafts), rows, func(j int) error { // no column fails
		drafts[j].join(blocks, l, j)
		return nil
	})
	fileMark := l.mark
	if !l.markShown {
		var votes markVotes
		for _, d := range drafts {
			votes.point, votes.comma = votes.point+d.votes.point, votes.comma+d.votes.comma
		}
		fileMark = votes.unanimous()
	}
	err := forEachColumn(len(drafts), rows, func(j int) error {
		d := &drafts[j]
		if l.asText[j] {
			d.makeText(rows, l.mark, func(s string) bool { return slices.Contains(o.Missing, s) })
			return nil
		}
		mark := cmp.Or(byte(o.Decimal), d.ownMark(l.mark), fileMark)
		if o.Decimal == 0 && l.mark == ',' {
			if err := d.refuseGrouped(); err != nil {
				return err
			}
		}
		return d.interpret(rows, l.mark, mark, o.Missing)
	})
	var columns []Column
	for j, d := range drafts {
		if !l.unnamed[j] || !d.blank {
			columns = append(columns, d.Column)
		}
	}
	return columns, err
}

// forEachColumn calls f for each column, in parallel if there is enough to do,
// and returns the error of the first that has one.
func forEachColumn(columns, rows int, f func(j int) error) error {
	// Few at a time, as a column is held twice while it is joined.
	return parallel.ForAtMost(1+min(columns/4, columns*rows>>16), columns, f)
}

// A draft is a column of plain numbers and of words yet to be interpreted.
type draft struct {
	Column
	votes markVotes // of the words
	blank bool      // every cell is
}

// join moves column j out of the blocks.
func (d *draft) join(blocks []*block, l *layout, j int) {
	d.Name = l.names[j]
	d.Numbers = joinParts(blocks, j, func(p *part) []float64 { return p.numbers })
	d.Padding = joinParts(blocks, j, func(p *part) []cell.Padding { return p.padding })
	d.Codes = joinParts(blocks, j, func(p *part) []int32 { return p.codes })
	var dictionary cell.Dictionary
	if d.Codes != nil && blocks[0].parts[j].identifies() {
		words := 0
		for _, b := range blocks {
			words += len(b.parts[j].lines)
		}
		dictionary.Grow(words + 1)
		d.Lines = make([]int, 0, words)
	}
	row, codes := 0, []int32{-1}
	for _, b := range blocks {
		p := &b.parts[j]
		codes = codes[:1]
		for i, word := range p.words.Words {
			code, added := dictionary.Add(cell.Unescape(word))
			if codes = append(codes, code); added {
				d.Lines = append(d.Lines, p.lines[i])
				d.votes.add(word)
			}
		}
		if d.Codes != nil {
			recode(d.Codes[row:row+b.rows], codes, 0)
		}
		row += b.rows
		*p = part{} // frees the memory for the next column
	}
	d.Words = dictionary.Words
	d.blank = d.Words == nil && !slices.ContainsFunc(d.Numbers, func(v float64) bool { return !math.IsNaN(v) })
}

// recode replaces each code by to[code+offset].
func recode(codes, to []int32, offset int32) {
	for i, code := range codes {
		codes[i] = to[code+offset]
	}
}

// ownMark returns the decimal mark that the column itself shows, or 0.
func (d *draft) ownMark(plainMark byte) byte {
	if d.Words != nil && slices.ContainsFunc(d.Numbers, func(v float64) bool { return math.Abs(v-math.Trunc(v)) > 0 }) {
		return plainMark
	}
	return d.votes.winner()
}

// refuseGrouped refuses a column read with decimal commas that more likely has
// them between thousands, as in 1,230 beside 987. A program that meant decimals
// would have written either 1,23 or 987,000.
func (d *draft) refuseGrouped() error {
	var bare, padded string
	for i, padding := range d.Padding {
		v := math.Abs(d.Numbers[i])
		whole, decimals, marked := strings.Cut(padding.Format(v), ".")
		switch {
		case v >= 1000 || marked && (len(decimals) != 3 || whole == "0"):
			return nil
		case !marked && v >= 100:
			bare = whole
		case padded == "" && strings.HasSuffix(decimals, "0"):
			padded = whole + "," + decimals
		}
	}
	if bare == "" || padded == "" {
		return nil
	}
	return fmt.Errorf("column %q has %s beside %s, so its commas may group thousands, though elsewhere they are decimal; "+
		"save the column without them, or set CSVOptions.Decimal to ',' if they are decimal", d.Name, padded, bare)
}

// interpret makes the column numeric or text. Its words are read with mark,
// which is 0 if nothing shows it.
func (d *draft) interpret(rows int, plainMark, mark byte, missingWords []string) error {
	isMissing := func(s string) bool { return cell.IsMissing(s) || slices.Contains(missingWords, s) }
	kinds, values := make([]kind, len(d.Words)), make([]float64, len(d.Words))
	for i, s := range d.Words {
		v, ok := cell.Parse(s, cmp.Or(mark, '.'))
		switch values[i] = math.NaN(); {
		case isMissing(s):
			kinds[i] = blank
		case ok:
			kinds[i], values[i] = number, v
		case cell.IsNoNumber(s):
			kinds[i] = missing
		default:
			kinds[i] = word
		}
	}
	if !d.isNumeric(kinds) {
		d.makeText(rows, plainMark, isMissing)
		return nil
	}
	for i, s := range d.Words {
		if mark == 0 && kinds[i] == number {
			if other, ok := cell.Parse(s, ','); ok && other != values[i] {
				return fmt.Errorf("line %d, column %q: %q could be %v or %v; set CSVOptions.Decimal to '.' for the first or ',' for the second",
					d.Lines[i], d.Name, s, values[i], other)
			}
		}
	}
	d.makeNumeric(rows, kinds, values)
	for _, s := range missingWords {
		if code, ok := cell.Parse(s, cmp.Or(mark, '.')); ok {
			d.dropNumber(code)
		}
	}
	return nil
}

// isNumeric reports whether the column holds numbers, perhaps with stray words,
// rather than text of which some may look like numbers.
func (d *draft) isNumeric(kinds []kind) bool {
	if len(kinds) == 0 {
		return true
	}
	var cells, distinct [word + 1]int
	for _, k := range kinds {
		distinct[k]++
	}
	for _, code := range d.Codes {
		if code >= 0 {
			cells[kinds[code]]++
		}
	}
	const many = 20
	plain := map[float64]bool{}
	for _, v := range d.Numbers {
		if !math.IsNaN(v) {
			if cells[number]++; distinct[word] > 0 && len(plain) <= 5*many {
				plain[v] = true
			}
		}
	}
	switch {
	case cells[word] == 0:
		return cells[number] > 0 || cells[missing] == 0
	case distinct[word] > many/2 && d.haveUnit(kinds):
		return true
	case distinct[word] > many && 10*cells[word] > cells[number]:
		return false // codes, such as ticket numbers
	}
	return cells[number] >= cells[word] || distinct[number]+len(plain) >= 5*distinct[word]
}

// haveUnit reports whether all words are numbers with one unit, as in "12 kg".
func (d *draft) haveUnit(kinds []kind) bool {
	var unit string
	for i, s := range d.Words {
		if kinds[i] == word {
			rest := strings.TrimLeft(s, "0123456789.,+- ")
			if unit = cmp.Or(unit, rest); rest == "" || rest != unit || !isNumber(strings.TrimSuffix(s, rest)) {
				return false
			}
		}
	}
	return true
}

// makeNumeric gives words their values. It keeps the text of those that are no
// numbers, and of those that could be codes, such as 12E3.
func (d *draft) makeNumeric(rows int, kinds []kind, values []float64) {
	if d.Numbers == nil {
		d.Numbers = slices.Repeat([]float64{math.NaN()}, rows)
	}
	for i, code := range d.Codes {
		if code >= 0 {
			d.Numbers[i] = values[code]
		}
	}
	d.keepWords(func(i int) bool {
		return kinds[i] > blank && (kinds[i] != number || strings.Trim(d.Words[i], "0123456789eE") == "" || cell.IsLongInteger(d.Words[i]))
	})
	d.Words, d.Lines = slices.Clone(d.Words), slices.Clone(d.Lines) // lets the dropped ones go
	if len(d.Words) == 0 {
		d.Codes, d.Words, d.Lines = nil, nil, nil
	}
}

// dropNumber makes the cells that hold v missing.
func (d *draft) dropNumber(v float64) {
	for i := range d.Numbers {
		if d.Numbers[i] == v {
			if d.Numbers[i] = math.NaN(); d.Codes != nil {
				d.Codes[i] = -1
			}
		}
	}
}

// makeText turns plain numbers back into the words that they were.
func (d *draft) makeText(rows int, plainMark byte, isMissing func(string) bool) {
	if d.Codes == nil {
		d.Codes = slices.Repeat([]int32{-1}, rows)
	}
	var spellings cell.Dictionary
	for i, v := range d.Numbers {
		if !math.IsNaN(v) {
			var padding cell.Padding
			if d.Padding != nil {
				padding = d.Padding[i]
			}
			d.Codes[i] = int32(len(d.Words)) + spellings.Code(strings.Replace(padding.Format(v), ".", string(plainMark), 1))
		}
	}
	d.Words = append(d.Words, spellings.Words...)
	d.Lines = append(d.Lines, make([]int, len(spellings.Words))...)
	d.Numbers, d.Padding = nil, nil
	d.keepWords(func(i int) bool { return !isMissing(d.Words[i]) })
}

// keepWords drops the other words, and the codes that point to them.
func (d *draft) keepWords(keep func(i int) bool) {
	words, lines := d.Words[:0], d.Lines[:0]
	codes := slices.Repeat([]int32{-1}, 1+len(d.Words))
	for i, word := range d.Words {
		if keep(i) {
			codes[1+i] = int32(len(words))
			words, lines = append(words, word), append(lines, d.Lines[i])
		}
	}
	recode(d.Codes, codes, 1)
	d.Words, d.Lines = words, lines
}
