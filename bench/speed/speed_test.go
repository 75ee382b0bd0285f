package main

import (
	"math"
	"reflect"
	"slices"
	"testing"
)

// Every kind of workload passes its own check through the public API.
func TestOursPassesTheChecks(t *testing.T) {
	for _, w := range randomWorkloads(30, 1) {
		w.Shape, w.Rows, w.Batch = []int{3, 5, 2}, min(w.Rows, 40), min(w.Batch, 7)
		if w.Task == "train" {
			w.Rate = w.stableRate()
		}
		*float32Too = true
		for _, precision := range precisionsFor(w) {
			f := goContenders("backprop", newProblem(w), precision, ourTrial, []int{1}, 0)
			f.round(false)
			if f.fastest().Seconds <= 0 {
				t.Errorf("%v in float%d: %v", w, precision, f.failures())
			}
		}
	}
}

func TestCheckRejects(t *testing.T) {
	for _, task := range []string{"train", "lm", "predict"} {
		p := newProblem(workload{Task: task, Shape: []int{3, 5, 2}, Act: "tanh", Loss: "ce", Rows: 10})
		for _, change := range []float64{1e-8, math.NaN()} {
			outputs := slices.Clone(p.expected.RawMatrix().Data)
			outputs[0] += change
			outputs[1] += change
			if p.check(outputs, 64) == nil {
				t.Errorf("%s: the starting outputs plus %g passed", task, change)
			}
		}
	}
}

func TestRandomWorkloadsCoverEveryKind(t *testing.T) {
	all := randomWorkloads(30, 7)
	if !reflect.DeepEqual(all, randomWorkloads(30, 7)) {
		t.Error("one seed gave two draws")
	}
	seen := map[string]bool{}
	for _, w := range all {
		seen[w.Task], seen[w.Act], seen[w.Opt], seen[w.layout] = true, true, true, true
		small := w.Task == "lm" && len(w.Shape) == 3 && w.Shape[0] <= 3 && w.outputs() == 1
		seen["small lm"] = seen["small lm"] || small
	}
	for _, kind := range []string{
		"train", "lm", "predict", "sigmoid", "tanh", "relu", "leaky", "selu", "silu",
		"sgd", "momentum", "adam", "strided", "transposed", "small lm",
	} {
		if !seen[kind] {
			t.Errorf("no workload has %s", kind)
		}
	}
}

func TestLaterRoundsTimeOnlyTheNear(t *testing.T) {
	var timed []string
	enter := func(name string, threads int, times ...float64) *contender {
		return &contender{result{Name: name, Threads: threads}, func(float64) (timing, error) {
			timed = append(timed, name)
			seconds := times[0]
			times = times[1:]
			return timing{Seconds: seconds}, nil
		}}
	}
	f := field{enter("a", 1, 10, 12), enter("b", 1, 20), enter("slow", 1, 50), enter("b", 2, 19, 9),
		enter("slow", 2)}
	f.round(false)
	f.round(false)
	if want := []string{"a", "b", "slow", "b", "a", "b"}; !slices.Equal(timed, want) {
		t.Errorf("timed %v, want %v", timed, want)
	}
	if best := f.fastest(); best.Name != "b" || best.Seconds != 9 || f[0].Seconds != 10 {
		t.Errorf("fastest is %v and a's best is %v, want b at 9 and 10", best, f[0].Seconds)
	}
}

func TestMarkdown(t *testing.T) {
	// 1,000 rows through 10×10 weights are 200,000 operations: 1 µs on two cores of 100 GFLOP/s.
	w := workload{name: "w", Task: "gemm", Shape: []int{10, 10}, Rows: 1000}
	took := func(seconds float64) result { return result{"P", 1, timing{Seconds: seconds}} }
	got := markdown([]row{{workload: w, ours: took(2e-6), peer: took(4e-6)},
		{workload: w, ours: took(1e-6), peer: took(8e-6)}}, 100)
	want := `| Workload | Job | Ours | Threads | Fastest peer | Its time | Ratio | Share of FMA peak |
| --- | --- | --- | --- | --- | --- | --- | --- |
| w | gemm 10-10, rows 1000 | 2 µs | 1 | P | 4 µs | 2.00× | 50% |
| w | gemm 10-10, rows 1000 | 1 µs | 1 | P | 8 µs | 8.00× | 100% |

Geometric mean of 2 ratios: 4.00×. Lowest: 2.00×.
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
