package backprop

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

// This file is back-propagation as the textbook has it. It serves for
// traces, derivatives and checking gradients. Training and prediction
// take the same steps in internal/engine, which is built for speed.

// A workspace holds one batch: each layer's outputs, which are the next one's
// inputs, and the gradient of the loss at each of those places.
type workspace struct {
	stages        []stage
	passes        []Pass
	deltas        []*mat.Dense // at each layer's inputs, then at the outputs
	target        *mat.Dense
	losses, spare []float64 // a number for each row
	rows          int

	matrices   []*mat.Dense // all of the above
	generator  rand.PCG
	loader     engine.Loader
	loss       engine.Loss[float64]
	comparison engine.Comparison[float64]
}

// forward carries the inputs through the layers.
func (ws *workspace) forward() {
	for i := range ws.stages {
		ws.stages[i].Forward(&ws.passes[i])
	}
}

// backward carries the gradient at the outputs back to the inputs, by the chain
// rule. On the way each layer writes its own weights' part of grad.
func (ws *workspace) backward(grad []float64) {
	for i := range slices.Backward(ws.stages) {
		ws.backwardThrough(i, grad)
	}
}

func (ws *workspace) backwardThrough(i int, grad []float64) {
	s := &ws.stages[i]
	s.Backward(ws.deltas[i], grad[s.params:][:s.Params], ws.deltas[i+1], &ws.passes[i])
}

func (ws *workspace) inputs() *mat.Dense    { return ws.passes[0].X }
func (ws *workspace) outputs() *mat.Dense   { return ws.passes[len(ws.passes)-1].Y }
func (ws *workspace) lastDelta() *mat.Dense { return ws.deltas[len(ws.passes)] }

// newWorkspace returns a workspace for so many rows, or fewer.
func newWorkspace(stages []stage, state []float64, rows int) *workspace {
	ws := &workspace{stages: stages, passes: make([]Pass, len(stages)), rows: rows}
	matrix := func(cols int) *mat.Dense {
		if cols == 0 {
			return nil
		}
		m := mat.NewDense(rows, cols, kernel.Aligned(rows*cols))
		ws.matrices = append(ws.matrices, m)
		return m
	}
	x, random := matrix(stages[0].inputs), rand.New(&ws.generator)
	ws.deltas = append(ws.deltas, matrix(stages[0].inputs))
	for i, s := range stages {
		ws.passes[i] = Pass{
			X: x, Y: matrix(s.Outputs), Cache: matrix(s.Cache), Rand: random,
			Scratch: make([]float64, s.Scratch), State: state[s.state:][:s.State:s.State],
		}
		ws.deltas = append(ws.deltas, matrix(s.Outputs))
		x = ws.passes[i].Y
	}
	ws.target = matrix(stages[len(stages)-1].Outputs)
	ws.losses, ws.spare = make([]float64, rows), make([]float64, rows)
	return ws
}

// use makes the layers read their weights from params.
func (ws *workspace) use(params []float64, training bool) {
	for i := range ws.stages {
		s, p := &ws.stages[i], &ws.passes[i]
		p.Params = params[s.params:][:s.Params:s.Params]
		p.Training = training
	}
}

// load puts rows from..to-1 of the batch in ws.
func (ws *workspace) load(b *engine.Batch, from, to int) {
	if ws.rows != to-from {
		ws.rows = to - from
		for _, m := range ws.matrices {
			raw := m.RawMatrix()
			m.SetRawMatrix(blas64.General(kernel.Shaped(raw.Data, ws.rows, raw.Cols)))
		}
	}
	engine.Load(&ws.loader, new(kernel.Of(ws.inputs())), new(kernel.Of(ws.target)), b, from)
}

// A Trace is one row's way forward through a network, and its error's way back.
type Trace struct {
	Inputs, Targets []float64
	Layers          []LayerTrace
	Loss            float64

	// Gradient is that of the loss by all the weights, laid out as [Network.Params].
	// A step of descent takes the rate times it from them.
	Gradient []float64
}

