package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// Loss returns the mean loss over the rows of x and y. A nil loss is chosen as in [Training].
func (n *Network) Loss(x, y mat.Matrix, loss Loss) (float64, error) {
	e, err := newEvaluator(n, loss)
	if err != nil {
		return 0, err
	}
	data, err := newSamples(n, &e.criterion, "", x, y, nil)
	if err != nil {
		return 0, err
	}
	e.open(context.Background())
	defer e.team.Close()
	mean := e.Evaluate(n.params, data.Whole(), 0)
	if !check.IsFinite(mean) {
		return 0, errors.New("backprop: the loss is not finite; scale the inputs and targets")
	}
	return mean, nil
}

// An evaluator finds a network's mean loss over a batch, and its gradient.
type evaluator struct {
	criterion
	engine.Evaluator // from the first call of open

	params, state       []float64 // the network's
	couplesRows, random bool      // of any layer
	seed, steps         uint64

	team      parallel.Team
	workers   int
	jacobians []*engine.Jacobian        // by worker, once a curvature is wanted
	ctx       context.Context           // its end interrupts long passes
	heeded    bool                      // but not within the steps of an outside optimizer
	noticed   atomic.Pointer[time.Time] // when its end was first seen
}

func newEvaluator(n *Network, loss Loss) (*evaluator, error) {
	if err := n.check(); err != nil {
		return nil, err
	}
	c, err := newCriterion(n, loss)
	if err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	e := &evaluator{criterion: c, params: n.params, state: n.state}
	e.surveyStages()
	return e, nil
}

func (e *evaluator) surveyStages() {
	e.couplesRows = slices.ContainsFunc(e.stages, func(s stage) bool { return s.CouplesRows })
	e.random = slices.ContainsFunc(e.stages, func(s stage) bool { return s.Random })
}

// open starts the team, which the caller must close.
func (e *evaluator) open(ctx context.Context) {
	if e.inFloat32 {
		roundFrozen(e.stages)
	}
	switch {
	case e.Evaluator != nil:
	case e.inFloat32:
		e.Evaluator = newEngine[float32](e)
	default:
		e.Evaluator = newEngine[float64](e)
	}
	e.ctx, e.heeded = ctx, true
	e.noticed.Store(nil)
	e.workers = max(e.workers, e.team.Open())
	e.Open(e.workers)
}

func newEngine[T kernel.Float](e *evaluator) engine.Evaluator {
	settings := engine.Settings{
		Team: &e.team, Home: e.params, CouplesRows: e.couplesRows, Interrupted: e.interrupted,
	}
	if e.random {
		settings.Seed = func(g *rand.PCG, from int) { seedPCG(g, e.seed^uint64(from)<<32, layerStream, e.steps) }
	}
	stages := e.stages[len(e.leadingRescales()):]
	stack := func() *engine.Stack[T] { return newStack(stages, e.state, lossFor[T](&e.criterion)) }
	return engine.NewEvaluator(stack, settings)
}

// interrupted reports whether to cut a pass over the rows short. Once the context
// has ended, passes get a moment's grace, in which all but long ones finish.
func (e *evaluator) interrupted() bool {
	const grace = 150 * time.Millisecond
	if !e.heeded || e.ctx.Err() == nil {
		return false
	}
	e.noticed.CompareAndSwap(nil, new(time.Now()))
	return time.Since(*e.noticed.Load()) > grace
}

