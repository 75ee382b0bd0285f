package backprop

import (
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// A replay is a workspace's forward and backward pass, noted down as kernel
// calls. On a small network and a few rows, getting to the arithmetic takes
// longer than doing it, and step after step it is the same calls on the same
// memory. Dense notes them in the course of an ordinary pass, so the logic is not repeated here.
type replay struct {
	forward, backward kernel.Program
	noted, lastSeen   replayKey // in training
	outputs           []float64 // in prediction, once noted
}

// A replayKey is all that the calls depend on.
type replayKey struct {
	rows, stride                    int
	params, input, target, gradient *float64
}

func (k *replayKey) fits(ws *workspace, grad []float64) bool {
	in := ws.inputBuffer()
	return k.rows == ws.rows && k.stride == in.stride && k.params == ws.params && k.input == in.shown &&
		k.target == ws.targetBuffer().shown && k.gradient == unsafe.SliceData(grad)
}

// replays reports whether ws.replay stands for a pass over the present rows:
// forward to the loss, and backward into grad. It notes a pass that comes twice running.
func (ws *workspace) replays(c *criterion, grad []float64) bool {
	r := &ws.replay
	switch {
	case r.noted.fits(ws, grad):
		r.lastSeen.rows = 0
	case ws.rows > ws.replayRows:
		return false
	case r.lastSeen.fits(ws, grad):
		r.noted = r.lastSeen
		ws.note(&r.forward, func() {
			ws.forward()
			if _, ok := c.loss.(MSE); ok {
				r.forward.SquaredError(ws.losses, kernel.Of(ws.lastDelta()), kernel.Of(ws.outputs()), kernel.Of(ws.target))
			} else {
				r.forward.Call(func() { c.eval(ws) })
			}
		})
		ws.note(&r.backward, func() { ws.backward(grad) })
	default:
		r.lastSeen = replayKey{ws.rows, ws.inputBuffer().stride, ws.params, ws.inputBuffer().shown, ws.targetBuffer().shown, unsafe.SliceData(grad)}
		return false
	}
	return true
}

// forwardRow predicts the one row in the workspace's own input buffer.
func (ws *workspace) forwardRow() (outputs []float64) {
	r := &ws.replay
	if r.outputs == nil {
		r.outputs = ws.outputs().RawRowView(0)
		if ws.replayRows > 0 {
			ws.note(&r.forward, ws.forward)
		} else {
			r.forward.Note(1, func() { r.forward.Call(ws.forward) })
		}
	}
	r.forward.Run()
	return r.outputs
}

// replayRowsFor is the most rows for which a replay is worth having.
func replayRowsFor(stages []stage) int {
	if !kernel.Programmable() {
		return 0
	}
	return int(5e5 / rowCost(stages))
}

// note runs pass with every layer noting its work in program instead of doing it.
func (ws *workspace) note(program *kernel.Program, pass func()) {
	stages := ws.stages
	ws.stages = slices.Clone(stages)
	for i, s := range stages {
		ws.passes[i].program = program
		if _, dense := s.Layer.(Dense); !dense {
			ws.stages[i].Layer = notedLayer{s.Layer}
		}
	}
	program.Note(4*len(stages), pass)
	ws.stages = stages
	for i := range stages {
		ws.passes[i].program = nil
	}
}

// A notedLayer notes whole calls to a layer that cannot note its own arithmetic.
type notedLayer struct{ Layer }

func (l notedLayer) Forward(p *Pass) { p.program.Call(func() { l.Layer.Forward(p) }) }

func (l notedLayer) Backward(dx *mat.Dense, dparams []float64, dy *mat.Dense, p *Pass) {
	p.program.Call(func() { l.Layer.Backward(dx, dparams, dy, p) })
}

// activate calls a.Forward, or notes the call.
func (p *Pass) activate(a Activation) {
	z := p.preactivations()
	if p.program == nil {
		a.Forward(p.Y, z)
	} else if f, _, ok := kernelFunctions(a); ok {
		p.program.Apply(f, kernel.Of(p.Y).Data, kernel.Of(z).Data)
	} else if _, ok := a.(Softmax); ok {
		p.program.Softmax(kernel.Of(p.Y), kernel.Of(z))
	} else {
		p.program.Call(func() { a.Forward(p.Y, z) })
	}
}

// deactivate calls a.Backward, or notes the call.
func (p *Pass) deactivate(a Activation, grad *mat.Dense) {
	z := p.preactivations() // for most activations the same as p.Y
	if p.program == nil {
		a.Backward(grad, z, p.Y)
	} else if _, slope, ok := kernelFunctions(a); ok {
		p.program.Apply(slope, kernel.Of(grad).Data, kernel.Of(z).Data)
	} else {
		p.program.Call(func() { a.Backward(grad, z, p.Y) })
	}
}

// kernelFunctions goes by exact type, as one that embeds a built-in activation may override its methods.
func kernelFunctions(a Activation) (f, slope kernel.Function, ok bool) {
	switch a := a.(type) {
	case Sigmoid:
		f, slope = kernel.SigmoidFunctions(a.steepness())
	case Tanh:
		f, slope = kernel.TanhFunctions()
	case ReLU:
		f, slope = kernel.LeakFunctions(0)
	case LeakyReLU:
		f, slope = kernel.LeakFunctions(a.slope())
	case SELU:
		f, slope = kernel.SELUFunctions()
	case SiLU:
		f, slope = kernel.SiLUFunctions()
	default:
		return f, slope, false
	}
	return f, slope, true
}
