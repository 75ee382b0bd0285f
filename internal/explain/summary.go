package explain

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// Summarize makes up a few rows that are spread like those of x, but are not
// taken from it. The values of a discrete input are not averaged.
//
// Each input's sorted values are cut into equal slices of two or more, and each
// made-up row gets the mean of one slice. The slices are matched across inputs
// by one random mixture of all rows' ranks, which keeps the inputs' correlations
// (a Gaussian copula). Of several such draws, it keeps the one on which the
// model's mean outputs are nearest to those on x.
func Summarize(model Model, x *mat.Dense, discrete []bool) (best *mat.Dense) {
	const mostRows, mostDraws, mostColumns = 64, 16, 1000 // the last over all draws
	rows, inputs := x.Dims()
	count := max(1, min(mostRows, rows/2))
	ranks, parts := mat.NewDense(inputs, rows, nil), mat.NewDense(inputs, count, nil)
	for j := range inputs {
		values := mat.Col(nil, j, x)
		ranks.SetRow(j, sortAndRank(values))
		for part := range count {
			from, to := parallel.Part(part, count, rows)
			parts.Set(j, part, typical(values[from:to], discrete[j]))
		}
	}
	rng := rand.New(rand.NewPCG(3, 4))
	best = draw(ranks, parts, rng)
	outputs, err := model(x)
	if err != nil {
		return best // whoever uses the model will meet that error
	}
	wanted := Mean(outputs)
	distance := func(summary *mat.Dense) float64 {
		outputs, err := model(summary)
		if err != nil {
			return math.Inf(1)
		}
		return floats.Distance(Mean(outputs), wanted, 2)
	}
	least := distance(best)
	for range min(mostDraws, mostColumns/inputs) - 1 {
		other := draw(ranks, parts, rng)
		if d := distance(other); d < least {
			best, least = other, d
		}
	}
	return best
}

// draw matches the inputs' slices into rows. Both matrices have a row for each input.
func draw(ranks, parts *mat.Dense, rng *rand.Rand) *mat.Dense {
	inputs, count := parts.Dims()
	mixtures := mat.NewDense(ranks.RawMatrix().Cols, count, nil)
	mixtures.Apply(func(_, _ int, _ float64) float64 { return rng.NormFloat64() }, mixtures)
	scores := mat.NewDense(inputs, count, nil)
	(&kernel.Product{C: kernel.Of(scores), A: kernel.Of(ranks), B: kernel.Of(mixtures)}).Run()
	summary, order := mat.NewDense(count, inputs, nil), make([]int, count)
	for j := range inputs {
		floats.Argsort(scores.RawRowView(j), order)
		for part, i := range order {
			summary.Set(i, j, parts.At(j, part))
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
