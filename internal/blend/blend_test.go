package blend

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/link"
	. "github.com/backprop/backprop/internal/testutil"
)

// coins returns outcomes of two classes with the given log-odds.
func coins(logOdds *mat.Dense) *Targets {
	r, p := rand.New(rand.NewPCG(1, 2)), probabilities(logOdds, 1)
	rows, _ := p.Dims()
	y := mat.NewDense(rows, 2, nil)
	for i := range rows {
		class := 0
		if r.Float64() < p.At(i, 1) {
			class = 1
		}
		y.Set(i, class, 1)
	}
	return NewTargets(y, nil, true)
}

func probabilities(logOdds *mat.Dense, factor float64) *mat.Dense {
	var data []float64
	for _, z := range NumbersOf(logOdds) {
		data = append(data, 1/(1+math.Exp(factor*z)), 1/(1+math.Exp(-factor*z)))
	}
	return mat.NewDense(len(data)/2, 2, data)
}

func noise(rows int, deviation float64, seed uint64) *mat.Dense {
	m := NormalMatrix(rows, 1, seed)
	m.Scale(deviation, m)
	return m
}

func TestCalibrateFindsTheTrueTemperature(t *testing.T) {
	logOdds := noise(10_000, 3, 1)
	p := probabilities(logOdds, 1/2.5)
	WantNear(t, "the factor", []float64{coins(logOdds).Calibrate(p)}, []float64{2.5}, 0.12)
	WantNear(t, "the probabilities", NumbersOf(p), NumbersOf(probabilities(logOdds, 1)), 0.02)
}

// Independent errors are best weighed by the inverse of their variances.
func TestSharesFollowInverseVariances(t *testing.T) {
	targets := NewTargets(mat.NewDense(4000, 1, nil), nil, false)
	predictions := []*mat.Dense{noise(4000, 2, 1), noise(4000, 1, 2), noise(4000, 30, 3)}
	WantNear(t, "the shares", targets.Shares(predictions, -1), []float64{0.2, 0.8, 0}, 0.02)
	if best := targets.Best(predictions); best != 1 {
		t.Errorf("the best is %d; want 1", best)
	}
}

func TestSharesFindTheMixThatDrewTheClasses(t *testing.T) {
	predictions := []*mat.Dense{probabilities(noise(10_000, 3, 1), 1), probabilities(noise(10_000, 3, 2), 1)}
	truth, logOdds := Mix(predictions, []float64{0.3, 0.7}), mat.NewDense(10_000, 1, nil)
	logOdds.Apply(func(i, _ int, _ float64) float64 { return math.Log(truth.At(i, 1) / truth.At(i, 0)) }, logOdds)
	WantNear(t, "the shares", coins(logOdds).Shares(predictions, -1), []float64{0.3, 0.7}, 0.03)
}

func TestTheSimplestTakesAllUnlessClearlyBeaten(t *testing.T) {
	targets := NewTargets(noise(500, 1, 1), nil, false)
	for deviation, takesAll := range map[float64]bool{0.02: true, 0.5: false} {
		shares := targets.Shares([]*mat.Dense{noise(500, 0.01, 2), noise(500, deviation, 3)}, 1)
		if (shares[1] == 1) != takesAll {
			t.Errorf("with a further error of %v the shares are %v", deviation, shares)
		}
	}
}

func TestALinkMakesErrorsRelative(t *testing.T) {
	y := mat.NewDense(2, 1, []float64{1, 100})
	targets := NewTargets(y, nil, false)
	predictions := []*mat.Dense{mat.NewDense(2, 1, []float64{2, 100}), mat.NewDense(2, 1, []float64{1, 110})}
	plain := targets.Best(predictions)
	targets.WeighErrors([]link.Link{{Unit: 1, Power: 2}}, y)
	if linked := targets.Best(predictions); plain != 0 || linked != 1 {
		t.Errorf("the best is %d, and %d with a link; want 0 and 1", plain, linked)
	}
}

func TestFoldsAreJudgedAtOneEpoch(t *testing.T) {
	history := func(predictions ...float64) (epochs []*mat.Dense) {
		for _, p := range predictions {
			epochs = append(epochs, mat.NewDense(1, 1, []float64{p}))
		}
		return epochs
	}
	// Each would be perfect at an epoch of its own. The last has stopped early.
	histories := [][]*mat.Dense{history(0, 1, 3), history(4, 2, 0), history(0.5)}
	got := NewTargets(mat.NewDense(3, 1, nil), nil, false).BestCommonEpoch(histories)
	WantNear(t, "the predictions", NumbersOf(got), []float64{1, 2, 0.5}, 0)
}
