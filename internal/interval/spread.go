package interval

import (
	"math"
	"slices"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// A Spread is the relative size of a row's error: the exponential of a sum of terms.
// With none it is 1.
type Spread []Term

// A Term is a function of one column of the encoded row, or of the prediction.
type Term struct {
	Column int // or ofPrediction
	// A number's term is straight between its Effects at the Knots, and flat beyond.
	// A code's has no Knots, but an effect for each code from -1.
	Knots, Effects []float64
}

const ofPrediction = -1

// place returns the effect at or before v, and how far v is on the way to the next.
func (t *Term) place(v float64) (k int, along float64) {
	if t.Knots == nil {
		return int(v) + 1, 0
	}
	next, _ := slices.BinarySearch(t.Knots, v)
	k = min(max(next-1, 0), len(t.Knots)-2)
	along = (v - t.Knots[k]) / (t.Knots[k+1] - t.Knots[k])
	return k, min(max(along, 0), 1)
}

func between(effects []float64, k int, along float64) float64 {
	if along == 0 {
		return effects[k]
	}
	return effects[k] + along*(effects[k+1]-effects[k])
}

func (s Spread) at(row []float64, prediction float64) float64 {
	sum := 0.0
	for i := range s {
		t := &s[i]
		v := prediction
		if t.Column != ofPrediction {
			v = row[t.Column]
		}
		k, along := t.place(v)
		sum += between(t.Effects, k, along)
	}
	return math.Exp(sum)
}

func (s Spread) describe(row, prediction *formula.Value) *formula.Value {
	terms := []*formula.Value{formula.NewConstant(0)}
	for _, t := range s {
		v := prediction
		if t.Column != ofPrediction {
			v = row.Pick(t.Column)
		}
		if t.Knots == nil {
			terms = append(terms, v.By(formula.Add, 1).Rows(1, [][]float64{t.Effects}))
		} else {
			terms = append(terms, v.Interpolate(1, [][]float64{t.Knots}, [][]float64{t.Effects}))
		}
	}
	return formula.NewJoin(terms...).Sum().Apply(formula.Exp, 0)
}

func (s Spread) fits(layout rowset.Layout) bool {
	for _, t := range s {
		code := t.Column - layout.Numbers()
		switch {
		case t.Column < ofPrediction, t.Column >= layout.Width(), !kernel.Finite(t.Effects), !kernel.Finite(t.Knots):
			return false
		case code >= 0:
			if t.Knots != nil || len(t.Effects) != layout.Levels[code]+1 {
				return false
			}
		case len(t.Knots) < 2, len(t.Effects) != len(t.Knots), !rising(t.Knots):
			return false
		}
	}
	return true
}

func rising(knots []float64) bool {
	return slices.IsSorted(knots) && len(slices.Compact(slices.Clone(knots))) == len(knots)
}
