package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// withFirst returns a copy of m that begins with v.
func withFirst(m *mat.Dense, v float64) *mat.Dense {
	m = mat.DenseCopyOf(m)
	m.Set(0, 0, v)
	return m
}

// A valuesByType lists a sound value and then odd ones. The zero value is always tried too.
type valuesByType map[reflect.Type][]any

func add[T any](known valuesByType, values ...T) {
	for _, v := range values {
		known[reflect.TypeFor[T]()] = append(known[reflect.TypeFor[T]()], v)
	}
}

// oddTableValues are those that no call changes, so that they are made only once.
func oddTableValues(t *testing.T) valuesByType {
	const text = "a,b,c,d\n1,x,3,2024-01-05\n2,y,,2024-02-05\n4,x,1,\n" +
		"3,y,9,2024-01-09\n5,x,2,2024-03-01\n7,y,0,2024-01-01\n"
	csv := func(text string) *Table { return Must(ReadCSV(strings.NewReader(text))) }
	table := csv(text)
	wild := FloatColumn("c", []float64{1e308, -1e308, 5e-324, 0, math.NaN(), 1})
	known := valuesByType{}
	add(known, table, table.Rows([]int{0}), table.Rows(nil), table.Rows([]int{-1}), &Table{},
		Must(table.With(wild)), csv("a,b,c,d\nx,1,y,2\n"), csv("a,b,c,d\n,,,\n,,1,\n"))
	apart := briefFit()
	apart.PerTarget, apart.Bounds = true, map[string][2]float64{"a": {0, 9}}
	apart.Ignore = []string{"d"} // so that it can be exported in float32
	reg := Must(FitRegressor(t.Context(), table, []string{"a"}, briefFit()))
	add(known, reg, &Regressor{},
		Must(FitRegressor(t.Context(), table, []string{"a"}, FitOptions{})),
		Must(FitRegressor(t.Context(), table, []string{"a", "c"}, apart)))
	clf := Must(FitClassifier(t.Context(), table, "b", briefFit()))
	add(known, clf, &Classifier{}, Must(clf.WithCosts(map[string]float64{"x": 5})))
	net, onnx := tanhNet(t, 3), new(bytes.Buffer)
	NoError(t, net.WriteONNX(onnx))
	add(known, SavedBytes(t, net), SavedBytes(t, Must(NewTrainer(net, Training{}))), SavedBytes(t, clf),
		SavedBytes(t, Ensemble{Networks: []*Network{net}}), SavedBytes(t, reg), onnx.Bytes(),
		[]byte("backprop"), []byte("a,b\n1,\""), []byte("a;b\n1,5;x\n2;\nTotal;3\n"), []byte(text))
	add(known, Aim{Value: 3}, Aim{Output: "x", Value: math.Inf(1)}, Aim{Output: "a", Value: math.Inf(-1)})
	add(known, map[string]any{"a": 1, "b": "x", "c": 2.5, "d": "2024-01-05"},
		map[string]any{"a": nil, "b": 1, "c": "\xff", "d": time.Time{}},
		map[string]any{"c": math.Inf(1)}, map[string]any{"b": "new"}, map[string]any{"d": []int{1}})
	add(known, [][]string{{"a", "c"}, {"1", "2"}, {"3", ""}}, [][]string{{"a"}, nil, {"1", "2", "\xff"}})
	add(known, time.Date(2024, 1, 5, 0, 0, 0, 0, time.UTC), time.Unix(math.MaxInt64, 0), time.Unix(-1<<40, 1))
	add(
		known,
		wild,
		StringColumn("a", []string{"", "\xff"}),
		TimeColumn("d", make([]time.Time, 6)),
		FloatColumn("", nil),
	)
	add(known, briefFit())
	add(known, []string{"a"}, []string{"a", "c"}, []string{"b", "b"}, []string{"d"}, []string{""})
	return known
}

