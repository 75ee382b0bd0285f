package backprop

import (
	"testing"

	"gonum.org/v1/gonum/mat"
)

// BenchmarkOzoneSearch trains 7,200 networks on the runs of the ozone study:
// 12 sizes × 30 starts × 20 rows left out.
func BenchmarkOzoneSearch(b *testing.B) {
	runs := mat.NewDense(20, 3, []float64{ // dose, inlet UV254, removal
		1.16, 0.116, 50.2, 1.35, 0.104, 59.5, 1.72, 0.078, 58.8, 1.86, 0.107, 66.2,
		1.97, 0.136, 65.5, 2.15, 0.082, 64.5, 2.23, 0.125, 73.6, 2.48, 0.076, 76.4,
		2.79, 0.122, 78.5, 2.85, 0.092, 79.2, 3.07, 0.081, 81.4, 3.45, 0.068, 90.3,
		3.59, 0.077, 93.1, 3.80, 0.108, 98.2, 3.93, 0.128, 97.3, 4.14, 0.063, 98.1,
		4.46, 0.135, 97.3, 4.55, 0.070, 98.8, 4.84, 0.126, 96.9, 5.03, 0.087, 98.6,
	})
	e := tanhExperiment(runs.Slice(0, 20, 0, 2), runs.Slice(0, 20, 2, 3), 12)
	e.Training.Epochs, e.Starts, e.Folds = 100, 30, judged(Splitter{}.LeaveOneOut(20))
	e.InputScaler, e.TargetScaler = MinMaxScaler{Min: 0.2, Max: 0.8}, MinMaxScaler{Min: 0.2, Max: 0.8}
	for b.Loop() {
		judged(e.Grow(b.Context()))
	}
}
