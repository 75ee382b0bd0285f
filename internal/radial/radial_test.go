package radial

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
)

// tableOf returns a table of the rows of x and y, in which each column is an input of its own.
func tableOf(x, y *mat.Dense) *Table {
	t := &Table{Y: kernel.Of(y), Read: func(dst []float64, row int) { copy(dst, x.RawRowView(row)) }}
	for j := range x.RawMatrix().Cols {
		t.Columns = append(t.Columns, Column{Input: j})
	}
	return t
}

// noisy returns f of each row of x, with normal noise of the given deviation.
func noisy(x *mat.Dense, deviation float64, f func(x []float64) float64) *mat.Dense {
	y := NormalMatrix(x.RawMatrix().Rows, 1, 99)
	y.Apply(func(i, _ int, noise float64) float64 { return f(x.RawRowView(i)) + deviation*noise }, y)
	return y
}

func wave(x []float64) float64 { return math.Sin(2*x[0]) + x[1] }

// foldsOf holds out every fifth row in turn.
func foldsOf(rows int) []Fold {
	folds := make([]Fold, 5)
	for row := range rows {
		for k := range folds {
			if row%5 == k {
				folds[k].Test = append(folds[k].Test, row)
			} else {
				folds[k].Train = append(folds[k].Train, row)
			}
		}
	}
	return folds
}

// richEvidence has every kind of term and setting, two targets, weights and groups.
func richEvidence() (*evidence, *prior) {
	const rows = 40
	table := tableOf(NormalMatrix(rows, 3, 1), NormalMatrix(rows, 2, 2))
	for row := range rows {
		table.Weights = append(table.Weights, 0.5+float64(row%3)/2)
		table.Groups = append(table.Groups, int32(row%25))
	}
	f := newFitter(table, Options{})
	p := newPrior(f.columns, true)
	p.addPower(-1)
	p.addPower(-1)
	p.addGaussian(0, 1)
	p.separate()
	p.addBends()
	p.addGaussian(-1, 2)
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range p.settings {
		p.settings[i] += rng.NormFloat64() / 2
	}
	p.settings[p.curvature[0]] = 0
	return newEvidence(f.sample(rowset.All(rows))), p
}

func TestGradientOfTheEvidenceAgreesWithFiniteDifferences(t *testing.T) {
	const step = 2e-3 // wider than the curvatures that count as 0
	e, p := richEvidence()
	got, want := make([]float64, len(p.settings)), make([]float64, len(p.settings))
	e.cost(p)
	e.linearize(p, got, packed(len(got), len(got)))
	for i := range want {
		above, below := p.clone(), p.clone()
		above.settings[i] += step
		below.settings[i] -= step
		want[i] = (e.cost(above) - e.cost(below)) / (2 * step)
	}
	WantNear(t, "the gradient", got, want, 1e-3)
}

func TestResidualsWithoutGroupsAreThoseOfARefit(t *testing.T) {
	e, p := richEvidence()
	e.cost(p)
	covariance := mat.NewDense(e.rows(), e.rows(), slices.Clone(e.weighted.Data))
	e.factors.Inverse(e.inverse)
	got := e.residualsWithout(e.groups)
	for _, group := range e.groups {
		others := slices.DeleteFunc(rowset.All(e.rows()), func(i int) bool { return slices.Contains(group, i) })
		among := mat.NewDense(len(others), len(others), nil)
		among.Apply(func(i, k int, _ float64) float64 { return covariance.At(others[i], others[k]) }, among)
		var alpha mat.VecDense
		NoError(t, alpha.SolveVec(among, mat.NewVecDense(len(others), rowset.Pick(e.y.Row(1), others))))
		for _, row := range group {
			want := e.y.Row(1)[row] - floats.Dot(rowset.Pick(covariance.RawRowView(row), others), alpha.RawVector().Data)
			WantNear(t, fmt.Sprint("row ", row), got.Row(1)[row:row+1], []float64{want}, 1e-8)
		}
	}
}

func TestTermsGiveThePowerOfTheInnerProduct(t *testing.T) {
	scales, u := []float64{0.5, 2, 3}, []float64{1.5, -1, 0.7}
	terms := slices.Clone(u)
	for degree := 2; degree <= MostDegree; degree++ {
		first, sum := len(terms), 0.0
		for run := range Runs(len(u), degree) {
			for _, factor := range terms[run.From:][:run.Count] {
				terms = append(terms, u[run.Input]*factor)
			}
		}
		for i, variance := range termVariances(scales, degree) { // with v all ones
			sum += variance * terms[first+i]
		}
		WantNear(t, "a power", []float64{sum}, []float64{math.Pow(floats.Dot(scales, u), float64(degree))}, 1e-9)
	}
}

