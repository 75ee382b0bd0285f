package e2e

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
)

// These tests are of the default fit on small tables, and of MaxWeights.

// A smallTable is a formula of inputs from 0 to 1.
type smallTable struct {
	name         string
	rows, inputs int
	noise        float64
	design       [][]float64 // nil: the rows are random
	f            func(x []float64) float64

	// The error of scikit-learn 1.9's GaussianProcessRegressor on the same rows, with a constant
	// times an RBF of one width for each input, plus white noise, from three starts.
	// It is taken as at least 0.2% of the target's deviation.
	gaussianProcess float64
}

func (s smallTable) draw(rows int, seed uint64) *Table {
	var names []string
	for j := range s.inputs {
		names = append(names, fmt.Sprint("x", j))
	}
	return madeUp(strings.Join(append(names, "y"), ","), rows, seed, func(i int, r *rand.Rand) (cells []any) {
		x := make([]float64, s.inputs)
		for j := range x {
			x[j] = r.Float64()
			if s.design != nil {
				x[j] = s.design[i][j]
			}
			cells = append(cells, x[j])
		}
		return append(cells, s.f(x)+s.noise*r.NormFloat64())
	})
}

// truth is new rows, without noise.
func (s smallTable) truth() *Table {
	s.design, s.noise = nil, 0
	return s.draw(300, 2)
}

func square(v float64) float64 { return v * v }

func friedman(x []float64) float64 {
	return 10*math.Sin(math.Pi*x[0]*x[1]) + 20*square(x[2]-0.5) + 10*x[3] + 5*x[4]
}

// compositeDesign is the corners of a cube, a point beyond each face, and the center six times.
func compositeDesign() (design [][]float64) {
	for corner := range 8 {
		at := func(bit int) float64 { return 0.2 + 0.6*float64(corner>>bit&1) }
		design = append(design, []float64{at(0), at(1), at(2)})
	}
	for face := range 6 {
		star := []float64{0.5, 0.5, 0.5}
		star[face/2] = float64(face % 2)
		design = append(design, star, []float64{0.5, 0.5, 0.5})
	}
	return design
}

var smallTables = []smallTable{
	{name: "sine", rows: 25, inputs: 1, gaussianProcess: 0.00140, f: func(x []float64) float64 {
		return math.Sin(12 * x[0])
	}},
	{name: "Friedman", rows: 50, inputs: 5, gaussianProcess: 0.196, f: friedman},
	{name: "useless inputs", rows: 150, inputs: 10, noise: 1, gaussianProcess: 0.666, f: friedman},
	{name: "Branin", rows: 40, inputs: 2, gaussianProcess: 0.107, f: func(x []float64) float64 {
		a, b := 15*x[0]-5, 15*x[1]
		return square(b-0.129*a*a+1.59*a-6) + 9.6*math.Cos(a) + 10
	}},
	{name: "power law", rows: 40, inputs: 4, gaussianProcess: 0.475, f: func(x []float64) float64 {
		return (1 + 4*x[0]) * (1 + x[1]) * square(1+x[1]) / (1 + 2*x[2]) / math.Sqrt(1+5*x[3])
	}},
	{name: "kink", rows: 80, inputs: 3, noise: 0.01, gaussianProcess: 0.0141, f: func(x []float64) float64 {
		return math.Abs(x[0]-0.4) + x[1]*x[2]
	}},
	{name: "designed", rows: 20, inputs: 3, noise: 0.2, design: compositeDesign(), gaussianProcess: 0.321,
		f: func(x []float64) float64 {
			return 60 + 9*x[0] - 14*x[0]*x[0] + 12*x[0]*x[1] - 8*x[1]*x[2] - 9*x[2]*x[2]
		}},
}

func TestSmallTablesBeatAGaussianProcess(t *testing.T) {
	t.Parallel()
	logs := 0.0
	for _, s := range smallTables {
		ratio := rmseOn(fitY(t, s.draw(s.rows, 1), FitOptions{}), s.truth()) / s.gaussianProcess
		wantBetween(t, s.name, ratio, 0, 1.5)
		logs += math.Log(max(ratio, 0.25)) / float64(len(smallTables)) // so that no one table carries the rest
	}
	wantBetween(t, "the geometric mean", math.Exp(logs), 0, 0.8)
}

