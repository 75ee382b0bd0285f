package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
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

// oddValues lists, for each type that has any, sound values and then odd ones. The zero value is always tried too.
func oddValues(ctx context.Context) map[reflect.Type][]any {
	x, y := NormalMatrix(6, 2, 1), CyclingClasses(6, 2)
	layers := []Layer{Dense{Units: 3, Activation: Tanh{}}, Dense{Units: 2}}
	net, short := Must(New(2, layers...)), Training{Epochs: 2}
	trainer := Must(NewTrainer(net.Clone(), short))
	var network, checkpoint bytes.Buffer
	_, _ = net.Save(&network), trainer.Save(&checkpoint)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	seed := func(e *Experiment, seed uint64) { e.Seed = seed }
	return map[reflect.Type][]any{
		reflect.TypeFor[int]():             {2, 1, 6, -1, math.MaxInt, math.MinInt},
		reflect.TypeFor[int64]():           {int64(1), int64(-1), int64(math.MaxInt64)},
		reflect.TypeFor[bool]():            {true},
		reflect.TypeFor[float64]():         {0.25, 1.0, -1.0, 1e300, 1e-300, math.MaxFloat64, math.Inf(1), math.NaN()},
		reflect.TypeFor[string]():          {"a", "b", "\x00\xff"},
		reflect.TypeFor[context.Context](): {ctx, cancelled},
		reflect.TypeFor[io.Writer]():       {io.Discard, (*bytes.Buffer)(nil)},
		reflect.TypeFor[io.Reader]():       {&network, &checkpoint, strings.NewReader("backprop"), (*bytes.Buffer)(nil)},
		reflect.TypeFor[any]():             {halfWriter{}, 1, (*halfWriter)(nil), func() {}},
		reflect.TypeFor[mat.Matrix](): {
			y, x, x.T(), x.ColView(0), x.Slice(0, 1, 0, 2), withFirst(x, 1e308), withFirst(x, math.NaN()), mat.NewDiagDense(20000, nil),
			&mat.Dense{}, (*mat.Dense)(nil), (*mat.VecDense)(nil), &mat.SymDense{}, mat.Transpose{}, mat.TransposeVec{}, (&mat.Dense{}).T(),
		},
		reflect.TypeFor[*mat.Dense](): {&mat.Dense{}, mat.NewDense(6, 2, nil), mat.NewDense(1, 1, nil)},
		reflect.TypeFor[*Network]():   {net, &Network{}, Must(New(2, Dropout{})), Must(New(2, BatchNorm{Activation: Softmax{}}))},
		reflect.TypeFor[*Trainer]():   {trainer, &Trainer{}},
		reflect.TypeFor[*Objective](): {&Objective{}},
		reflect.TypeFor[[]Layer]():    {layers},
		reflect.TypeFor[[]Fold]():     {Must(Splitter{}.Folds(6, 2)), Must(Splitter{InOrder: true}.LeaveOneOut(7))},
		reflect.TypeFor[Setting]():    {Vary("seed", seed, 1, 2), Vary("none", seed), Vary("nil", nil, 1)},
		reflect.TypeFor[Schedule]():   {CosineSchedule(0), StepSchedule(1, 1e300)},
		reflect.TypeFor[Training]():   {short},
		reflect.TypeFor[Validation](): {Validation{X: x, Y: y}},
		reflect.TypeFor[Experiment](): {Experiment{X: x, Y: y, Layers: layers, Training: short}},
		reflect.TypeFor[Scaling]():    {Must(FitScaling(x, ZScoreScaler{}))},
		reflect.TypeFor[Layer]():      {layers[1], Dropout{}, BatchNorm{}, Rescale{}, (*Dense)(nil)},
		reflect.TypeFor[Activation](): {Sigmoid{}, LeakyReLU{}, Softmax{}, Sign{}, (*Tanh)(nil)},
		reflect.TypeFor[Loss]():       {MAE{}, Huber{}, CrossEntropy{}, NegativeLogLikelihood{}, (*MSE)(nil)},
		reflect.TypeFor[Scaler]():     {ZScoreScaler{}, MinMaxScaler{}, RobustScaler{}, (*RobustScaler)(nil)},

		reflect.TypeFor[Initializer](): {Uniform{}, Normal{}, NguyenWidrow{}, (*He)(nil)},
		reflect.TypeFor[Optimizer]():   {SGD{}, Momentum{}, Adam{}, LevenbergMarquardt{}, LBFGS{}, Rprop{}, Genetic{}, Annealing{}, (*SGD)(nil)},
	}
}

// drawOdd makes a value that is sound, zero or odd, with now and then an odd field or element.
func drawOdd(r *rand.Rand, known map[reflect.Type][]any, of reflect.Type) reflect.Value {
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
	}
	if v.Kind() == reflect.Struct && v.Type().PkgPath() == reflect.TypeFor[Dense]().PkgPath() {
		for field, value := range v.Fields() {
			if field.IsExported() && r.IntN(v.NumField()+1) == 0 {
				value.Set(drawOdd(r, known, field.Type))
			}
		}
	}
	return v
}

func TestRandomArgumentsNeverCauseAPanic(t *testing.T) {
	defer WantNoGoroutineLeft(t, runtime.NumGoroutine())
	calls := []any{
		func(m mat.Matrix, rows []int) error { return ErrorOf(TakeRows(m, rows)) }, // it copies NaN as it is
		New, NewTrainer, LoadNetwork, LoadTrainer, FitScaling, OneHot[float64], FromOneHot[int],
		ScoreRegression, ScoreLabels[float64], ScoreProbabilities[int], PrintProgress, LogProgress,
	}
	for _, receiver := range []any{
		&Network{}, &Trainer{}, &Objective{}, Experiment{}, Splitter{}, Fold{}, Scaling{}, ZScoreScaler{}, MinMaxScaler{}, RobustScaler{},
		Result{}, StopNone, Scores{}, ClassificationScores{}, CrossValidation{}, Starts{}, Search{}, Candidate{}, Diagnosis{}, Importance{}, Response{},
		SGD{}, Momentum{}, Adam{}, LevenbergMarquardt{}, LBFGS{}, Rprop{}, Genetic{}, Annealing{},
	} {
		for method := range reflect.TypeOf(receiver).Methods() {
			calls = append(calls, method.Func.Interface())
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		known := oddValues(t.Context())
		for _, call := range calls {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond) // the epochs may be endless
			known[reflect.TypeFor[context.Context]()][0] = ctx
			f := reflect.ValueOf(call)
			var args []reflect.Value
			for of := range f.Type().Ins() {
				args = append(args, drawOdd(r, known, of))
			}
			invoke := f.Call
			if f.Type().IsVariadic() {
				invoke = f.CallSlice
			}
			results := invoke(args)
			if cancel(); len(results) == 0 {
				continue
			}
			last := results[len(results)-1]
			if last.Type() == reflect.TypeFor[error]() && last.IsNil() && HasNaN(results[0]) {
				t.Fatalf("%v gave NaN and no error: %v", f.Type(), results[0])
			}
			if s, ok := results[0].Interface().(fmt.Stringer); ok {
				_ = s.String()
			}
		}
	})
}
