package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// A Column is a named, unchanging series of numbers or of texts, from which
// [NewTable] makes a table.
type Column struct {
	name string

	// A numeric column has numbers, NaN where there is none, and may have the
	// padding that they were written with.
	numbers []float64
	padding []cell.Padding

	// A text column has codes instead: indices into words, or -1 where the
	// value is missing. A numeric column has them too if it keeps the text of
	// some cells: stray words, and spellings that a number cannot restore.
	codes []int32
	words []string
	lines []int // where each word first stands in its file; nil or 0 if unknown
}

// FloatColumn returns a numeric column that holds a copy of values.
// NaN marks a missing value.
func FloatColumn(name string, values []float64) Column {
	return Column{name: name, numbers: append([]float64{}, values...)}
}

// StringColumn returns a text column that holds values without their outer
// spaces and with their accents composed (Unicode NFC). The empty string
// marks a missing value.
func StringColumn(name string, values []string) Column {
	var dictionary cell.Dictionary
	codes := make([]int32, len(values))
	for i, v := range values {
		codes[i] = -1
		if v = cell.Clean(v); v != "" {
			codes[i] = dictionary.Code(v)
		}
	}
	return Column{name: name, codes: codes, words: dictionary.Words}
}

// isText reports whether the column holds text rather than numbers.
func (c *Column) isText() bool { return c.numbers == nil }

func (c *Column) len() int { return max(len(c.numbers), len(c.codes)) }

// word returns the text kept for row i, if any.
func (c *Column) word(i int) string {
	if c.codes == nil || c.codes[i] < 0 {
		return ""
	}
	return c.words[c.codes[i]]
}

// spelling returns row i as it was written.
func (c *Column) spelling(i int) string {
	if word := c.word(i); word != "" || c.isText() {
		return word
	}
	var padding cell.Padding
	if c.padding != nil {
		padding = c.padding[i]
	}
	return padding.Format(c.numbers[i])
}

// label is spelling, but empty for a word such as "None" among numbers.
func (c *Column) label(i int) string {
	s := c.spelling(i)
	if !c.isText() && math.IsNaN(c.numbers[i]) && cell.IsNoNumber(s) {
		return ""
	}
	return s
}

// place names row i for an error message.
func (c *Column) place(i int) string {
	if c.lines != nil && c.word(i) != "" && c.lines[c.codes[i]] > 0 {
		return fmt.Sprintf("line %d, column %q", c.lines[c.codes[i]], c.name)
	}
	return fmt.Sprintf("row %d (counting from 0), column %q", i, c.name)
}

// floats returns the column as finite numbers, with NaN where they are
// missing. The caller must not change them. A stray word or an infinity is an
// error, and so is a text column, unless each of its values spells a number.
func (c *Column) floats() ([]float64, error) {
	if c.isText() {
		return c.parseWords()
	}
	for i, v := range c.numbers {
		switch {
		case math.IsInf(v, 0):
			return nil, fmt.Errorf("backprop: %s: the value is %v; use a finite number, or NaN if it is missing", c.place(i), v)
		case math.IsNaN(v) && c.label(i) != "":
			return nil, fmt.Errorf("backprop: %s: %q is not a finite number, though the column holds numbers; "+
				"correct it, add it to CSVOptions.Missing if it means no value, or name the column in CSVOptions.Text",
				c.place(i), c.word(i))
		}
	}
	return c.numbers, nil
}

func (c *Column) parseWords() ([]float64, error) {
	numbers := make([]float64, len(c.codes))
	for i := range numbers {
		var ok bool
		if numbers[i], ok = cell.Number(c.word(i)); !ok {
			return nil, fmt.Errorf("backprop: %s: %q is text where a number is needed; "+
				"use the column as text, or add the word to CSVOptions.Missing if it means no value", c.place(i), c.word(i))
		}
	}
	return numbers, nil
}

// categories returns the column's distinct values in ascending order, and for
// each row an index into them, or -1 where the value is missing. Equal numbers
// are one level, spelt as the first of them is. The error is that of floats,
// for a numeric column.
func (c *Column) categories() (codes []int32, levels []string, err error) {
	if c.isText() {
		codes, levels = rankColumn(c, func(i int) (string, bool) { return c.word(i), c.codes[i] >= 0 }, strings.Compare)
		return codes, levels, nil
	}
	numbers, err := c.floats()
	if err != nil {
		return nil, nil, err
	}
	codes, levels = rankColumn(c, func(i int) (exactNumber, bool) {
		n := exactNumber{value: numbers[i]}
		if math.Abs(n.value) >= cell.LongIntegers {
			n.digits = c.spelling(i)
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
	codes = make([]int32, c.len())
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
		levels = append(levels, c.label(row))
	}
	for i, code := range codes {
		if code >= 0 {
			codes[i] = ranks[code]
		}
	}
	return codes, levels
}

// rows returns the column of the given rows, which must exist.
func (c *Column) rows(indices []int) Column {
	picked := *c
	picked.numbers = pickTableRows(c.numbers, indices)
	picked.padding = pickTableRows(c.padding, indices)
	picked.codes = pickTableRows(c.codes, indices)
	return picked
}

func pickTableRows[T any](values []T, indices []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(indices))
	for i, row := range indices {
		picked[i] = values[row]
	}
	return picked
}

// describe sums the column up in a line.
func (c *Column) describe() string {
	kind, missing, remarks := "numbers", 0, ""
	for i := range c.len() {
		if (c.isText() || math.IsNaN(c.numbers[i])) && c.label(i) == "" {
			missing++
		}
	}
	if missing > 0 {
		remarks = fmt.Sprintf(", %d missing", missing)
	}
	if c.isText() {
		_, levels, _ := c.categories() // text has no error
		kind = fmt.Sprintf("text, %d distinct", len(levels))
		if groups := levelsDifferingInCase(levels); groups != nil {
			remarks += "; some differ only in case or form: " + quoteSomeNames(slices.Concat(groups...))
		}
	} else if _, err := c.floats(); err != nil {
		remarks += "; " + strings.TrimPrefix(err.Error(), "backprop: ")
	}
	return kind + remarks
}
