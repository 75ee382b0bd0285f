// Package series stores a table's columns, decides what they hold, and reads
// their values from structs and maps.
package series

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// A Column is a named, unchanging series of numbers, texts or times. Times from
// a file are stored as they are written, as text or numbers; see [Column.HoldsTimes].
type Column struct {
	Name string

	// A numeric column has Numbers, NaN where there is none.
	Numbers []float64

	// Padding is how each number, or each missing value, was written. It may be nil.
	Padding []cell.Padding

	// A text column has Codes instead: indices into Words, or -1 where the
	// value is missing. A numeric column has them too if it keeps the text of
	// some cells: stray words, and spellings that a number cannot restore.
	Codes []int32
	Words []string
	Lines []int // where each word first stands in its file; nil or 0 if unknown

	percentages []float64 // the Numbers that were written with a percent sign, ascending

	// A column made from times has neither numbers nor codes.
	times  []time.Time
	format string // the layout in which they are text

	origin origin
	survey *timeSurvey // of the words; columns of picked rows share it
}

// An origin says how far a column's kind is open to interpretation.
type origin uint8

const (
	fromCode    origin = iota // its text may still spell numbers
	interpreted               // by the rules for files
	declaredText
)

// OfNumbers returns a numeric column that holds a copy of values.
// NaN marks a missing value.
func OfNumbers(name string, values []float64) Column {
	return Column{Name: name, Numbers: append([]float64{}, values...)}
}

// OfStrings returns a text column that holds values without their outer
// spaces and with their accents composed (Unicode NFC). The empty string
// marks a missing value.
func OfStrings(name string, values []string) Column {
	return ofTexts(name, len(values), func(i int) string { return cell.Clean(values[i]) })
}

// ofTexts returns a text column of the given length.
func ofTexts(name string, rows int, text func(row int) string) Column {
	var dictionary cell.Dictionary
	codes := make([]int32, rows)
	last, lastRow := "", 0
	for i := range codes {
		switch s := text(i); s {
		case "":
			codes[i] = Missing
		case last: // neighbours are often equal
			codes[i] = codes[lastRow]
		default:
			codes[i] = dictionary.Code(s)
			last, lastRow = s, i
		}
	}
	return Column{Name: name, Codes: codes, Words: dictionary.Words, survey: &timeSurvey{}}
}

// IsText reports whether the column is not stored as numbers.
func (c *Column) IsText() bool { return c.Numbers == nil }

// Len returns the number of rows.
func (c *Column) Len() int { return max(len(c.Numbers), len(c.Codes), len(c.times)) }

// Word returns the text kept for row i, if any.
func (c *Column) Word(i int) string {
	if c.times != nil && !c.times[i].IsZero() {
		return c.times[i].Format(c.format)
	}
	if c.Codes == nil || c.Codes[i] < 0 {
		return ""
	}
	return c.Words[c.Codes[i]]
}

func (c *Column) padding(i int) cell.Padding {
	if c.Padding == nil {
		return 0
	}
	return c.Padding[i]
}

// Spelling returns row i as it was written.
func (c *Column) Spelling(i int) string {
	word := c.Word(i)
	if word != "" || c.IsText() {
		return word
	}
	return c.padding(i).Format(c.Numbers[i])
}

// MayHaveNotations reports whether [Column.Notation] may be other than ordinary for some row.
func (c *Column) MayHaveNotations() bool { return c.Codes != nil || c.percentages != nil }

// HasPercentages reports whether some of the column's numbers were written with a percent sign.
func (c *Column) HasPercentages() bool {
	isPercentage := func(word string) bool { return cell.NotationOf(word) == cell.Percentage }
	return c.percentages != nil || slices.ContainsFunc(c.Words, isPercentage)
}

// Notation returns how the number in row i was written. One that stands in the
// column both with a percent sign and without counts as a percentage.
func (c *Column) Notation(i int) cell.Notation {
	if c.percentages != nil {
		if _, found := slices.BinarySearch(c.percentages, c.Numbers[i]); found {
			return cell.Percentage
		}
	}
	return cell.NotationOf(c.Word(i))
}

// Label is Spelling, but empty for a word such as "None" among numbers.
func (c *Column) Label(i int) string {
	if c.isMissing(i) {
		return ""
	}
	return c.Spelling(i)
}

func (c *Column) isMissing(i int) bool {
	if c.times != nil {
		return c.times[i].IsZero()
	}
	if c.IsText() {
		return c.Codes[i] < 0
	}
	return math.IsNaN(c.Numbers[i]) && cell.IsNoNumber(c.Word(i))
}

// gapWord returns the word that row i was written as, if it is missing.
func (c *Column) gapWord(i int) string {
	if !c.isMissing(i) {
		return ""
	}
	if word := c.Word(i); word != "" {
		return word
	}
	return c.padding(i).Gap()
}

// GapWords returns the distinct words, such as "NA", that missing values were written as.
func (c *Column) GapWords() []string {
	var words cell.Dictionary
	for i := range c.Len() {
		if word := c.gapWord(i); word != "" {
			words.Add(word)
		}
	}
	return words.Words
}

