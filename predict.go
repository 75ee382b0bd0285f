package backprop

import (
	"fmt"

	"gonum.org/v1/gonum/mat"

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
	if parallel.Parts(float64(p.out.Rows)*rowCost(n.stages)/startUpCost, 2) > 1 {
		return p.inParallel()
	}
	for from := 0; from < p.out.Rows && err == nil; from += p.blockRows {
		err = p.block(from, min(from+p.blockRows, p.out.Rows))
	}
	return err
}

// startUpCost is how many times longer it takes to wake a goroutine than to hand work to a running one.
const startUpCost = 8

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
	return checkFiniteRows("the input", kernel.Shaped(row, 1, len(row)), 0)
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
	if n.Inputs() > maxCells/n.Outputs() {
		return nil, fmt.Errorf("backprop: the derivatives of %d outputs by %d inputs pass the limit of %d cells", n.Outputs(), n.Inputs(), maxCells)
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
