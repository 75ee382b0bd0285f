package metric

import (
	"cmp"
	"iter"
	"slices"

	"github.com/backprop/backprop/internal/stats"
)

// A Ranking is the probabilities of a class that were given to the rows in it
// and to those outside it, each in ascending order.
type Ranking struct{ Positive, Negative []float64 }

// Rank sorts both lists in place.
func Rank(positive, negative []float64) Ranking {
	stats.SortFinite(positive, stats.PivotRounds(positive))
	stats.SortFinite(negative, stats.PivotRounds(negative))
	return Ranking{Positive: positive, Negative: negative}
}

// A Cut counts the rows whose probability is at least Threshold.
type Cut struct{ Threshold, TruePositives, FalsePositives float64 }

// Cuts yields a cut at each distinct probability, from the greatest down.
func (r Ranking) Cuts() iter.Seq[Cut] {
	return func(yield func(Cut) bool) {
		var cut Cut
		for p, n := r.Positive, r.Negative; len(p)+len(n) > 0; {
			cut.Threshold = max(lastOrZero(p), lastOrZero(n))
			for len(p) > 0 && p[len(p)-1] == cut.Threshold {
				p = p[:len(p)-1]
				cut.TruePositives++
			}
			for len(n) > 0 && n[len(n)-1] == cut.Threshold {
				n = n[:len(n)-1]
				cut.FalsePositives++
			}
			if !yield(cut) {
				return
			}
		}
	}
}

func lastOrZero(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return values[len(values)-1]
}

// AveragePrecision is the mean, over the rows in the class, of the precision at
// their own probability. Each row outside the class counts negativeWeight times.
func (r Ranking) AveragePrecision(negativeWeight float64) float64 {
	var sum, found float64
	for cut := range r.Cuts() {
		sum += (cut.TruePositives - found) * cut.precision(negativeWeight)
		found = cut.TruePositives
	}
	return sum / found
}

func (c Cut) precision(negativeWeight float64) float64 {
	return c.TruePositives / cmp.Or(c.TruePositives+negativeWeight*c.FalsePositives, 1)
}

// A Bin is rows that were given about the same probability, in the form of backprop.CalibrationBin.
type Bin struct {
	Rows              int
	Predicted, Actual float64
}

// Bins cuts the rows into at most n bins of about equal size, the least probable first. Ties stay together.
func (r Ranking) Bins(n int) (bins []Bin) {
	rows := len(r.Positive) + len(r.Negative)
	var bin Bin
	var last Cut
	for cut := range r.Cuts() {
		positives := cut.TruePositives - last.TruePositives
		count := positives + cut.FalsePositives - last.FalsePositives
		last = cut
		bin.Rows += int(count)
		bin.Predicted += count * cut.Threshold
		bin.Actual += positives
		done := int(cut.TruePositives + cut.FalsePositives)
		if done*n/rows > (done-bin.Rows)*n/rows { // it reaches the next n-th of the rows
			bin.Predicted /= float64(bin.Rows)
			bin.Actual /= float64(bin.Rows)
			bins = append(bins, bin)
			bin = Bin{}
		}
	}
	slices.Reverse(bins)
	return bins
}

// Uneven reports whether a class with this share of the rows is so rare that
// accuracy says little about it: below 20% of two classes, or 4% of ten.
func Uneven(share float64, classes int) bool { return share*float64(classes) < 0.4 }
