package metric

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/stats"
)

// A Rarest is what held-out rows showed about the rarest of their classes.
// The names of its fields are in users' files.
type Rarest struct {
	Class int
	Share float64 // of the rows; 0 if they had fewer than two classes

	// The probabilities of the class that were given to the rows in it and to
	// those outside it. They ascend, and are thinned out if the rows were many.
	Positive, Negative []float64
}

// FindRarest takes each row's class, its predicted probabilities, and any weights.
func FindRarest(actual []int, predicted *mat.Dense, weights []float64) Rarest {
	const mostKept = 4000
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(actual))
	}
	totals := make([]float64, predicted.RawMatrix().Cols)
	for i, class := range actual {
		totals[class] += weights[i]
	}
	rarest, all := floats.MaxIdx(totals), stats.Sum(totals)
	if totals[rarest] == all {
		return Rarest{}
	}
	for class, total := range totals {
		if total > 0 && total <= totals[rarest] {
			rarest = class
		}
	}
	ranks := func(inClass bool) []float64 {
		var values, counts []float64
		for i, class := range actual {
			if inClass == (class == rarest) {
				values, counts = append(values, predicted.At(i, rarest)), append(counts, weights[i]/all)
			}
		}
		return stats.ThinRanks(stats.UnweightedRanks(values, counts), mostKept)
	}
	return Rarest{Class: rarest, Share: totals[rarest] / all, Positive: ranks(true), Negative: ranks(false)}
}

// Valid reports whether FindRarest could have returned r, given so many classes.
func (r Rarest) Valid(classes int) bool {
	valid := func(p []float64) bool { return len(p) > 0 && slices.IsSorted(p) && p[0] >= 0 && p[len(p)-1] < 2 }
	if r.Share == 0 {
		return r.Class == 0
	}
	return r.Share > 0 && r.Share < 1 && r.Class >= 0 && r.Class < classes && valid(r.Positive) && valid(r.Negative)
}

func (r Rarest) ranking() Ranking { return Ranking{Positive: r.Positive, Negative: r.Negative} }

// negativeWeight is how many rows each of Negative stands for, if each of Positive is one.
func (r Rarest) negativeWeight() float64 {
	return (1 - r.Share) / r.Share * float64(len(r.Positive)) / float64(len(r.Negative))
}

// AveragePrecision is that of the class.
func (r Rarest) AveragePrecision() float64 { return r.ranking().AveragePrecision(r.negativeWeight()) }

func (r Rarest) above(threshold float64) Cut {
	count := func(sorted []float64) float64 {
		first, _ := slices.BinarySearch(sorted, math.Nextafter(threshold, 2))
		return float64(len(sorted) - first)
	}
	return Cut{Threshold: threshold, TruePositives: count(r.Positive), FalsePositives: count(r.Negative)}
}

// At scores the rule that predicts the class where its probability is above a threshold.
func (r Rarest) At(threshold float64) (recall, precision, accuracy float64) {
	cut := r.above(threshold)
	recall = cut.TruePositives / float64(len(r.Positive))
	specificity := 1 - cut.FalsePositives/float64(len(r.Negative))
	return recall, cut.precision(r.negativeWeight()), r.Share*recall + (1-r.Share)*specificity
}

// Threshold returns the one that costs least, if missing a row of the class
// costs miss and a false alarm costs alarm. For exact probabilities that is
// alarm/(alarm + miss). Another is taken only if it saves more than three
// standard errors on the held-out rows, so that it does not fit their noise.
func (r Rarest) Threshold(miss, alarm float64) float64 {
	const standardErrors = 3
	best, most := alarm/(alarm+miss), 0.0
	if r.Share == 0 {
		return best
	}
	usual := r.above(best)
	weight, last := r.negativeWeight(), Cut{Threshold: 1}
	for cut := range r.ranking().Cuts() {
		found := last.TruePositives - usual.TruePositives
		alarms := weight * (last.FalsePositives - usual.FalsePositives)
		// The variance is that of the rows seen or, if more, of as many for which either answer is as good.
		seen := math.Abs(found)*miss*miss + math.Abs(alarms)*alarm*alarm
		noise := math.Sqrt(max(seen, math.Abs(found+alarms)*miss*alarm))
		if saved := found*miss - alarms*alarm - standardErrors*noise; saved > most {
			best, most = (last.Threshold+cut.Threshold)/2, saved
		}
		last = cut
	}
	return best
}
