package backprop

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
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
	if err := n.check(); err != nil {
		return err
	}
	if dst == nil {
		return errors.New("backprop: dst is nil; pass new(mat.Dense), or call Predict")
	}
	if encoded, ok := x.(*rowset.Matrix); ok && encoded.Len() > 0 {
		return n.predictEncoded(dst, encoded)
	}
	inputs, transposed := check.TransposedDense(x)
	if !transposed {
		dense, err := check.Dense("x", x)
		if err != nil {
			return err
		}
		inputs = kernel.Of(dense)
	}
	if err := n.sizeOutputs(dst, x); err != nil {
		return err
	}
	out := kernel.Of(dst)
	if overlap(inputs.Data, out.Data) {
		copied := mat.DenseCopyOf(x)
		x, inputs, transposed = copied, kernel.Of(copied), false
	}
	switch n.predictor().Predict(out, inputs, transposed) {
	case engine.BadInputs:
		_, err := check.FiniteDense("x", x)
		return err
	case engine.BadOutputs:
		return overflowError(firstNotFinite(out))
	}
	return nil
}

// predictEncoded is PredictTo for rows that are decoded a block at a time.
func (n *Network) predictEncoded(dst *mat.Dense, x *rowset.Matrix) error {
	if err := n.sizeOutputs(dst, x); err != nil {
		return err
	}
	source := engine.EncodedSource(x)
	return source.Blocks(func(block kernel.Matrix, from int) error {
		out := kernel.Of(dst).View(from, 0, block.Rows, n.Outputs())
		if n.predictor().Predict(out, block, false) != engine.Fine {
			return overflowError(from + firstNotFinite(out))
		}
		return nil
	})
}

// sizeOutputs checks the sizes of x and dst, and gives an empty dst its own.
func (n *Network) sizeOutputs(dst *mat.Dense, x mat.Matrix) error {
	rows, cols := x.Dims()
	if err := check.Columns("x", rows, cols, n.Inputs(), "inputs"); err != nil {
		return err
	}
	if dst.IsEmpty() {
		dst.ReuseAs(rows, n.Outputs())
	}
	if r, c := dst.Dims(); r != rows || c != n.Outputs() {
		return fmt.Errorf("backprop: dst is %d×%d, but the outputs are %d×%d; Reset it to have it sized",
			r, c, rows, n.Outputs())
	}
	return nil
}

func overlap[T kernel.Float](a, b []T) bool {
	address := func(v *T) uintptr { return uintptr(unsafe.Pointer(v)) }
	return address(&a[0]) <= address(&b[len(b)-1]) && address(&b[0]) <= address(&a[len(a)-1])
}

// firstNotFinite returns the first row that holds a NaN or Inf, or m.Rows.
func firstNotFinite[T kernel.Float](m kernel.Mat[T]) (row int) {
	for row < m.Rows && kernel.Finite(m.Row(row)) {
		row++
	}
	return row
}

func overflowError(row int) error {
	const remedy = "scale the inputs as those of training were scaled"
	return fmt.Errorf("backprop: the outputs for row %d are not finite; %s", row, remedy)
}

