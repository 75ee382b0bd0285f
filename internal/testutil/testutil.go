// Package testutil holds what the module's tests share. It does not import
// the root package, so that the tests inside that package can use it too.
package testutil

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Must returns v, and panics if there is an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// ErrorOf drops the result before an error.
func ErrorOf[T any](_ T, err error) error { return err }

// NoError ends the test if there is an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError checks that err names the library, and contains each of the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	ok := err != nil && strings.HasPrefix(err.Error(), "backprop: ")
	for _, part := range parts {
		ok = ok && strings.Contains(err.Error(), part)
	}
	if !ok {
		t.Errorf("got error %v, want one with %q", err, parts)
	}
}

// WantErrors is WantError for each error and its key.
func WantErrors(t testing.TB, errs map[string]error) {
	t.Helper()
	for part, err := range errs {
		WantError(t, err, part)
	}
}

// WantNear checks that no number is NaN, or further than tolerance from the one wanted.
func WantNear(t testing.TB, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || floats.HasNaN(got) || floats.HasNaN(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
	if d := floats.Distance(got, want, math.Inf(1)); d > tolerance {
		t.Errorf("%s: off by %.3g, more than %g", what, d, tolerance)
	}
}

// WantNoGoroutineLeft checks that the number of goroutines falls back to what it was before.
func WantNoGoroutineLeft(t testing.TB, before int) {
	t.Helper()
	// One that has said it is done may still be counted.
	for tries := 0; runtime.NumGoroutine() > before; tries++ {
		if tries == 2000 {
			t.Fatalf("there were %d goroutines, and are %d", before, runtime.NumGoroutine())
		}
		time.Sleep(time.Millisecond)
	}
}

// BytesAllocatedBy counts all that is allocated while f runs.
func BytesAllocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// OutcomeOf runs call on a goroutine of its own, which it may end by a panic or by Goexit.
func OutcomeOf(call func()) (returned bool, recovered any) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer func() { recovered = recover() }()
		call()
		returned = true
	}()
	<-ended
	return returned, recovered
}

// SavedBytes returns what a model saves.
func SavedBytes(t testing.TB, model interface{ Save(io.Writer) error }) []byte {
	t.Helper()
	var file bytes.Buffer
	NoError(t, model.Save(&file))
	return file.Bytes()
}

// NumbersOf returns a copy of the numbers in m, row after row.
func NumbersOf(m mat.Matrix) []float64 { return mat.DenseCopyOf(m).RawMatrix().Data }

// NormalMatrix draws from the standard normal distribution.
func NormalMatrix(rows, cols int, seed uint64) *mat.Dense {
	r := rand.New(rand.NewPCG(seed, 7))
	numbers := make([]float64, rows*cols)
	for i := range numbers {
		numbers[i] = r.NormFloat64()
	}
	return mat.NewDense(rows, cols, numbers)
}

// CyclingClasses returns one-hot rows for the classes 0, 1, 2, ... in turn.
func CyclingClasses(rows, classes int) *mat.Dense {
	y := mat.NewDense(rows, classes, nil)
	for i := range rows {
		y.Set(i, i%classes, 1)
	}
	return y
}

// UnderRaceDetector reports whether allocations are not a user's: the detector empties
// pools at random, and turns off some of the compiler's savings.
func UnderRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
