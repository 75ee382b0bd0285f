package backprop

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/rowset"
)

// A yardstick holds the right answers, and sums up predictions of them in the
// one number by which models are compared.
type yardstick struct {
	actual  *mat.Dense // for classes, their probabilities
	names   []string   // of its columns
	weights []float64  // of its rows; nil: all 1. A row of no weight is never read
	form    lossForm   // onOutputs: numbers; otherwise classes, exclusive or not
	units   []float64  // each column's standard deviation, for numbers
}

func newYardstick(actual *mat.Dense, names []string, weights []float64, form lossForm) (*yardstick, error) {
	rows, cols := actual.Dims()
	if err := checkRowWeights("", weights, rows); err != nil {
		return nil, err
	}
	if names == nil {
		names = numberedNames(cols)
	}
	y := &yardstick{actual: actual, names: names, weights: weights, form: form}
	if form != onOutputs {
		return y, nil
	}
	known, err := TakeRows(actual, y.withWeight(rowset.All(rows)))
	if err != nil {
		return nil, err
	}
	scaling, err := FitScaling(known, ZScoreScaler{})
	y.units = scaling.Scale
	return y, err
}

func numberedNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func (y *yardstick) rows() int { return y.actual.RawMatrix().Rows }

func (y *yardstick) weight(row int) float64 {
	if y.weights == nil {
		return 1
	}
	return y.weights[row]
}

// withWeight returns those of rows that have any weight. It overwrites the list.
func (y *yardstick) withWeight(rows []int) []int {
	return slices.DeleteFunc(rows, func(row int) bool { return y.weight(row) == 0 })
}

func (y *yardstick) measure() string {
	switch {
	case y.form != onOutputs:
		return "log-loss"
	case len(y.units) > 1:
		return "relative RMSE"
	}
	return "RMSE"
}

// loss is that of one row's prediction. It has no units, so that no target outweighs another.
func (y *yardstick) loss(row int, predicted []float64) (loss float64) {
	for j, actual := range y.actual.RawRowView(row) {
		switch p := predicted[j]; y.form {
		case onOutputs:
			miss := (p - actual) / y.units[j]
			loss += miss * miss / float64(len(predicted))
		case onSigmoidLogits:
			loss += (actual*metric.LogLoss(p) + (1-actual)*metric.LogLoss(1-p)) / float64(len(predicted))
		case onSoftmaxLogits:
			if actual > 0 {
				loss += actual * metric.LogLoss(p)
			}
		}
	}
	return loss
}

// A tally is a weighted mean of losses in the making.
type tally struct{ sum, weight float64 }

func (t *tally) add(other tally) { t.sum, t.weight = t.sum+other.sum, t.weight+other.weight }
func (t *tally) mean() float64   { return t.sum / t.weight }

// tally adds up the losses of predicted, which has a row for each of rows.
func (y *yardstick) tally(rows []int, predicted *mat.Dense) (t tally) {
	for i, row := range rows {
		if w := y.weight(row); w > 0 {
			t.add(tally{w * y.loss(row, predicted.RawRowView(i)), w})
		}
	}
	return t
}

// errorOf turns a mean loss into the measure.
func (y *yardstick) errorOf(t tally) float64 {
	switch {
	case y.form != onOutputs:
		return t.mean()
	case len(y.units) > 1:
		return math.Sqrt(t.mean())
	}
	return math.Sqrt(t.mean()) * y.units[0]
}

// standardError says how far the measure might move on other rows like these.
func (y *yardstick) standardError(rows []int, predicted *mat.Dense) float64 {
	all := y.tally(rows, predicted)
	mean, deviation := all.mean(), 0.0
	if !check.IsFinite(mean) {
		return math.Inf(1)
	}
	for i, row := range rows {
		deviation = math.Hypot(deviation, math.Sqrt(y.weight(row)/all.weight)*(y.loss(row, predicted.RawRowView(i))-mean))
	}
	distinct := min(len(rows), y.rows()) // holding a row out again tells nothing new
	return y.errorOf(tally{mean + deviation/math.Sqrt(float64(max(distinct-1, 1))), 1}) - y.errorOf(all)
}

// guess tallies the losses on rows of always answering with the mean of the training rows.
func (y *yardstick) guess(train, rows []int) (t tally) {
	mean, total := make([]float64, len(y.names)), 0.0
	for _, row := range train {
		total += y.weight(row)
		for j, v := range y.actual.RawRowView(row) {
			mean[j] += y.weight(row) / total * (v - mean[j])
		}
	}
	for _, row := range rows {
		t.add(tally{y.weight(row) * y.loss(row, mean), y.weight(row)})
	}
	return t
}

// labels returns each row's class, or nil if the answers are not one class to a row.
func (y *yardstick) labels() (labels, classes []string) {
	switch {
	case y.form == onSoftmaxLogits:
		classes = y.names
	case y.form == onSigmoidLogits && len(y.names) == 1:
		classes = numberedNames(2)
	default:
		return nil, nil
	}
	labels, _ = FromOneHot(y.actual, classes) // the shapes agree
	return labels, classes
}
