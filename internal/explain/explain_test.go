package explain

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/backprop/backprop/internal/stats"
)

func modelOf(f func(x []float64) float64) Model {
	return func(x *mat.Dense) (*mat.Dense, error) {
		out := mat.NewDense(x.RawMatrix().Rows, 1, nil)
		out.Apply(func(i, _ int, _ float64) float64 { return f(x.RawRowView(i)) }, out)
		return out, nil
	}
}

func square(v float64) float64 { return v * v }

func normalRows(rows, cols int, seed uint64) *mat.Dense {
	rng, x := rand.New(rand.NewPCG(seed, 0)), mat.NewDense(rows, cols, nil)
	x.Apply(func(_, _ int, _ float64) float64 { return rng.NormFloat64() }, x)
	return x
}

// byDefinition walks from each reference row to x in every order.
func byDefinition(f func([]float64) float64, x []float64, reference *mat.Dense) []float64 {
	shares, orders := make([]float64, len(x)), combin.Permutations(len(x), len(x))
	references, _ := reference.Dims()
	for r := range references {
		for _, order := range orders {
			row := mat.Row(nil, r, reference)
			for _, j := range order {
				before := f(row)
				row[j] = x[j]
				shares[j] += (f(row) - before) / float64(references*len(orders))
			}
		}
	}
	return shares
}

func TestShapleyIsExactOnSixInputs(t *testing.T) {
	f := func(x []float64) float64 { return math.Tanh(x[0]+x[1]*x[2])*x[3] + max(x[0], x[4], x[5]) }
	x, reference := normalRows(3, 6, 1), normalRows(100, 6, 2)
	x.SetRow(1, reference.RawRowView(0))
	x.Set(2, 4, reference.At(1, 4))
	_, all, err := Shapley(t.Context(), modelOf(f), x, reference)
	for i := range 3 {
		want := byDefinition(f, x.RawRowView(i), reference)
		if err != nil || !floats.EqualApprox(all[0].RawRowView(i), want, 1e-11) {
			t.Errorf("row %d: got %v, %v; want %v", i, all[0].RawRowView(i), err, want)
		}
	}
}

// Shapley values add up over the terms of a sum, so those of 200 inputs follow from those of 4.
func TestSampledShapleyIsNearAndAddsUp(t *testing.T) {
	term := func(x []float64) float64 { return math.Tanh(x[0] + x[1]*x[2] - x[3]) }
	f := func(x []float64) (sum float64) {
		for four := range slices.Chunk(x, 4) {
			sum += term(four)
		}
		return sum
	}
	x, reference := normalRows(1, 200, 3), normalRows(64, 200, 4)
	base, all, err := Shapley(t.Context(), modelOf(f), x, reference)
	if err != nil {
		t.Fatal(err)
	}
	var want []float64
	for j := 0; j < 200; j += 4 {
		want = append(want, byDefinition(term, x.RawRowView(0)[j:j+4], reference.Slice(0, 64, j, j+4).(*mat.Dense))...)
	}
	got := all[0].RawRowView(0)
	if relative := floats.Distance(got, want, 2) / floats.Norm(want, 2); !(relative < 0.06) {
		t.Errorf("the relative error is %v", relative)
	}
	if sum := base[0] + stats.Sum(got); !(math.Abs(sum-f(x.RawRowView(0))) < 1e-12) {
		t.Errorf("the shares add up to %v, want %v", sum, f(x.RawRowView(0)))
	}
}

func TestSummaryIsSpreadLikeTheRowsButHoldsNone(t *testing.T) {
	x := normalRows(1280, 5, 5)
	for i := range 1280 {
		row := x.RawRowView(i)
		row[1] = math.Exp(-row[0] + 0.3*row[1])
		row[3] = float64(min(i%4, 2))
		if i%8 == 0 {
			row[4] = math.NaN()
		}
	}
	model := modelOf(func(x []float64) float64 { return x[0] * x[2] })
	summary := Summarize(model, x, []bool{3: true, 4: false})
	column := func(j int) []float64 { return mat.Col(nil, j, summary) }
	if !floats.EqualApprox(Mean(summary)[:4], Mean(x)[:4], 1e-12) {
		t.Errorf("the means are %v, want %v", Mean(summary), Mean(x))
	}
	linked, apart := stat.Kendall(column(0), column(1), nil), stat.Kendall(column(0), column(2), nil)
	if linked > -0.7 || math.Abs(apart) > 0.25 || stat.StdDev(column(0), nil) < 0.95 {
		t.Errorf("the correlations are %v and %v", linked, apart)
	}
	got, _ := model(summary)
	want, _ := model(x)
	if math.Abs(Mean(got)[0]-Mean(want)[0]) > 0.02 { // one draw would be off by an eighth
		t.Errorf("the model's mean is %v, want %v", Mean(got), Mean(want))
	}
	isTwo := func(v float64) bool { return v == 2 }
	if floats.Count(math.IsNaN, column(4)) != 8 || floats.Count(isTwo, column(3)) != 32 {
		t.Errorf("got the gaps %v and the levels %v", column(4), column(3))
	}
	for _, rows := range []int{2, 9, 1280} {
		few := x.Slice(0, rows, 0, 1).(*mat.Dense)
		for _, v := range Summarize(modelOf(stats.Sum), few, []bool{false}).RawMatrix().Data {
			if slices.Contains(mat.Col(nil, 0, few), v) {
				t.Errorf("the summary of %d rows holds their value %v", rows, v)
			}
		}
	}
}

