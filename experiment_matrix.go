package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/rowset"
)

// A matrixLearner trains the networks of an Experiment on matrices.
type matrixLearner struct {
	Experiment
	x, y   *mat.Dense
	stages []stage
}

func newMatrixLearner(e Experiment) (learner, *metric.Metric, error) {
	x, err := check.FiniteDense("X", e.X)
	if err != nil {
		return nil, nil, err
	}
	net, err := New(x.RawMatrix().Cols, e.Layers...)
	if err != nil {
		return nil, nil, err
	}
	truth, err := net.metric(x, e.Y, e.Training.Loss, e.Training.Weights)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case e.Training.Progress != nil:
		return nil, nil, errProgressInExperiment
	case e.TargetScaler != nil && truth.Kind != metric.Numbers:
		return nil, nil, errors.New("backprop: classes cannot be scaled; leave TargetScaler nil")
	case e.ScaleTogether != nil && e.InputScaler == nil:
		return nil, nil, errors.New("backprop: ScaleTogether needs an InputScaler, such as ZScoreScaler{}")
	}
	e.Names, err = namesOrNumbers(e.Names, net.Inputs(), "inputs")
	return &matrixLearner{Experiment: e, x: x, y: truth.Actual, stages: net.stages}, truth, err
}

// metric checks x and y against n. The targets are classes if the loss is a cross-entropy.
func (n *Network) metric(x, y mat.Matrix, loss Loss, weights []float64) (*metric.Metric, error) {
	e, err := newEvaluator(n, loss)
	if err != nil {
		return nil, err
	}
	if _, err := newSamples(n, &e.criterion, "", x, y, weights); err != nil {
		return nil, err
	}
	actual, _ := check.Dense("y", y) // checked just now
	kind := metric.Numbers
	switch likelihood := e.form == onOutputs && e.isLikelihood(); {
	case e.form == onSigmoidLogits, likelihood && n.Outputs() == 1:
		kind = metric.Flags
	case e.form == onSoftmaxLogits, likelihood:
		kind = metric.Classes
	}
	return metric.New(kind, actual, numberedNames(n.Outputs()), weights)
}

// answers is Predict, but gives probabilities in place of their logarithms.
func (n *Network) answers(x mat.Matrix) (*mat.Dense, error) {
	out, err := n.Predict(x)
	if err != nil {
		return nil, err
	}
	return n.asAnswers(out), nil
}

// asAnswers changes outputs in place.
func (n *Network) asAnswers(out *mat.Dense) *mat.Dense {
	if _, head := withoutActivation(n.stages[len(n.stages)-1].Layer); head == (LogSoftmax{}) {
		out.Apply(func(_, _ int, v float64) float64 { return math.Exp(v) }, out)
	}
	return out
}

func (m *matrixLearner) naturalFolds(uint64) []Fold { return nil }

func (m *matrixLearner) inputs() []string { return m.Names }

// memory counts a scaled copy of the rows for each fold, and an order and predictions for each start.
func (m *matrixLearner) memory() (fold, start int) {
	rows, inputs := m.x.Dims()
	_, outputs := m.y.Dims()
	return 8 * rows * (inputs + outputs), 8 * rows * (1 + outputs)
}

// without makes the input constant. That leaves the other inputs the same first
// weights, so that less of the change in error is chance.
func (m *matrixLearner) without(input int) learner {
	blank := func(x mat.Matrix) *mat.Dense {
		d := mat.DenseCopyOf(x)
		d.SetCol(input, make([]float64, d.RawMatrix().Rows))
		return d
	}
	less := *m
	less.x, less.ScaleTogether = blank(m.x), nil
	for _, group := range m.ScaleTogether {
		others := slices.DeleteFunc(slices.Clone(group), func(j int) bool { return j == input })
		less.ScaleTogether = append(less.ScaleTogether, others)
	}
	if v := &less.Training.Validation; !check.IsNilMatrix(v.X) {
		if rows, cols := v.X.Dims(); rows > 0 && input < cols { // otherwise Train will complain
			v.X = blank(v.X)
		}
	}
	return &less
}

// A matrixFold is the scaled rows that the starts of one fold train on.
type matrixFold struct {
	x, trainX, trainY *mat.Dense // x is all rows, unscaled
	inputs, targets   Scaling    // empty: none
	training          Training
}