// addOddValues adds those that a call may change.
func addOddValues(known valuesByType) {
	x, y := NormalMatrix(6, 2, 1), CyclingClasses(6, 2)
	layers := []Layer{Dense{Units: 3, Activation: Tanh{}}, Dense{Units: 2}}
	embedding := Embedding{Lookups: []Lookup{{Width: 2, Levels: 3}, {Input: 1, Width: 1, Knots: []float64{0, 1}}}}
	net, short := Must(New(2, layers...)), Training{Epochs: 2}
	trainer := Must(NewTrainer(net.Clone(), short))
	seed := func(e *Experiment, seed uint64) { e.Seed = seed }
	table := known[reflect.TypeFor[*Table]()][0].(*Table)

	add(known, 2, 1, 6, -1, math.MaxInt, math.MinInt)
	add[int64](known, 1, -1, math.MaxInt64)
	add(known, ',', ' ', '"', '\n', -1, '、')
	add(known, true)
	add(known, 0.25, 1, -1, 1e300, 1e-300, math.MaxFloat64, math.Inf(1), math.NaN())
	add[float32](known, 0.25, math.MaxFloat32, float32(math.NaN()))
	add(known, "a", "b", "c", "d", "x", "F", "\x00\xff")
	add[io.Writer](known, io.Discard, (*bytes.Buffer)(nil), halfWriter{})
	add[any](known, halfWriter{}, 1, (*halfWriter)(nil), func() {})
	add[mat.Matrix](known, y, x, x.T(), x.ColView(0), x.Slice(0, 1, 0, 2), mat.NewDiagDense(20000, nil),
		withFirst(x, 1e308), withFirst(x, math.NaN()), &mat.Dense{}, (*mat.Dense)(nil), (*mat.VecDense)(nil),
		&mat.SymDense{}, mat.Transpose{}, mat.TransposeVec{}, (&mat.Dense{}).T())
	add(known, &mat.Dense{}, mat.NewDense(6, 2, nil), mat.NewDense(1, 1, nil))
	add(known, net, &Network{}, Must(New(2, Dropout{})), Must(New(2, BatchNorm{Activation: Softmax{}})),
		Must(New(2, embedding, LayerNorm{}, RadialBasis{Units: 2, Degree: 2}, layers[1])))
	add(known, Must(net.Float32()), &Float32Network{})
	add(known, Ensemble{Networks: []*Network{net, net.Clone()}})
	add(known, trainer, &Trainer{})
	add(known, &Objective{})
	add(known, layers)
	add(known, Must(Splitter{}.Folds(6, 2)), Must(Splitter{InOrder: true}.LeaveOneOut(7)))
	add(known, Vary("seed", seed, 1, 2), Vary("none", seed), Vary("nil", nil, 1))
	add(known, CosineSchedule(0), StepSchedule(1, 1e300))
	add(known, short)
	add(known, Validation{X: x, Y: y})
	add(known, Experiment{X: x, Y: y, Layers: layers, Training: short},
		Experiment{Table: table, Targets: []string{"a"}, Options: briefFit()})
	add(known, Must(FitScaling(x, ZScoreScaler{})))
	add[Layer](known, layers[1], Dropout{}, BatchNorm{}, Rescale{}, (*Dense)(nil),
		LayerNorm{}, RadialBasis{Units: 2}, embedding)
	add(known, embedding)
	add(known, embedding.Lookups...)
	add(known, Must(FitComponents(x, 2)))
	add(known, []float64{0.25, 0.75}, []float64{1}, []float64{1e308, -1e308}, []float64{0, math.NaN()})
	add[Activation](known, Sigmoid{}, LeakyReLU{}, Softmax{}, Sign{}, ELU{}, GELU{}, (*Tanh)(nil))
	add[Loss](known, MAE{}, Huber{}, CrossEntropy{}, NegativeLogLikelihood{}, (*MSE)(nil))
	add[Scaler](known, ZScoreScaler{}, MinMaxScaler{}, RobustScaler{}, (*RobustScaler)(nil))
	add[Initializer](known, Uniform{}, Normal{}, NguyenWidrow{}, (*He)(nil))
	add[Optimizer](known, SGD{}, Momentum{}, Adam{}, LevenbergMarquardt{}, LBFGS{}, Rprop{}, Genetic{},
		Annealing{}, (*SGD)(nil))
}

