package e2e

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/mat"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// A brokenTanh calls fail on its nth call, on whichever goroutine that is.
type brokenTanh struct {
	Tanh
	callsLeft *atomic.Int32
	fail      func()
}

func (b brokenTanh) Forward(y, z *mat.Dense) {
	if b.callsLeft.Add(-1) == 0 {
		b.fail()
	}
	b.Tanh.Forward(y, z)
}

func TestPanicsAndGoexitInUsersCodeReachTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer WantNoGoroutineLeft(t, runtime.NumGoroutine())
	x, y := NormalMatrix(6000, 8, 1), NormalMatrix(6000, 1, 2)
	table := Must(TableFromMatrix(x, strings.Split("abcdefgh", "")))
	train := func(o Optimizer) func([]Layer) error {
		return func(layers []Layer) error {
			return ErrorOf(Must(New(8, layers...)).Train(t.Context(), x, y, Training{Optimizer: o, Epochs: 9}))
		}
	}
	calls := map[string]func(layers []Layer) error{
		"Predict":            func(layers []Layer) error { return ErrorOf(Must(New(8, layers...)).Predict(x)) },
		"Adam":               train(Adam{}),
		"LevenbergMarquardt": train(LevenbergMarquardt{}),
		"CrossValidate": func(layers []Layer) error {
			return ErrorOf(
				Experiment{X: x, Y: y, Layers: layers, Training: Training{Epochs: 9}}.CrossValidate(t.Context()),
			)
		},
		"FitRegressor": func(layers []Layer) error {
			options := FitOptions{Layers: layers[:1], Progress: func(float64) {}}
			return ErrorOf(FitRegressor(t.Context(), table, []string{"h"}, options))
		},
	}
	for name, call := range calls {
		for _, nth := range []int32{1, 2, 3, 5, 7} {
			for how, fail := range map[string]func(){"panic": func() { panic("broken") }, "Goexit": runtime.Goexit} {
				broken := brokenTanh{callsLeft: new(atomic.Int32), fail: fail}
				broken.callsLeft.Store(nth)
				var stack []byte
				returned, recovered := OutcomeOf(func() {
					defer func() { stack = debug.Stack() }()
					_ = call([]Layer{Dense{Units: 32, Activation: broken}, Dense{Units: 1}})
				})
				shown := fmt.Sprint(recovered, string(stack))
				traced := strings.HasPrefix(shown, "broken") && strings.Contains(shown, "brokenTanh.Forward")
				if returned || how == "panic" && !traced || how == "Goexit" && recovered != nil {
					t.Errorf("%s with a %s in call %d: returned %v, recovered %v", name, how, nth, returned, recovered)
				}
			}
		}
	}
}