// newSamples checks rows of inputs and targets against a network. Errors put
// prefix before the matrices' names.
func newSamples(
	n *Network, c *criterion, prefix string, x, y mat.Matrix, weights []float64,
) (*engine.Samples, error) {
	xName, yName := prefix+"x", prefix+"y"
	inputs, err := newSource(xName, x)
	if err != nil {
		return nil, err
	}
	targets, err := newSource(yName, y)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(
		check.Columns(xName, inputs.Rows, inputs.Cols, n.Inputs(), "inputs"),
		check.Columns(yName, targets.Rows, targets.Cols, n.Outputs(), "outputs"))
	if err != nil {
		return nil, err
	}
	if inputs.Rows != targets.Rows {
		return nil, fmt.Errorf("backprop: %s is %d×%d but %s is %d×%d; each needs one row per sample",
			xName, inputs.Rows, inputs.Cols, yName, targets.Rows, targets.Cols)
	}
	if scalings := c.leadingRescales(); scalings != nil {
		inputs.Prepare = func(block kernel.Matrix) {
			for _, s := range scalings {
				kernel.Standardize(block, block, s.Center, s.Scale)
			}
		}
	}
	s := &engine.Samples{X: inputs, Y: targets, Weights: weights}
	const mostCopied = 16 << 20 // numbers; beyond, the memory matters more than the time
	_, encoded := x.(*rowset.Matrix)
	copies := c.inFloat32 && c.manyPasses && !encoded && inputs.Rows <= mostCopied/inputs.Cols
	if !copies || !s.X.Narrow() {
		err = checkNumbers(xName, &s.X, c.inFloat32)
	}
	err = cmp.Or(
		err,
		checkNumbers(yName, &s.Y, c.inFloat32),
		checkRowWeights(prefix, weights, inputs.Rows))
	if err != nil {
		return nil, err
	}
	if err := c.prepareTargets(yName, &s.Y); err != nil {
		return nil, err
	}
	return s, c.checkOutputs(n, x)
}

// newSource copies m only if it is of a kind that cannot be read where it is.
func newSource(name string, m mat.Matrix) (engine.Source, error) {
	if encoded, ok := m.(*rowset.Matrix); ok && encoded.Len() > 0 {
		return engine.EncodedSource(encoded), nil
	}
	dense, err := check.Dense(name, m)
	if err != nil {
		return engine.Source{}, err
	}
	if rows, _ := dense.Dims(); rows > math.MaxInt32 {
		return engine.Source{}, fmt.Errorf("backprop: %s has %d rows; a Trainer takes up to %d at a time",
			name, rows, math.MaxInt32)
	}
	return engine.DenseSource(kernel.Of(dense)), nil
}

// checkNumbers refuses NaN, Inf, and what would round to Inf.
func checkNumbers(name string, s *engine.Source, inFloat32 bool) error {
	find := engine.FirstUnfit[float64]
	if inFloat32 {
		find = engine.FirstUnfit[float32]
	}
	row, col, found := find(s)
	if !found {
		return nil
	}
	numbers := s.DenseRow(row)
	if err := check.FiniteRows(name, kernel.Shaped(numbers, 1, s.Cols), row); err != nil {
		return err
	}
	return fmt.Errorf("backprop: %s has %v at row %d, column %d (counting from 0), which is too large "+
		"for float32; scale the column, or leave Float32 off", name, numbers[col], row, col)
}

func checkRowWeights(prefix string, weights []float64, rows int) error {
	if weights == nil {
		return nil
	}
	if len(weights) != rows {
		return fmt.Errorf("backprop: there are %d %sweights for %d rows; give one for each row",
			len(weights), prefix, rows)
	}
	for i, w := range weights {
		if !(w >= 0 && check.IsFinite(w)) {
			return fmt.Errorf("backprop: the weight of %srow %d is %v; it must be finite and not negative",
				prefix, i, w)
		}
	}
	sum := kernel.Sum(weights)
	if !(sum >= 1e-300 && check.IsFinite(sum)) {
		return fmt.Errorf("backprop: the weights of the %srows sum to %v; "+
			"the sum must be finite and at least 1e-300",
			prefix, sum)
	}
	return nil
}

// classCount is the number of classes that the targets stand for: one column means no or yes.
func classCount(y *engine.Source) int { return max(2, y.Cols) }

// eachClass calls f with the class of each row.
func eachClass(y *engine.Source, f func(row, class int)) {
	y.EachRow(func(row int, targets []float64) {
		switch {
		case len(targets) > 1:
			f(row, floats.MaxIdx(targets))
		case targets[0] > 0.5:
			f(row, 1)
		default:
			f(row, 0)
		}
	})
}

