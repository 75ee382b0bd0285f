package radial

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop/internal/kernel"
)

// A Bend is a function of one number x. With t = Gain·x + Offset, kept between
// Low and High, it is Slope·t + LogSlope·ln t + ExpSlope·eᵗ + Shift.
type Bend struct {
	Gain, Offset, Low, High          float64
	Slope, LogSlope, ExpSlope, Shift float64
}

// BendSize is how many numbers a Bend is stored as. Their order is in users' files.
const BendSize = 8

// StoreBends returns the bends' numbers, end to end.
func StoreBends(bends []Bend) (stored []float64) {
	for _, b := range bends {
		stored = append(stored, b.Gain, b.Offset, b.Low, b.High, b.Slope, b.LogSlope, b.ExpSlope, b.Shift)
	}
	return stored
}

// BendAt returns the j-th of the stored bends.
func BendAt(stored []float64, j int) Bend {
	s := stored[j*BendSize:][:BendSize]
	return Bend{
		Gain: s[0], Offset: s[1], Low: s[2], High: s[3],
		Slope: s[4], LogSlope: s[5], ExpSlope: s[6], Shift: s[7],
	}
}

// At returns the function's value.
func (b Bend) At(x float64) float64 {
	t := min(max(b.Gain*x+b.Offset, b.Low), b.High)
	y := b.Slope*t + b.Shift
	if b.LogSlope != 0 {
		y += b.LogSlope * math.Log(t)
	}
	if b.ExpSlope != 0 {
		y += b.ExpSlope * math.Exp(t)
	}
	return y
}

// SlopeAt returns the function's derivative.
func (b Bend) SlopeAt(x float64) float64 {
	t := b.Gain*x + b.Offset
	if t < b.Low || t > b.High {
		return 0
	}
	slope := b.Slope
	if b.LogSlope != 0 {
		slope += b.LogSlope / t
	}
	if b.ExpSlope != 0 {
		slope += b.ExpSlope * math.Exp(t)
	}
	return slope * b.Gain
}

// A column is what is known of one input before the targets are looked at.
type column struct {
	Column
	low, span float64 // of its values
	distinct  int     // values
	curvature float64 // that takes away a strong skew, or 0
	logarithm float64 // the curvature that gives its logarithm, if that is about as even as it is; or 0
}

func inputCount(columns []column) int { return columns[len(columns)-1].Input + 1 }

// unlimited is a reach that no input goes beyond.
const unlimited = 1e18

// Below leastCurvature the logarithm would lose more to rounding than it bends.
const leastCurvature, mostCurvature = 1e-3, 14

// surveyColumn describes a column from a sample of its values and the range of all of them.
func surveyColumn(about Column, values []float64, low, high float64) column {
	c := column{Column: about, low: low, span: high - low}
	c.distinct = len(slices.Compact(slices.Sorted(slices.Values(values))))
	if c.span == 0 {
		c.span = 1
	}
	if !c.bends() {
		return c
	}
	const strongSkew = 1.0
	bent := make([]float64, len(values))
	skew := stat.Skew(values, nil)
	if c.Positive && low > c.Zero {
		const tolerance = 0.3
		k := min(math.Log1p(c.span/(low-c.Zero)), mostCurvature)
		c.bend(bent, nil, values, k, 0)
		if math.Abs(stat.Skew(bent, nil)) < math.Abs(skew)+tolerance {
			c.logarithm = k
		}
	}
	step := math.Copysign(0.5, skew)
	for math.Abs(skew) > strongSkew && skew*step > 0 && math.Abs(c.curvature) < mostCurvature-1 {
		c.curvature += step
		c.bend(bent, nil, values, c.curvature, 0)
		skew = stat.Skew(bent, nil)
	}
	return c
}

// bends reports whether the column has enough values to show how it should be bent.
func (c column) bends() bool { return c.distinct > 3 && !c.Trend }

// bend maps the column's range onto [0, 1] by ln(1 + (eᵏ − 1)·t)/k, for the
// curvature k, and then standardises the values. A curvature of 0 is a straight
// line, and one of ln(high/low) is the logarithm of the input. The function is
// flat where its result would be more than reach outside [0, 1].
//
// It sets bent from values and, unless that is nil, slopes to the derivatives by k.
func (c column) bend(bent, slopes, values []float64, k, reach float64) Bend {
	if c.Trend {
		reach = unlimited
	}
	k = min(max(k, -mostCurvature), mostCurvature)
	b := Bend{Gain: 1 / c.span, Offset: -c.low / c.span, Low: -reach, High: 1 + reach, Slope: 1}
	if math.Abs(k) < leastCurvature {
		for i, x := range values {
			bent[i] = b.Gain*x + b.Offset
		}
		for i := range slopes {
			slopes[i] = bent[i] * (1 - bent[i]) / 2
		}
		return c.standardise(b, bent, slopes)
	}
	growth := math.Expm1(k)
	first, last := math.Exp(-k*reach), math.Exp(k*(1+reach))
	b = Bend{
		Gain: growth * b.Gain, Offset: growth*b.Offset + 1,
		Low: min(first, last), High: max(first, last), LogSlope: 1 / k,
	}
	for i, x := range values {
		bent[i] = b.Gain*x + b.Offset
	}
	for i := range slopes {
		slopes[i] = (1 - 1/bent[i]) * (1 + 1/growth) / k
	}
	kernel.Log(bent, bent)
	kernel.Scale(bent, 1/k, bent)
	if slopes != nil {
		kernel.Combine(slopes, 1, slopes, -1/k, bent)
	}
	return c.standardise(b, bent, slopes)
}

// standardise gives bent a mean of 0 and a variance of 1, and makes b and slopes follow.
// Two values are put 2 apart instead, so that a rare category is not taken for a distant one.
func (c column) standardise(b Bend, bent, slopes []float64) Bend {
	const leastDeviation = 1e-6
	n := float64(len(bent))
	mean := kernel.Sum(bent) / n
	floats.AddConst(-mean, bent)
	factor := 2.0
	if c.distinct > 2 {
		factor = 1 / max(math.Sqrt(kernel.Dot(bent, bent)/n), leastDeviation)
	}
	kernel.Scale(bent, factor, bent)
	if slopes != nil {
		floats.AddConst(-kernel.Sum(slopes)/n, slopes)
		kernel.Combine(slopes, factor, slopes, -factor*kernel.Dot(bent, slopes)/n, bent)
	}
	b.Slope *= factor
	b.LogSlope *= factor
	b.Shift = -mean * factor
	return b
}

// spacing is about the distance between neighbouring values, once they are standardised.
func (c column) spacing() float64 {
	if c.distinct <= 2 {
		return 1
	}
	return math.Sqrt(12 / float64(c.distinct*c.distinct-1))
}