// PredictRow sets dst to the outputs for one row of inputs. It allocates nothing.
func (n *Network) PredictRow(dst, row []float64) error {
	if len(row) != n.Inputs() || len(row) == 0 {
		return n.checkRow(row)
	}
	if len(dst) != n.Outputs() {
		return fmt.Errorf("backprop: dst has length %d, but the network has %d outputs", len(dst), n.Outputs())
	}
	switch n.predictor().PredictRow(dst, row) {
	case engine.BadInputs:
		return n.checkRow(row)
	case engine.BadOutputs:
		return overflowError(0)
	}
	return nil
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

// predictor returns the network's own, which is made when first needed.
func (n *Network) predictor() *engine.Predictor[float64] {
	p := n.sharedPredictor.Load()
	if p == nil {
		p = engine.NewPredictor(n.newStack, n.params)
		n.sharedPredictor.Store(p)
	}
	return p
}

// newStack returns the memory with which one goroutine can predict, by n or any
// network that differs from it in its weights alone.
func (n *Network) newStack() *engine.Stack[float64] { return newStack[float64](n.stages, n.state, nil) }

// Derivatives returns the derivative of each output by each input at one row
// of inputs, as a matrix of outputs × inputs.
func (n *Network) Derivatives(row []float64) (*mat.Dense, error) {
	if err := n.checkRow(row); err != nil {
		return nil, err
	}
	if n.Inputs() > check.MaxCells/n.Outputs() {
		return nil, fmt.Errorf("backprop: the derivatives of %d outputs by %d inputs pass the limit of %d cells",
			n.Outputs(), n.Inputs(), check.MaxCells)
	}
	ws := newWorkspace(n.stages, n.state, 1)
	ws.use(n.params, false)
	ws.inputs().SetRow(0, row)
	ws.forward()
	derivatives := mat.NewDense(n.Outputs(), n.Inputs(), nil)
	unwanted := make([]float64, len(n.params))
	for k := range n.Outputs() {
		ws.lastDelta().Zero()
		ws.lastDelta().Set(0, k, 1)
		ws.backward(unwanted)
		derivatives.SetRow(k, ws.deltas[0].RawRowView(0))
	}
	if !kernel.Of(derivatives).Finite() || !kernel.Of(ws.outputs()).Finite() {
		return nil, overflowError(0)
	}
	return derivatives, nil
}

// A Float32Network is a frozen copy of a [Network] that predicts in float32:
// up to twice as fast, to about six digits. Any number of goroutines may use it at once.
type Float32Network struct {
	inputs, outputs int
	predictor       *engine.Predictor[float32]
}

// Float32 returns a copy of the network with its weights rounded to float32.
// Later training does not change it. It refuses layers and activations from
// other packages, and weights that float32 cannot hold.
func (n *Network) Float32() (*Float32Network, error) {
	if err := n.check(); err != nil {
		return nil, err
	}
	if err := checkFloat32(n.stages); err != nil {
		return nil, err
	}
	if err := checkWeightsFitFloat32(n.params); err != nil {
		return nil, err
	}
	params := kernel.AlignedOf[float32](len(n.params))
	kernel.ConvertSlice(params, n.params)
	stages, state := n.stages, slices.Clone(n.state)
	stack := func() *engine.Stack[float32] { return newStack[float32](stages, state, nil) }
	predictor := engine.NewPredictor(stack, params)
	return &Float32Network{inputs: n.Inputs(), outputs: n.Outputs(), predictor: predictor}, nil
}

func checkWeightsFitFloat32(params []float64) error {
	if engine.Length(params) < math.MaxFloat32 {
		return nil
	}
	i := slices.IndexFunc(params, func(w float64) bool { return !(math.Abs(w) <= math.MaxFloat32) })
	if i >= 0 {
		return fmt.Errorf("backprop: weight %d is %v, which float32 cannot hold; stay in float64", i, params[i])
	}
	return nil
}

// Predict sets dst to the outputs for any number of rows of inputs. In both
// slices the rows follow each other. It allocates nothing, unless they overlap.
// After an error the contents of dst mean nothing.
func (f *Float32Network) Predict(dst, rows []float32) error {
	if f == nil || f.predictor == nil {
		return errors.New("backprop: the Float32Network is nil or empty; make one with Network.Float32")
	}
	if len(rows) == f.inputs && len(dst) == f.outputs {
		return f.explain(f.predictor.PredictRow(dst, rows), dst, rows)
	}
	count := len(rows) / f.inputs
	switch {
	case len(rows) != count*f.inputs:
		return fmt.Errorf("backprop: there are %d numbers, which do not make whole rows of %d inputs",
			len(rows), f.inputs)
	case len(dst) != count*f.outputs:
		return fmt.Errorf("backprop: dst has length %d, but the outputs are %d×%d and need %d",
			len(dst), count, f.outputs, count*f.outputs)
	case count == 0:
		return nil
	case overlap(dst, rows):
		rows = slices.Clone(rows)
	}
	out, x := kernel.Shaped(dst, count, f.outputs), kernel.Shaped(rows, count, f.inputs)
	return f.explain(f.predictor.Predict(out, x, false), dst, rows)
}

// explain returns the error, if any, for the outcome of a prediction.
func (f *Float32Network) explain(outcome engine.Outcome, dst, rows []float32) error {
	switch outcome {
	case engine.BadInputs:
		x := kernel.Shaped(rows, len(rows)/f.inputs, f.inputs)
		row := firstNotFinite(x)
		wide := make([]float64, f.inputs)
		kernel.ConvertSlice(wide, x.Row(row))
		return check.FiniteRows("the input", kernel.Shaped(wide, 1, f.inputs), row)
	case engine.BadOutputs:
		return overflowError(firstNotFinite(kernel.Shaped(dst, len(dst)/f.outputs, f.outputs)))
	}
	return nil
}
