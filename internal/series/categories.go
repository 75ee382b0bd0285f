package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// Categories returns the column's distinct values in ascending order, and for
// each row an index into them, or -1 where the value is missing. Spellings of
// one number, such as 042 and 0042, are distinct. For a numeric column the
// error is that of Floats, or asks about 1 beside 1.0.
func (c *Column) Categories() (codes []int32, levels []string, err error) {
	if c.IsText() {
		codes, firstRows := rankRows(c, c.Word, strings.Compare)
		return codes, c.labels(firstRows), nil
	}
	if _, err := c.Floats(); err != nil {
		return nil, nil, err
	}
	codes, firstRows := rankRows(c, c.numeral, numeral.compare)
	if err := c.refuseDoubtfulTwins(firstRows); err != nil {
		return nil, nil, err
	}
	return codes, c.labels(firstRows), nil
}

func (c *Column) labels(rows []int) []string {
	var labels []string
	for _, row := range rows {
		labels = append(labels, c.Label(row))
	}
	return labels
}

// A numeral is a number with its spelling.
type numeral struct {
	value   float64
	padding cell.Padding
	word    string // such as 12E3, or a long integer that a float64 cannot tell from the next
}

func (c *Column) numeral(i int) numeral {
	n := numeral{value: c.Numbers[i], padding: c.padding(i), word: c.Word(i)}
	if math.Abs(n.value) >= cell.LongIntegers {
		n.word = c.Spelling(i)
	}
	return n
}

func (a numeral) compare(b numeral) int {
	byDigits := cmp.Or(cmp.Compare(len(a.word), len(b.word)), strings.Compare(a.word, b.word))
	if a.value < 0 {
		byDigits = -byDigits
	}
	return cmp.Or(cmp.Compare(a.value, b.value), byDigits, cmp.Compare(a.padding, b.padding))
}

// rankRows numbers the distinct keys of the rows that are not missing, in
// ascending order. It returns each row's number, and each number's first row.
func rankRows[K comparable](
	c *Column, key func(row int) K, compare func(a, b K) int,
) (codes []int32, firstRows []int) {
	seen := map[K]int32{}
	codes = make([]int32, c.Len())
	for i := range codes {
		if c.isMissing(i) {
			codes[i] = Missing
			continue
		}
		k := key(i)
		code, known := seen[k]
		if !known {
			code = int32(len(firstRows))
			seen[k] = code
			firstRows = append(firstRows, i)
		}
		codes[i] = code
	}
	slices.SortFunc(firstRows, func(i, j int) int { return compare(key(i), key(j)) })
	ranks := make([]int32, len(firstRows))
	for rank, row := range firstRows {
		ranks[codes[row]] = int32(rank)
	}
	recode(codes, ranks)
	return codes, firstRows
}

// recode replaces each code that is not missing by to[code].
func recode(codes, to []int32) {
	for i, code := range codes {
		if code >= 0 {
			codes[i] = to[code]
		}
	}
}

// refuseDoubtfulTwins asks about 1 beside 1.0, which two programs may have
// written for one value. There is no doubt if the column also has twins such as
// 1.1 and 1.10, which show that its spellings matter. The rows ascend by value.
func (c *Column) refuseDoubtfulTwins(rows []int) error {
	var err error
	for k := 1; k < len(rows); k++ {
		if c.Numbers[rows[k-1]] != c.Numbers[rows[k]] {
			continue
		}
		a, b := c.Spelling(rows[k-1]), c.Spelling(rows[k])
		if asInteger(a) != asInteger(b) {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("backprop: column %q has both %s and %s, which could be one category or two; "+
				"write them alike if they are one, or name the column in CSVOptions.Text if they are two",
				c.Name, a, b)
		}
	}
	return err
}

// asInteger takes off a plus sign, and decimals that are all zeros.
func asInteger(s string) string {
	s = strings.TrimPrefix(s, "+")
	whole, decimals, _ := strings.Cut(s, ".")
	if strings.Trim(decimals, "0") == "" {
		return whole
	}
	return s
}
