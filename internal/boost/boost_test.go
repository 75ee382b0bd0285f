package boost

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/link"
	"github.com/backprop/backprop/internal/rowset"
	. "github.com/backprop/backprop/internal/testutil"
)

func TestAnswerComparesEveryBinWithEveryThreshold(t *testing.T) {
	bins := make([]uint8, 259)
	for i := range bins {
		bins[i] = uint8(i * 37)
	}
	for threshold := range mostThresholds {
		bit := 1 + threshold%7
		leaves := slices.Repeat([]uint8{1}, len(bins))
		answer(leaves, bins, threshold, bit)
		for i, bin := range bins {
			want := uint8(1)
			if int(bin) > threshold {
				want += 1 << bit
			}
			if leaves[i] != want {
				t.Fatalf("bin %d at threshold %d gives leaf %d; want %d", bin, threshold, leaves[i], want)
			}
		}
	}
}

func TestBestSplitAgreesWithTryingEach(t *testing.T) {
	const rows, leaves, penalty = 203, 4, 2
	r := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		f := feature{thresholds: make([]float64, 40), bins: make([]uint8, rows)}
		s := search{rows: make([]packed, rows), leaves: make([]uint8, rows), cells: new([1 << 16]packed)}
		residuals, curvatures := make([]float64, rows), make([]float64, rows)
		for i := range rows {
			f.bins[i], s.leaves[i] = uint8(r.IntN(41)), uint8(r.IntN(leaves))
			residuals[i], curvatures[i] = r.NormFloat64(), r.Float64()
		}
		s.pack(residuals, curvatures, penalty)
		coarseness := r.IntN(3)
		skip := r.IntN(1 << coarseness)
		want, best := 0, 0.0
		for threshold := 1<<coarseness - skip - 1; threshold < 40; threshold += 1 << coarseness {
			var sums, weights [2 * leaves]float64
			for i, leaf := range s.leaves {
				if int(f.bins[i]) > threshold {
					leaf += leaves
				}
				sums[leaf] += residuals[i]
				weights[leaf] += curvatures[i]
			}
			gain := 0.0
			for leaf, sum := range sums {
				gain += sum * sum / (weights[leaf] + penalty)
			}
			if gain > best {
				want, best = threshold, gain
			}
		}
		if got, _ := s.bestSplit(&f, leaves, coarseness, skip); got != want {
			t.Errorf("threshold %d; want %d", got, want)
		}
	}
}

// Effects of variance 1/8 under noise of variance 1 are best shrunk by a penalty of 8.
func TestBestPenaltyIsTheRatioOfVariances(t *testing.T) {
	const levels, rowsEach = 2000, 10
	draws := NormalMatrix(levels, 2, 1)
	for deviation, want := range map[float64]float64{0: 0, math.Sqrt(1.0 / 8): 8, 1: 1} {
		sums := make([]float64, levels)
		for i := range sums {
			sums[i] = rowsEach*deviation*draws.At(i, 0) + math.Sqrt(rowsEach)*draws.At(i, 1)
		}
		got, active := bestPenalty(sums, slices.Repeat([]float64{rowsEach}, levels), 1)
		if got != want || active != (want > 0) {
			t.Errorf("effects of deviation %v: penalty %v, active %v; want %v", deviation, got, active, want)
		}
	}
}

func TestLateNumbersWait(t *testing.T) {
	x := NormalMatrix(300, 2, 1)
	train := Rows{X: rowset.MatrixOf(x), Y: rowset.MatrixOf(mat.DenseCopyOf(x.ColView(0)))}
	settings := Settings{Links: make([]link.Link, 1), Rate: 0.5, Penalty: 3, Depth: 2}
	b := New(NewSurvey(train.X, []bool{true, false}), train, nil, settings)
	for range 12 {
		b.Grow()
	}
	if first := slices.Index(b.Model().Inputs, 0); first != 9*settings.Depth {
		t.Errorf("the late number is first asked about in tree %d; want 9", first/settings.Depth)
	}
}
