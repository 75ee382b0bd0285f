package backprop

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/stats"

	. "github.com/backprop/backprop/internal/testutil"
)

var builtInScalers = []Scaler{ZScoreScaler{}, MinMaxScaler{}, MinMaxScaler{Min: 0.2, Max: 0.8}, RobustScaler{}}

// lastError returns the error among a call's results.
func lastError(results ...any) error {
	err, _ := results[len(results)-1].(error)
	return err
}

func oneColumn(values ...float64) *mat.Dense { return mat.NewDense(len(values), 1, values) }

func checkScaled(t *testing.T, scaler Scaler, values, want []float64, tolerance float64) {
	t.Helper()
	x := oneColumn(slices.Clone(values)...)
	s, err := FitScaling(x, scaler)
	if err != nil {
		t.Fatal(err)
	}
	z, err := s.Apply(x)
	if err != nil || !mat.EqualApprox(z, oneColumn(want...), tolerance) {
		t.Fatalf("%#v of %v: got %v, %v; want %v", scaler, values, z, err, want)
	}
	back, err := s.Invert(z)
	if err != nil || floats.Distance(back.RawMatrix().Data, values, math.Inf(1)) >
		1e-14*floats.Norm(values, math.Inf(1)) {
		t.Errorf("%#v of %v: inverted to %v, %v", scaler, values, back, err)
	}
	if !slices.Equal(x.RawMatrix().Data, values) {
		t.Errorf("%#v changed its input", scaler)
	}
}

func TestScalersInAnyUnits(t *testing.T) {
	// Mean 5, deviation 2, range 2 to 9, quartiles 4, 4.5 and 5.5.
	values := []float64{9, 4, 4, 2, 5, 5, 7, 4}
	maps := [][2]float64{{5, 2}, {2, 7}, {2 - 0.2*7/0.6, 7 / 0.6}, {4.5, 1.5}}
	for i, scaler := range builtInScalers {
		for _, c := range []struct{ unit, origin, tolerance float64 }{{1, 0, 1e-14},
			{1e300, 0, 1e-14}, {1e-300, 0, 1e-14}, {1, -1e12, 1e-4}} {
			var x, want []float64
			for _, v := range values {
				x, want = append(x, v*c.unit+c.origin), append(want, (v-maps[i][0])/maps[i][1])
			}
			checkScaled(t, scaler, x, want, c.tolerance)
		}
	}
}

func TestScalersOnConstants(t *testing.T) {
	for i, z := range []float64{0, 0.5, 0.5, 0} {
		for _, values := range [][]float64{{0, 0, 0}, {0.1, 0.1, 0.1}, {-1e300, -1e300},
			{7}, {0.3, math.Nextafter(0.3, 1)}} {
			checkScaled(t, builtInScalers[i], values, slices.Repeat([]float64{z}, len(values)), 1e-15)
		}
	}
}

func TestRobustScalerFallsBackToHalfRange(t *testing.T) {
	checkScaled(t, RobustScaler{}, []float64{3, 3, 3, 11, 3, 3}, []float64{0, 0, 0, 2, 0, 0}, 0)
}

func TestQuartilesAgreeWithSorting(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for n := 1; n < 3000; n += 1 + n/40 {
		for shape, draw := range []func(i int) float64{
			func(int) float64 { return rng.NormFloat64() },
			func(int) float64 { return float64(rng.IntN(3)) },
			func(int) float64 { return max(0, rng.NormFloat64()-0.5) },
			func(i int) float64 { return float64(-i) },
			func(i int) float64 { return float64(min(i, n-i)) },
		} {
			values := make([]float64, n)
			for i := range values {
				values[i] = draw(i)
			}
			sorted := slices.Sorted(slices.Values(values))
			var want []float64
			for _, p := range []float64{0.25, 0.5, 0.75} {
				rank, part := math.Modf(p * float64(n-1))
				want = append(want, (1-part)*sorted[int(rank)]+part*sorted[min(int(rank)+1, n-1)])
			}
			q1, median, q3 := stats.QuartilesInPlace(values)
			if got := []float64{q1, median, q3}; !floats.EqualApprox(got, want, 1e-14) {
				t.Fatalf("shape %d, %d values: got %v, want %v", shape, n, got, want)
			}
		}
	}
}

func TestScalingSharedByGroup(t *testing.T) {
	x := mat.NewDense(3, 4, []float64{math.NaN(), 1, 10, 3, 0, 2, 30, 5, 0, 0, 0, 0}).Slice(0, 2, 1, 4)
	s, err := FitScaling(x, MinMaxScaler{}, []int{2, 0}, nil)
	if err != nil {
		t.Fatal(err)
	}
	z, err := s.Apply(x)
	if want := mat.NewDense(2, 3, []float64{0, 0, 0.5, 0.25, 1, 1}); err != nil || !mat.Equal(z, want) {
		t.Errorf("got %v, %v; want %v", z, err, want)
	}
}

