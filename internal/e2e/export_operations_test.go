package e2e

import (
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/csource"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/gosource"
	"github.com/backprop/backprop/internal/onnx"
	. "github.com/backprop/backprop/internal/testutil"
)

// A bareFormula exports itself as a model does.
type bareFormula struct{ formula.Model }

func (f bareFormula) writeONNX(w io.Writer, o onnx.Options) error {
	return ErrorOf(w.Write(Must(o.Encode(f.Model))))
}

func (f bareFormula) WriteONNX(w io.Writer) error { return f.writeONNX(w, onnx.Options{}) }

func (f bareFormula) WriteONNXFloat32(w io.Writer) error {
	return f.writeONNX(w, onnx.Options{Float32: true})
}

func (f bareFormula) WriteONNXIntervals(w io.Writer) error {
	return f.writeONNX(w, onnx.Options{Intervals: true})
}

func (f bareFormula) WriteONNXIntervalsFloat32(w io.Writer) error {
	return f.writeONNX(w, onnx.Options{Intervals: true, Float32: true})
}

func (f bareFormula) WriteGo(w io.Writer, pkg, name string) error {
	return ErrorOf(w.Write(Must(gosource.Encode(f.Model, pkg, name))))
}

func (f bareFormula) WriteC(w io.Writer, name string) error {
	return ErrorOf(w.Write(Must(csource.Options{Name: name}.Encode(f.Model))))
}

func (f bareFormula) WriteCFloat32(w io.Writer, name string) error {
	file, err := csource.Options{Name: name, Float32: true}.Encode(f.Model)
	return errors.Join(err, ErrorOf(w.Write(file)))
}

