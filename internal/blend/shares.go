package blend

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/stats"
)

// Shares weighs the predictions. It averages every way to split ten tenths among them,
// each by its likelihood, so that a few rows give nearly equal shares and many give the best.
//
// If simplest is not -1, that one takes all unless a mix is clearly better.
func (t *Targets) Shares(predictions []*mat.Dense, simplest int) []float64 {
	const tenths = 10
	// In log-likelihood. More rows bring more families, and more luck.
	clearlyAhead := max(3, math.Log(float64(t.y.Rows)))
	likelihood := t.mixLikelihood(predictions)
	mixes := partitions(tenths, len(predictions))
	likelihoods := make([]float64, len(mixes))
	for i, mix := range mixes {
		floats.Scale(1.0/tenths, mix)
		likelihoods[i] = likelihood(mix)
	}
	shares := make([]float64, len(predictions))
	if simplest >= 0 {
		shares[simplest] = 1
		if likelihood(shares)+clearlyAhead >= floats.Max(likelihoods) {
			return shares
		}
		shares[simplest] = 0
	}
	total := floats.LogSumExp(likelihoods)
	for i, mix := range mixes {
		floats.AddScaled(shares, math.Exp(likelihoods[i]-total), mix)
	}
	return shares
}

// DropSmall sets to 0 the shares that would not repay their networks' time, and scales up the others.
func DropSmall(shares []float64) {
	const least = 0.08
	for i, share := range shares {
		if share < least {
			shares[i] = 0
		}
	}
	floats.Scale(1/stats.Sum(shares), shares)
}

// partitions lists every way to split total into n whole parts.
func partitions(total, n int) (all [][]float64) {
	if n == 1 {
		return [][]float64{{float64(total)}}
	}
	for last := range total + 1 {
		for _, others := range partitions(total-last, n-1) {
			all = append(all, append(others, float64(last)))
		}
	}
	return all
}

// mixLikelihood returns the log-likelihood of the targets, up to a constant, as a function of the shares.
func (t *Targets) mixLikelihood(predictions []*mat.Dense) func(shares []float64) float64 {
	if t.classify {
		return t.classLikelihood(predictions)
	}
	best := predictions[t.Best(predictions)]
	products, counts := make([]*mat.Dense, t.y.Cols), make([]float64, t.y.Cols)
	for j := range products {
		residuals := t.residuals(predictions, j)
		products[j] = new(mat.Dense)
		products[j].Mul(residuals, residuals.T())
		counts[j] = effectiveRows(t.residuals([]*mat.Dense{best}, j).RawRowView(0))
	}
	return func(shares []float64) (sum float64) {
		s := mat.NewVecDense(len(shares), shares)
		for j, product := range products {
			sum -= counts[j] / 2 * logOf(mat.Inner(s, product, s))
		}
		return sum
	}
}

// residuals returns a row of weighted errors in target j for each of the predictions.
func (t *Targets) residuals(predictions []*mat.Dense, j int) *mat.Dense {
	const largest = 1e100 // so that their products are finite
	rows, cols := predictions[0].Dims()
	residuals := mat.NewDense(len(predictions), rows, nil)
	for k, p := range predictions {
		row := residuals.RawRowView(k)
		for i := range row {
			residual := (p.At(i, j) - t.y.Row(i)[j]) * math.Sqrt(t.precisions[i*cols+j])
			row[i] = min(max(residual, -largest), largest)
		}
	}
	return residuals
}

// effectiveRows is how many normal errors would tell their variance as well as these
// do. It is far fewer than the rows if the tails are heavy.
func effectiveRows(residuals []float64) float64 {
	n := float64(len(residuals))
	variance := max(kernel.Dot(residuals, residuals)/n, tiny)
	kurtosis := 0.0
	for _, r := range residuals {
		kurtosis += (r * r / variance) * (r * r / variance) / n
	}
	return n * 2 / max(2, kurtosis-1)
}

func (t *Targets) classLikelihood(predictions []*mat.Dense) func(shares []float64) float64 {
	rows, _ := predictions[0].Dims()
	actual := mat.NewDense(len(predictions), rows, nil) // the probability given to each row's class
	for k, p := range predictions {
		for i := range rows {
			actual.Set(k, i, max(kernel.Dot(p.RawRowView(i), t.y.Row(i)), stats.Epsilon))
		}
	}
	mixed := make([]float64, rows)
	return func(shares []float64) float64 {
		clear(mixed)
		for k, share := range shares {
			kernel.Combine(mixed, 1, mixed, share, actual.RawRowView(k))
		}
		kernel.Log(mixed, mixed)
		return kernel.Dot(mixed, t.weights[:rows])
	}
}
