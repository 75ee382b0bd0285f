package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// Predict returns the outputs for each row of x.
func (n *Network) Predict(x mat.Matrix) (*mat.Dense, error) {
	var out mat.Dense
	if err := n.PredictTo(&out, x); err != nil {
		return nil, err
	}
	return &out, nil
}

// PredictTo is Predict into dst, which must be empty or of the right size.
// After an error the contents of dst mean nothing.
func (n *Network) PredictTo(dst *mat.Dense, x mat.Matrix) error {
	p, err := n.newPrediction(dst, x)
	if err != nil {
		return err
	}
	if !p.transposed && (p.out.Rows == 1 || p.out.Rows*len(n.params) <= fewWeights && p.out.Rows <= 4) && p.eachRow() {
		return nil
	}
	if parallel.Parts(float64(p.out.Rows)*rowCost(n.stages)/parallel.StartUpCost, 2) > 1 {
		return p.inParallel()
	}
	for from := 0; from < p.out.Rows && err == nil; from += p.blockRows {
		err = p.block(from, min(from+p.blockRows, p.out.Rows))
	}
	return err
}

// PredictRow sets dst to the outputs for one row of inputs. It allocates nothing.
func (n *Network) PredictRow(dst, row []float64) error {
	if len(row) != n.Inputs() || len(row) == 0 {
		return n.checkRow(row)
	}
	if len(dst) != n.Outputs() {
		return fmt.Errorf("backprop: dst has length %d, but the network has %d outputs", len(dst), n.Outputs())
	}
	ws, err := n.borrow(1), error(nil)
	if !kernel.CopyFinite(ws.inputBuffer().memory, row) {
		err = n.checkRow(row)
	} else if !kernel.CopyFinite(dst, ws.forwardRow()) {
		err = overflowError(0)
	}
	n.workspaces.Put(ws)
	return err
}

func (n *Network) checkRow(row []float64) error {
	if err := n.check(); err != nil {
		return err
	}
	if len(row) != n.Inputs() {
		return fmt.Errorf("backprop: the row has length %d, but the network has %d inputs", len(row), n.Inputs())
	}
	return check.FiniteRows("the input", kernel.Shaped(row, 1, len(row)), 0)
}

func overflowError(row int) error {
	return fmt.Errorf("backprop: the outputs for row %d are not finite; scale the inputs as those of training were scaled", row)
}

// borrow returns a workspace for predicting so many rows, to be put back in n.workspaces.
func (n *Network) borrow(rows int) *workspace {
	ws, ok := n.workspaces.Get().(*workspace)
	if !ok {
		ws = newWorkspace(n.stages, n.state, forwardOnly)
		ws.use(n.params, false)
	}
	if ws.rows != rows {
		ws.resize(rows)
	}
	return ws
}

// Derivatives returns the derivative of each output by each input at one row
// of inputs, as a matrix of outputs × inputs.
func (n *Network) Derivatives(row []float64) (*mat.Dense, error) {
	if err := n.checkRow(row); err != nil {
		return nil, err
	}
	if n.Inputs() > check.MaxCells/n.Outputs() {
		return nil, fmt.Errorf("backprop: the derivatives of %d outputs by %d inputs pass the limit of %d cells", n.Outputs(), n.Inputs(), check.MaxCells)
	}
	ws := newWorkspace(n.stages, n.state, backToInputs)
	ws.use(n.params, false)
	ws.resize(1)
	copy(ws.inputBuffer().memory, row)
	ws.forward()
	derivatives := mat.NewDense(n.Outputs(), n.Inputs(), nil)
	for k := range n.Outputs() {
		ws.lastDelta().Zero()
		ws.lastDelta().Set(0, k, 1)
		for i := len(n.stages) - 1; i >= 0; i-- {
			ws.backThrough(i, nil, true)
		}
		derivatives.SetRow(k, ws.deltas[0].RawRowView(0))
	}
	if !kernel.Finite(kernel.Of(derivatives).Data) || !kernel.Finite(kernel.Of(ws.outputs()).Data) {
		return nil, overflowError(0)
	}
	return derivatives, nil
}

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
	if p.x, p.transposed = check.TransposedDense(x); !p.transposed {
		dense, err := check.Dense("x", x)
		if err != nil {
			return p, err
		}
		p.x = kernel.Of(dense)
	}
	rows, cols := x.Dims()
	if err := check.Columns("x", rows, cols, n.Inputs(), "inputs"); err != nil {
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
	return cmp.Or(errs...)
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
		if err := check.FiniteRows("x", kernel.Of(ws.input), from); err != nil {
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
