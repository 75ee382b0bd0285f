package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// A Draft is a column under construction. Each of its cells is a plain number,
// or a word that is yet to be interpreted. Words are interpreted once each,
// when the whole column is known.
type Draft struct {
	Column
	Size int // in rows, since Numbers and Codes may both be nil

	PlainMark byte       // the decimal mark that the plain numbers were written with
	MarkGiven bool       // by the caller, so that it is not questioned
	Missing   []string   // more spellings of a missing value
	DateOrder cell.Order // 0 if the column must show it
}

// manyValues is the number of distinct values from which they are not a few categories.
const manyValues = 20

// AsNumbers returns the numeric column that a file with the text of c would
// give. It is nil if that would be text too, or if c has come from a file.
func (c *Column) AsNumbers() (*Column, error) {
	if !c.IsText() || c.origin != fromCode || c.times != nil {
		return nil, nil
	}
	d := Draft{Column: *c, Size: c.Len(), PlainMark: '.'}
	mark := d.markOfWords()
	kinds, values := d.parseWords(mark)
	cells, distinct := d.countKinds(kinds)
	// Text that a caller made keeps its few categories, such as 1, 2, 3 and "4+".
	fewWithWords := cells[cell.Word] > 0 && distinct[cell.Numeral] <= manyValues
	if cells[cell.Numeral] == 0 || fewWithWords || !d.isNumeric(kinds) {
		return nil, nil
	}
	d.Codes = slices.Clone(d.Codes)
	if err := d.makeNumeric(mark, kinds, values); err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	return &d.Column, nil
}

// markOfWords returns the decimal mark of a column that has no file around it, or 0.
func (d *Draft) markOfWords() byte {
	if !slices.ContainsFunc(d.Words, func(s string) bool { return strings.Contains(s, ",") }) {
		return '.'
	}
	var votes cell.MarkVotes
	for _, word := range d.Words {
		votes.Add(word)
	}
	return votes.Winner()
}

// Interpret makes the column numeric or text. Its words are read with the given
// decimal mark, which is 0 if nothing shows it.
func (d *Draft) Interpret(mark byte) error {
	kinds, values := d.parseWords(mark)
	if !d.isNumeric(kinds) {
		d.MakeText()
		return nil
	}
	return d.makeNumeric(mark, kinds, values)
}

func (d *Draft) meansMissing(s string) bool {
	return cell.IsMissing(s) || slices.Contains(d.Missing, s)
}

// parseWords returns the kind of each word, and its number or NaN.
func (d *Draft) parseWords(mark byte) (kinds []cell.Kind, values []float64) {
	kinds = make([]cell.Kind, len(d.Words))
	values = slices.Repeat([]float64{math.NaN()}, len(d.Words))
	for i, s := range d.Words {
		v, ok := cell.Parse(s, cmp.Or(mark, '.'))
		switch {
		case d.meansMissing(s):
			kinds[i] = cell.Blank
		case ok:
			kinds[i], values[i] = cell.Numeral, v
		case cell.IsNoNumber(s):
			kinds[i] = cell.NoNumber
		default:
			kinds[i] = cell.Word
		}
	}
	return kinds, values
}

// countKinds counts the cells of each kind, and their distinct values. It stops
// counting distinct plain numbers when there are too many to matter.
func (d *Draft) countKinds(kinds []cell.Kind) (cells, distinct [cell.Word + 1]int) {
	for _, kind := range kinds {
		distinct[kind]++
	}
	for _, code := range d.Codes {
		if code >= 0 {
			cells[kinds[code]]++
		}
	}
	plain := map[float64]bool{}
	for _, v := range d.Numbers {
		if math.IsNaN(v) {
			continue
		}
		cells[cell.Numeral]++
		if distinct[cell.Word] > 0 && len(plain) <= 5*manyValues {
			plain[v] = true
		}
	}
	distinct[cell.Numeral] += len(plain)
	return cells, distinct
}

