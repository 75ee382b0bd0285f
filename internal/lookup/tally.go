package lookup

import (
	"slices"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// A Tally counts the distinct values of a column.
type Tally struct {
	Values []float64 // rising
	Counts []int
	Rows   int // the sum of Counts
}

// EachTally counts the values of each number j in the rows of x, or in a sample of
// many. The tallies share their memory, so use must not keep one.
func EachTally(x *rowset.Matrix, use func(j int, t Tally)) {
	const enoughRows = 1 << 15
	rows := rowset.Sample(x.Len(), enoughRows)
	sorted, counts := make([]float64, len(rows)), make([]int, len(rows))
	for j := range x.Layout().Numbers() {
		for i, row := range rows {
			numbers, _ := x.Stored(row)
			sorted[i] = float64(numbers[j])
		}
		stats.SortFinite(sorted, stats.PivotRounds(sorted))
		t := Tally{Values: sorted[:0], Counts: counts[:0], Rows: len(rows)}
		for _, v := range sorted {
			if len(t.Values) == 0 || v != t.Values[len(t.Values)-1] {
				t.Values = append(t.Values, v)
				t.Counts = append(t.Counts, 0)
			}
			t.Counts[len(t.Counts)-1]++
		}
		use(j, t)
	}
}

// Quantiles returns the indices of at most n+1 values, the first and last among
// them, that cut the rows into n nearly equal parts. A value that fills several
// parts counts as one, so a column that is mostly 0 is cut finely elsewhere.
func (t Tally) Quantiles(n int) []int {
	if len(t.Values) <= n+1 {
		return rowset.All(len(t.Values))
	}
	most := (t.Rows + n - 1) / n
	total := 0
	for _, count := range t.Counts {
		total += min(count, most)
	}
	indices := []int{0}
	seen := 0
	for i, count := range t.Counts {
		part := seen * n / total
		seen += min(count, most)
		if seen*n/total > part {
			indices = append(indices, i)
		}
	}
	return slices.Compact(indices)
}
