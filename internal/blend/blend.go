// Package blend judges families of networks by their predictions for held-out rows,
// and finds how to mix them.
package blend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/metric"
)

// Targets are the true answers for held-out rows. Predictions have the same
// columns, and are for all of those rows or for the first so many.
type Targets struct {
	y        kernel.Matrix
	weights  []float64 // for each row
	classify bool

	precisions []float64 // for each number of y: how much its squared error counts
}

// NewTargets returns Targets for y, which is one-hot if classify is set. weights may be nil.
func NewTargets(y *mat.Dense, weights []float64, classify bool) *Targets {
	t := &Targets{y: kernel.Of(y), weights: slices.Clone(weights), classify: classify}
	if weights == nil {
		t.weights = slices.Repeat([]float64{1}, t.y.Rows)
	}
	if total := kernel.Sum(t.weights); total > 0 {
		floats.Scale(float64(t.y.Rows)/total, t.weights)
	}
	t.WeighErrors(make([]link.Link, t.y.Cols), y)
	return t
}

// Column returns the values of target j.
func (t *Targets) Column(j int) []float64 {
	values := make([]float64, t.y.Rows)
	for i := range values {
		values[i] = t.y.Row(i)[j]
	}
	return values
}

// WeighErrors makes each squared error count by the inverse of the variance that its
// target's link expects at the given means. A few large values then cannot decide everything.
func (t *Targets) WeighErrors(links []link.Link, means *mat.Dense) {
	if t.classify {
		return
	}
	t.precisions = t.precisions[:0]
	for i := range means.RawMatrix().Rows {
		for j, mean := range means.RawRowView(i) {
			t.precisions = append(t.precisions, t.weights[i]*links[j].Precision(mean))
		}
	}
}

// Constant returns predictions for so many rows that know nothing but the targets' means.
func (t *Targets) Constant(rows int) *mat.Dense {
	means := make([]float64, t.y.Cols)
	total := kernel.Sum(t.weights[:rows])
	for i, w := range t.weights[:rows] {
		floats.AddScaled(means, w/max(total, tiny), t.y.Row(i))
	}
	return mat.NewDense(rows, len(means), slices.Repeat(means, rows))
}

const tiny = 1e-300 // keeps logarithms and quotients finite

// Loss returns the mean loss of p: the log-loss of classes, and otherwise the
// geometric mean of the targets' weighted squared errors.
func (t *Targets) Loss(p *mat.Dense) float64 {
	rows, cols := p.Dims()
	if t.classify {
		sum := 0.0
		for i, w := range t.weights[:rows] {
			sum += w * metric.LogLoss(kernel.Dot(p.RawRowView(i), t.y.Row(i)))
		}
		return sum / float64(rows)
	}
	squares := make([]float64, cols)
	for i := range rows {
		for j, v := range p.RawRowView(i) {
			residual := v - t.y.Row(i)[j]
			squares[j] += t.precisions[i*cols+j] * residual * residual
		}
	}
	logs := 0.0
	for _, sum := range squares {
		logs += logOf(sum / float64(rows))
	}
	return math.Exp(logs / float64(cols))
}

// logOf is the logarithm, kept finite. NaN counts as the largest number.
func logOf(v float64) float64 {
	if !(v <= math.MaxFloat64) {
		v = math.MaxFloat64
	}
	return math.Log(max(v, tiny))
}

// Best returns the index of the predictions with the least loss.
func (t *Targets) Best(predictions []*mat.Dense) int {
	losses := make([]float64, len(predictions))
	for i, p := range predictions {
		losses[i] = t.Loss(p)
	}
	return floats.MinIdx(losses)
}

