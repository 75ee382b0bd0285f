package features

import (
	"math"
	"slices"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// A Scaling brings a number to about unit size. The names of its fields are in users' files.
type Scaling struct {
	Fill          float64 // stands in for a missing value
	FarFill       float64 // does so where the distance from the training rows is measured
	Center, Scale float64 // z = (v − Center) / Scale
	Low, High     float64 // z is clamped to these, so that a wild value does little harm
	Soft          bool    // and then goes through rowset.SoftLimit
}

// unscaled leaves a number as it is, and makes a missing one 0.
var unscaled = Scaling{Scale: 1, Low: math.Inf(-1), High: math.Inf(1)}

// farthest bounds a number that is not clamped, so that its square is finite even in float32.
const farthest = 1e12

func (s *Scaling) apply(v float64, unlimited bool) float64 {
	if math.IsNaN(v) && unlimited {
		v = s.FarFill
	} else if math.IsNaN(v) {
		v = s.Fill
	}
	z := (v - s.Center) / s.Scale
	if unlimited {
		return min(max(z, -farthest), farthest)
	}
	if z < s.Low {
		z = s.Low
	} else if z > s.High {
		z = s.High
	}
	if s.Soft {
		return rowset.SoftLimit(z)
	}
	return z
}

// slope is the derivative of apply.
func (s *Scaling) slope(v float64) float64 {
	switch z := (v - s.Center) / s.Scale; {
	case z < s.Low || z > s.High:
		return 0
	case s.Soft:
		return rowset.SoftLimitSlope(z) / s.Scale
	}
	return 1 / s.Scale
}

// scaledFormula describes apply for a vector of numbers, each with its own scaling.
func scaledFormula(v *formula.Value, scalings []Scaling) (limited, unlimited *formula.Value) {
	var fills, farFills, centers, scales, lows, highs []float64
	var soft []bool
	for _, s := range scalings {
		fills = append(fills, s.Fill)
		farFills = append(farFills, s.FarFill)
		centers = append(centers, s.Center)
		scales = append(scales, s.Scale)
		lows = append(lows, s.Low)
		highs = append(highs, s.High)
		soft = append(soft, s.Soft)
	}
	scaled := func(fills []float64) *formula.Value {
		return v.Then(formula.Fill{Values: fills}).Combine(formula.Sub, centers).Combine(formula.Div, scales)
	}
	limited = scaled(fills)
	if slices.ContainsFunc(slices.Concat(lows, highs), check.IsFinite) {
		limited = limited.Combine(formula.Max, lows).Combine(formula.Min, highs)
	}
	return SoftFormula(limited, soft), scaled(farFills).By(formula.Max, -farthest).By(formula.Min, farthest)
}

// SoftFormula describes rowset.SoftLimit on those of the numbers z that are soft.
func SoftFormula(z *formula.Value, soft []bool) *formula.Value {
	if !slices.Contains(soft, true) {
		return z
	}
	limited := z.Apply(formula.SoftLimit, rowset.SoftBound)
	if !slices.Contains(soft, false) {
		return limited
	}
	picks := rowset.All(len(soft))
	for j := range picks {
		if soft[j] {
			picks[j] += len(soft)
		}
	}
	return formula.NewJoin(z, limited).Pick(picks...)
}

func (s *Scaling) valid() bool {
	return stats.InvertibleScale(s.Center, s.Scale) && check.IsFinite(s.Fill) && check.IsFinite(s.FarFill) &&
		s.Low <= s.High
}

// clampBeyond makes s clamp the values that lie more than so many spans outside lo to hi.
func (s *Scaling) clampBeyond(lo, hi, spans float64) {
	const largest = 1e6 // a larger number would swamp training
	lo = min(max((lo-s.Center)/s.Scale, -largest), largest)
	hi = min(max((hi-s.Center)/s.Scale, -largest), largest)
	s.Low = Round(lo - spans*(hi-lo))
	s.High = Round(hi + spans*(hi-lo))
}

// Round rounds a number of about unit size to 7 decimals or so. A change of
// units alters the last bits of scaled values, and training would amplify
// that; rounded, they almost always give the very same networks.
func Round(z float64) float64 {
	const shift = 0x1.8p28 // float64s near it are 2⁻²⁴ apart
	return z + shift - shift
}
