package explain

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// SummaryRows is the most rows that Summarize returns.
const SummaryRows = 64

// Summarize makes up a few rows that are spread like those of x, but are not
// taken from it. The values of a discrete input are not averaged.
//
// Each input's sorted values are cut into equal slices of two or more, and each
// made-up row gets the mean of one slice. The slices are matched across inputs
// by one random mixture of all rows' ranks, which keeps the inputs' correlations
// (a Gaussian copula).
func Summarize(x *mat.Dense, discrete []bool) *mat.Dense {
	rows, inputs := x.Dims()
	count := max(1, min(SummaryRows, rows/2))
	rng := rand.New(rand.NewPCG(3, 4))
	mixtures := make([]float64, count*rows)
	for i := range mixtures {
		mixtures[i] = rng.NormFloat64()
	}
	summary := mat.NewDense(count, inputs, nil)
	for j := range inputs {
		values := mat.Col(nil, j, x)
		ranks := sortAndRank(values)
		scores, order := make([]float64, count), make([]int, count)
		for i := range scores {
			scores[i] = floats.Dot(mixtures[i*rows:][:rows], ranks)
		}
		floats.Argsort(scores, order)
		for part, i := range order {
			from, to := parallel.Part(part, count, rows)
			summary.Set(i, j, typical(values[from:to], discrete[j]))
		}
	}
	return summary
}

// sortAndRank sorts values, NaN first, and returns the rank that each had
// before, counted from the middle. Equal values share one rank.
func sortAndRank(values []float64) (ranks []float64) {
	order := rowset.All(len(values))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	copy(values, rowset.Pick(values, order))
	ranks = make([]float64, len(values))
	for from, to := 0, 0; from < len(values); from = to {
		for to < len(values) && cmp.Compare(values[to], values[from]) == 0 {
			to++
		}
		for _, row := range order[from:to] {
			ranks[row] = float64(from + to - len(values))
		}
	}
	return ranks
}

// typical stands for a slice of sorted values. It is missing if most of them are.
func typical(sorted []float64, discrete bool) (mean float64) {
	middle := sorted[len(sorted)/2]
	if discrete || math.IsNaN(middle) {
		return middle
	}
	present := stats.Present(sorted)
	for _, v := range present {
		mean += (v - middle) / float64(len(present))
	}
	return middle + mean
}
