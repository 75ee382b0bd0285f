package backprop

import (
	"errors"
	"fmt"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// A prediction is a call of PredictTo whose arguments have been checked.
type prediction struct {
	net        *Network
	x, out     kernel.Matrix
	transposed bool // x has a column for each sample
	blockRows  int
}

func (n *Network) newPrediction(dst *mat.Dense, x mat.Matrix) (p prediction, err error) {
	if err := n.check(); err != nil {
		return p, err
	}
	if dst == nil {
		return p, errors.New("backprop: dst is nil; pass new(mat.Dense), or call Predict")
	}
	if p.x, p.transposed = transposedDense(x); !p.transposed {
		dense, err := denseOf("x", x)
		if err != nil {
			return p, err
		}
		p.x = kernel.Of(dense)
	}
	rows, cols := x.Dims()
	if err := checkColumns("x", rows, cols, n.Inputs(), "inputs"); err != nil {
		return p, err
	}
	if dst.IsEmpty() {
		dst.ReuseAs(rows, n.Outputs())
	}
	if p.out = kernel.Of(dst); p.out.Rows != rows || p.out.Cols != n.Outputs() {
		return p, fmt.Errorf("backprop: dst is %d×%d, but the outputs are %d×%d; Reset it to have it sized", p.out.Rows, p.out.Cols, rows, n.Outputs())
	}
	if overlap(p.x.Data, p.out.Data) {
		p.x, p.transposed = kernel.Of(mat.DenseCopyOf(x)), false
	}
	p.net, p.blockRows = n, blockRowsFor(n.stages)
	return p, nil
}

func overlap(a, b []float64) bool {
	address := func(v *float64) uintptr { return uintptr(unsafe.Pointer(v)) }
	return address(&a[0]) <= address(&b[len(b)-1]) && address(&b[0]) <= address(&a[len(a)-1])
}

// fewWeights is up to how many, counted for each of a few rows, PredictRow beats a block.
const fewWeights = 2000

// eachRow reports whether all went well. If not, a block will find the error, and in which row.
func (p *prediction) eachRow() bool {
	for i := range p.out.Rows {
		if p.net.PredictRow(p.out.Row(i), p.x.Row(i)) != nil {
			return false
		}
	}
	return true
}

func (p prediction) inParallel() error {
	const fewest = 16 // rows that repay a task
	blocks := max(min(2, p.out.Rows/fewest), (p.out.Rows+p.blockRows-1)/p.blockRows)
	if blocks > 1 && blocks < p.out.Rows {
		blocks += blocks % 2 // an odd one would leave a core idle
	}
	errs := make([]error, blocks)
	var team parallel.Team
	team.Open()
	defer team.Close()
	team.Do(blocks, func(_, i int) { errs[i] = p.block(parallel.Part(i, blocks, p.out.Rows)) })
	return firstError(errs...)
}

func (p *prediction) block(from, to int) error {
	rows := to - from
	ws := p.net.borrow(rows)
	defer p.net.workspaces.Put(ws)
	input := ws.inputBuffer()
	defer input.own(rows) // let go of the caller's memory
	if !p.forwardWide(ws, from) {
		if p.transposed {
			kernel.Transpose(input.own(rows), p.x.View(0, from, p.x.Rows, rows))
		} else {
			input.show(p.x.View(from, 0, rows, p.x.Cols))
		}
		if err := checkFiniteRows("x", kernel.Of(ws.input), from); err != nil {
			return err
		}
		ws.forward()
	}
	out := kernel.Of(ws.outputs())
	if !kernel.Finite(out.Data) {
		for i := range rows {
			if !kernel.Finite(out.Row(i)) {
				return overflowError(from + i)
			}
		}
	}
	copyRows(p.out.View(from, 0, rows, out.Cols), out)
	return nil
}

// forwardWide is forward for a network whose inputs far outnumber its first
// units, where checking or transposing them would cost as much as using them.
// It checks the first layer's sums instead, which any NaN or Inf would spoil,
// and reports whether the network is of that kind and the sums were finite.
func (p *prediction) forwardWide(ws *workspace, from int) bool {
	first, pass, input := &ws.stages[0], &ws.passes[0], ws.inputBuffer()
	d, dense := first.Layer.(Dense)
	if !dense || first.inputs < max(32, 2*d.Units) {
		return false
	}
	z, activation := kernel.Of(pass.preactivations()), d.Activation
	if d.Activation = nil; p.transposed { // zᵀ = Wᵀ·xᵀ + bᵀ
		weights, biases := d.split(pass.Params, first.inputs)
		product := kernel.Product{C: kernel.Shaped(input.memory, z.Cols, z.Rows), A: weights, TransA: true, B: p.x.View(0, from, p.x.Rows, z.Rows)}
		if !d.NoBias {
			product.D = product.C
			kernel.Transpose(product.D, kernel.Repeated(biases, z.Rows))
		}
		product.Run()
		kernel.Transpose(z, product.C)
	} else {
		input.show(p.x.View(from, 0, z.Rows, p.x.Cols))
		d.Forward(pass)
	}
	if !kernel.Finite(z.Data) {
		return false
	}
	if activation != nil {
		pass.activate(activation)
	}
	for i := 1; i < len(ws.stages); i++ {
		ws.stages[i].Forward(&ws.passes[i])
	}
	return true
}
