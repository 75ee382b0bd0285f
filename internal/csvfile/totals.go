package csvfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/series"
)

// The labels of rows that sum up a table, in lower case and without spaces.
var (
	totalLabels = strings.Fields(`total totals grandtotal sum summe gesamt insgesamt totale totaal
		合计 总计 总和 共计 汇总 合計 總計 総計 總和 총계 합계 итого всего`)
	meanLabels = strings.Fields(`mean average avg mittelwert durchschnitt moyenne media média promedio
		平均 平均值 平均数 均值 平均値 평균 среднее`)
)

// footerRows is how many of the last rows may sum up the others: total, mean, least, greatest...
const footerRows = 5

const footerAdvice = "list it in CSVOptions.SkipLines, or set CSVOptions.NoTotals if it is data"

// refuseTotals refuses a row at the end that sums up the others, which would
// otherwise be learnt as a sample. line is that of the last row.
func refuseTotals(columns []series.Column, line int) error {
	const advice = "so the line looks like a row of totals; " + footerAdvice
	rows := columns[0].Len()
	first := max(2, rows-footerRows)
	for row := first; row < rows; row++ {
		for j := range columns {
			c := &columns[j]
			if labelsSummary(columns, c, row, first) {
				return fmt.Errorf("%s: the label is %q, %s", c.Place(row), c.Word(row), advice)
			}
		}
	}
	if rows <= 3 {
		return nil
	}
	// Without a label it takes more than one sum, or a long one, to rule out chance.
	s := summarize(columns, rows-1, rows-1)
	if 2*s.sums > s.numbers && (s.sums > 1 && rows > 4 || rows > 10) {
		return fmt.Errorf("line %d, column %q: the value is the sum of those above, %s", line, s.firstSum, advice)
	}
	return nil
}

// labelsSummary reports whether c labels a row as a total, or as the mean that it is.
// The rows from the first on may be summaries too.
func labelsSummary(columns []series.Column, c *series.Column, row, first int) bool {
	label := strings.ToLower(strings.Join(strings.Fields(c.Word(row)), ""))
	label = strings.TrimRight(label, ":：")
	total := slices.Contains(totalLabels, label)
	if !total && !slices.Contains(meanLabels, label) || slices.Index(c.Codes, c.Codes[row]) < row {
		return false
	}
	for above := row; above >= first; above-- {
		s := summarize(columns, row, above)
		nearEnd := row >= c.Len()-3 // where the label is enough
		if total && (s.sums > 0 || s.numbers > 0 && nearEnd) || s.means > 0 && s.means+s.sums >= s.numbers {
			return true
		}
	}
	return false
}

// A summary counts the first few numbers in a row, and those of them that are
// the sum or the mean of numbers above, but for rounding.
type summary struct {
	numbers, sums, means int
	firstSum             string // its column
}

// summarize compares a row with so many rows at the top.
func summarize(columns []series.Column, row, above int) (s summary) {
	for _, c := range columns {
		if s.numbers == 8 || c.IsText() || math.IsNaN(c.Numbers[row]) {
			continue
		}
		var sum, count, nonzero float64
		for _, v := range c.Numbers[:above] {
			if isPresent(v) {
				sum += v
				count++
				if v != 0 {
					nonzero++
				}
			}
		}
		v := c.Numbers[row]
		s.numbers++
		if nonzero >= 3 && math.Abs(v-sum) < 1e-4*math.Abs(sum) {
			s.sums++
			s.firstSum = cmp.Or(s.firstSum, c.Name)
		} else if math.Abs(v*count-sum) <= 1e-2*math.Abs(sum) {
			s.means++
		}
	}
	return s
}

// refuseNotes refuses a line of prose below the table, which a spreadsheet has
// padded with empty cells.
func refuseNotes(columns []series.Column) error {
	first, others := &columns[0], columns[1:]
	onlyFirst := func(row int) bool {
		return !slices.ContainsFunc(others, func(c series.Column) bool { return c.Label(row) != "" })
	}
	end := first.Len() // of the data
	for end > 0 && first.Word(end-1) != "" && onlyFirst(end-1) {
		end--
	}
	if end == 0 || end == first.Len() || onlyFirst(end-1) {
		return nil
	}
	longest := 0
	for row := range end {
		longest = max(longest, len(first.Word(row)))
	}
	for row := end; row < min(end+footerRows, first.Len()); row++ {
		text := first.Word(row)
		isProse := len(text) > max(2*longest, 12) || strings.Contains(text, ": ") || strings.Contains(text, "：")
		if isProse && slices.Index(first.Codes, first.Codes[row]) >= end {
			return fmt.Errorf("%s: %.40q stands alone below the table, so the line looks like a note; %s",
				first.Place(row), text, footerAdvice)
		}
	}
	return nil
}
