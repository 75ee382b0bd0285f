package link

import (
	"fmt"
	"math"
	"testing"

	. "github.com/backprop/backprop/internal/testutil"
)

// draw returns lognormal means, and values about them whose variance grows as a power of the mean.
func draw(power float64) (y, means []float64) {
	noise := NormalMatrix(4000, 2, 1)
	for i := range 4000 {
		mean := math.Exp(0.7 * noise.At(i, 0))
		means = append(means, mean)
		y = append(y, mean+0.03*math.Pow(mean, power/2)*noise.At(i, 1))
	}
	return y, means
}

func TestOnlySkewedTargetsThatAreNeverNegativeAreCandidates(t *testing.T) {
	skewed, _ := draw(2)
	for name, c := range map[string]struct {
		link Link
		want bool
	}{
		"skewed":             {Candidate(skewed, 0), true},
		"may be negative":    {Candidate(skewed, math.NaN()), false},
		"far from 0":         {Candidate(skewed, -100), false},
		"even":               {Candidate([]float64{0, 1, 2, 3, 4}, 0), false},
		"constant, or all 0": {Candidate([]float64{0, 0, 0}, 0), false},
	} {
		if c.link.IsIdentity() == c.want {
			t.Errorf("%s: %+v", name, c.link)
		}
	}
}

func TestJudgedFindsHowErrorsGrow(t *testing.T) {
	for power, want := range map[float64]float64{0: 0, 1: 1, 1.7: 1.3, 3: 1.6} {
		y, means := draw(power)
		got := Candidate(y, 0).Judged(y, means).Power
		WantNear(t, fmt.Sprint("Power at ", power), []float64{got}, []float64{want}, 0.08)
	}
}

func TestLossIsLeastAtTheMean(t *testing.T) {
	const h = 1e-6
	y := []float64{-1, -0.5, 0.5, 9} // with a mean of 2
	for _, l := range []Link{{}, {Zero: -1, Unit: 2, Bend: 5, Power: 1}, {Zero: -1, Unit: 2, Bend: 5, Power: 1.6}} {
		shift, scale, offset := l.Softplus()
		above := (2 - offset) / scale
		z := above + math.Log(-math.Expm1(-above)) - shift // where the mean is 2
		total := 0.0
		for _, v := range y {
			_, slope := l.Loss(z, v)
			higher, _ := l.Loss(z+h, v)
			lower, _ := l.Loss(z-h, v)
			WantNear(t, "the slope", []float64{slope}, []float64{(higher - lower) / (2 * h)}, 1e-7)
			total += slope
		}
		WantNear(t, "the total slope", []float64{total}, []float64{0}, 1e-9)
		for _, far := range []float64{-1e6, 1e6} {
			if loss, slope := l.Loss(far, 9); math.IsNaN(loss+slope) || math.IsInf(loss+slope, 0) || slope*far <= 0 {
				t.Errorf("%+v at %v: loss %v and slope %v", l, far, loss, slope)
			}
		}
	}
}
