package features

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/kernel"
	. "github.com/backprop/backprop/internal/testutil"
)

// correlated draws rows whose variance falls from one hidden direction to the next.
func correlated(rows, cols int) *mat.Dense {
	hidden := NormalMatrix(rows, cols, 1)
	hidden.Apply(func(_, j int, v float64) float64 { return 5 + v/float64(j+1) }, hidden)
	var x mat.Dense
	x.Mul(hidden, NormalMatrix(cols, cols, 2))
	return &x
}

func TestComponentsAreThoseOfAFullDecomposition(t *testing.T) {
	const components = 3
	for _, size := range [][2]int{{200, 3}, {200, 40}, {8, 40}, {8, 300}, {300, 280}} {
		x := correlated(size[0], size[1])
		var pc stat.PC
		pc.PrincipalComponents(x, nil)
		var want mat.Dense
		pc.VectorsTo(&want)
		deviation := math.Sqrt(stat.Mean(pc.VarsTo(nil)[:components], nil))

		p := Must(fitProjection(t.Context(), kernel.Of(mat.DenseCopyOf(x)), components, time.Time{}))
		axes := mat.NewDense(size[1], components, p.Matrix)
		scores := mat.NewDense(size[0], components, nil)
		p.Apply(kernel.Of(scores), kernel.Of(x))
		for k := range components {
			cosine := math.Abs(mat.Dot(axes.ColView(k), want.ColView(k))) * deviation
			WantNear(t, "cosine and mean", []float64{cosine, stat.Mean(mat.Col(nil, k, scores), nil)}, []float64{1, 0}, 1e-5)
		}
	}
}

func TestComponentsStopWhenTold(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := fitProjection(ctx, kernel.Of(correlated(50, 40)), 3, time.Time{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
	// Noise has no widest direction to settle on, so each further step would change the axes.
	fit := func(hurry time.Time) []float64 {
		return Must(fitProjection(t.Context(), kernel.Of(NormalMatrix(300, 260, 1)), 3, hurry)).Matrix
	}
	if hurried := fit(time.Unix(1, 0)); math.Abs(hurried[0]) == math.Abs(fit(time.Time{})[0]) {
		t.Error("a time to hurry that has passed made no difference")
	}
}

// BenchmarkComponents is of a table that has no structure, which takes the most steps.
func BenchmarkComponents(b *testing.B) {
	x := NormalMatrix(5000, 1000, 1)
	for b.Loop() {
		Must(fitProjection(b.Context(), kernel.Of(x), 10, time.Time{}))
	}
}