func TestAQuarticIsFoundFromTwentyRows(t *testing.T) {
	t.Parallel()
	s := smallTable{inputs: 2, f: func(x []float64) float64 { return square(4*x[1] - 2 - square(4*x[0]-2)) }}
	wantBetween(t, "error; the deviation is 6", rmseOn(fitY(t, s.draw(20, 1), FitOptions{}), s.truth()), 0, 0.01)
}

func TestIntervalsOfSmallTablesCover(t *testing.T) {
	t.Parallel()
	const trials = 12
	s, covered := smallTable{inputs: 3, noise: 0.15, f: func(x []float64) float64 { return math.Sin(5*x[0]) + x[1] }}, 0.0
	for seed := range uint64(trials) {
		covered += coverage(fitY(t, s.draw(24, 10+seed), FitOptions{}), s.draw(300, 2)) / trials
	}
	wantBetween(t, "coverage", covered, 0.87, 0.97)
}

// Each target has inputs, noise and a link of its own. Rows of little weight are wrong.
func TestSmallTableWithACategoryGapsWeightsAndTwoTargets(t *testing.T) {
	t.Parallel()
	draw := func(training bool) func(i int, r *rand.Rand) []any {
		return func(i int, r *rand.Rand) []any {
			a, b, kind := r.Float64(), r.Float64(), i%3
			cells := []any{a, b, r.Float64(), fmt.Sprint("k", kind), 1, math.Sin(6*a) + float64(kind%2), math.Exp(4 * b)}
			if training && i%7 == 0 {
				cells[2] = math.NaN()
			}
			if training && i%10 == 0 {
				cells[4], cells[5] = 1e-9, 2.0
			}
			return cells
		}
	}
	const header = "a,b,c,kind,weight,wave,growth"
	targets, test := []string{"wave", "growth"}, madeUp(header, 200, 2, draw(false))
	reg := Must(FitRegressor(t.Context(), madeUp(header, 45, 1, draw(true)), targets, FitOptions{Weights: "weight"}))
	loaded := Must(LoadRegressor(bytes.NewReader(SavedBytes(t, reg))))
	predicted := Must(loaded.Predict(test))
	for j, name := range targets {
		WantNear(t, name, mat.Col(nil, j, predicted), Must(test.Floats(name)), 0.05)
	}
}

// The logarithm of exponential noise is far from normal, and a fit on logarithms gives 0.56 of the mean.
func TestFitsOnLogarithmsGiveMeans(t *testing.T) {
	t.Parallel()
	table := madeUp("x,y", 250, 1, func(_ int, r *rand.Rand) []any {
		x := r.Float64()
		return []any{x, math.Exp(5*x) * r.ExpFloat64()}
	})
	got := predictY(fitY(t, table, FitOptions{}), csvOf("x\n0.2\n0.5\n0.8\n"))
	floats.Div(got, []float64{math.Exp(1), math.Exp(2.5), math.Exp(4)})
	WantNear(t, "predictions ÷ means", got, []float64{1, 1, 1}, 0.25)
}

func TestSmallFitIsTheSameOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	table := smallTables[1].draw(30, 1)
	one := SavedBytes(t, fitY(t, table, FitOptions{}))
	runtime.GOMAXPROCS(4)
	if !bytes.Equal(one, SavedBytes(t, fitY(t, table, FitOptions{}))) {
		t.Error("the files differ")
	}
}

// holdsColumn reports whether a file has, at any offset, a run of float64s that is the values in
// any order and on any scale and offset. Such a run has the values' gaps once it is sorted.
func holdsColumn(file []byte, values []float64) bool {
	shape := func(run []float64) []float64 {
		run = slices.Sorted(slices.Values(run))
		floats.AddConst(-run[0], run)
		floats.Scale(1/run[len(run)-1], run)
		return run
	}
	want, run := shape(values), make([]float64, len(values))
	for start := 0; start+8*len(run) <= len(file); start++ {
		for i := range run {
			run[i] = math.Float64frombits(binary.LittleEndian.Uint64(file[start+8*i:]))
		}
		if !floats.HasNaN(run) && floats.EqualApprox(shape(run), want, 1e-4) {
			return true
		}
	}
	return false
}

