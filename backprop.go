package backprop

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
)

// This file is back-propagation as the textbook has it. It serves for
// derivatives and for checking gradients. Training and prediction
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
	for i, s := range slices.Backward(ws.stages) {
		s.Backward(ws.deltas[i], grad[s.params:][:s.Params], ws.deltas[i+1], &ws.passes[i])
	}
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
