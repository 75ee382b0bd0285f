package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// Importance tells how much worse the answers get without each input.
type Importance struct {
	Shuffled bool              // each input was shuffled; otherwise it was dropped and the model fitted again
	Measure  string            // as in CrossValidation
	Error    float64           // with all inputs
	Inputs   []InputImportance // the most important first
}

// InputImportance is one input's line of an [Importance].
type InputImportance struct {
	Name  string
	Error float64 // with this input shuffled or dropped

	// Ratio is Error over that with all inputs: near or below 1, the input is not
	// needed. It is +Inf if the answers were exact, and are no longer.
	Ratio float64
}

// String lists the inputs as a table.
func (imp Importance) String() string {
	lines := [][]string{{"input", imp.Measure + " without it", "ratio"}}
	if imp.Shuffled {
		lines[0][1] = imp.Measure + " if shuffled"
	}
	for _, in := range imp.Inputs {
		lines = append(lines, []string{in.Name, report.Number(in.Error), fmt.Sprintf("%.2f", in.Ratio)})
	}
	return report.Table(lines) + fmt.Sprintf("\nwith all inputs: %s %.4g", imp.Measure, imp.Error)
}

func rankInputs(measure string, with float64, names []string, without []float64) Importance {
	imp := Importance{Measure: measure, Error: with}
	for i, name := range names {
		ratio := 1.0
		if without[i] != with {
			ratio = without[i] / with
		}
		imp.Inputs = append(imp.Inputs, InputImportance{Name: name, Error: without[i], Ratio: ratio})
	}
	slices.SortStableFunc(imp.Inputs, func(a, b InputImportance) int { return cmp.Compare(b.Error, a.Error) })
	return imp
}

// DropInputs cross-validates the Experiment again without each input in turn.
// It shows which inputs need not be measured at all: of two that say the same,
// either can go. A category or a date counts as one input.
func (e Experiment) DropInputs(ctx context.Context) (Importance, error) {
	p, err := e.plan()
	if err != nil {
		return Importance{}, err
	}
	with, err := p.crossValidate(ctx)
	if err != nil {
		return Importance{}, err
	}
	if len(p.inputs()) == 1 {
		return rankInputs(with.Measure, with.Error, p.inputs(), []float64{with.Baseline}), nil
	}
	without := make([]float64, len(p.inputs()))
	for i, name := range p.inputs() { // one at a time, as each has a copy of the data
		less := *p
		less.learner = p.without(i)
		cv, err := less.crossValidate(ctx)
		if err != nil {
			return Importance{}, fmt.Errorf("%w (without input %q)", err, name)
		}
		without[i] = cv.Error
	}
	return rankInputs(with.Measure, with.Error, p.inputs(), without), nil
}

// Importance shuffles each column of x in turn, several times, and measures how
// the error grows: log-loss after Softmax or LogSoftmax, and otherwise RMSE. It
// shows what this network depends on. Give it rows that were not trained on.
// Names, if given, label the inputs; otherwise they are numbered from 0.
func (n *Network) Importance(x, y mat.Matrix, seed uint64, names ...string) (Importance, error) {
	truth, err := n.metric(x, y, nil, nil)
	if err != nil {
		return Importance{}, err
	}
	if names, err = namesOrNumbers(names, n.Inputs(), "inputs"); err != nil {
		return Importance{}, err
	}
	inputs, _ := check.Dense("x", x) // checked just now
	predicted, err := n.answers(inputs)
	if err != nil {
		return Importance{}, err
	}
	cut := n.cut(rowset.All(n.Inputs()), n.Inputs())
	return shuffleInputs(truth, predicted, names, seed, func(rows, others []int, use useOutputs) error {
		own, _ := TakeRows(inputs, rows) // the rows are known to be there
		other, _ := TakeRows(inputs, others)
		return cut.EachSwap(own, other, func(input int, out *mat.Dense) { use(input, n.asAnswers(out)) })
	})
}

// useOutputs is given the outputs with one input swapped, as by [explain.Cut.EachSwap].
type useOutputs = func(input int, out *mat.Dense)

