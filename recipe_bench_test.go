package backprop

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// wavyTable has 20 normal inputs, 8 of which make a target y, with noise of deviation 0.1.
func wavyTable(rows int, seed uint64) *Table {
	const inputs = 20
	draws := normalMatrix(inputs+1, rows, seed)
	y := draws.RawRowView(inputs)
	for i, noise := range y {
		x := func(j int) float64 { return draws.At(j, i) }
		y[i] = math.Sin(2*x(0)) + x(1)*x(2) + math.Abs(x(3)) + math.Tanh(x(4)+x(5)*x(6)) + math.Copysign(0.5, x(7)) + 0.1*noise
	}
	columns := []Column{FloatColumn("y", y)}
	for j := range inputs {
		columns = append(columns, FloatColumn(fmt.Sprint("x", j), draws.RawRowView(j)))
	}
	table, _ := NewTable(columns...)
	return table
}

func BenchmarkDefaultFit(b *testing.B) {
	test := wavyTable(20_000, 2)
	for _, rows := range []int{20, 1000, 10_000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			table := wavyTable(rows, 1)
			var reg *Regressor
			var err error
			for b.Loop() {
				if reg, err = FitRegressor(b.Context(), table, []string{"y"}, FitOptions{}); err != nil {
					b.Fatal(err)
				}
			}
			predicted, err := reg.Predict(test)
			if err != nil {
				b.Fatal(err)
			}
			actual, _ := test.Floats("y")
			b.ReportMetric(rootMeanSquareGap(predicted, mat.NewDense(len(actual), 1, actual)), "rmse")
		})
	}
}