func (m *matrixLearner) prepare(train []int) (_ starter, err error) {
	fold := &matrixFold{x: m.x, training: m.Training}
	fold.training.Weights = rowset.Pick(m.Training.Weights, train)
	v := &fold.training.Validation
	fold.trainX, fold.inputs, err = scaleRows(m.x, train, &v.X, m.InputScaler, m.ScaleTogether...)
	if err != nil {
		return nil, err
	}
	fold.trainY, fold.targets, err = scaleRows(m.y, train, &v.Y, m.TargetScaler)
	if err != nil {
		return nil, err
	}
	fold.training.Epochs = cmp.Or(fold.training.Epochs, defaultEpochs)
	idle := make(chan *Trainer, runtime.GOMAXPROCS(0)) // those of earlier starts
	return func(ctx context.Context, seed uint64) (f fitted, err error) {
		var t *Trainer
		select {
		case t = <-idle:
			err = t.restart(fold.trainingFor(seed).Seed)
		default:
			t, err = NewTrainer(networkOf(m.stages), fold.trainingFor(seed))
		}
		if err != nil {
			return nil, err
		}
		t.net.Init(seed)
		result, err := t.Train(ctx, fold.trainX, fold.trainY)
		f = &fittedNetwork{matrixFold: fold, net: t.net.Clone(), seed: seed, result: result}
		select {
		case idle <- t:
		default:
		}
		return f, err
	}, nil
}

// scaleRows fits any scaler to some rows of m, and applies it to them and to any validation rows.
func scaleRows(m *mat.Dense, rows []int, validation *mat.Matrix, scaler Scaler, groups ...[]int,
) (scaled *mat.Dense, s Scaling, err error) {
	scaled, err = TakeRows(m, rows)
	if err != nil || scaler == nil {
		return scaled, s, err
	}
	if s, err = FitScaling(scaled, scaler, groups...); err != nil {
		return nil, s, err
	}
	if *validation != nil {
		if *validation, err = s.Apply(*validation); err != nil {
			return nil, s, fmt.Errorf("%w (in Training.Validation)", err)
		}
	}
	s.apply(scaled, scaled)
	return scaled, s, nil
}

func (m *matrixFold) trainingFor(seed uint64) Training {
	t := m.training
	t.Seed += seed
	return t
}

type fittedNetwork struct {
	*matrixFold
	net    *Network
	seed   uint64
	result Result
}

func (f *fittedNetwork) scaledInputs(rows []int) (*mat.Dense, error) {
	x, err := TakeRows(f.x, rows)
	if err == nil && f.inputs.Scale != nil {
		f.inputs.apply(x, x)
	}
	return x, err
}

func (f *fittedNetwork) predict(rows []int) (*mat.Dense, error) {
	x, err := f.scaledInputs(rows)
	if err != nil {
		return nil, err
	}
	out, err := f.net.answers(x)
	if err != nil || f.targets.Scale == nil {
		return out, err
	}
	return f.targets.Invert(out)
}

func (f *fittedNetwork) loss() float64 {
	if f.training.Validation.given() {
		return f.result.ValidationLoss
	}
	return f.result.Loss
}

func (f *fittedNetwork) weights() int { return len(f.net.params) }

func (f *fittedNetwork) pruned(ctx context.Context) (fitted, error) {
	net, err := f.net.withoutWeakestUnit(f.trainX)
	if err != nil {
		return nil, err
	}
	result, err := net.Train(ctx, f.trainX, f.trainY, f.trainingFor(f.seed))
	return &fittedNetwork{matrixFold: f.matrixFold, net: net, seed: f.seed, result: result}, err
}

func (f *fittedNetwork) examine(d *Diagnosis, rows []int) error {
	x, err := f.scaledInputs(rows)
	if err != nil {
		return err
	}
	return d.examine(f.net, x)
}

func (f *fittedNetwork) addTo(s *Starts) error {
	net, err := f.net.withScalings(f.inputs, f.targets)
	s.Networks = append(s.Networks, net)
	s.Results = append(s.Results, f.result)
	return err
}

// withScalings returns a network that takes and gives unscaled values.
func (n *Network) withScalings(inputs, targets Scaling) (*Network, error) {
	layers := n.Layers()
	if inputs.Scale != nil {
		layers = slices.Insert(layers, 0, Layer(Rescale(inputs)))
	}
	if targets.Scale != nil {
		var inverse Rescale
		for j, scale := range targets.Scale {
			inverse.Center = append(inverse.Center, -targets.Center[j]/scale)
			inverse.Scale = append(inverse.Scale, 1/scale)
		}
		layers = append(layers, inverse)
	}
	stages, err := stack(n.Inputs(), layers)
	if err != nil {
		return nil, err
	}
	return &Network{stages: stages, params: n.params, state: n.state}, nil
}
