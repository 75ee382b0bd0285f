package metric

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// rareRows are in class 0 with the chance u⁹ for a uniform u, and a model says say(u⁹).
func rareRows(rows int, say func(chance float64) float64) (actual []int, predicted *mat.Dense) {
	rng := rand.New(rand.NewPCG(1, 2))
	actual, predicted = make([]int, rows), mat.NewDense(rows, 2, nil)
	for i := range actual {
		chance := math.Pow(rng.Float64(), 9)
		predicted.SetRow(i, []float64{say(chance), 1 - say(chance)})
		if rng.Float64() >= chance {
			actual[i] = 1
		}
	}
	return actual, predicted
}

func TestRarestAgreesWithIntegrals(t *testing.T) {
	actual, predicted := rareRows(100_000, func(p float64) float64 { return p })
	r := FindRarest(actual, predicted, nil)
	// The rows with u above 0.9 are a tenth, and hold 1 − 0.9¹⁰ of the class, which is a tenth too.
	found := 1 - math.Pow(0.9, 10)
	recall, precision, accuracy := r.At(math.Pow(0.9, 9))
	got, want := []float64{r.Share, recall, precision, accuracy}, []float64{0.1, found, found, 1 - 0.2*(1-found)}
	if r.Class != 0 || len(r.Negative) > 4000 || !r.Valid(2) || !floats.EqualApprox(got, want, 0.01) {
		t.Errorf("class %d has %v, want %v", r.Class, got, want)
	}
}

func TestThresholdMovesOnlyIfTheProbabilitiesAreOff(t *testing.T) {
	actual, predicted := rareRows(20_000, func(p float64) float64 { return p })
	if got := FindRarest(actual, predicted, nil).Threshold(4, 1); got != 0.2 {
		t.Errorf("exact probabilities give the threshold %v, want 0.2", got)
	}
	actual, predicted = rareRows(20_000, func(p float64) float64 { return p / 4 })
	if got := FindRarest(actual, predicted, nil).Threshold(4, 1); math.Abs(got-0.05) > 0.015 {
		t.Errorf("probabilities a quarter of the truth give the threshold %v, want 0.05", got)
	}
}

func TestRarestCountsWeights(t *testing.T) {
	predicted := mat.NewDense(3, 2, []float64{0.4, 0.6, 0.5, 0.5, 0.9, 0.1})
	r := FindRarest([]int{1, 0, 0}, predicted, []float64{6, 1, 1})
	if r.Class != 0 || r.Share != 0.25 || !slices.Equal(r.Positive, []float64{0.5, 0.9}) {
		t.Errorf("got %+v", r)
	}
}