func TestScalingOfWideMatrix(t *testing.T) {
	x, group := uniformMatrix(300, 21, 1), []int{20, 3, 4, 5, 6, 7, 8, 9, 10, 0}
	s, err := FitScaling(x, MinMaxScaler{}, group)
	if err != nil {
		t.Fatal(err)
	}
	shared, _ := TakeRows(x.T(), group)
	for j, center := range s.Center {
		var values mat.Matrix = x.ColView(j)
		if slices.Contains(group, j) {
			values = shared
		}
		if lo, hi := mat.Min(values), mat.Max(values); center != lo || s.Scale[j] != hi-lo {
			t.Errorf("column %d: got %v and %v for the range [%v, %v]", j, center, s.Scale[j], lo, hi)
		}
	}
}

type fixedScaler struct {
	scale float64
	err   error
}

func (s fixedScaler) Fit([]float64) (center, scale float64, err error) { return 0, s.scale, s.err }

func TestScalingRefusals(t *testing.T) {
	x, nan := oneColumn(1, 2), math.NaN()
	tiny := Scaling{Center: []float64{0}, Scale: []float64{1e-300}}
	WantErrors(t, map[string]error{
		"scaler is nil":          lastError(FitScaling(x, nil)),
		"is nil; pass one":       lastError(FitScaling(x, (*RobustScaler)(nil))),
		"x is nil":               lastError(FitScaling(nil, ZScoreScaler{})),
		"NaN at row 1":           lastError(FitScaling(oneColumn(1, nan), ZScoreScaler{})),
		"range [1, 0]":           lastError(FitScaling(x, MinMaxScaler{Min: 1})),
		"range [0, NaN]":         lastError(FitScaling(x, MinMaxScaler{Max: nan})),
		"beyond float64":         lastError(FitScaling(oneColumn(0, 1e300), MinMaxScaler{Max: 1e-300})),
		"names column 1":         lastError(FitScaling(x, ZScoreScaler{}, []int{1})),
		"column 0 twice":         lastError(FitScaling(x, ZScoreScaler{}, []int{0}, []int{0})),
		"fixedScaler gave":       lastError(FitScaling(x, fixedScaler{})),
		"z is nil":               lastError(tiny.Invert(nil)),
		"get one from":           lastError(Scaling{}.Apply(x)),
		"scale 0 for column 0":   lastError(Scaling{Center: []float64{0}, Scale: []float64{0}}.Invert(x)),
		"1×2":                    lastError(tiny.Apply(x.T())),
		"x has NaN at row 0":     lastError(tiny.Apply(oneColumn(nan))),
		"too far from those the": lastError(tiny.Apply(oneColumn(1e300))),
	})
	for _, scaler := range builtInScalers {
		WantErrors(t, map[string]error{
			"no values": lastError(scaler.Fit(nil)),
			"is NaN":    lastError(scaler.Fit([]float64{1, nan})),
			"is +Inf":   lastError(scaler.Fit([]float64{math.Inf(1)})),
			"too wide":  lastError(scaler.Fit([]float64{-1e308, 1e308})),
		})
	}
	own := errors.New("own")
	if _, err := FitScaling(x, fixedScaler{err: own}); !errors.Is(err, own) {
		t.Errorf("got %v, want the scaler's error", err)
	}
}

func TestOneHotRoundTrip(t *testing.T) {
	labels := []int{10, 2, 10, 7}
	for _, c := range []struct {
		given, classes []int
		cells          []float64
	}{
		{nil, []int{2, 7, 10}, []float64{0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 1, 0}},
		{[]int{7, 10, 0, 2}, []int{7, 10, 0, 2}, []float64{0, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1, 0, 0, 0}},
	} {
		y, classes, err := OneHot(labels, c.given...)
		if err != nil || !slices.Equal(classes, c.classes) || !slices.Equal(y.RawMatrix().Data, c.cells) {
			t.Fatalf("got %v, %v, %v", y, classes, err)
		}
		if back, err := FromOneHot(y, classes); err != nil || !slices.Equal(back, labels) {
			t.Errorf("got %v, %v", back, err)
		}
	}
	got, err := FromOneHot(oneColumn(-3, 0.5, 0.51, 1e300), []bool{false, true})
	if err != nil || !slices.Equal(got, []bool{false, false, true, true}) {
		t.Errorf("one column: got %v, %v", got, err)
	}
}

func TestOneHotRefusals(t *testing.T) {
	WantErrors(t, map[string]error{
		"no labels":           lastError(OneHot([]int{})),
		`"c" at row 1`:        lastError(OneHot([]string{"a", "c"}, "a", "b")),
		`"a" is listed twice`: lastError(OneHot([]string{"a"}, "a", "b", "a")),
		"is NaN":              lastError(OneHot([]float64{1, math.NaN()})),
		"identifiers":         lastError(OneHot(rand.New(rand.NewPCG(0, 0)).Perm(20000))),
		"y is nil":            lastError(FromOneHot(nil, []int{1})),
		"are 3 classes":       lastError(FromOneHot(oneColumn(1), []int{1, 2, 3})),
	})
}

