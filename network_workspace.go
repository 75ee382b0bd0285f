package backprop

import (
	"math/rand/v2"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
)

// blockRows is the most rows that go through the layers together: few enough
// to stay in the cache, and enough to repay fetching the weights.
const blockRows = 384

// blockRowsFor is blockRows, or fewer if the layers are so wide that a block would waste memory.
func blockRowsFor(stages []stage) int {
	width := stages[0].inputs
	for _, s := range stages {
		width += s.Outputs + s.Cache
	}
	return min(blockRows, max(1, 1<<21/width))
}

// A workspace is the memory that one goroutine needs to take rows through a network.
type workspace struct {
	stages        []stage
	passes        []Pass
	input, target *mat.Dense   // their own buffers, or rows of the caller's matrices
	deltas        []*mat.Dense // at each layer's inputs, then at the outputs; only for training
	losses, spare []float64    // a number for each row
	gradient      []float64    // made when first needed

	buffers        []buffer
	rows, capacity int
	params         *float64 // the first of those that passes point to
	generator      rand.PCG
	replay         replay
	replayRows     int
	_              [64]byte // keeps workers off each other's cache lines
}

// A buffer is a matrix and the memory that it shows.
type buffer struct {
	mat.Dense
	cols   int
	memory []float64
	shown  *float64 // the matrix's first number
	stride int

	takesGaps bool // its reader honours the stride, and the rows are long enough for that to pay
}

// A reach is how far back a workspace can carry gradients.
type reach int

const (
	forwardOnly reach = iota
	backToWeights
	backToInputs
)

func newWorkspace(stages []stage, state []float64, r reach) *workspace {
	training := r != forwardOnly
	ws := &workspace{stages: stages, passes: make([]Pass, len(stages)), buffers: make([]buffer, 0, 3*len(stages)+3)}
	ws.replayRows = replayRowsFor(stages)
	matrix := func(cols int) *mat.Dense {
		if cols == 0 {
			return nil
		}
		ws.buffers = append(ws.buffers, buffer{cols: cols})
		return &ws.buffers[len(ws.buffers)-1].Dense
	}
	ws.input = matrix(stages[0].inputs)
	_, dense := stages[0].Layer.(Dense)
	ws.inputBuffer().takesGaps = dense && stages[0].inputs >= 32
	if training {
		ws.target = matrix(stages[len(stages)-1].Outputs)
		if ws.deltas = make([]*mat.Dense, 1, len(stages)+1); r == backToInputs || !dense {
			ws.deltas[0] = matrix(stages[0].inputs)
		}
	}
	x, random := ws.input, rand.New(&ws.generator)
	for i, s := range stages {
		ws.passes[i] = Pass{
			X: x, Y: matrix(s.Outputs), Cache: matrix(s.Cache), Rand: random,
			Scratch: make([]float64, s.Scratch), State: state[s.state:][:s.State:s.State],
		}
		if x = ws.passes[i].Y; training {
			ws.deltas = append(ws.deltas, matrix(s.Outputs))
		}
	}
	return ws
}

// use makes the layers read their weights from params.
func (ws *workspace) use(params []float64, training bool) {
	if len(params) > 0 && ws.params == &params[0] && ws.passes[0].Training == training {
		return
	}
	for i := range ws.stages {
		s := &ws.stages[i]
		ws.passes[i].Params, ws.passes[i].Training = params[s.params:][:s.Params:s.Params], training
	}
	if len(params) > 0 {
		ws.params = &params[0]
	}
}

// resize gives every matrix so many rows.
func (ws *workspace) resize(rows int) {
	if rows == ws.rows {
		return
	}
	if rows > ws.capacity {
		ws.grow(rows)
	}
	ws.rows = rows
	for i := range ws.buffers {
		ws.buffers[i].point(ws.buffers[i].memory, rows)
	}
}

func (ws *workspace) grow(rows int) {
	wholeLines := func(n int) int { return (n + 7) &^ 7 }
	size := 2 * wholeLines(rows)
	for i := range ws.buffers {
		size += wholeLines(rows * ws.buffers[i].cols)
	}
	memory := kernel.Aligned(size)
	cut := func(n int) (part []float64) {
		part, memory = memory[:n:n], memory[wholeLines(n):]
		return part
	}
	for i := range ws.buffers {
		ws.buffers[i].memory = cut(rows * ws.buffers[i].cols)
	}
	ws.losses, ws.spare, ws.capacity = cut(rows), cut(rows), rows
	ws.replay.noted, ws.replay.outputs = replayKey{}, nil
}

// own shows the buffer's own memory, and returns it.
func (b *buffer) own(rows int) kernel.Matrix {
	b.point(b.memory, rows)
	return kernel.Of(&b.Dense)
}

func (b *buffer) point(data []float64, rows int) {
	b.SetRawMatrix(blas64.General{Rows: rows, Cols: b.cols, Stride: b.cols, Data: data[:rows*b.cols]})
	b.shown, b.stride = &data[0], b.cols
}

// show gives the buffer the contents of m, without a copy if that can be avoided.
func (b *buffer) show(m kernel.Matrix) {
	if flat, ok := m.Flat(); ok {
		b.point(flat, m.Rows)
	} else if b.takesGaps {
		b.SetRawMatrix(blas64.General(m))
		b.shown, b.stride = &m.Data[0], m.Stride
	} else {
		kernel.Copy(b.own(m.Rows), m)
	}
}

// gather gives the buffer the listed rows of m.
func (b *buffer) gather(m *kernel.Matrix, rows []int) {
	if b.shown != &b.memory[0] {
		b.point(b.memory, len(rows))
	}
	for i, row := range rows {
		switch dst, src := b.memory[i*b.cols:], m.Data[row*m.Stride:][:b.cols]; {
		case len(src) == 1:
			dst[0] = src[0]
		case len(src) < 256:
			copy(dst, src)
		default: // copy's way with long rows is slow when they are not in the cache
			kernel.Copy(kernel.Shaped(dst, 1, b.cols), kernel.Shaped(src, 1, b.cols))
		}
	}
}

func (ws *workspace) inputBuffer() *buffer  { return &ws.buffers[0] }
func (ws *workspace) targetBuffer() *buffer { return &ws.buffers[1] }

// spareGradient has room for a number for each weight.
func (ws *workspace) spareGradient() []float64 {
	if ws.gradient == nil {
		last := ws.stages[len(ws.stages)-1]
		ws.gradient = kernel.Aligned(last.params + last.Params)
	}
	return ws.gradient
}

// rowCost estimates the work of one row's forward pass, in multiplications.
func rowCost(stages []stage) float64 {
	const perUnit = 30 // for the activation and the traffic
	cost := 0
	for _, s := range stages {
		cost += s.Params + perUnit*s.Outputs
	}
	return float64(cost)
}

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

// copyRows sets dst = src.
func copyRows(dst, src kernel.Matrix) {
	if to, ok := dst.Flat(); ok {
		if from, ok := src.Flat(); ok {
			copy(to, from)
			return
		}
	}
	kernel.Copy(dst, src)
}
