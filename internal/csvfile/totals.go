package csvfile

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// refuseTotals refuses a row at the end that sums up the others, which would
// otherwise be learnt as a sample. line is that of the last row.
func refuseTotals(columns []Column, line int) error {
	if len(columns) == 0 {
		return nil
	}
	const advice = "so the line looks like a row of totals; list it in CSVOptions.SkipLines, or set CSVOptions.NoTotals if it is data"
	rows := max(len(columns[0].Numbers), len(columns[0].Codes))
	for row := max(2, rows-3); row < rows; row++ {
		for _, c := range columns {
			if c.Codes == nil || c.Codes[row] < 0 {
				continue
			}
			code := c.Codes[row]
			label := strings.ToLower(strings.TrimSuffix(c.Words[code], ":"))
			total := slices.Contains([]string{"total", "totals", "grand total", "sum"}, label)
			mean := slices.Contains([]string{"mean", "average", "avg"}, label)
			if !total && !mean || slices.Index(c.Codes, code) < row {
				continue
			}
			if sums, means, numbers := summaries(columns, row); total && numbers > 0 || means > 0 && means+sums >= numbers {
				return fmt.Errorf("line %d, column %q: the label is %q, %s", c.Lines[code], c.Name, c.Words[code], advice)
			}
		}
	}
	// Without a label it takes more than one sum, or a long one, to rule out chance.
	if rows > 3 {
		if sums, _, numbers := summaries(columns, rows-1); 2*sums > numbers && (sums > 1 && rows > 4 || rows > 10) {
			j := slices.IndexFunc(columns, func(c Column) bool { sums, _, _ := summaries([]Column{c}, rows-1); return sums > 0 })
			return fmt.Errorf("line %d, column %q: the value is the sum of those above, %s", line, columns[j].Name, advice)
		}
	}
	return nil
}

// summaries counts the first few numbers in a row, and those that are the sum or
// the mean of the numbers above them, but for rounding.
func summaries(columns []Column, row int) (sums, means, numbers int) {
	for _, c := range columns {
		if numbers == 8 || c.Numbers == nil || math.IsNaN(c.Numbers[row]) {
			continue
		}
		var sum, count, nonzero float64
		for _, v := range c.Numbers[:row] {
			if !math.IsNaN(v) {
				sum, count = sum+v, count+1
				if v != 0 {
					nonzero++
				}
			}
		}
		v := c.Numbers[row]
		numbers++
		if nonzero >= 3 && math.Abs(v-sum) < 1e-4*math.Abs(sum) {
			sums++
		} else if math.Abs(v*count-sum) <= 1e-2*math.Abs(sum) {
			means++
		}
	}
	return sums, means, numbers
}
