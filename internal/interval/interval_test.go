package interval

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
)

// heldOutOf draws rows of so many normal inputs, whose errors' deviation is a function of them.
func heldOutOf(rows, inputs int, seed uint64, deviation func(x []float64) float64) HeldOut {
	x, r := NormalMatrix(rows, inputs, seed), rand.New(rand.NewPCG(seed, 1))
	h := HeldOut{X: rowset.MatrixOf(x)}
	for i := range rows {
		h.Predictions = append(h.Predictions, r.NormFloat64())
		h.Errors = append(h.Errors, deviation(x.RawRowView(i))*r.NormFloat64())
	}
	return h
}

func TestEachEndTakesTheConformalRank(t *testing.T) {
	// The errors are 1 − n/2, 2 − n/2 and so on, so that the k-th least is k − n/2.
	for _, c := range []struct {
		rows                int
		level, below, above float64
	}{
		{200, 0.9, -90, 91},    // ranks ⌊0.05·201⌋ and ⌈0.95·201⌉
		{1000, 0.5, -250, 251}, // ⌊0.25·1001⌋ and ⌈0.75·1001⌉
		{150, 0.99, -75, 75},   // too few for each end, so the largest size for both
		{20, 0.9, -9, 9},       // the ⌈0.9·21⌉-th size
	} {
		h := heldOutOf(c.rows, 1, 1, func([]float64) float64 { return 0 })
		for i := range h.Errors {
			h.Errors[i] = float64(i + 1 - c.rows/2)
		}
		var m Model
		m.Calibrate(h)
		below, above := m.Reach(c.level, nil, nil, 0)
		WantNear(t, fmt.Sprint(c), []float64{below, above}, []float64{c.below, c.above}, 0)
	}
}

// However much the spread is fitted to chance, the level must hold on average.
func TestTheLevelHoldsAmongManyInputs(t *testing.T) {
	const trials = 200
	for name, deviation := range map[string]func([]float64) float64{
		"even":   func([]float64) float64 { return 1 },
		"uneven": func(x []float64) float64 { return math.Exp((x[0] + x[1] + x[2]) / 2) },
	} {
		covered := 0.0
		for seed := range uint64(trials) {
			m := Fit(heldOutOf(99, 20, 1+seed, deviation), link.Link{})
			test := heldOutOf(200, 20, 1000+seed, deviation)
			rows := test.X.Dense()
			for i, e := range test.Errors {
				if below, above := m.Reach(0.9, rows.RawRowView(i), nil, test.Predictions[i]); below <= e && e <= above {
					covered += 1.0 / 200 / trials
				}
			}
		}
		WantNear(t, name, []float64{covered}, []float64{0.903}, 0.013)
	}
}

func TestSpreadFindsTheDeviation(t *testing.T) {
	m := Fit(heldOutOf(10_000, 5, 1, func(x []float64) float64 { return math.Exp(x[3] / 2) }), link.Link{})
	for _, x := range []float64{-1.5, 0, 1.5} {
		_, above := m.Reach(0.9, []float64{0, 0, 0, x, 0}, nil, 0)
		WantNear(t, fmt.Sprint("at ", x), []float64{above / math.Exp(x/2)}, []float64{1.645}, 0.15)
	}
}
