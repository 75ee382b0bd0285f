// Package series stores a table's columns, and reads them from structs.
package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// A Column is a named, unchanging series of numbers or of texts, from which
// [NewTable] makes a table.
type Column struct {
	Name string

	// A numeric column has numbers, NaN where there is none, and may have the
	// padding that they were written with.
	Numbers []float64
	Padding []cell.Padding

	// A text column has codes instead: indices into words, or -1 where the
	// value is missing. A numeric column has them too if it keeps the text of
	// some cells: stray words, and spellings that a number cannot restore.
	Codes []int32
	Words []string
	Lines []int // where each word first stands in its file; nil or 0 if unknown
}

// OfNumbers returns a numeric column that holds a copy of values.
// NaN marks a missing value.
func OfNumbers(name string, values []float64) Column {
	return Column{Name: name, Numbers: append([]float64{}, values...)}
}

// OfStrings returns a text column that holds values without their outer
// spaces and with their accents composed (Unicode NFC). The empty string
// marks a missing value.
func OfStrings(name string, values []string) Column {
	var dictionary cell.Dictionary
	codes := make([]int32, len(values))
	for i, v := range values {
		codes[i] = -1
		if v = cell.Clean(v); v != "" {
			codes[i] = dictionary.Code(v)
		}
	}
	return Column{Name: name, Codes: codes, Words: dictionary.Words}
}

// IsText reports whether the column holds text rather than numbers.
func (c *Column) IsText() bool { return c.Numbers == nil }

func (c *Column) Len() int { return max(len(c.Numbers), len(c.Codes)) }

// Word returns the text kept for row i, if any.
func (c *Column) Word(i int) string {
	if c.Codes == nil || c.Codes[i] < 0 {
		return ""
	}
	return c.Words[c.Codes[i]]
}

// Spelling returns row i as it was written.
func (c *Column) Spelling(i int) string {
	if word := c.Word(i); word != "" || c.IsText() {
		return word
	}
	var padding cell.Padding
	if c.Padding != nil {
		padding = c.Padding[i]
	}
	return padding.Format(c.Numbers[i])
}

// Label is spelling, but empty for a word such as "None" among numbers.
func (c *Column) Label(i int) string {
	s := c.Spelling(i)
	if !c.IsText() && math.IsNaN(c.Numbers[i]) && cell.IsNoNumber(s) {
		return ""
	}
	return s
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
			return nil, fmt.Errorf("backprop: %s: the value is %v; use a finite number, or NaN if it is missing", c.Place(i), v)
		case math.IsNaN(v) && c.Label(i) != "":
			return nil, fmt.Errorf("backprop: %s: %q is not a finite number, though the column holds numbers; "+
				"correct it, add it to CSVOptions.Missing if it means no value, or name the column in CSVOptions.Text",
				c.Place(i), c.Word(i))
		}
	}
	return c.Numbers, nil
}

func (c *Column) parseWords() ([]float64, error) {
	numbers := make([]float64, len(c.Codes))
	for i := range numbers {
		var ok bool
		if numbers[i], ok = cell.Number(c.Word(i)); !ok {
			return nil, fmt.Errorf("backprop: %s: %q is text where a number is needed; "+
				"use the column as text, or add the word to CSVOptions.Missing if it means no value", c.Place(i), c.Word(i))
		}
	}
	return numbers, nil
}

// Categories returns the column's distinct values in ascending order, and for
// each row an index into them, or -1 where the value is missing. Equal numbers
// are one level, spelt as the first of them is. The error is that of floats,
// for a numeric column.
func (c *Column) Categories() (codes []int32, levels []string, err error) {
	if c.IsText() {
		codes, levels = rankColumn(c, func(i int) (string, bool) { return c.Word(i), c.Codes[i] >= 0 }, strings.Compare)
		return codes, levels, nil
	}
	numbers, err := c.Floats()
	if err != nil {
		return nil, nil, err
	}
	codes, levels = rankColumn(c, func(i int) (exactNumber, bool) {
		n := exactNumber{value: numbers[i]}
		if math.Abs(n.value) >= cell.LongIntegers {
			n.digits = c.Spelling(i)
		}
		return n, !math.IsNaN(n.value)
	}, exactNumber.compare)
	return codes, levels, nil
}

// An exactNumber has the digits of a long integer too, as a float64 may not tell it from the next.
type exactNumber struct {
	value  float64
	digits string
}

func (a exactNumber) compare(b exactNumber) int {
	bySize := cmp.Or(cmp.Compare(len(a.digits), len(b.digits)), strings.Compare(a.digits, b.digits))
	return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.value, 0)*bySize)
}

// rankColumn is categories for the rows that have a key.
func rankColumn[K comparable](c *Column, key func(row int) (K, bool), compare func(a, b K) int) (codes []int32, levels []string) {
	var firstRows []int
	seen := map[K]int32{}
	codes = make([]int32, c.Len())
	for i := range codes {
		codes[i] = -1
		if k, ok := key(i); ok {
			code, known := seen[k]
			if !known {
				code = int32(len(firstRows))
				seen[k], firstRows = code, append(firstRows, i)
			}
			codes[i] = code
		}
	}
	slices.SortFunc(firstRows, func(i, j int) int {
		a, _ := key(i)
		b, _ := key(j)
		return compare(a, b)
	})
	ranks := make([]int32, len(firstRows))
	for rank, row := range firstRows {
		ranks[codes[row]] = int32(rank)
		levels = append(levels, c.Label(row))
	}
	for i, code := range codes {
		if code >= 0 {
			codes[i] = ranks[code]
		}
	}
	return codes, levels
}

// Rows returns the column of the given rows, which must exist.
func (c *Column) Rows(indices []int) Column {
	picked := *c
	picked.Numbers = rowset.Pick(c.Numbers, indices)
	picked.Padding = rowset.Pick(c.Padding, indices)
	picked.Codes = rowset.Pick(c.Codes, indices)
	return picked
}

// Describe sums the column up in a line.
func (c *Column) Describe() string {
	kind, missing, remarks := "numbers", 0, ""
	for i := range c.Len() {
		if (c.IsText() || math.IsNaN(c.Numbers[i])) && c.Label(i) == "" {
			missing++
		}
	}
	if missing > 0 {
		remarks = fmt.Sprintf(", %d missing", missing)
	}
	if c.IsText() {
		_, levels, _ := c.Categories() // text has no error
		kind = fmt.Sprintf("text, %d distinct", len(levels))
		if groups := DifferingInCase(levels); groups != nil {
			remarks += "; some differ only in case or form: " + report.Names(slices.Concat(groups...))
		}
	} else if _, err := c.Floats(); err != nil {
		remarks += "; " + strings.TrimPrefix(err.Error(), "backprop: ")
	}
	return kind + remarks
}

// FindName chooses among matches, the indices of the names that are
// equal to name but for case.
func FindName(name string, matches []int, allNames func() []string) (int, error) {
	if len(matches) == 1 {
		return matches[0], nil
	}
	names := allNames()
	if len(matches) == 0 {
		return 0, fmt.Errorf("backprop: there is no column %q; the columns are %s", name, report.Names(names))
	}
	if i := slices.Index(names, cell.Clean(name)); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("backprop: column %q could be any of %s; spell it exactly", name, report.Names(rowset.Pick(names, matches)))
}
