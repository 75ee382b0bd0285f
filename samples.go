package backprop

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// samples are rows of inputs and targets that have been checked against a network.
type samples struct {
	x, y    kernel.Matrix
	weights []float64 // nil: all 1
}

// newSamples checks the rows. Errors put prefix before the matrices' names.
func newSamples(n *Network, c *criterion, prefix string, x, y mat.Matrix, weights []float64) (*samples, error) {
	xName, yName := prefix+"x", prefix+"y"
	inputs, err := denseOf(xName, x)
	if err != nil {
		return nil, err
	}
	targets, err := denseOf(yName, y)
	if err != nil {
		return nil, err
	}
	rows, cols := inputs.Dims()
	yRows, yCols := targets.Dims()
	if err := firstError(checkColumns(xName, rows, cols, n.Inputs(), "inputs"), checkColumns(yName, yRows, yCols, n.Outputs(), "outputs")); err != nil {
		return nil, err
	}
	if rows != yRows {
		return nil, fmt.Errorf("backprop: %s is %d×%d but %s is %d×%d; each needs one row per sample", xName, rows, cols, yName, yRows, yCols)
	}
	if err := firstError(checkFinite(xName, inputs), checkFinite(yName, targets), checkRowWeights(prefix, weights, rows)); err != nil {
		return nil, err
	}
	if targets, err = c.targets(yName, targets); err != nil {
		return nil, err
	}
	return &samples{kernel.Of(inputs), kernel.Of(targets), weights}, c.checkOutputs(n, kernel.Of(inputs))
}

func checkRowWeights(prefix string, weights []float64, rows int) error {
	if weights == nil {
		return nil
	}
	if len(weights) != rows {
		return fmt.Errorf("backprop: there are %d %sweights for %d rows; give one for each row", len(weights), prefix, rows)
	}
	for i, w := range weights {
		if !(w >= 0 && isFinite(w)) {
			return fmt.Errorf("backprop: the weight of %srow %d is %v; it must be finite and not negative", prefix, i, w)
		}
	}
	if sum := floats.Sum(weights); !(sum >= 1e-300 && isFinite(sum)) {
		return fmt.Errorf("backprop: the weights of the %srows sum to %v; the sum must be finite and at least 1e-300", prefix, sum)
	}
	return nil
}

func (s *samples) weight(row int) float64 {
	if s.weights == nil {
		return 1
	}
	return s.weights[row]
}

// classes is the number of classes that the targets stand for: one column means no or yes.
func (s *samples) classes() int { return max(2, s.y.Cols) }

func (s *samples) class(row int) int {
	if s.y.Cols > 1 {
		return floats.MaxIdx(s.y.Row(row))
	}
	if s.y.Row(row)[0] > 0.5 {
		return 1
	}
	return 0
}

// balancedWeights gives every class that is present the same total weight, and keeps the sum of all.
func (s *samples) balancedWeights() []float64 {
	weights := make([]float64, s.classes())
	for row := range s.y.Rows {
		weights[s.class(row)] += s.weight(row)
	}
	share := floats.Sum(weights) / float64(floats.Count(func(w float64) bool { return w > 0 }, weights))
	for class, total := range weights {
		weights[class] = share / cmp.Or(total, share)
	}
	return weights
}

// byClass returns s with each row's weight multiplied by that of its class.
func (s *samples) byClass(prefix string, classWeights []float64) (*samples, error) {
	if len(classWeights) != s.classes() {
		return nil, fmt.Errorf("backprop: there are %d ClassWeights for %d classes", len(classWeights), s.classes())
	}
	if err := checkProbabilities(s.y, false); err != nil {
		return nil, fmt.Errorf("backprop: weights by class need targets from 0 to 1, such as OneHot gives, but in %sy %w", prefix, err)
	}
	weighted := samples{s.x, s.y, make([]float64, s.y.Rows)}
	for row := range weighted.weights {
		weighted.weights[row] = s.weight(row) * classWeights[s.class(row)]
	}
	return &weighted, checkRowWeights(prefix, weighted.weights, s.y.Rows)
}

// A batch is the rows that a loss is averaged over.
type batch struct {
	*samples
	rows  []int // nil: all, in order
	size  int
	total float64 // of their weights
}

// whole returns all the rows that have any weight.
func (s *samples) whole() *batch {
	b := &batch{s, nil, s.x.Rows, float64(s.x.Rows)}
	if slices.Contains(s.weights, 0) {
		b.pick(countingUpTo(s.x.Rows))
	} else if s.weights != nil {
		b.total = floats.Sum(s.weights)
	}
	return b
}

// pick makes b those of the listed rows that have any weight. It overwrites the list.
func (b *batch) pick(rows []int) {
	b.rows, b.size, b.total = rows, len(rows), float64(len(rows))
	if b.weights == nil {
		return
	}
	b.rows, b.size, b.total = rows[:0], 0, 0
	for _, row := range rows {
		if w := b.weights[row]; w > 0 {
			b.rows, b.size, b.total = append(b.rows, row), b.size+1, b.total+w
		}
	}
}

// share is the part that the batch's i-th row has in the mean.
func (b *batch) share(i int) float64 {
	if b.rows != nil {
		i = b.rows[i]
	}
	return b.weight(i) / b.total
}

// load puts rows from..to-1 of the batch in ws.
func (b *batch) load(ws *workspace, from, to int) {
	ws.resize(to - from)
	if b.rows != nil {
		ws.inputBuffer().gather(&b.x, b.rows[from:to])
		ws.targetBuffer().gather(&b.y, b.rows[from:to])
		return
	}
	ws.inputBuffer().show(b.x.View(from, 0, to-from, b.x.Cols))
	ws.targetBuffer().show(b.y.View(from, 0, to-from, b.y.Cols))
}