func TestAModelFileHoldsNoTrainingRow(t *testing.T) {
	t.Parallel()
	s := smallTable{inputs: 2, f: func(x []float64) float64 { return math.Sin(5*x[0]) * math.Cos(3*x[1]) }}
	table := s.draw(25, 1)
	reg := fitY(t, table, FitOptions{})
	wantSummary(t, reg, "radial")
	file, columns := SavedBytes(t, reg), [][]float64{Must(table.Floats("x0")), Must(table.Floats("x1"))}
	for _, column := range columns {
		if holdsColumn(file, column) {
			t.Error("the file holds a column")
		}
		sorted := slices.Sorted(slices.Values(column))
		for _, v := range sorted[1 : len(sorted)-1] { // the ranges are kept, for Outside
			exact := binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))
			if v != sorted[len(sorted)/2] && (bytes.Contains(file, exact) || bytes.Contains(file, fmt.Append(nil, v))) {
				t.Errorf("the file holds the value %v", v) // the median is kept too, to fill gaps
			}
		}
	}

	// The search does find centers that are on the rows.
	planted := Must(New(1, RadialBasis{Units: table.Len()}))
	params := planted.Params()
	floats.ScaleTo(params[:table.Len()], 3, columns[0])
	NoError(t, planted.SetParams(params))
	if !holdsColumn(SavedBytes(t, planted), columns[0]) {
		t.Error("the search misses a column")
	}
}

func TestRadialFamilyHelpsFewClasses(t *testing.T) {
	t.Parallel()
	rings := func(_ int, r *rand.Rand) []any {
		a, b := r.NormFloat64(), r.NormFloat64()
		return []any{a, b, math.Hypot(a, b) > 1.1}
	}
	clf := Must(FitClassifier(t.Context(), madeUp("a,b,y", 40, 1, rings), "y", FitOptions{}))
	wantSummary(t, clf, "radial")
	test := madeUp("a,b,y", 1000, 2, rings)
	wantBetween(t, "accuracy", Must(ScoreLabels(Must(test.Strings("y")), Must(clf.Predict(test)))).Accuracy, 0.9, 1)
}

// weightsOf returns the size of a model's one network, as its summary gives it.
func weightsOf(model fmt.Stringer) float64 { return claimed(model, "1 network:") }

func TestMaxWeightsTakesFewerWhereTheyDoAsWell(t *testing.T) {
	t.Parallel()
	ozone := csvOf(string(contentsOf(t, "examples/ozone/ozone.csv")))
	names := ozone.Names()
	options := FitOptions{Inputs: names[len(names)-3 : len(names)-1], MaxWeights: 40}
	reg := Must(FitRegressor(t.Context(), ozone, names[len(names)-1:], options))
	wantBetween(t, "weights", weightsOf(reg), 3, 13)
	wantBetween(t, "held-out error; a constant's is 16", claimed(reg, "RMSE"), 2, 6)
}

// Five weights cannot draw the wave that the teacher can, and the model must say so.
func TestMaxWeightsReportsTheSmallNetworksOwnErrors(t *testing.T) {
	t.Parallel()
	s := smallTable{inputs: 1, noise: 0.05, f: func(x []float64) float64 { return math.Sin(9 * x[0]) }}
	for most, errors := range map[int][2]float64{5: {0.3, 0.8}, 16: {0.04, 0.08}} {
		reg, test := fitY(t, s.draw(48, 1), FitOptions{MaxWeights: most}), s.draw(1000, 2)
		wantBetween(t, "weights", weightsOf(reg), 2, float64(most))
		wantBetween(t, "error", rmseOn(reg, test), errors[0], errors[1])
		wantBetween(t, "claimed ÷ true error", claimed(reg, "RMSE")/rmseOn(reg, test), 0.75, 1.5)
		wantBetween(t, "coverage", coverage(reg, test), 0.8, 0.99)
	}
}

func TestMaxWeightsLeavesOutACategoryThatCannotFit(t *testing.T) {
	t.Parallel()
	draw := func(i int, r *rand.Rand) []any {
		a := r.NormFloat64()
		return []any{a, fmt.Sprint("k", i%10), a > 0}
	}
	clf := Must(FitClassifier(t.Context(), madeUp("a,kind,y", 50, 1, draw), "y", FitOptions{MaxWeights: 6}))
	wantBetween(t, "weights", weightsOf(clf), 4, 6)
	clf = Must(LoadClassifier(bytes.NewReader(SavedBytes(t, clf))))
	test := madeUp("a,kind,y", 300, 2, draw)
	wantBetween(t, "accuracy", Must(ScoreLabels(Must(test.Strings("y")), Must(clf.Predict(test)))).Accuracy, 0.93, 1)
	NoError(t, cmp.Or(clf.WriteONNX(new(bytes.Buffer)), clf.WriteGo(new(bytes.Buffer), "main", "Model")))
}

