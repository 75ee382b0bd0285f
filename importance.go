package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"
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
		lines = append(lines, []string{in.Name, fmt.Sprintf("%.4g", in.Error), fmt.Sprintf("%.2f", in.Ratio)})
	}
	return alignColumns(lines) + fmt.Sprintf("\nwith all inputs: %s %.4g", imp.Measure, imp.Error)
}

func rankInputs(measure string, with float64, names []string, without []float64) Importance {
	imp := Importance{Measure: measure, Error: with}
	for i, name := range names {
		ratio := 1.0
		if without[i] != with {
			ratio = without[i] / with
		}
		imp.Inputs = append(imp.Inputs, InputImportance{name, without[i], ratio})
	}
	slices.SortStableFunc(imp.Inputs, func(a, b InputImportance) int { return cmp.Compare(b.Error, a.Error) })
	return imp
}

// DropInputs cross-validates the Experiment again without each input in turn.
// It shows which inputs need not be measured at all: of two that say the same,
// either can go. A text column counts as one input.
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
// shows what this network leans on. Give it rows that were not trained on.
// Names, if given, label the inputs; otherwise they are numbered from 0.
func (n *Network) Importance(x, y mat.Matrix, seed uint64, names ...string) (Importance, error) {
	truth, err := n.yardstick(x, y, nil, nil)
	if err != nil {
		return Importance{}, err
	}
	if names, err = n.inputNames(names); err != nil {
		return Importance{}, err
	}
	shuffled := mat.DenseCopyOf(x)
	return permutationImportance(truth, names, seed, func(input int, order []int) (*mat.Dense, error) {
		column := mat.Col(nil, input, shuffled)
		shuffled.SetCol(input, pickTableRows(column, order))
		defer shuffled.SetCol(input, column)
		return n.answers(shuffled)
	})
}

// permutationImportance is given the predictions with one input's rows in another order.
func permutationImportance(truth *yardstick, names []string, seed uint64, predict func(input int, order []int) (*mat.Dense, error)) (Importance, error) {
	rows := countingUpTo(truth.rows())
	if len(rows) < 2 {
		return Importance{}, fmt.Errorf("backprop: importance comes from shuffling rows, so it needs at least 2, not %d", len(rows))
	}
	predicted, err := predict(0, rows)
	if err != nil {
		return Importance{}, err
	}
	with := truth.tally(rows, predicted)
	if !isFinite(with.sum) {
		return Importance{}, errors.New("backprop: the errors are too large to compare; check that the rows are in the units that the model was trained in")
	}
	var g rand.PCG
	seedPCG(&g, seed, shuffleStream, 0)
	const wanted = 10_000 // shuffled rows, which bring chance down to a percent or so
	order, shuffles := slices.Clone(rows), min(100, 1+wanted/len(rows))
	changes := make([]float64, len(names))
	for range shuffles {
		shuffleSlice(rand.New(&g), order)
		for input := range names {
			if predicted, err = predict(input, order); err != nil {
				return Importance{}, err
			}
			changes[input] += (truth.tally(rows, predicted).sum - with.sum) / float64(shuffles)
		}
	}
	without := make([]float64, len(names))
	for input, change := range changes {
		without[input] = truth.errorOf(tally{max(0, with.sum+change), with.weight})
	}
	imp := rankInputs(truth.measure(), truth.errorOf(with), names, without)
	imp.Shuffled = true
	return imp, nil
}
