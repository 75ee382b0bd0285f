package metric

import (
	"iter"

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
