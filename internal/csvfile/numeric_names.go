package csvfile

import (
	"fmt"
	"math"
	"slices"
)

// refuseNumericNames refuses a first row that could be a header of numbers,
// such as years or wavelengths.
func (s *sample) refuseNumericNames(first int) error {
	r := s.rows[first]
	words, _, j := s.amongNumbers(r)
	if words == 0 {
		below := s.rows[first+1:]
		j = r.filled - 1
		if len(below) < 5 || s.recurs(first, j) || !isAxis(r, below) {
			return nil
		}
	}
	return fmt.Errorf("line %d, column %d: %.40q could be a column name or data; "+
		"set CSVOptions.Header to %d if the line holds names, or to -1 if the file has none",
		r.line, j+1, r.cells[j], r.line)
}

// isAxis reports whether the numbers of r are in order, and unlike the rows below:
// by their equal steps, by the length of that order, or by their size.
func isAxis(r row, below []row) bool {
	const longOrder = 8
	values := numbersOf(r)
	if !inOrder(values) {
		return false
	}
	none := func(like func([]float64) bool) bool {
		return !slices.ContainsFunc(below, func(r row) bool { return like(numbersOf(r)) })
	}
	return evenlySpaced(values) && none(evenlySpaced) ||
		len(values) >= longOrder && none(inOrder) ||
		4*countFarOff(r, below) > 3*len(values)
}

// countFarOff counts the numbers of r that lie several ranges away from their column's numbers below.
func countFarOff(r row, below []row) (far int) {
	for j := range r.filled {
		lo, hi := math.Inf(1), math.Inf(-1)
		for _, other := range below {
			if v, ok := other.number(j); ok {
				lo, hi = min(lo, v), max(hi, v)
			}
		}
		if v, ok := r.number(j); ok && lo < hi && max(lo-v, v-hi) > 3*(hi-lo) {
			far++
		}
	}
	return far
}

func numbersOf(r row) (values []float64) {
	for j := range r.filled {
		if v, ok := r.number(j); ok {
			values = append(values, v)
		}
	}
	return values
}

// inOrder reports whether there are two or more values, which only rise or only fall.
func inOrder(values []float64) bool {
	for i := 1; i < len(values); i++ {
		if !((values[i]-values[i-1])*(values[1]-values[0]) > 0) {
			return false
		}
	}
	return len(values) >= 2
}

// evenlySpaced reports whether there are three or more values, in equal steps.
func evenlySpaced(values []float64) bool {
	for i := 2; i < len(values); i++ {
		if values[i]-values[i-1] != values[1]-values[0] {
			return false
		}
	}
	return len(values) >= 3 && values[0] != values[1]
}