// An impatientContext cancels itself once it has been asked often enough. That
// ends a call of endless epochs at the same point on a fast machine and a slow one.
type impatientContext struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int32
}

func cancelledAfter(parent context.Context, questions int32) *impatientContext {
	c := &impatientContext{}
	c.Context, c.cancel = context.WithCancel(parent)
	c.left.Store(questions)
	return c
}

func (c *impatientContext) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// drawOdd makes a value that is sound, zero or odd, with now and then an odd field or element.
func drawOdd(r *rand.Rand, known valuesByType, of reflect.Type) reflect.Value {
	v, values := reflect.New(of).Elem(), known[of]
	switch {
	case r.IntN(8) == 0:
		return v
	case values != nil:
		chosen := reflect.ValueOf(values[r.IntN(2)*r.IntN(len(values))])
		v = reflect.New(chosen.Type()).Elem()
		v.Set(chosen)
	case of.Kind() == reflect.Slice:
		v = reflect.MakeSlice(of, 0, 0)
		for range []int{0, 1, 2, 2, 6}[r.IntN(5)] {
			v = reflect.Append(v, drawOdd(r, known, of.Elem()))
		}
	case of.Kind() == reflect.Array:
		for i := range of.Len() {
			v.Index(i).Set(drawOdd(r, known, of.Elem()))
		}
	case of.Kind() == reflect.Map:
		v = reflect.MakeMap(of)
		for range 1 + r.IntN(2) {
			v.SetMapIndex(drawOdd(r, known, of.Key()), drawOdd(r, known, of.Elem()))
		}
	}
	if v.Kind() == reflect.Struct && isOurs(v.Type()) {
		for field, value := range v.Fields() {
			if field.IsExported() && r.IntN(v.NumField()+1) == 0 {
				value.Set(drawOdd(r, known, field.Type))
			}
		}
	}
	return v
}

// A sweptRow is a row of the sweep's table.
type sweptRow struct {
	A, C float64
	B    *string
	D    time.Time
}

// callsToSweep returns functions, and then methods with their receivers as first arguments.
func callsToSweep() []any {
	calls := []any{
		New, NewTrainer, Load, LoadNetwork, LoadTrainer, LoadEnsemble, LoadRegressor, LoadClassifier, ReadONNX,
		TakeRows, FitScaling, FitComponents, FitRanges, OneHot[float64], FromOneHot[int], PrintProgress, LogProgress,
		StepSchedule, CosineSchedule, CyclicSchedule, Vary[int],
		ScoreRegression, ScoreLabels[float64], ScoreProbabilities[int],
		FloatColumn, StringColumn, TimeColumn, NewTable, ReadCSV, ReadCSVPieces,
		TableFromMatrix, TableFromRecords, TableFromMaps, TableFromSQL, TableFromStructs[*sweptRow],
		FitRegressor, FitClassifier, NewScorer[map[string]any, *Regressor], NewScorer[sweptRow, *Classifier],
		Dense.Shape, Dropout.Shape, Rescale.Shape, BatchNorm.Shape, LayerNorm.Shape, RadialBasis.Shape, Embedding.Shape,
	}
	for _, receiver := range []any{
		&Network{}, &Float32Network{}, Ensemble{}, &Trainer{}, &Objective{}, &Table{}, &Regressor{}, &Classifier{},
		&Scorer[map[string]any]{}, &Scorer[sweptRow]{},
		Experiment{}, Splitter{}, Fold{}, Scaling{}, Components{}, Ranges{},
		ZScoreScaler{}, MinMaxScaler{}, RobustScaler{},
		Result{}, StopNone, Scores{}, ClassificationScores{}, ClassScores{},
		CrossValidation{}, Starts{}, Search{}, Candidate{},
		Diagnosis{}, Importance{}, Response{}, Novelty{}, Explanation{}, Optimum{}, Trace{},
		SGD{}, Momentum{}, Adam{}, LevenbergMarquardt{}, LBFGS{}, Rprop{}, Genetic{}, Annealing{},
	} {
		for method := range reflect.TypeOf(receiver).Methods() {
			calls = append(calls, method.Func.Interface())
		}
	}
	return calls
}

