package forecast

import (
	"math"
	"slices"
)

// A transform takes a column's logarithm (Power 0) or a power of it, and standardises that.
type transform struct {
	Power, Center, Scale float64
}

func fitTransform(values []float64, power float64) transform {
	t := transform{Power: power, Scale: 1}
	t.Center = mean(known(t.apply(values)))
	if spread := math.Sqrt(meanSquare(known(t.apply(values)))); spread > 1e-13*math.Abs(t.Center) {
		t.Scale = spread
	}
	return t
}

func (t transform) apply(values []float64) []float64 {
	result := make([]float64, len(values))
	for i, v := range values {
		if t.Power == 0 {
			v = math.Log(v)
		} else {
			v = math.Pow(v, t.Power)
		}
		result[i] = (v - t.Center) / t.Scale
	}
	return result
}

func (t transform) invert(z float64) float64 {
	z = z*t.Scale + t.Center
	switch t.Power {
	case 0:
		return math.Exp(z)
	case 1:
		return z
	}
	return math.Pow(max(0, z), 1/t.Power)
}

// expected returns the mean of the inverse of a normal variable, by three-point Gauss-Hermite
// quadrature. The inverse of z alone is the median, which is lower.
func (t transform) expected(z, deviation float64) float64 {
	if t.Power == 1 {
		return t.invert(z)
	}
	// Far ahead the deviation is a guess, so it counts for no more than that of the series.
	node := math.Sqrt(3) * min(1, deviation)
	return (t.invert(z-node) + 4*t.invert(z) + t.invert(z+node)) / 6
}

// allows reports whether the transform is defined at v.
func (t transform) allows(v float64) bool { return t.Power == 1 || v > 0 || v == 0 && t.Power > 0 }

// transformed returns s with each column transformed.
func (s series) transformed(transforms []transform) series {
	s.columns = slices.Clone(s.columns)
	for c, t := range transforms {
		s.columns[c] = t.apply(s.columns[c])
	}
	return s
}

// choosePower returns the power of the target under which a linear model is likeliest
// (Box and Cox, 1964). A lower one suits swings that grow with the level.
func choosePower(s series, transforms []transform, periods []float64) float64 {
	values := known(s.columns[0])
	if slices.Min(values) < 0 || intermittent(values) {
		return 1
	}
	// The slope of a root is infinite at zero, so zeros count as a small value.
	small := mean(values) / 10
	logs := make([]float64, len(values))
	for i, v := range values {
		logs[i] = math.Log(v)
		if v == 0 {
			logs[i] = math.Log(small)
		}
	}
	transforms = slices.Clone(transforms)
	best, least := 1.0, math.Inf(1)
	for _, power := range []float64{1, 0.5, 0} {
		t := fitTransform(s.columns[0], power)
		if !t.allows(slices.Min(values)) {
			continue
		}
		transforms[0] = t
		logSlope := (power-1)*mean(logs) - math.Log(t.Scale)
		if power > 0 {
			logSlope += math.Log(power)
		}
		variance := shortTermVariance(s.transformed(transforms), periods, 3)
		deviance := float64(len(values)) * (math.Log(variance) - 2*logSlope)
		if power < 1 {
			deviance += 2 // as for one more parameter
		}
		if deviance < least {
			best, least = power, deviance
		}
	}
	return best
}

// name is for any power but 1.
func (t transform) name() string {
	if t.Power == 0 {
		return "logarithm"
	}
	return "square root"
}
