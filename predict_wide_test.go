package backprop_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
)

func TestManyInputsOnFewUnits(t *testing.T) {
	const rows, inputs = 300, 41
	for _, first := range []Dense{{Units: 1, Activation: ReLU{}, BiasInit: Normal{}}, {Units: 3, Activation: SiLU{}, NoBias: true}, {Units: 19, BiasInit: Normal{}}} {
		net, err := New(inputs, first, Dense{Units: 2, Activation: Tanh{}})
		noError(t, err)
		x, want := normalMatrix(rows, inputs, 1), mat.NewDense(rows, 2, nil)
		for i := range rows {
			noError(t, net.PredictRow(want.RawRowView(i), x.RawRowView(i)))
		}
		layouts := func() []mat.Matrix {
			return []mat.Matrix{x, mat.DenseCopyOf(x.T()).T(), mat.DenseCopyOf(x.Grow(0, 3)).Slice(0, rows, 0, inputs)}
		}
		for i, layout := range layouts() {
			if got, err := net.Predict(layout); err != nil || !mat.EqualApprox(got, want, 1e-13) {
				t.Errorf("%v, layout %d: wrong outputs, or %v", net, i, err)
			}
		}
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			x.Set(277, 40, bad)
			for _, layout := range layouts() {
				_, err := net.Predict(layout)
				wantErrors(t, map[string]error{"row 277, column 40": err})
			}
		}
	}
}