// balancedWeights gives every class that is present the same total weight, and keeps the sum of all.
func balancedWeights(s *engine.Samples) []float64 {
	weights := make([]float64, classCount(&s.Y))
	eachClass(&s.Y, func(row, class int) { weights[class] += s.Weight(row) })
	present := floats.Count(func(w float64) bool { return w > 0 }, weights)
	share := kernel.Sum(weights) / float64(present)
	for class, total := range weights {
		weights[class] = share / cmp.Or(total, share)
	}
	return weights
}

// weighByClass returns s with each row's weight multiplied by that of its class.
func weighByClass(prefix string, s *engine.Samples, classWeights []float64) (*engine.Samples, error) {
	if classes := classCount(&s.Y); len(classWeights) != classes {
		return nil, fmt.Errorf("backprop: there are %d ClassWeights for %d classes", len(classWeights), classes)
	}
	if err := checkTargetProbabilities(&s.Y, false); err != nil {
		return nil, fmt.Errorf("backprop: weights by class need targets from 0 to 1, such as OneHot gives, "+
			"but in %sy %w", prefix, err)
	}
	weighted := engine.Samples{X: s.X, Y: s.Y, Weights: make([]float64, s.Y.Rows)}
	eachClass(&s.Y, func(row, class int) { weighted.Weights[row] = s.Weight(row) * classWeights[class] })
	return &weighted, checkRowWeights(prefix, weighted.Weights, s.Y.Rows)
}

// A criterion is a Loss joined to a network. Cross-entropy takes over the
// network's last activation, because the two together are simpler and more
// exact than either: the gradient at the sums, or logits, is just p − target.
type criterion struct {
	loss   Loss
	stages []stage // the network's, less that activation
	form   lossForm

	steepness, smoothing float64 // on logits

	inFloat32  bool
	manyPasses bool // over the same rows
}

type lossForm int

const (
	onOutputs lossForm = iota
	onSoftmaxLogits
	onSigmoidLogits
)

func newCriterion(n *Network, loss Loss) (criterion, error) {
	last := n.stages[len(n.stages)-1]
	bare, head := withoutActivation(last.Layer)
	loss = byValue(loss)
	if loss == nil {
		loss = MSE{}
		switch head.(type) {
		case Softmax, LogSoftmax:
			loss = CrossEntropy{}
		}
	}
	c := criterion{loss: loss, stages: n.stages}
	outside := !isBuiltIn(last.Layer) || head != nil && !isBuiltIn(head)
	switch loss := loss.(type) {
	case Huber:
		return c, check.NotNegative("Huber's Delta", loss.Delta)
	case NegativeLogLikelihood:
		if _, ok := head.(LogSoftmax); !ok && !outside {
			return c, fmt.Errorf("NegativeLogLikelihood needs a LogSoftmax output, but the last layer is %s",
				report.Literal(last.Layer))
		}
	case CrossEntropy:
		if err := check.Fraction("Smoothing", loss.Smoothing); err != nil {
			return c, err
		}
		c.smoothing = loss.Smoothing
	default:
		return c, check.NotNilPointer(loss)
	}
	switch head := head.(type) {
	case Softmax, LogSoftmax:
		c.form = onSoftmaxLogits
	case Sigmoid:
		c.form, c.steepness = onSigmoidLogits, head.steepness()
	default:
		if !outside {
			return c, fmt.Errorf("CrossEntropy needs probabilities, but the last layer is %s; "+
				"give it Softmax or Sigmoid, or use MSE", report.Literal(last.Layer))
		}
		return c, nil
	}
	last.Layer, last.Cache = bare, 0
	c.stages = append(slices.Clone(n.stages[:len(n.stages)-1]), last)
	return c, nil
}

// sameAs reports whether two criteria of one network are known to be equal.
func (c *criterion) sameAs(other *criterion) bool {
	canCompare := isBuiltIn(c.loss) && reflect.TypeOf(c.loss).Comparable()
	return canCompare && c.loss == other.loss && c.inFloat32 == other.inFloat32
}