func uniformMatrix(rows, cols int, seed uint64) *mat.Dense {
	rng := rand.New(rand.NewPCG(seed, 0))
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(_, _ int, _ float64) float64 { return rng.Float64() }, m)
	return m
}

// Rows at ±length along each of some orthonormal axes, about a center, have exactly those components.
func TestComponentsOfAStar(t *testing.T) {
	lengths, shares := []float64{6, 3, 2}, []float64{36.0 / 49, 9.0 / 49, 4.0 / 49}
	// Few columns, few rows, and many of both take three routes. Rows beyond the sixth are at the center.
	for _, size := range [][2]int{{6, 3}, {2000, 7}, {6, 600}, {510, 520}} {
		rows, cols := size[0], size[1]
		axes := mat.NewDense(3, cols, nil)
		axes.Copy(mat.NewDense(3, 3, []float64{2, 3, 6, 6, 2, -3, -3, 6, -2}))
		axes.Scale(1.0/7, axes)
		z := mat.NewDense(rows, 3, nil)
		var variances []float64
		for k, length := range lengths {
			z.Set(2*k, k, length)
			z.Set(2*k+1, k, -length)
			variances = append(variances, 2*length*length/float64(rows-1))
		}
		var x mat.Dense
		x.Mul(z, axes)
		x.Apply(func(_, j int, v float64) float64 { return v + 0.1*float64(j) }, &x)

		var c Components // by way of JSON
		NoError(t, json.Unmarshal(Must(json.Marshal(Must(FitComponents(&x, 3)))), &c))
		WantNear(t, "loadings", slices.Concat(c.Loadings...), NumbersOf(axes), 1e-12)
		WantNear(t, "variances", c.Variances, variances, 1e-12)
		WantNear(t, "shares", c.Explained, shares, 1e-12)
		WantNear(t, "components", NumbersOf(Must(c.Apply(&x))), NumbersOf(z), 1e-12)
		WantNear(t, "rows", NumbersOf(Must(c.Invert(z))), NumbersOf(&x), 1e-12)

		x.Scale(1e-200, &x)
		WantNear(t, "share of the first in tiny units", Must(FitComponents(&x, 1)).Explained, shares[:1], 1e-12)
	}
}

func TestComponentsAtTheirLimits(t *testing.T) {
	constant := Must(FitComponents(mat.NewDense(3, 3, slices.Repeat([]float64{0.1}, 9)), 0))
	WantNear(t, "variances and shares", append(constant.Variances, constant.Explained...), make([]float64, 4), 0)

	x := NormalMatrix(5, 2, 1)
	c, wide := Must(FitComponents(x, 1)), Must(FitComponents(NormalMatrix(2, 1<<15, 1), 1))
	ragged := Components{Center: c.Center, Loadings: [][]float64{{1}, {1, 2, 3}}}
	WantErrors(t, map[string]error{
		"ask for 1 to 2":     ErrorOf(FitComponents(x, 3)),
		"-1 principal":       ErrorOf(FitComponents(x, -1)),
		"ask for 1 to 1000":  ErrorOf(FitComponents(mat.NewDense(1002, 1001, nil), 0)),
		"has one row":        ErrorOf(FitComponents(x.Slice(0, 1, 0, 2), 1)),
		"beyond float64":     ErrorOf(FitComponents(mat.NewDense(2, 1, []float64{1e200, -1e200}), 1)),
		"on 2 columns":       ErrorOf(c.Apply(x.T())),
		"are 1 components":   ErrorOf(c.Invert(x)),
		"pass the limit":     ErrorOf(wide.Invert(mat.NewDense(1<<14, 1, nil))),
		"as long as the Cen": ErrorOf(ragged.Apply(x)),
	})
}

func BenchmarkFitComponents(b *testing.B) {
	for _, size := range [][2]int{{150, 4}, {1_000_000, 20}, {60, 2000}} {
		x := NormalMatrix(size[0], size[1], 1)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				Must(FitComponents(x, 3))
			}
		})
	}
}

func BenchmarkScaling(b *testing.B) {
	for _, rows := range []int{150, 1_000_000} {
		x := uniformMatrix(rows, 20, 1)
		var s Scaling
		for _, scaler := range []Scaler{ZScoreScaler{}, MinMaxScaler{}, RobustScaler{}} {
			b.Run(fmt.Sprintf("%T/%d", scaler, rows), func(b *testing.B) {
				for b.Loop() {
					s, _ = FitScaling(x, scaler)
				}
			})
		}
		b.Run(fmt.Sprintf("Apply/%d", rows), func(b *testing.B) {
			s, _ = FitScaling(x, ZScoreScaler{})
			for b.Loop() {
				_, _ = s.Apply(x)
			}
		})
	}
}
