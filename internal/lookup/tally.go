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

// TallyOf counts the values of number j in the rows of x, or in a sample of many.
func TallyOf(x *rowset.Matrix, j int) Tally {
	const enoughRows = 50_000
	rows := rowset.Spaced(x.Len(), enoughRows)
	sorted := make([]float64, len(rows))
	for i, row := range rows {
		numbers, _ := x.Stored(row)
		sorted[i] = float64(numbers[j])
	}
	stats.SortFinite(sorted, stats.PivotRounds(sorted))
	t := Tally{Rows: len(rows)}
	for i, v := range sorted {
		if i == 0 || v != sorted[i-1] {
			t.Values = append(t.Values, v)
			t.Counts = append(t.Counts, 0)
		}
		t.Counts[len(t.Counts)-1]++
	}
	return t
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