// WithWords returns a text column in which the missing values that were
// written as one of the words are values. It is c itself if there are none.
func (c *Column) WithWords(words []string) *Column {
	kept := slices.DeleteFunc(c.GapWords(), func(s string) bool { return !slices.Contains(words, s) })
	if len(kept) == 0 {
		return c
	}
	text := ofTexts(c.Name, c.Len(), func(i int) string {
		if word := c.gapWord(i); slices.Contains(kept, word) {
			return word
		}
		return c.Label(i)
	})
	text.origin = declaredText
	return &text
}

// Place names row i for an error message.
func (c *Column) Place(i int) string {
	if c.Lines != nil && c.Word(i) != "" && c.Lines[c.Codes[i]] > 0 {
		return fmt.Sprintf("line %d, column %q", c.Lines[c.Codes[i]], c.Name)
	}
	return fmt.Sprintf("row %d (counting from 0), column %q", i, c.Name)
}

// Floats returns the column as finite numbers, with NaN where they are
// missing. The caller must not change them. A stray word or an infinity is an
// error, and so is a text column, unless each of its values spells a number.
func (c *Column) Floats() ([]float64, error) {
	if c.IsText() {
		return c.parseWords()
	}
	for i, v := range c.Numbers {
		switch {
		case math.IsInf(v, 0):
			return nil, fmt.Errorf("backprop: %s: the value is %v; "+
				"use a finite number, or NaN if it is missing", c.Place(i), v)
		case math.IsNaN(v) && !c.isMissing(i):
			return nil, c.strayError(i)
		}
	}
	return c.Numbers, nil
}

// A StrayError refuses the words in a column of numbers.
type StrayError struct {
	error
	Column string
}

// strayError refuses the word in row i, and names the column's others too.
func (c *Column) strayError(i int) error {
	var others string
	if words := c.Strays(); len(words) > 1 {
		others = " (nor " + report.Names(words[1:]) + ")"
	}
	advice := "correct it, or make it a missing value"
	if c.Lines != nil {
		advice = "correct it, add it to CSVOptions.Missing if it means no value, or name the column in CSVOptions.Text"
	}
	return StrayError{Column: c.Name, error: fmt.Errorf(
		"backprop: %s: %q is not a finite number%s, though the column holds numbers; %s",
		c.Place(i), c.Word(i), others, advice)}
}

// Strays returns the distinct words that stand among a column's numbers.
func (c *Column) Strays() []string {
	var words cell.Dictionary
	for i, v := range c.Numbers {
		if math.IsNaN(v) && !c.isMissing(i) {
			words.Add(c.Word(i))
		}
	}
	return words.Words
}

func (c *Column) parseWords() ([]float64, error) {
	numbers := make([]float64, c.Len())
	for i := range numbers {
		v, ok := cell.Number(c.Word(i))
		if !ok {
			return c.parseFormatted(i)
		}
		numbers[i] = v
	}
	return numbers, nil
}

// parseFormatted is Floats for text whose row i is no plain number.
func (c *Column) parseFormatted(i int) ([]float64, error) {
	numeric, err := c.AsNumbers()
	if err != nil {
		return nil, err
	}
	if numeric != nil {
		return numeric.Floats()
	}
	advice := "give a number, or a missing value"
	if c.Lines != nil {
		advice = "use the column as text, or add the word to CSVOptions.Missing if it means no value"
	}
	return nil, fmt.Errorf("backprop: %s: %q is text where a number is needed; %s", c.Place(i), c.Word(i), advice)
}

// Rows returns the column of the given rows, which must exist.
func (c *Column) Rows(indices []int) Column {
	picked := *c
	picked.Numbers = rowset.Pick(c.Numbers, indices)
	picked.Padding = rowset.Pick(c.Padding, indices)
	picked.Codes = rowset.Pick(c.Codes, indices)
	picked.times = rowset.Pick(c.times, indices)
	return picked
}

// Describe sums the column up in a line.
func (c *Column) Describe() string {
	var kind, remark string
	var err error
	switch {
	case !c.IsText():
		kind = "numbers"
		if c.HoldsTimes() {
			kind = "numbers that spell dates"
		}
		_, err = c.Floats()
	case c.HoldsTimes():
		kind = "times"
		_, _, err = c.Seconds()
	default:
		_, levels, _ := c.Categories() // text has no error
		kind = fmt.Sprintf("text, %d distinct", len(levels))
		if groups := DifferingInCase(levels); groups != nil {
			remark = "; some differ only in case or form: " + report.Names(slices.Concat(groups...))
		}
	}
	if err != nil {
		remark = "; " + strings.TrimPrefix(err.Error(), "backprop: ")
	}
	missing := 0
	for i := range c.Len() {
		if c.isMissing(i) {
			missing++
		}
	}
	if missing > 0 {
		kind += fmt.Sprintf(", %d missing", missing)
	}
	return kind + remark
}

// FindName chooses among matches, the indices of the names that are
// equal to name but for case.
func FindName(name string, matches []int, allNames func() []string) (int, error) {
	if len(matches) == 1 {
		return matches[0], nil
	}
	names := allNames()
	if len(names) == 0 {
		return 0, fmt.Errorf("backprop: there is no column %q, nor any other", name)
	}
	if len(matches) == 0 {
		return 0, fmt.Errorf("backprop: there is no column %q; the columns are %s", name, report.Names(names))
	}
	if i := slices.Index(names, cell.Clean(name)); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("backprop: column %q could be any of %s; spell it exactly",
		name, report.Names(rowset.Pick(names, matches)))
}
