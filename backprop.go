package backprop

import "gonum.org/v1/gonum/mat"

// This file is back-propagation itself. A workspace holds one batch: each
// layer's outputs, which are the next one's inputs, and in deltas the gradient
// of the loss at each of those places.

// forward carries the inputs through the layers.
func (ws *workspace) forward() {
	for i := range ws.stages {
		ws.stages[i].Forward(&ws.passes[i])
	}
}

// backward carries the gradient at the outputs back through the layers, by the
// chain rule. On the way each layer writes its own weights' part of grad.
func (ws *workspace) backward(grad []float64) {
	for i, more := len(ws.stages)-1, true; more; i-- {
		s := &ws.stages[i]
		more = s.params > 0 // an earlier layer has weights
		ws.backThrough(i, grad[s.params:][:s.Params], more)
	}
}

// backThrough turns the gradient at layer i's outputs into that at its inputs
// and at its weights. Only Dense is told when one of them is not wanted.
func (ws *workspace) backThrough(i int, dparams []float64, wantInputs bool) {
	s, dx := &ws.stages[i], ws.deltas[i]
	if _, dense := s.Layer.(Dense); dense && !wantInputs {
		dx = nil
	} else if !dense && dparams == nil {
		dparams = ws.spareGradient()[:s.Params]
	}
	s.Backward(dx, dparams, ws.deltas[i+1], &ws.passes[i])
}

func (ws *workspace) outputs() *mat.Dense   { return ws.passes[len(ws.passes)-1].Y }
func (ws *workspace) lastDelta() *mat.Dense { return ws.deltas[len(ws.passes)] }