func TestMaxWeightsOnAwkwardRows(t *testing.T) {
	t.Parallel()
	table := madeUp("x,pair,y", 12, 1, func(i int, r *rand.Rand) []any {
		x := r.Float64()
		return []any{x, i / 6, 2*x + 1}
	})
	for name, c := range map[string]struct {
		rows    int
		options FitOptions
	}{
		"two rows":   {2, FitOptions{}},
		"two groups": {12, FitOptions{Groups: "pair"}},
		"two times":  {12, FitOptions{Order: "pair"}},
		"validation": {12, FitOptions{Validation: table.Rows(slices.Repeat(rowset.All(12), 50))}},
	} {
		c.options.MaxWeights, c.options.Inputs = 4, []string{"x"}
		rows := table.Rows(rowset.All(c.rows))
		wantBetween(t, name, rmseOn(fitY(t, rows, c.options), rows), 0, 0.1)
	}
}

func TestMaxWeightsRefusals(t *testing.T) {
	fit := func(o FitOptions) error {
		return ErrorOf(FitRegressor(t.Context(), smallTables[1].draw(20, 1), []string{"y"}, o))
	}
	WantErrors(t, map[string]error{
		"MaxWeights is 5, but the smallest network for these columns has 6": fit(FitOptions{MaxWeights: 5}),
		"MaxWeights is -1": fit(FitOptions{MaxWeights: -1}),
		"leave out Layers": fit(FitOptions{MaxWeights: 50, Networks: 2}),
	})
}

// Least squares on the true terms would be off by about 0.6 of the noise, which is 1 here.
func TestResponseSurfaceDesignsShowTheirDome(t *testing.T) {
	t.Parallel()
	var boxBehnken, composite [][3]float64
	for _, a := range []float64{-1, 1} {
		for _, b := range []float64{-1, 1} {
			boxBehnken = append(boxBehnken, [3]float64{a, b, 0}, [3]float64{a, 0, b}, [3]float64{0, a, b})
			composite = append(composite, [3]float64{a, b, -1}, [3]float64{a, b, 1})
		}
		composite = append(composite, [3]float64{1.68 * a}, [3]float64{1: 1.68 * a}, [3]float64{2: 1.68 * a})
	}
	runAt := func(x [3]float64, noise float64) []any {
		a, b, c := x[0]-0.4, x[1]+0.3, x[2]-0.2
		return []any{x[0], x[1], x[2], 85 - 8*a*a - 6*b*b - 4*c*c + 3*a*b + noise}
	}
	truth := madeUp("a,b,c,y", 300, 1, func(_ int, r *rand.Rand) []any {
		return runAt([3]float64{2*r.Float64() - 1, 2*r.Float64() - 1, 2*r.Float64() - 1}, 0)
	})
	for _, runs := range [][][3]float64{
		append(boxBehnken, make([][3]float64, 3)...), append(composite, make([][3]float64, 6)...),
	} {
		const trials = 4
		var meanError, meanClaim float64
		for seed := range uint64(trials) {
			reg := fitY(t, madeUp("a,b,c,y", len(runs), seed, func(i int, r *rand.Rand) []any {
				return runAt(runs[i], r.NormFloat64())
			}), FitOptions{})
			meanError += rmseOn(reg, truth) / trials
			meanClaim += claimed(reg, "RMSE") / trials
		}
		wantBetween(t, fmt.Sprint("error from ", len(runs), " runs"), meanError, 0, 1.2)
		wantBetween(t, fmt.Sprint("claimed error from ", len(runs), " runs"), meanClaim, 0.9, 4)
	}
}

func TestIntervalsDoNotBalloonBetweenTheLevelsOfAGrid(t *testing.T) {
	t.Parallel()
	reg := fitY(t, madeUp("a,b,kind,y", 27, 1, func(i int, r *rand.Rand) []any {
		a, b := float64(i%3-1), float64(i/3%3-1)
		return []any{a, b, fmt.Sprint("k", i/9), float64(5*(i/9)) - 12*a*a - 8*b*b + r.NormFloat64()}
	}), FitOptions{})
	lo, hi := intervalsOn(reg, csvOf("a,b,kind\n0,0,k1\n0.5,0.5,k1\n"), 0.9)
	wantBetween(t, "width between ÷ width at a run", (hi[1]-lo[1])/(hi[0]-lo[0]), 0.7, 1.5)
}