// shuffleInputs is given the predictions for all rows, and a way to predict some with one input from others.
func shuffleInputs(truth *metric.Metric, predicted *mat.Dense, names []string, seed uint64,
	eachSwap func(rows, others []int, use useOutputs) error,
) (Importance, error) {
	rows := truth.Rows()
	if rows < 2 {
		return Importance{}, fmt.Errorf("backprop: importance shuffles rows, so it needs at least 2, not %d", rows)
	}
	with := truth.Sum(rowset.All(rows), predicted)
	if !check.IsFinite(with.Loss) {
		return Importance{}, errors.New("backprop: the errors are too large to compare; " +
			"check that the rows are in the units that the model was trained in")
	}
	var g rand.PCG
	seedPCG(&g, seed, shuffleStream, 0)
	blockRows := min(256, max(8, 1<<18/len(names)/len(truth.Names)))
	rises, err := explain.Shuffled(rows, blockRows, rand.New(&g), func(rows, others []int) ([]float64, error) {
		losses := make([]float64, len(names)+1)
		err := eachSwap(rows, others, func(input int, out *mat.Dense) { losses[input] = truth.Sum(rows, out).Loss })
		return losses, err
	})
	if err != nil {
		return Importance{}, err
	}
	without := make([]float64, len(names))
	for input, rise := range rises {
		without[input] = truth.Error(metric.Sum{Loss: max(0, with.Loss+rise), Weight: with.Weight})
	}
	imp := rankInputs(truth.Name(), truth.Error(with), names, without)
	imp.Shuffled = true
	return imp, nil
}

// cut takes n apart at the first layer that mixes columns. Each of its columns
// comes from one of so many inputs, as sources says.
func (n *Network) cut(sources []int, inputs int) explain.Cut {
	first := 0
	for ; first < len(n.stages); first++ {
		columns := columnSources(n.stages[first])
		if columns == nil {
			break
		}
		sources = rowset.Pick(sources, columns)
	}
	c := explain.Cut{
		Features: n.through(n.stages[:first]),
		ByInput:  rowset.ByCode(sources, inputs),
		Sums:     n.through(nil),
		Rest:     n.through(n.stages[first:]),
		Correct:  func(sums []float64, feature int, _, to float64) { sums[feature] = to },
	}
	if first == len(n.stages) {
		return c
	}
	s := n.stages[first]
	if d, ok := s.Layer.(Dense); ok {
		weights, _ := d.split(n.params[s.params:][:s.Params], s.inputs)
		if d.Activation != nil {
			c.Activate = d.Activation.Forward
		}
		d.Activation = nil
		s.Layer, s.Cache = d, 0
		c.Sums = n.through([]stage{s})
		c.Correct = func(sums []float64, feature int, from, to float64) {
			floats.AddScaled(sums, to-from, weights.Row(feature))
		}
		c.Rest = n.through(n.stages[first+1:])
	}
	return c
}

// columnSources returns the one input that each output of a layer depends on, or nil if it mixes them.
func columnSources(s stage) []int {
	switch l := s.Layer.(type) {
	case Rescale, Dropout:
		return rowset.All(s.inputs)
	case expand:
		sources := rowset.All(len(l.Soft))
		for j, levels := range l.Levels {
			sources = append(sources, slices.Repeat([]int{len(l.Soft) + j}, levels)...)
		}
		return sources
	case Embedding:
		sources := rowset.All(keptInputs(l.KeepInputs, s.inputs))
		for _, lookup := range l.Lookups {
			sources = append(sources, slices.Repeat([]int{lookup.Input}, lookup.Width)...)
		}
		return sources
	case BatchNorm:
		if l.Activation == nil {
			return rowset.All(s.inputs)
		}
	}
	return nil
}

// through returns the function that takes rows through some of the layers of n, which follow each other.
func (n *Network) through(stages []stage) explain.Model {
	if len(stages) == 0 {
		return func(x *mat.Dense) (*mat.Dense, error) { return x, nil }
	}
	first := stages[0]
	part := &Network{stages: slices.Clone(stages), params: n.params[first.params:], state: n.state[first.state:]}
	for i := range part.stages {
		part.stages[i].params -= first.params
		part.stages[i].state -= first.state
	}
	return func(x *mat.Dense) (*mat.Dense, error) { return part.Predict(x) }
}