// A LayerTrace is one layer's part of a [Trace].
type LayerTrace struct {
	Layer Layer

	// Sums are what its Activation takes in: x·W + b in a [Dense]. Where there
	// is none, and in a layer of your own, they equal the Outputs.
	Sums, Outputs []float64

	// Deltas are δ, the derivatives of the loss by the Sums. Textbooks that
	// add rate·δ·x to a weight give δ the other sign.
	Deltas []float64

	// The layer's part of the gradient, in the shapes that [Network.Weights] gives.
	WeightGradient *mat.Dense
	BiasGradient   []float64
}

// Trace back-propagates one row, and returns every number on the way. The layers
// act as in prediction, and the network is not changed. A nil loss is chosen as in [Training].
func (n *Network) Trace(row, targets []float64, loss Loss) (Trace, error) {
	if err := n.checkRow(row); err != nil {
		return Trace{}, err
	}
	if len(targets) != n.Outputs() {
		return Trace{}, fmt.Errorf("backprop: there are %d targets, but the network has %d outputs",
			len(targets), n.Outputs())
	}
	e, err := newEvaluator(n, loss)
	if err != nil {
		return Trace{}, err
	}
	data, err := newSamples(n, &e.criterion, "", rowMatrix(row), rowMatrix(targets), nil)
	if err != nil {
		return Trace{}, err
	}
	ws := newWorkspace(e.stages, n.state, 1)
	ws.use(n.params, false)
	ws.load(data.Whole(), 0, 1)
	t := Trace{Inputs: slices.Clone(row), Targets: slices.Clone(targets), Gradient: make([]float64, len(n.params))}

	ws.forward()
	for i, s := range n.stages {
		t.Layers = append(t.Layers, traceForward(s.Layer, ws.passes[i]))
	}
	e.eval(ws)
	t.Loss = ws.losses[0]

	// Cross-entropy has taken the last activation out of ws.stages, and has given that layer's δ.
	for i, s := range slices.Backward(ws.stages) {
		l := &t.Layers[i]
		l.Deltas = mat.Row(nil, 0, ws.deltas[i+1])
		if _, f := withoutActivation(s.Layer); f != nil {
			f.Backward(rowMatrix(l.Deltas), rowMatrix(l.Sums), rowMatrix(l.Outputs))
		}
		ws.backwardThrough(i, t.Gradient)
		l.WeightGradient, l.BiasGradient = s.copyOfPart(t.Gradient)
	}
	if !t.isFinite() {
		return Trace{}, errors.New("backprop: the trace is not finite; scale the inputs and targets")
	}
	return t, nil
}

// traceForward repeats a layer's pass in two steps, as most activations overwrite their sums.
func traceForward(layer Layer, p Pass) LayerTrace {
	l := LayerTrace{Layer: layerByValue(layer), Sums: mat.Row(nil, 0, p.Y), Outputs: mat.Row(nil, 0, p.Y)}
	if bare, f := withoutActivation(layer); f != nil {
		p.Y, p.Cache = rowMatrix(l.Sums), nil
		bare.Forward(&p)
		f.Forward(rowMatrix(l.Outputs), p.Y)
	}
	return l
}

// rowMatrix views numbers as a matrix of one row.
func rowMatrix(numbers []float64) *mat.Dense { return mat.NewDense(1, len(numbers), numbers) }

func (t Trace) isFinite() bool {
	overflows := func(l LayerTrace) bool { return !kernel.Finite(slices.Concat(l.Sums, l.Outputs, l.Deltas)) }
	return check.IsFinite(t.Loss) && kernel.Finite(t.Gradient) && !slices.ContainsFunc(t.Layers, overflows)
}

// String prints a table for each layer, with a column for each unit. Of a large layer it prints a corner.
func (t Trace) String() string {
	parts := []string{fmt.Sprintf("inputs %s\ntargets %s\nloss %s",
		report.List(t.Inputs), report.List(t.Targets), report.Number(t.Loss))}
	for i, l := range t.Layers {
		var grid report.Grid
		if _, f := withoutActivation(l.Layer); f != nil {
			grid.Add("sums", l.Sums)
		}
		grid.Add("outputs", l.Outputs)
		grid.Add("δ", l.Deltas)
		grid.AddMatrix("∂loss/∂weights", l.WeightGradient)
		grid.Add("∂loss/∂biases", l.BiasGradient)
		parts = append(parts, fmt.Sprintf("layer %d, %.200s\n%v", i, report.Literal(l.Layer), grid))
	}
	return strings.Join(parts, "\n\n")
}
