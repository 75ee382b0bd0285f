package interval

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// This file tells whether a target that never passed some value cannot, or merely did not.

// LeansOnZero reports whether the values y, of deviation 1, crowd against zero as prices and counts do.
// Those that a straight line explains closely, with an error of lineError, may go on below it.
func LeansOnZero(y []float64, zero, lineError float64) bool {
	const skewed, verySkewed = 0.3, 1
	zeros := floats.Count(func(v float64) bool { return v-zero < 1e-6 }, y)
	skew := stat.Skew(y, nil)
	leans := skew > verySkewed || skew > skewed && floats.Min(y)-zero < 1

	// Few rows cannot show that a line's errors shrink towards zero.
	closely := min(0.45, 0.03*math.Sqrt(float64(len(y))))
	return zeros > max(1, len(y)/100) || leans && lineError >= closely
}

// StopsAt reports whether several rows would have passed a limit, upwards if the direction
// is 1 and downwards if it is −1, had their errors been like all the others. None did.
func (h HeldOut) StopsAt(limit, direction float64) bool {
	const several = 4 // that none does is a chance of e⁻⁴
	errors := slices.Clone(h.Errors)
	floats.Scale(direction, errors)
	slices.Sort(errors)
	expected := 0.0
	for _, prediction := range h.Predictions {
		room := direction * (limit - prediction)
		within := sort.Search(len(errors), func(i int) bool { return errors[i] > room })
		expected += 1 - float64(within)/float64(len(errors))
	}
	return expected > several
}