// isNumeric reports whether the column holds numbers, perhaps with stray words,
// rather than text of which some may look like numbers.
func (d *Draft) isNumeric(kinds []cell.Kind) bool {
	if len(kinds) == 0 {
		return true
	}
	cells, distinct := d.countKinds(kinds)
	numbers, words := cells[cell.Numeral], cells[cell.Word]
	switch {
	case words == 0:
		return numbers > 0 || cells[cell.NoNumber] == 0
	case distinct[cell.Word] > manyValues/2 && d.haveUnit(kinds):
		return true
	case distinct[cell.Word] > manyValues && 10*words > numbers:
		return false // codes, such as ticket numbers
	}
	return numbers >= words || distinct[cell.Numeral] >= 5*distinct[cell.Word]
}

// haveUnit reports whether all words are numbers with one unit, as in "12 kg".
func (d *Draft) haveUnit(kinds []cell.Kind) bool {
	var unit string
	allTimes := true // as 01:00 and 02:00 are
	for i, s := range d.Words {
		if kinds[i] != cell.Word {
			continue
		}
		rest := strings.TrimLeft(s, "0123456789.,+- ")
		unit = cmp.Or(unit, rest)
		if rest == "" || rest != unit || cell.KindOf(strings.TrimSuffix(s, rest)) != cell.Numeral {
			return false
		}
		allTimes = allTimes && cell.IsTime(s)
	}
	return !allTimes
}

// refuseAmbiguous asks about a number such as 1,234. That is needed if nothing
// shows the mark, or if the mark would put it far above all other numbers, as
// 2.125 would be among decimal commas such as 2,5.
func (d *Draft) refuseAmbiguous(mark byte, kinds []cell.Kind, values []float64) error {
	least, largestOther := -1, 0.0
	for i, s := range d.Words {
		size := math.Abs(values[i])
		switch {
		case kinds[i] != cell.Numeral:
		case !cell.IsAmbiguous(s) || mark != 0 && strings.IndexByte(s, mark) >= 0:
			largestOther = max(largestOther, size)
		case least < 0 || mark != 0 && size < math.Abs(values[least]):
			least = i
		}
	}
	if least < 0 {
		return nil
	}
	for _, v := range d.Numbers {
		if math.Abs(v) > largestOther {
			largestOther = math.Abs(v)
		}
	}
	const farAbove = 20
	if mark != 0 && (largestOther == 0 || math.Abs(values[least]) < farAbove*largestOther) {
		return nil
	}
	s := d.Words[least]
	withPoint, _ := cell.Parse(s, '.')
	withComma, _ := cell.Parse(s, ',')
	place := fmt.Sprintf("column %q", d.Name)
	if row := slices.Index(d.Codes, int32(least)); row >= 0 { // picked rows may lack the word
		place = d.Place(row)
	}
	question := fmt.Sprintf("%s: %q could be %v or %v", place, s, withPoint, withComma)
	switch {
	case d.Lines == nil:
		return fmt.Errorf("%s; write the numbers plainly, with a decimal point and no groups", question)
	case mark != 0:
		return fmt.Errorf("%s; correct it if it has the wrong decimal mark, "+
			"or set CSVOptions.Decimal to %q if it is in thousands", question, mark)
	}
	return fmt.Errorf("%s; set CSVOptions.Decimal to '.' for the first or ',' for the second", question)
}

// makeNumeric gives words their values. It keeps the text of those that are no
// numbers, and of those that could be codes, such as 12E3.
func (d *Draft) makeNumeric(mark byte, kinds []cell.Kind, values []float64) error {
	if !d.MarkGiven {
		if err := d.refuseAmbiguous(mark, kinds, values); err != nil {
			return err
		}
	}
	mark = cmp.Or(mark, '.')
	if d.Numbers == nil {
		d.Numbers = slices.Repeat([]float64{math.NaN()}, d.Size)
	}
	paddings := make([]cell.Padding, len(d.Words))
	keep := make([]bool, len(d.Words))
	for i, s := range d.Words {
		switch kinds[i] {
		case cell.Blank:
			paddings[i] = cell.Gap(s)
		case cell.Numeral:
			_, padding, plain := cell.Plain(s, mark)
			if plain {
				paddings[i] = padding
			} else {
				keep[i] = strings.Trim(s, "0123456789eE") == "" || cell.IsLongInteger(s)
			}
			if cell.NotationOf(s) == cell.Percentage {
				d.percentages = append(d.percentages, values[i])
			}
		default:
			keep[i] = true
		}
	}
	slices.Sort(d.percentages)
	for i, code := range d.Codes {
		if code >= 0 {
			d.Numbers[i] = values[code]
			d.setPadding(i, paddings[code])
		}
	}
	d.keepWords(keep)
	if len(d.Words) == 0 {
		d.Codes = nil
	}
	for _, s := range d.Missing {
		if v, ok := cell.Parse(s, mark); ok {
			d.dropNumber(v)
		}
	}
	d.finish(interpreted)
	return nil
}

