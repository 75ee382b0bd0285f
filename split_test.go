package backprop

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/rowset"

	. "github.com/backprop/backprop/internal/testutil"
)

// skewedLabels returns n labels of up to the given number of kinds, some rare.
func skewedLabels(rng *rand.Rand, n, kinds int) []string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = strconv.Itoa(rng.IntN(1 + rng.IntN(kinds)))
	}
	return labels
}

func labelCounts(labels []string, rows []int) map[string]int {
	counts := map[string]int{}
	for _, row := range rows {
		counts[labels[row]]++
	}
	return counts
}

func checkRowPartition(t *testing.T, rows int, parts ...[]int) {
	t.Helper()
	all := slices.Sorted(slices.Values(slices.Concat(parts...)))
	if !slices.Equal(all, rowset.All(rows)) ||
		slices.ContainsFunc(parts, func(p []int) bool { return len(p) == 0 || !slices.IsSorted(p) }) {
		t.Fatalf("%v are not ascending, non-empty parts of %d rows", parts, rows)
	}
}

// checkSplitterKind checks that no part cuts a group, and that each has its
// share of every stratum to within slack rows.
func checkSplitterKind(t *testing.T, s Splitter, rows int, slack float64, parts ...[]int) {
	t.Helper()
	labels := slices.Concat(s.Strata, s.Groups)
	if labels == nil {
		return
	}
	totals := labelCounts(labels, rowset.All(rows))
	for _, part := range parts {
		counts := labelCounts(labels, part)
		for label, total := range totals {
			share := float64(total*len(part)) / float64(rows)
			if n := counts[label]; s.Groups != nil && n != 0 && n != total ||
				s.Strata != nil && math.Abs(float64(n)-share) >= slack {
				t.Fatalf("%+v: part %v has %d of the %d rows of %q", s, part, n, total, label)
			}
		}
	}
}

func TestSplitterProperties(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for seed := range uint64(100) {
		rows, k := 40+rng.IntN(100), 2+rng.IntN(5)
		validation, test := 0.05+0.3*rng.Float64(), 0.05+0.3*rng.Float64()
		for _, s := range []Splitter{{}, {Strata: skewedLabels(rng, rows, 8)}, {Groups: skewedLabels(rng, rows, 40)}} {
			s.Seed = seed
			split, err := s.Split(rows, validation, test)
			if err != nil {
				t.Fatal(err)
			}
			checkRowPartition(t, rows, split.Train, split.Validation, split.Test)
			checkSplitterKind(t, s, rows, 2, split.Train, split.Validation, split.Test)
			slack, spread := 0.5, 1
			if s.Groups != nil {
				slack, spread = 5, 6
			} else if s.Strata != nil && len(labelCounts(s.Strata, split.Train)) != len(rowset.ByLabel(s.Strata)) {
				t.Fatalf("%+v: a label has no training row", s)
			}
			if math.Abs(float64(len(split.Test))-test*float64(rows)) > slack ||
				math.Abs(float64(len(split.Validation))-validation*float64(rows)) > slack {
				t.Fatalf("%+v: %v and %v of %d rows gave %v", s, validation, test, rows, split)
			}

			folds, err := s.Folds(rows, k)
			if err != nil || len(folds) != k {
				t.Fatal(folds, err)
			}
			var tests [][]int
			var sizes []int
			for _, fold := range folds {
				checkRowPartition(t, rows, fold.Train(), fold.Test())
				tests, sizes = append(tests, fold.Test()), append(sizes, len(fold.Test()))
			}
			checkRowPartition(t, rows, tests...)
			checkSplitterKind(t, s, rows, 2, tests...)
			if slices.Max(sizes)-slices.Min(sizes) > spread {
				t.Fatalf("%+v: folds of %v rows", s, sizes)
			}
		}
	}
}

func TestSplitterFollowsSeed(t *testing.T) {
	labels := skewedLabels(rand.New(rand.NewPCG(0, 0)), 100, 12)
	for _, s := range []Splitter{{}, {Strata: labels}, {Groups: labels}} {
		draw := func(seed uint64) [2]any {
			s.Seed = seed
			split, _ := s.Split(100, 0.2, 0.2)
			folds, _ := s.Folds(100, 3)
			return [2]any{split, folds}
		}
		first, again, other := draw(1), draw(1), draw(2)
		for i := range first {
			if !reflect.DeepEqual(first[i], again[i]) || reflect.DeepEqual(first[i], other[i]) {
				t.Errorf("seeds 1, 1 and 2 gave %v, %v and %v", first[i], again[i], other[i])
			}
		}
	}
}

func TestSplitterFavoursNoRow(t *testing.T) {
	labels := strings.Split("aaabbbcccddd", "")
	for _, s := range []Splitter{{}, {Strata: labels}, {Groups: labels}} {
		held := make([]int, 12)
		for s.Seed = range uint64(2000) {
			split, _ := s.Split(12, 0, 0.25)
			for _, row := range split.Test {
				held[row]++
			}
		}
		if slices.Min(held) < 420 || slices.Max(held) > 580 { // 500 ± 4 deviations
			t.Errorf("%+v held rows out %v times", s, held)
		}
	}
}