func TestBendsAreStoredWholeAndKnowTheirSlopes(t *testing.T) {
	b := Bend{Gain: 2, Offset: 3, Low: 1, High: 6, Slope: 4, LogSlope: 5, ExpSlope: 0.1, Shift: 7}
	if got := BendAt(StoreBends([]Bend{{}, b}), 1); got != b {
		t.Errorf("stored %+v and got %+v", b, got)
	}
	want := []float64{11 + math.E/10, 19 + 5*math.Log(3) + math.Exp(3)/10}
	WantNear(t, "values", []float64{b.At(-9), b.At(0)}, want, 1e-12)
	for _, x := range []float64{-9, -0.5, 1, 9} {
		WantNear(t, "a slope", []float64{b.SlopeAt(x)}, []float64{(b.At(x+1e-6) - b.At(x-1e-6)) / 2e-6}, 1e-6)
	}
}

func TestLinesOnManyRowsAreLeastSquares(t *testing.T) {
	const rows = 3000
	x := NormalMatrix(rows, 3, 1)
	y := noisy(x, 0.1, func(x []float64) float64 { return 5 + 2*x[0] - x[2] })
	result := Must(Fit(t.Context(), tableOf(x, y), Options{Curves: true, MostUnexplained: 1, Folds: foldsOf(rows)}))
	if len(result.Curves.Models) > 0 {
		t.Error("a straight table got curves")
	}
	var withOnes, want mat.Dense
	withOnes.Augment(x, mat.NewDense(rows, 1, slices.Repeat([]float64{1}, rows)))
	NoError(t, want.Solve(&withOnes, y))
	WantNear(t, "the weights", result.Lines.Models[0].Weights, NumbersOf(&want), 1e-4)
}

// Held-out predictions that had seen their own targets would follow a change in them.
func TestHeldOutPredictionsDoNotSeeTheirTargets(t *testing.T) {
	for _, c := range []struct {
		rows      int
		ordered   bool
		tolerance float64 // on more rows the settings remember a little
	}{
		{rows: 30, tolerance: 1e-9},
		{rows: 30, ordered: true, tolerance: 1e-9},
		{rows: 150, tolerance: 0.005},
		{rows: 600, tolerance: 0.005},
	} {
		x := NormalMatrix(c.rows, 2, 1)
		y, folds := noisy(x, 0.1, wave), foldsOf(c.rows)[:1]
		options := Options{Curves: true, MostUnexplained: 1, Folds: folds, Ordered: c.ordered}
		before := Must(Fit(t.Context(), tableOf(x, y), options)).Curves.HeldOut
		changed := folds[0].Test[0]
		if c.ordered { // then no other row of the fold may be seen either
			changed = folds[0].Test[1]
		}
		y.Set(changed, 0, y.At(changed, 0)+0.3)
		after := Must(Fit(t.Context(), tableOf(x, y), options)).Curves.HeldOut
		WantNear(t, fmt.Sprintf("%+v", c), after.Row(0), before.Row(0), c.tolerance)
		WantNear(t, "the prediction", before.Row(0), []float64{wave(x.RawRowView(0))}, 0.3)
	}
}

func TestCentersAreFewAndOffTheRows(t *testing.T) {
	for _, rows := range []int{25, 200, 700} {
		x := NormalMatrix(rows, 2, 1)
		y := noisy(x, 0.05, func(x []float64) float64 { return math.Sin(2*x[0]) * math.Cos(x[1]) })
		m := Must(Fit(t.Context(), tableOf(x, y), Options{Curves: true, MostUnexplained: 1})).Curves.Models[0]
		if m.Units == 0 || rows > 100 && m.Units >= rows {
			t.Errorf("%d rows got %d units", rows, m.Units)
		}
		for u := range m.Units {
			for row := range rows {
				distance := math.Hypot(m.Centers[u]-m.Bends[0].At(x.At(row, 0)), m.Centers[m.Units+u]-m.Bends[1].At(x.At(row, 1)))
				if distance < 1e-4 {
					t.Fatalf("of %d rows, row %d is %g from center %d", rows, row, distance, u)
				}
			}
		}
	}
}

func TestFitStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	x := NormalMatrix(50, 2, 1)
	if _, err := Fit(ctx, tableOf(x, noisy(x, 0, wave)), Options{Curves: true}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
