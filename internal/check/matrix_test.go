package check

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestDenseOfKeepsValues(t *testing.T) {
	d := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	column := d.ColView(1)
	for _, m := range []mat.Matrix{
		d, d.Slice(0, 2, 1, 3), d.T(), d.Slice(0, 2, 1, 3).T(), column, column.T(),
		mat.TransposeVec{Vector: column}, mat.Transpose{Matrix: d.T()},
		mat.NewDiagDense(2, []float64{1, 2}), mat.NewSymDense(2, []float64{1, 2, 0, 3}),
	} {
		if got, err := FiniteDense("x", m); err != nil || !mat.Equal(got, m) {
			t.Errorf("%T: got %v, %v", m, got, err)
		}
	}
}

func TestDenseOfDoesNotCopyDense(t *testing.T) {
	view := mat.NewDense(3, 3, nil).Slice(0, 2, 1, 3)
	allocs := testing.AllocsPerRun(10, func() {
		if got, err := FiniteDense("x", view); err != nil || got != view {
			t.Errorf("got %p, %v; want %p", got, err, view)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestBadMatrixIsRefused(t *testing.T) {
	var none *mat.Dense
	for want, matrices := range map[string][]mat.Matrix{
		"x is nil": {
			nil, none, none.T(), (*mat.VecDense)(nil), mat.Transpose{}, mat.TransposeVec{},
			(*mat.Transpose)(nil), mat.Transpose{Matrix: none.T()},
		},
		"x is empty":              {&mat.Dense{}, &mat.VecDense{}, (&mat.Dense{}).T()},
		"NaN at row 1, column 0":  {mat.NewDense(2, 2, []float64{0, 0, math.NaN(), math.Inf(1)})},
		"-Inf at row 1, column 0": {mat.NewDense(2, 2, []float64{math.NaN(), 0, 0, math.Inf(-1)}).Slice(0, 2, 1, 2)},
	} {
		for _, m := range matrices {
			if _, err := FiniteDense("x", m); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%T: got %v, want %q", m, err, want)
			}
		}
	}
}