func (d *Draft) setPadding(i int, padding cell.Padding) {
	if padding == d.padding(i) {
		return
	}
	if d.Padding == nil {
		d.Padding = make([]cell.Padding, d.Size)
	}
	d.Padding[i] = padding
}

// dropNumber makes the cells that hold v missing.
func (d *Draft) dropNumber(v float64) {
	for i := range d.Numbers {
		if d.Numbers[i] != v {
			continue
		}
		d.Numbers[i] = math.NaN()
		d.setPadding(i, 0)
		if d.Codes != nil {
			d.Codes[i] = Missing
		}
	}
}

// MakeText makes the column text, which may hold times.
func (d *Draft) MakeText() {
	d.spellNumbers()
	d.dropWords(d.meansMissing)
	d.finish(interpreted)
}

// DeclareText makes the column text in which "NA" is a value and no date is a time.
func (d *Draft) DeclareText() {
	d.spellNumbers()
	d.dropWords(func(s string) bool { return slices.Contains(d.Missing, s) })
	d.finish(declaredText)
}

// spellNumbers turns plain numbers back into the words that they were.
func (d *Draft) spellNumbers() {
	if d.Codes == nil {
		d.Codes = slices.Repeat([]int32{Missing}, d.Size)
	}
	var spellings cell.Dictionary
	for i, v := range d.Numbers {
		if !math.IsNaN(v) {
			s := strings.Replace(d.Spelling(i), ".", string(d.PlainMark), 1)
			d.Codes[i] = int32(len(d.Words)) + spellings.Code(s)
			d.setPadding(i, 0)
		}
	}
	d.Numbers = nil
	d.Words = append(d.Words, spellings.Words...)
	if d.Lines != nil {
		d.Lines = append(d.Lines, make([]int, len(spellings.Words))...)
	}
}

// dropWords makes the cells that hold certain words missing.
func (d *Draft) dropWords(isMissing func(string) bool) {
	if !slices.ContainsFunc(d.Words, isMissing) {
		return
	}
	keep := make([]bool, len(d.Words))
	for i, word := range d.Words {
		keep[i] = !isMissing(word)
	}
	for i, code := range d.Codes {
		if code >= 0 && !keep[code] {
			d.setPadding(i, cell.Gap(d.Words[code]))
		}
	}
	d.keepWords(keep)
}

// keepWords drops the other words, and the codes that point to them.
func (d *Draft) keepWords(keep []bool) {
	var words []string
	var lines []int
	codes := make([]int32, len(d.Words))
	for i, word := range d.Words {
		if !keep[i] {
			codes[i] = Missing
			continue
		}
		codes[i] = int32(len(words))
		words = append(words, word)
		if d.Lines != nil {
			lines = append(lines, d.Lines[i])
		}
	}
	recode(d.Codes, codes)
	d.Words, d.Lines = words, lines
}

func (d *Draft) finish(o origin) {
	d.origin = o
	d.survey = &timeSurvey{given: d.DateOrder}
	if !slices.ContainsFunc(d.Missing, cell.IsMissing) {
		return
	}
	// The caller has said that these words are no values, so no class is made of them.
	for i := range d.Padding {
		if word := d.gapWord(i); word != "" && slices.Contains(d.Missing, word) {
			d.Padding[i] = 0
		}
	}
}