// BestCommonEpoch returns the folds' predictions, fold after fold, after the one epoch
// that suits them best together. A history is a fold's predictions after each epoch.
func (t *Targets) BestCommonEpoch(histories [][]*mat.Dense) *mat.Dense {
	epochs := 0
	for _, history := range histories {
		epochs = max(epochs, len(history))
	}
	stacks := make([]*mat.Dense, epochs)
	for epoch := range stacks {
		var folds []*mat.Dense
		for _, history := range histories {
			folds = append(folds, history[min(epoch, len(history)-1)])
		}
		stacks[epoch] = Stack(folds)
	}
	return stacks[t.Best(stacks)]
}

// Stack returns the rows of the matrices, one after another.
func Stack(matrices []*mat.Dense) *mat.Dense {
	var data []float64
	for _, m := range matrices {
		data = append(data, m.RawMatrix().Data...)
	}
	_, cols := matrices[0].Dims()
	return mat.NewDense(len(data)/cols, cols, data)
}

// Calibrate finds the factor on the logits that best fits the held-out rows, and applies
// it to the probabilities p (temperature scaling: Guo et al., 2017). A prior keeps the
// factor near 1 when the rows are few, and finite when none of them is missed.
func (t *Targets) Calibrate(p *mat.Dense) (inverseTemperature float64) {
	const priorWeight = 2
	probabilities := kernel.Of(p)
	logits := kernel.Of(mat.DenseCopyOf(p))
	for i, v := range logits.Data {
		logits.Data[i] = logOf(v)
	}
	logFactor := 0.0
	for step := 1.0; step > 0.005; step /= 2 { // bisection
		inverseTemperature = math.Exp(logFactor)
		kernel.Scale(probabilities.Data, inverseTemperature, logits.Data)
		kernel.Softmax(probabilities, probabilities)
		slope := priorWeight * logFactor
		for i, w := range t.weights[:logits.Rows] {
			expected := kernel.Dot(probabilities.Row(i), logits.Row(i))
			actual := kernel.Dot(t.y.Row(i), logits.Row(i))
			slope += w * inverseTemperature * (expected - actual)
		}
		logFactor -= math.Copysign(step, slope)
	}
	return inverseTemperature
}

// ShiftsKeepingMeans returns what to add to the logits of the probabilities p, after multiplying them
// by a factor, so that each class keeps its mean probability. A rare one would otherwise lose much of it.
func ShiftsKeepingMeans(p *mat.Dense, factor float64) []float64 {
	const rounds = 20
	rows, classes := p.Dims()
	shifts, wanted, got := make([]float64, classes), make([]float64, classes), make([]float64, classes)
	logits := kernel.Of(mat.DenseCopyOf(p))
	for i := range rows {
		floats.Add(wanted, logits.Row(i))
		for class, v := range logits.Row(i) {
			logits.Row(i)[class] = factor * logOf(v)
		}
	}
	row := kernel.Shaped(make([]float64, classes), 1, classes)
	for range rounds {
		clear(got)
		for i := range rows {
			floats.AddTo(row.Data, logits.Row(i), shifts)
			kernel.Softmax(row, row)
			floats.Add(got, row.Data)
		}
		for class := range shifts {
			shifts[class] += math.Log((wanted[class] + 1) / (got[class] + 1))
		}
	}
	return shifts
}

// Mix returns the sum of the predictions, each times its share.
func Mix(predictions []*mat.Dense, shares []float64) *mat.Dense {
	rows, cols := predictions[0].Dims()
	mean := mat.NewDense(rows, cols, nil)
	for i, p := range predictions {
		if shares[i] > 0 {
			Add(kernel.Of(mean), shares[i], p.RawMatrix().Data)
		}
	}
	return mean
}

// Add adds one member's share to a weighted mean, which may be some of the columns
// of a wider matrix. The member's rows lie end to end.
func Add(mean kernel.Matrix, share float64, member []float64) {
	if mean.Stride == mean.Cols {
		all := mean.Data[:mean.Rows*mean.Cols]
		kernel.Combine(all, 1, all, share, member)
		return
	}
	for i := range mean.Rows {
		for j, v := range member[i*mean.Cols:][:mean.Cols] {
			mean.Data[i*mean.Stride+j] += share * v
		}
	}
}