// nameOf returns a name such as "New" or "Network.Train".
func nameOf(call reflect.Value) string {
	name := runtime.FuncForPC(call.Pointer()).Name()
	_, name, _ = strings.Cut(path.Base(strings.ReplaceAll(name, "[...]", "")), ".")
	return strings.NewReplacer("(*", "", ")", "").Replace(name)
}

// givesNaN matches the calls that are documented to: it stands for what is missing.
var givesNaN = regexp.MustCompile(`^(TakeRows|Table\.Floats|(Regressor|Classifier|Scorer)\.(Derivatives|Outside))$`)

// sweep makes one call with odd arguments, and keeps what it returns as an argument for later ones.
func sweep(t *rapid.T, r *rand.Rand, known valuesByType, f reflect.Value) {
	known[reflect.TypeFor[context.Context]()] = []any{cancelledAfter(t.Context(), 300), cancelledAfter(t.Context(), 0)}
	files := known[reflect.TypeFor[[]byte]()]
	file := bytes.NewReader(files[r.IntN(len(files))].([]byte))
	known[reflect.TypeFor[io.Reader]()] = []any{file, (*bytes.Buffer)(nil)}
	var args []reflect.Value
	for of := range f.Type().Ins() {
		args = append(args, drawOdd(r, known, of))
	}
	invoke := f.Call
	if f.Type().IsVariadic() {
		invoke = f.CallSlice
	}
	results := invoke(args)
	if len(results) == 0 {
		return
	}
	first, last := results[0], results[len(results)-1]
	switch result := first.Interface().(type) {
	case fmt.Stringer:
		_ = result.String()
	case iter.Seq2[*Table, error]:
		result(func(*Table, error) bool { return true })
	}
	if last.Type() != reflect.TypeFor[error]() || !last.IsNil() {
		return
	}
	if HasNaN(first) && !givesNaN.MatchString(nameOf(f)) {
		t.Fatalf("%s gave NaN and no error: %v", nameOf(f), first)
	}
	if made := reflect.Indirect(first); made.Kind() == reflect.Struct && isOurs(made.Type()) {
		known[first.Type()] = append(slices.Clip(known[first.Type()]), first.Interface())
	}
}

func isOurs(t reflect.Type) bool { return t.PkgPath() == reflect.TypeFor[Dense]().PkgPath() }

func TestRandomArgumentsNeverCauseAPanic(t *testing.T) {
	defer WantNoGoroutineLeft(t, runtime.NumGoroutine())
	calls, lasting := callsToSweep(), oddTableValues(t)
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		known := maps.Clone(lasting)
		addOddValues(known)
		for _, call := range calls {
			sweep(t, r, known, reflect.ValueOf(call))
		}
	})
}

func TestTheSweepMissesNoExportedCall(t *testing.T) {
	// A network calls the first kind, on memory that it has sized. Of the others, two would
	// take odd strings for paths, and a nil error panics as those of the standard library do.
	exempt := regexp.MustCompile(`\.(Forward|Backward|Init|Eval|Draw)$|^(SaveFile|ReadONNXFile|DivergenceError.Error)$`)
	var swept []string
	for _, call := range callsToSweep() {
		swept = append(swept, nameOf(reflect.ValueOf(call)))
	}
	declaration := regexp.MustCompile(`(?m)^func (?:\((?:\w+ )?\*?([A-Z]\w*)[^)]*\) )?([A-Z]\w*)`)
	for _, file := range Must(filepath.Glob("*.go")) {
		for _, match := range declaration.FindAllStringSubmatch(string(contentsOf(t, file)), -1) {
			name := strings.TrimPrefix(match[1]+"."+match[2], ".")
			if !strings.HasSuffix(file, "_test.go") && !slices.Contains(swept, name) && !exempt.MatchString(name) {
				t.Errorf("add %s to callsToSweep", name)
			}
		}
	}
}
