package lookup

import (
	"slices"
	"sort"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/rowset"
)

func TestCountBelowAgreesWithSort(t *testing.T) {
	var values []float64
	for n := range 40 {
		for v := -1.0; v < float64(n+1); v += 0.5 {
			if got, want := CountBelow(values, v), sort.SearchFloat64s(values, v); got != want {
				t.Fatalf("%d of %v are below %v; want %d", got, values, v, want)
			}
		}
		values = append(values, float64(n))
	}
}

func TestQuantiles(t *testing.T) {
	quantiles := func(n int, value func(i int) float64) []float64 {
		column := make([]float64, 1000)
		for i := range column {
			column[i] = value(i * 7 % 1000)
		}
		EachTally(rowset.MatrixOf(mat.NewDense(1000, 1, column)), func(_ int, tally Tally) {
			column = rowset.Pick(tally.Values, tally.Quantiles(n))
		})
		return column
	}
	for name, c := range map[string]struct{ got, want []float64 }{
		"even":       {quantiles(4, func(i int) float64 { return float64(i) }), []float64{0, 249, 499, 749, 999}},
		"few values": {quantiles(4, func(i int) float64 { return float64(i % 3) }), []float64{0, 1, 2}},
		"constant":   {quantiles(4, func(int) float64 { return 5 }), []float64{5}},
		// The 900 zeros count as 100, so the other values get half of the ten parts.
		"mostly 0": {quantiles(10, func(i int) float64 { return max(0, float64(i-899)) }), []float64{0, 20, 40, 60, 80, 100}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: %v; want %v", name, c.got, c.want)
		}
	}
}
