package forecast

import (
	"fmt"
	"math"
	"slices"
)

// The answers of Options.Absent.
const (
	absentZero    = "zero"
	absentUnknown = "unknown"
)

// checkAbsent refuses small counts with many absent rows and no zero. They may be a list
// of sales that leaves out the days with none, and the forecast would be far too high.
func (l layout) checkAbsent(s series) error {
	values := known(s.columns[0])
	least := slices.Min(values)
	whole := all(values, func(v float64) bool { return v == math.Round(v) })
	if l.Absent != "" || s.absent <= s.end()/10 || !whole || least < 1 || least > 10 {
		return nil
	}
	return fmt.Errorf("backprop: column %q has small counts and no zero, and %d of the %d steps of %v have no row; "+
		"set Options.Absent to %q if there was nothing to count then, or else to %q",
		l.Target, s.absent, s.end(), l.Clock, absentZero, absentUnknown)
}

// intermittent reports whether many values are zero, as in the demand for a spare part.
func intermittent(values []float64) bool {
	return countZeros(values) > len(known(values))/5
}

func countZeros(values []float64) (zeros int) {
	for _, v := range values {
		if v == 0 {
			zeros++
		}
	}
	return zeros
}

// A closure tells for each step of a period whether the target is always zero then, as on
// a shop's Sundays. It is nil if there is no such step.
type closure []bool

func (c closure) has(tick int) bool { return len(c) > 0 && c[phase(tick, float64(len(c)))] }

// findClosure tries each whole period, and returns the closure that covers most of the time.
func findClosure(s series, periods []float64) (best closure) {
	most := 0.0
	for _, period := range periods {
		if period < 2 || period != math.Round(period) || float64(s.len()) < 2*period {
			continue
		}
		if c, share := closureOver(s, period); share > most {
			best, most = c, share
		}
	}
	return best
}

// closureOver also returns the share of the period that is closed.
func closureOver(s series, period float64) (c closure, share float64) {
	byPhase := make([][]float64, int(period))
	for row, v := range s.columns[0] {
		if place := phase(s.first+row, period); isKnown(v) {
			byPhase[place] = append(byPhase[place], v)
		}
	}
	allZero := func(values []float64) bool { return countZeros(values) == len(values) }
	open := slices.Concat(slices.DeleteFunc(slices.Clone(byPhase), allZero)...)
	if len(open) < leastValues {
		return nil, 0
	}
	chanceOfZero := float64(countZeros(open)+1) / float64(len(open)+2)
	c = make(closure, len(byPhase))
	closed := 0.0
	for place, values := range byPhase {
		byChance := period * math.Pow(chanceOfZero, float64(len(values)))
		if allZero(values) && len(values) >= 2 && byChance < 0.01 {
			c[place] = true
			closed++
		}
	}
	return c, closed / period
}

// hideClosed makes the zeros of the closed steps missing, as they tell nothing of the
// other steps, and returns how many there were.
func (l layout) hideClosed(s series) (hidden int, err error) {
	for row, v := range s.columns[0] {
		if !isKnown(v) || !l.Closed.has(s.first+row) {
			continue
		}
		if v != 0 {
			return 0, fmt.Errorf("backprop: column %q is %v at %v, and had always been zero at such times; "+
				"fit the forecaster again with these rows", l.Target, v, l.Clock.stamp(s.first+row, s.zone))
		}
		s.columns[0][row] = math.NaN()
		hidden++
	}
	return hidden, nil
}

// String is as in "1 of every 7 steps".
func (c closure) String() string {
	closed := slices.DeleteFunc(slices.Clone(c), func(closed bool) bool { return !closed })
	return fmt.Sprintf("%d of every %d steps", len(closed), len(c))
}