// A Response tells how the answers change with one input. The input is set to
// each value in turn in all the given rows, and the answers are averaged
// (partial dependence). Given one row, it is that row's own curve.
type Response struct {
	Input   string     // its name, or its number
	Values  []float64  // that a number was set to, or a time, in seconds since 1970
	Levels  []string   // the categories that it was set to, or those times as text
	Outputs []string   // the targets or classes, or their numbers
	Mean    *mat.Dense // a row for each value or level, and a column for each output
}

// String lists the values and the answers as a table.
func (r Response) String() string {
	lines := [][]string{append([]string{r.Input}, r.Outputs...)}
	labels := slices.Clone(r.Levels)
	for _, v := range r.Values[min(len(labels), len(r.Values)):] {
		labels = append(labels, fmt.Sprintf("%.6g", v))
	}
	var rows, cols int
	if r.Mean != nil {
		rows, cols = r.Mean.Dims()
	}
	for i, label := range labels[:min(len(labels), rows)] {
		line := []string{label}
		for j := range min(len(r.Outputs), cols) {
			line = append(line, report.Number(r.Mean.At(i, j)))
		}
		lines = append(lines, line)
	}
	return report.Table(lines)
}

// Response sets one column of x, counted from 0, to each of values. If none are
// given they are 41, evenly spaced from that column's least to its greatest.
func (n *Network) Response(x mat.Matrix, input int, values ...float64) (Response, error) {
	if _, err := n.Predict(x); err != nil {
		return Response{}, err
	}
	if input < 0 || input >= n.Inputs() {
		return Response{}, fmt.Errorf("backprop: there is no input %d; the inputs are 0 to %d", input, n.Inputs()-1)
	}
	varied := mat.DenseCopyOf(x)
	r := Response{Input: strconv.Itoa(input), Outputs: numberedNames(n.Outputs())}
	if err := r.chooseValues(values, mat.Col(nil, input, varied)); err != nil {
		return Response{}, err
	}
	return r.trace(r.Values, varied.RawMatrix().Rows, func(column []float64) (*mat.Dense, error) {
		varied.SetCol(input, column)
		return n.answers(varied)
	})
}

// chooseValues takes the given values, or else spans the known ones in column, which it overwrites.
func (r *Response) chooseValues(given, column []float64) error {
	const points = 41
	unknown := func(v float64) bool { return !check.IsFinite(v) }
	if i := slices.IndexFunc(given, unknown); i >= 0 {
		return fmt.Errorf("backprop: cannot set input %q to %v; give finite values", r.Input, given[i])
	}
	if len(given) > 0 {
		r.Values = slices.Clone(given)
		return nil
	}
	column = slices.DeleteFunc(column, unknown)
	if len(column) == 0 || floats.Min(column) == floats.Max(column) {
		return fmt.Errorf("backprop: input %q does not vary in these rows; give the values to set it to", r.Input)
	}
	lo, hi := floats.Min(column), floats.Max(column)
	for i := range points {
		share := float64(i) / (points - 1)
		r.Values = append(r.Values, (1-share)*lo+share*hi)
	}
	return nil
}

// trace fills in Mean, given the predictions for so many rows with another column for the input.
// It predicts once for each distinct value.
func (r Response) trace(values []float64, rows int, predict func([]float64) (*mat.Dense, error)) (Response, error) {
	r.Mean = mat.NewDense(len(values), len(r.Outputs), nil)
	means := map[float64][]float64{}
	for i, v := range values {
		if means[v] == nil {
			predicted, err := predict(slices.Repeat([]float64{v}, rows))
			if err != nil {
				return Response{}, err
			}
			means[v] = explain.Mean(predicted)
		}
		r.Mean.SetRow(i, means[v])
	}
	return r, nil
}

// MarshalJSON is as [Scores.MarshalJSON].
func (imp Importance) MarshalJSON() ([]byte, error) { return report.JSON(imp) }

// MarshalJSON writes Mean as a list of rows.
func (r Response) MarshalJSON() ([]byte, error) { return report.JSON(r) }