func TestSearch(t *testing.T) {
	box := func(n int, lo, hi float64) []Variable {
		return slices.Repeat([]Variable{{Min: lo, Max: hi}}, n)
	}
	rosenbrock := func(x []float64) float64 { return square(1-x[0]) + 100*square(x[1]-x[0]*x[0]) }
	rastrigin := func(x []float64) (sum float64) {
		for _, v := range x {
			sum += (v-1)*(v-1) - 10*math.Cos(2*math.Pi*v)
		}
		return sum
	}
	plane := func(x []float64) float64 { return 3*x[0] + 4*x[1] }
	peak := func(x []float64) float64 { return -math.Abs(math.Mod(7*x[0], 31)-9) - square(x[1]-x[0]/10) }
	levels := Variable{Max: 30, Step: 1, Category: true}
	up, down := math.Inf(1), math.Inf(-1)
	for name, c := range map[string]struct {
		f         func([]float64) float64
		aim       float64
		variables []Variable
		want      []float64
		missed    bool
	}{
		"curved valley": {f: rosenbrock, aim: down, variables: box(2, -2, 2), want: []float64{1, 1}},
		"many minima":   {f: rastrigin, aim: down, variables: box(3, -5, 5), want: []float64{1, 1, 1}},
		"far corner":    {f: stats.Sum, aim: up, variables: box(80, -1, 1), want: slices.Repeat([]float64{1}, 80)},
		"nearest hit":   {f: plane, aim: 2.5, variables: box(2, -1, 1), want: []float64{0.3, 0.4}},
		"out of reach":  {f: plane, aim: 7.1, variables: box(2, -1, 1), want: []float64{1, 1}, missed: true},
		"far too high":  {f: plane, aim: 1e300, variables: box(2, -1, 1), want: []float64{1, 1}, missed: true},
		"near a corner": {f: stats.Sum, aim: 29.94, variables: box(30, -1, 1),
			want: slices.Repeat([]float64{0.998}, 30)},
		"one fixed":  {f: plane, aim: 5, variables: []Variable{{Max: 9}, {Start: -1}}, want: []float64{3, -1}},
		"in steps":   {f: plane, aim: up, variables: []Variable{{Max: 5.5, Step: 2}, {}}, want: []float64{4, 0}},
		"a category": {f: peak, aim: up, variables: []Variable{levels, {Max: 3}}, want: []float64{19, 1.9}},
	} {
		x, reached, err := Search(t.Context(), modelOf(c.f), 0, c.aim, c.variables)
		if err != nil || reached == c.missed || floats.Distance(x, c.want, up) > 0.01 {
			t.Errorf("%s: got %v, reached %v, %v; want %v", name, x, reached, err, c.want)
		}
		if !c.missed && !math.IsInf(c.aim, 0) && math.Abs(c.f(x)-c.aim) > 1e-6 {
			t.Errorf("%s: the output is %v, want %v", name, c.f(x), c.aim)
		}
	}
}

// On a plane, the hit that is nearest to the start lies straight up the slope.
func TestAHitAmongManyInputsIsNearTheStart(t *testing.T) {
	slope := normalRows(1, 20, 1).RawRowView(0)
	plane := func(x []float64) float64 { return floats.Dot(slope, x) }
	want := floats.ScaleTo(make([]float64, 20), 0.2, slope)
	x, _, err := Search(t.Context(), modelOf(plane), 0, plane(want), slices.Repeat([]Variable{{Min: -1, Max: 1}}, 20))
	if ratio := floats.Norm(x, 2) / floats.Norm(want, 2); err != nil || ratio > 1.1 {
		t.Errorf("the hit is %v times as far as the nearest: %v", ratio, err)
	}
}

func TestTheContextEndsTheWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	x, model := normalRows(4, 3, 6), modelOf(stats.Sum)
	_, _, shapleyErr := Shapley(ctx, model, x, x)
	_, _, searchErr := Search(ctx, model, 0, 0, []Variable{{Max: 1}})
	if !errors.Is(shapleyErr, context.Canceled) || !errors.Is(searchErr, context.Canceled) {
		t.Errorf("got %v and %v", shapleyErr, searchErr)
	}
}