func TestSplitterKeepsRareAndLargeLabelsForTraining(t *testing.T) {
	for seed := range uint64(20) {
		split, err := Splitter{Strata: strings.Split("abcdeeeeee", ""), Seed: seed}.Split(10, 0.2, 0.3)
		if err != nil || len(split.Train) != 5 || !slices.Equal(split.Train[:4], []int{0, 1, 2, 3}) {
			t.Errorf("rare classes: got %v, %v", split, err)
		}
		split, err = Splitter{Groups: strings.Split("aabbbccccccccccc", ""), Seed: seed}.Split(16, 0.01, 0.01)
		if err != nil || len(split.Train) != 11 || len(split.Validation) != 3 || len(split.Test) != 2 {
			t.Errorf("large group: got %v, %v", split, err)
		}
		split, err = Splitter{Groups: strings.Split("aabbcc", ""), Seed: seed}.Split(6, 0.1, 0.7)
		if err != nil {
			t.Fatal(err)
		}
		checkRowPartition(t, 6, split.Train, split.Validation, split.Test)
	}
}

func TestSplitterExactFolds(t *testing.T) {
	show := func(folds []Fold, err error) (text string) {
		for _, fold := range folds {
			text += fmt.Sprint(fold.Train(), fold.Test(), ";")
		}
		return fmt.Sprint(text, err)
	}
	for want, got := range map[string]string{
		"[1 2] [0];[0 2] [1];[0 1] [2];<nil>":          show(Splitter{Seed: 5}.LeaveOneOut(3)),
		"[1] [0 2];[0 2] [1];<nil>":                    show(Splitter{Groups: []string{"b", "", "b"}}.LeaveOneOut(3)),
		"[0] [1];[0 1] [2];<nil>":                      show(Splitter{InOrder: true}.LeaveOneOut(3)),
		"[0 1 2 3] [4 5];[0 1 2 3 4 5] [6 7];<nil>":    show(Splitter{InOrder: true}.Folds(8, 2)),
		"{[0 1 2 3 4] [5 6] [7 8 9]} <nil>":            fmt.Sprint(Splitter{InOrder: true}.Split(10, 0.2, 0.3)),
		"{[0 1 2 3 4 5 6 7 8] [] [9]} <nil>":           fmt.Sprint(Splitter{InOrder: true}.Split(10, 0, 1e-9)),
		"{[0 1 2 3 4 5 6 7 8 9 10 11 12] [] []} <nil>": fmt.Sprint(Splitter{}.Split(13, 0, 0)),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLeaveOneOutMemoryIsLinear(t *testing.T) {
	const rows = 20000
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	folds, err := Splitter{}.LeaveOneOut(rows)
	runtime.ReadMemStats(&after)
	if perRow := (after.TotalAlloc - before.TotalAlloc) / rows; err != nil || len(folds) != rows || perRow > 1000 {
		t.Errorf("%d folds, %d bytes a row, error %v", len(folds), perRow, err)
	}
}

func TestTakeRows(t *testing.T) {
	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	got, err := TakeRows(m.T(), []int{2, 0, 2})
	if want := mat.NewDense(3, 2, []float64{3, 6, 1, 4, 3, 6}); err != nil || !mat.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSplitterRefusals(t *testing.T) {
	ab := []string{"a", "b"}
	WantErrors(t, map[string]error{
		"split 0 rows":               lastError(Splitter{}.Split(0, 0, 0)),
		"a number from 1":            lastError(Splitter{}.Folds(math.MaxInt, 2)),
		"only one":                   lastError(Splitter{Strata: ab, Groups: ab}.LeaveOneOut(2)),
		"set only":                   lastError(Splitter{Groups: ab, InOrder: true}.LeaveOneOut(2)),
		"Strata has 2 labels for 3":  lastError(Splitter{Strata: ab}.Folds(3, 2)),
		"Groups has 0 labels for 3":  lastError(Splitter{Groups: []string{}}.Folds(3, 2)),
		"15 of the rows":             lastError(Splitter{}.Split(100, 15, 15)),
		"NaN for testing":            lastError(Splitter{}.Split(100, 0, math.NaN())),
		"none to train on":           lastError(Splitter{}.Split(2, 0.1, 0.1)),
		"2 distinct labels":          lastError(Splitter{Strata: ab}.Split(2, 0, 0.5)),
		"2 groups are too few for 3": lastError(Splitter{Groups: append(ab, ab...)}.Split(4, 0.2, 0.2)),
		"too few for 3 folds":        lastError(Splitter{Groups: append(ab, ab...)}.Folds(4, 3)),
		"at least 2 folds":           lastError(Splitter{}.Folds(9, 1)),
		"9 rows are too few":         lastError(Splitter{}.Folds(9, 10)),
		"too few for 9 folds":        lastError(Splitter{InOrder: true}.Folds(9, 9)),
		"only row or group":          lastError(Splitter{}.LeaveOneOut(1)),
		"matrix is nil":              lastError(TakeRows(nil, []int{0})),
		"no rows to take":            lastError(TakeRows(oneColumn(1), nil)),
		"take row 1":                 lastError(TakeRows(oneColumn(1), []int{1})),
		"take row -1":                lastError(TakeRows(oneColumn(1), []int{-1})),
	})
}

func BenchmarkSplitter(b *testing.B) {
	for _, rows := range []int{150, 1_000_000} {
		rng := rand.New(rand.NewPCG(0, 0))
		for name, s := range map[string]Splitter{
			"random": {}, "strata": {Strata: skewedLabels(rng, rows, 5)},
			"groups": {Groups: skewedLabels(rng, rows, rows/5)},
		} {
			b.Run(fmt.Sprintf("Split/%s/%d", name, rows), func(b *testing.B) {
				for b.Loop() {
					_, _ = s.Split(rows, 0.15, 0.15)
				}
			})
			b.Run(fmt.Sprintf("Folds/%s/%d", name, rows), func(b *testing.B) {
				for b.Loop() {
					_, _ = s.Folds(rows, 5)
				}
			})
		}
	}
}