// isLikelihood reports whether the loss is a cross-entropy, on logits or not.
func (c *criterion) isLikelihood() bool {
	switch c.loss.(type) {
	case CrossEntropy, NegativeLogLikelihood:
		return true
	}
	return false
}

// leadingRescales returns the first layers that, in float32, are applied before
// the inputs are rounded. The last stage is never among them.
func (c *criterion) leadingRescales() (layers []Rescale) {
	for _, s := range c.stages[:len(c.stages)-1] {
		r, ok := s.Layer.(Rescale)
		if !ok || !c.inFloat32 {
			break
		}
		layers = append(layers, r)
	}
	return layers
}

// prepareTargets checks y against the loss, and has it smoothed as it is read.
func (c *criterion) prepareTargets(name string, y *engine.Source) error {
	if !c.isLikelihood() {
		return nil
	}
	classes := y.Cols
	if c.form == onSigmoidLogits {
		classes = 1
	}
	if err := checkTargetProbabilities(y, classes > 1); err != nil {
		return fmt.Errorf("backprop: cross-entropy needs probabilities, such as OneHot gives, but in %s %w",
			name, err)
	}
	if smoothing := c.smoothing; c.form != onOutputs && smoothing > 0 {
		y.Prepare = func(block kernel.Matrix) {
			for i, target := range block.Data {
				block.Data[i] = smoothed(target, smoothing, classes)
			}
		}
	}
	return nil
}

// checkOutputs makes sure that cross-entropy after an outside type is given probabilities.
func (c *criterion) checkOutputs(n *Network, x mat.Matrix) error {
	if _, ok := c.loss.(CrossEntropy); !ok || c.form != onOutputs {
		return nil
	}
	out := make([]float64, n.Outputs())
	if err := n.PredictRow(out, mat.Row(nil, 0, x)); err != nil {
		return err
	}
	if checkProbabilities(kernel.Shaped(out, 1, len(out)), 0, len(out) > 1) != nil {
		return errors.New("backprop: CrossEntropy needs outputs that are probabilities, " +
			"summing to 1 if there are several; for these write a Loss to match")
	}
	return nil
}

func checkTargetProbabilities(y *engine.Source, sumToOne bool) error {
	return y.Blocks(func(block kernel.Matrix, from int) error {
		return checkProbabilities(block, from, sumToOne)
	})
}

// checkProbabilities counts rows from firstRow.
func checkProbabilities(m kernel.Matrix, firstRow int, sumToOne bool) error {
	for i := range m.Rows {
		sum := 0.0
		for j, p := range m.Row(i) {
			if !(p >= 0 && p <= 1) {
				return fmt.Errorf("row %d, column %d is %v", firstRow+i, j, p)
			}
			sum += p
		}
		if sumToOne && math.Abs(sum-1) > 1e-6 {
			return fmt.Errorf("row %d sums to %v", firstRow+i, sum)
		}
	}
	return nil
}

// eval sets each row's loss and gradient after ws.forward. On logits it uses up the outputs.
func (c *criterion) eval(ws *workspace) {
	if ws.loss == nil {
		ws.loss = lossFor[float64](c)
	}
	ws.comparison = engine.Comparison[float64]{
		Out: kernel.Of(ws.outputs()), Target: kernel.Of(ws.target), Grad: kernel.Of(ws.lastDelta()),
		Losses: ws.losses[:ws.rows], Spare: ws.spare[:ws.rows],
	}
	ws.loss.Eval(&ws.comparison)
}

// lossFor returns the engine's form of a criterion.
func lossFor[T kernel.Float](c *criterion) engine.Loss[T] {
	_, mse := c.loss.(MSE)
	switch {
	case c.form == onSoftmaxLogits:
		return engine.SoftmaxLoss[T]{}
	case c.form == onSigmoidLogits:
		return engine.SigmoidLoss[T]{Steepness: c.steepness}
	case mse:
		return engine.SquaredError[T]{}
	}
	return engine.LossIn[T](&lossCaller{loss: c.loss})
}
