package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/kernel"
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

	// Ratio is Error over that with all inputs. On rows that were not trained on, near
	// or below 1 means that the input is not needed. On those that were, even noise may
	// have a large one. It is +Inf if the answers were exact, and are no longer.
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
	return report.Table(lines) + fmt.Sprintf("\nwith all inputs: %s %s", imp.Measure, report.Number(imp.Error))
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

var errErrorsTooLarge = errors.New("backprop: the errors are too large to compare; " +
	"check that the rows are in the units that the model was trained in")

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
		return Importance{}, errErrorsTooLarge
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
	if floats.HasNaN(rises) {
		return Importance{}, errErrorsTooLarge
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
	byInput, rest := rowset.ByCode(sources, inputs), n.stages[first:]
	c := explain.Cut{Features: n.through(n.stages[:first]), ByInput: byInput}

	// The sums are those of a Dense layer, which may have trees before it.
	last := 0
	if len(rest) > 0 && hasTrees(rest[:1]) && rest[0].Layer.(trees).KeepInputs {
		last = 1
	}
	var dense Dense
	if last < len(rest) {
		dense, _ = rest[last].Layer.(Dense)
	}
	if dense.Units == 0 { // there is none, so nothing can be saved
		c.Sums, c.Rest = n.through(nil), n.through(rest)
		c.Correct = func(sums []float64, input int, _, to []float64) {
			for _, f := range byInput[input] {
				sums[f] = to[f]
			}
		}
		return c
	}
	if dense.Activation != nil {
		c.Activate = dense.Activation.Forward
	}
	dense.Activation = nil
	summing := slices.Clone(rest[:last+1])
	summing[last].Layer, summing[last].Cache = dense, 0
	c.Sums, c.Rest = n.through(summing), n.through(rest[last+1:])

	weights, _ := dense.split(n.params[rest[last].params:], rest[last].inputs)
	c.Correct = func(sums []float64, input int, from, to []float64) {
		for _, f := range byInput[input] {
			if from[f] != to[f] {
				floats.AddScaled(sums, to[f]-from[f], weights.Row(f))
			}
		}
	}
	if last == 1 {
		addTrees(&c, rest[0].Layer.(trees), n.params[rest[0].params:], sources, weights)
	}
	return c
}

// addTrees makes c also correct for the trees that ask about an input. Their
// units are the rows of the next layer's weights that come after the features.
func addTrees(c *explain.Cut, t trees, leaves []float64, sources []int, weights kernel.Matrix) {
	asking := make([][]int, len(c.ByInput))
	for question, feature := range t.Inputs {
		input := sources[feature]
		asking[input] = append(asking[input], question/t.Depth)
	}
	for input := range asking {
		asking[input] = slices.Compact(asking[input])
	}
	correctFeatures := c.Correct
	c.Correct = func(sums []float64, input int, from, to []float64) {
		correctFeatures(sums, input, from, to)
		changes := make([]float64, t.Units)
		for _, tree := range asking[input] {
			before, after := leaves[t.leaf(tree, from):], leaves[t.leaf(tree, to):]
			for unit := range changes {
				changes[unit] += after[unit] - before[unit]
			}
		}
		for unit, change := range changes {
			floats.AddScaled(sums, change, weights.Row(len(from)+unit))
		}
	}
}

func hasTrees(stages []stage) bool {
	return slices.ContainsFunc(stages, func(s stage) bool {
		_, ok := s.Layer.(trees)
		return ok
	})
}

// columnSources returns the one input that each output of a layer depends on, or nil if it mixes them.
func columnSources(s stage) []int {
	switch l := s.Layer.(type) {
	case Rescale, Dropout, bend:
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

// MarshalJSON is as [Scores.MarshalJSON].
func (imp Importance) MarshalJSON() ([]byte, error) { return report.JSON(imp) }

// Importance is [Network.Importance] for the rows of t that have their targets.
// A category or a date counts as one input. Give it rows that were not trained on;
// if there are none to spare, as in a designed experiment, use [Experiment.DropInputs].
func (r *Regressor) Importance(t *Table, seed uint64) (Importance, error) {
	return tableImportance(r.fitted, t, seed)
}

// Importance is as [Regressor.Importance], by log-loss.
func (c *Classifier) Importance(t *Table, seed uint64) (Importance, error) {
	return tableImportance(c.fitted, t, seed)
}

func tableImportance(source modelSource, t *Table, seed uint64) (Importance, error) {
	m, values, err := source.read(t)
	if err != nil {
		return Importance{}, err
	}
	truth, err := m.metric(t, "")
	if err != nil {
		return Importance{}, err
	}
	predicted, err := m.predictValues(values)
	if err != nil {
		return Importance{}, err
	}
	plain := *m.encoding
	plain.Projection = nil
	parts := m.cuts()
	eachSwap := func(rows, others []int, use useOutputs) error {
		own, other := plain.Dense(values.Pick(rows)), plain.Dense(values.Pick(others))
		blends, err := explain.BlendSwaps(parts, own, other, m.outputs())
		for input, out := range blends {
			err = cmp.Or(err, m.finish(kernel.Of(out), 0))
			use(input, m.widened(out, truth.Names))
		}
		return err
	}
	return shuffleInputs(truth, m.widened(predicted, truth.Names), m.encoding.Names(), seed, eachSwap)
}

// cuts takes the model's networks apart, for rows that are encoded but for any projection.
func (m *tableModel) cuts() (parts []explain.Part) {
	sources, inputs := m.encoding.Sources(), len(m.encoding.Inputs)
	for i, e := range m.ensembles {
		for k, n := range e.Networks {
			part := explain.Part{Share: m.shares[i][k], FirstOutput: i * n.Outputs()}
			if p := m.encoding.Projection; p != nil {
				part.Cut = n.cutBehind(p, rowset.ByCode(sources, inputs))
			} else {
				part.Cut = n.cut(sources, inputs)
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// cutBehind is cut for a network whose first step is a projection of the numbers, which leaves the codes alone.
func (n *Network) cutBehind(p *features.Projection, byInput [][]int) explain.Cut {
	numbers, components := p.Size()
	return explain.Cut{
		Features: n.through(nil),
		ByInput:  byInput,
		Sums: func(x *mat.Dense) (*mat.Dense, error) {
			projected := mat.NewDense(x.RawMatrix().Rows, n.Inputs(), nil)
			p.Apply(kernel.Of(projected), kernel.Of(x))
			return projected, nil
		},
		Rest: n.through(n.stages),
		Correct: func(sums []float64, input int, from, to []float64) {
			for _, f := range byInput[input] {
				if f < numbers {
					floats.AddScaled(sums[:components], to[f]-from[f], p.Matrix[f*components:][:components])
				} else {
					sums[components+f-numbers] = to[f]
				}
			}
		},
	}
}