// operationExports has each operation of a formula, with its answers for three rows worked by hand.
func operationExports() (cases []exportCase) {
	columns := []*formula.Column{
		{Name: "a"}, {Name: "b"}, {Name: "gap"}, {Name: "site", Text: true}, {Name: "when", Time: true},
	}
	rows := [][]any{
		{1.0, 4.0, 0.1, "north", time.Date(2024, 2, 29, 23, 59, 59, 5e8, time.FixedZone("", -5*3600))},
		{-2.5, 0.25, math.NaN(), "NA", time.Time{}},
		{2.0, 2.0, 7.0, "west", time.Date(1969, 12, 31, 6, 0, 0, 0, time.UTC)},
	}
	var model formula.Model
	addCase := func(name string, level float64, want ...float64) {
		cases = append(cases, exportCase{
			name: name, model: bareFormula{model}, columns: []string{"a", "b", "gap", "site", "when"},
			rows: rows, level: level, want: mat.NewDense(3, len(want)/3, want),
		})
	}
	add := func(name string, v *formula.Value, want ...float64) {
		model = formula.Model{Output: v, Columns: columns, MissingTexts: []string{"NA"}}
		model.Targets = slices.Repeat([]string{"y"}, v.Width)
		addCase(name, 0, want...)
	}
	join, inf := formula.NewJoin, math.Inf(1)
	ab, gap, when := formula.NewNumbers(columns[:2]...), formula.NewNumbers(columns[2]), formula.NewTime(columns[4])
	a, b := ab.Pick(0), ab.Slice(1, 2)
	filled := func(v *formula.Value) *formula.Value {
		return v.Then(formula.Fill{Values: slices.Repeat([]float64{-9}, v.Width)})
	}

	add("two values", join(a.With(formula.Sub, ab), ab.With(formula.Div, b), ab.With(formula.Mul, ab)),
		0, -3, 0.25, 1, 1, 16,
		0, -2.75, -10, 1, 6.25, 0.0625,
		0, 0, 1, 1, 4, 4)
	add("comparisons", join(a.With(formula.Less, b), a.With(formula.Equal, b), gap.By(formula.Greater, 1)),
		1, 0, 0, 1, 0, 0, 0, 1, 1)
	add(
		"limits",
		filled(join(ab.Combine(formula.Min, []float64{inf, 3}), gap.Combine(formula.Max, []float64{-inf, 1}))),
		1,
		3,
		0.1,
		1,
		-2.5,
		0.25,
		-9,
		-9,
		2,
		2,
		7,
		7,
	)
	add("sums", join(ab.Sum(), ab.Minimum(), ab.Pick(1, 0, 1, 1).SumBlocks(2), formula.NewConstant(5)),
		5, 1, 8, 5, 5, -2.25, -2.5, 0.5, -2.25, 5, 4, 2, 4, 4, 5)
	for f, want := range map[*formula.Function]func(float64) float64{
		formula.Exp: math.Exp, formula.Abs: math.Abs, formula.Floor: math.Floor,
		formula.Sin: math.Sin, formula.Cos: math.Cos,
		formula.Softplus: func(x float64) float64 { return math.Log(1 + math.Exp(x)) },
	} {
		add(f.Name, a.Apply(f, 0), want(1), want(-2.5), want(2))
	}
	add("log and root", join(b.Apply(formula.Log, 0), b.Apply(formula.Sqrt, 0)),
		2*math.Ln2, 2, -2*math.Ln2, 0.5, math.Ln2, math.Sqrt2)
	add("distances", ab.SquaredDistances([]float64{0, 0, 1, 4, 2, -1}),
		17, 0, 26, 6.3125, 26.3125, 21.8125, 8, 5, 9)
	add("weights that cancel", a.Precise().Then(formula.Dense{Weights: []float64{1e9 + 1, -1e9}}).Sum(), 1, -2.5, 2)

	site := formula.Category{Column: columns[3], Texts: map[string]int{"north": 1}, Missing: 0, Unseen: -1}
	number := formula.Category{Column: columns[2], Numbers: map[float64]int{0.1: 0}, Missing: 2, Unseen: 1}
	codes := join(formula.NewCode(site), formula.NewCode(number))
	add("codes", codes, 1, 0, 0, 2, -1, 1)
	add("one-hot", codes.OneHot([]int{2, 3}), 0, 1, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0)
	add("rows", join(codes, gap.Apply(formula.Floor, 0)).Rows(2, [][]float64{{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10}}),
		3, 4, 5, 6, 9, 10,
		1, 2, 0, 0, 0, 0,
		0, 0, 7, 8, 0, 0)
	knots := [][]float64{{-1, 0, 4}, {0, 1, 1, 2}, {3}}
	tables := [][]float64{{1, 2, 4, 0, 8, -4}, {0, 0, 4, 8, 5, 5, 6, 7}, {2, 3}}
	add("interpolation", filled(join(ab, gap).Interpolate(2, knots, tables)),
		5, -1, 6, 7, 2, 3,
		1, 2, 1, 2, -9, -9,
		6, -2, 6, 7, 2, 3)

	day := when.By(formula.Div, 86400).Apply(formula.Floor, 0)
	second := when.With(formula.Sub, day.By(formula.Mul, 86400))
	leapDay := day.Code(map[float64]int{19782: 3}, 2, -1)
	add("times", filled(join(a, day.By(formula.Sub, 19782), second.By(formula.Sub, 86399), leapDay)),
		1, 0, 0.5, 3, -2.5, -9, -9, 2, 2, -19783, -64799, -1)

	add("weighted classes", ab, 1, 4, -2.5, 0.25, 2, 2)
	model.Targets, model.Classes, model.ClassWeights = nil, []string{"rare", "usual"}, []float64{5, 1}
	cases[len(cases)-1].model = bareFormula{model}
	cases[len(cases)-1].labels = []string{"rare", "usual", "rare"}

	add("with intervals", ab, 1, 4, -2.5, 0.25, 2, 2)
	halfWidth := formula.NewLevel().Interpolate(2, [][]float64{{0, 1}}, [][]float64{{0, 0, 10, 20}})
	model.Lower, model.Upper = ab.With(formula.Sub, halfWidth), halfWidth
	cases[len(cases)-1].model = bareFormula{model}
	addCase("the usual level", 0.9, -8, -14, 9, 18, -11.5, -17.75, 9, 18, -7, -16, 9, 18)
	addCase("another level", 0.5, -4, -6, 5, 10, -7.5, -9.75, 5, 10, -3, -8, 5, 10)
	return cases
}
