package backprop

import (
	"math/rand/v2"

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
