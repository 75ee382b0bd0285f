package backprop

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

// This file hands a network to the engine, which trains and predicts. The engine
// has quicker forms of a few layers and losses, and calls all others through
// their interfaces. It goes by exact type, as a type that embeds a built-in one
// may override its methods.

// newStack returns the engine's form of the stages. With no loss it only predicts.
func newStack[T kernel.Float](stages []stage, state []float64, loss engine.Loss[T]) *engine.Stack[T] {
	list := make([]engine.Stage[T], 0, len(stages)+1)
	for _, s := range stages {
		general := engine.Stage[T]{
			Outputs: s.Outputs, Cache: s.Cache, Params: s.Params, Scratch: s.Scratch,
			State: state[s.state:][:s.State:s.State],
		}
		switch layer := s.Layer.(type) {
		case Dense:
			list = appendDense(list, layer, s.inputs, nil, loss == nil)
			continue
		case frozen:
			if dense, ok := layer.Layer.(Dense); ok {
				list = appendDense(list, dense, s.inputs, frozenParams[T](layer), loss == nil)
				continue
			}
			general.Layer, general.Frozen = engine.LayerIn[T](&layerCaller{layer: layer}), len(layer.params)
		case Dropout:
			if loss == nil && len(list) > 0 {
				continue
			}
			general.Layer = engine.Dropout[T]{Rate: layer.Rate}
		default:
			general.Layer = engine.LayerIn[T](&layerCaller{layer: layer})
		}
		list = append(list, general)
	}
	return engine.NewStack(stages[0].inputs, list, loss)
}

func frozenParams[T kernel.Float](f frozen) []T {
	if params, ok := any(f.params).([]T); ok {
		return params
	}
	return any(f.rounded).([]T)
}

func appendDense[T kernel.Float](
	list []engine.Stage[T], d Dense, inputs int, frozen []T, predicts bool,
) []engine.Stage[T] {
	function, fused := functionOf(d.Activation)
	dense := &engine.Dense[T]{Inputs: inputs, Units: d.Units, Activation: function, Frozen: frozen}
	list = append(list, dense.Stage(!d.NoBias))
	if fused {
		return list
	}
	activation := engine.Stage[T]{Layer: engine.Softmax[T]{}, Outputs: d.Units}
	if _, softmax := d.Activation.(Softmax); !softmax || !predicts {
		activation.Layer = engine.LayerIn[T](&activationCaller{activation: d.Activation})
	}
	return append(list, activation)
}

// checkFloat32 refuses types from other packages, whose methods take float64.
func checkFloat32(stages []stage, others ...any) error {
	var parts []any
	for _, s := range stages {
		_, activation := withoutActivation(s.Layer)
		parts = append(parts, s.Layer, activation)
	}
	for _, part := range slices.Concat(parts, others) {
		if part != nil && !isBuiltIn(part) {
			return fmt.Errorf("backprop: %s cannot run in float32, as %T is not built in; stay in float64",
				report.Literal(part), part)
		}
	}
	return nil
}

// A view shows the engine's matrices as gonum's.
type view struct{ dense mat.Dense }

// of returns m, or nil if it is empty.
func (v *view) of(m kernel.Matrix) *mat.Dense {
	if m.Cols == 0 {
		return nil
	}
	v.dense.SetRawMatrix(blas64.General(m))
	return &v.dense
}

// A layerCaller lets the engine call any Layer.
type layerCaller struct {
	layer               Layer
	pass                Pass
	x, y, cache, dx, dy view
	unwanted            []float64 // room for a gradient at the inputs that the engine does not need
}

func (c *layerCaller) show(p *engine.Pass[float64]) *Pass {
	c.pass = Pass{
		X: c.x.of(p.X), Y: c.y.of(p.Y), Cache: c.cache.of(p.Cache), Scratch: p.Scratch,
		Params: p.Params, State: p.State, Training: p.Training, Rand: p.Rand,
	}
	return &c.pass
}

func (c *layerCaller) Forward(p *engine.Pass[float64]) { c.layer.Forward(c.show(p)) }

func (c *layerCaller) Backward(p *engine.Pass[float64]) {
	dx := p.DX
	if dx.Cols == 0 {
		c.unwanted = slices.Grow(c.unwanted, p.X.Rows*p.X.Cols)
		dx = kernel.Shaped(c.unwanted, p.X.Rows, p.X.Cols)
	}
	c.layer.Backward(c.dx.of(dx), p.Grad, c.dy.of(p.DY), c.show(p))
}

// An activationCaller lets the engine call any Activation, as a layer of its own.
type activationCaller struct {
	activation Activation
	z, y, grad view
}

func (c *activationCaller) Forward(p *engine.Pass[float64]) {
	c.activation.Forward(c.y.of(p.Y), c.z.of(p.X))
}

func (c *activationCaller) Backward(p *engine.Pass[float64]) {
	c.activation.Backward(c.grad.of(p.DY), c.z.of(p.X), c.y.of(p.Y))
	kernel.Copy(p.DX, p.DY)
}

// A lossCaller lets the engine call any Loss.
type lossCaller struct {
	loss              Loss
	grad, out, target view
}

func (c *lossCaller) Eval(p *engine.Comparison[float64]) {
	c.loss.Eval(p.Losses, c.grad.of(p.Grad), c.out.of(p.Out), c.target.of(p.Target))
}

// blockRowsFor is the most rows that should go through the stages together.
func blockRowsFor(stages []stage) int {
	width := stages[0].inputs
	for _, s := range stages {
		width += s.Outputs + s.Cache
	}
	return engine.BlockRows(width)
}

// rowCost estimates the work of one row's forward pass, in multiplications.
func rowCost(stages []stage) float64 {
	cost := 0.0
	for _, s := range stages {
		cost += engine.RowCost(s.Params, s.Outputs)
	}
	return cost
}
