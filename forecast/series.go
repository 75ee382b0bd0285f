package forecast

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/backprop/backprop"
)

const (
	maxStepsPerRow = 10    // a series with more is mostly gaps
	maxMagnitude   = 1e100 // so that sums of squares stay finite
)

// A series has a row for every tick in a stretch of time.
type series struct {
	first   int         // the tick of row 0
	columns [][]float64 // the target, the inputs known ahead, the lagged inputs; NaN where missing
	ahead   int         // how many inputs are known ahead
	absent  int         // how many steps up to the last known target had no row
	zone    *time.Location
}

func (s series) len() int { return len(s.columns[0]) }

// rows returns a view of the rows from i up to j.
func (s series) rows(i, j int) series {
	s.first += i
	s.columns = slices.Clone(s.columns)
	for c, column := range s.columns {
		s.columns[c] = column[i:j]
	}
	return s
}

// end returns the row after the last known target.
func (s series) end() int {
	end := s.len()
	for end > 0 && math.IsNaN(s.columns[0][end-1]) {
		end--
	}
	return end
}

// layout says where a table holds a series.
type layout struct {
	Time, Target  string
	Ahead, Lagged []string
	Absent        string
	Clock         clock
	Closed        closure
}

// names lists the columns of the series.
func (l layout) names() []string { return slices.Concat([]string{l.Target}, l.Ahead, l.Lagged) }

// read puts the rows of t in their places, starting at the first known target.
func (l layout) read(t *backprop.Table, stamps []stamp) (series, error) {
	if len(stamps) == 0 {
		return series{}, fmt.Errorf("backprop: column %q has no times; give the rows that lead up to the forecast",
			l.Time)
	}
	ticks, err := l.ticks(stamps)
	if err != nil {
		return series{}, err
	}
	last := stamps[len(stamps)-1]
	length := ticks[len(ticks)-1] - ticks[0] + 1
	if length > maxStepsPerRow*len(ticks) {
		return series{}, fmt.Errorf("backprop: column %q has %d rows for the %d steps of %v from %v to %v; "+
			"correct any stray time, or sum the rows over a longer step",
			l.Time, len(ticks), length, l.Clock, stamps[0], last)
	}
	s := series{first: ticks[0], ahead: len(l.Ahead), zone: last.time.Location()}
	for _, name := range l.names() {
		values, err := t.Floats(name)
		if err != nil {
			return series{}, err
		}
		column := slices.Repeat([]float64{math.NaN()}, length)
		for i, at := range stamps {
			if math.Abs(values[at.row]) > maxMagnitude {
				return series{}, fmt.Errorf("backprop: column %q is %g at %v; rescale it to within ±%g",
					name, values[at.row], at, maxMagnitude)
			}
			column[ticks[i]-s.first] = values[at.row]
		}
		s.columns = append(s.columns, column)
	}
	start, end := max(0, slices.IndexFunc(s.columns[0], isKnown)), s.end()
	for row := start; row < end; row++ {
		if _, present := slices.BinarySearch(ticks, s.first+row); present {
			continue
		}
		s.absent++
		if l.Absent == absentZero {
			s.columns[0][row] = 0
		}
	}
	s = s.rows(start, length)
	for c, name := range l.names() {
		if !slices.ContainsFunc(s.columns[c][:s.end()], isKnown) {
			return series{}, fmt.Errorf("backprop: column %q has no values in the past; fill it in", name)
		}
	}
	return s, nil
}

func (l layout) ticks(stamps []stamp) ([]int, error) {
	outOfStep := func(s stamp) error {
		return fmt.Errorf("backprop: column %q goes in steps of %v, but %v is out of step; correct it, "+
			"leave it out if its period is incomplete, or sum or average the rows over even steps", l.Time, l.Clock, s)
	}
	if s, found := l.Clock.stray(stamps); found {
		return nil, outOfStep(s)
	}
	ticks := make([]int, len(stamps))
	for i, s := range stamps {
		var ok bool
		ticks[i], ok = l.Clock.tick(s)
		if !ok || i > 0 && ticks[i] <= ticks[i-1] {
			return nil, outOfStep(s)
		}
	}
	return ticks, nil
}

func isKnown(v float64) bool { return !math.IsNaN(v) }

// known returns the values that are not missing.
func known(values []float64) []float64 { return slices.DeleteFunc(slices.Clone(values), math.IsNaN) }

// interpolate fills gaps with straight lines, and the ends with the nearest value.
func interpolate(values []float64) {
	previous := -1
	for i, v := range values {
		if math.IsNaN(v) {
			continue
		}
		for j := previous + 1; j < i; j++ {
			values[j] = v
			if previous >= 0 {
				values[j] += (values[previous] - v) * float64(i-j) / float64(i-previous)
			}
		}
		previous = i
	}
	for j := previous + 1; j < len(values); j++ {
		values[j] = 0
		if previous >= 0 {
			values[j] = values[previous]
		}
	}
}

// differences returns the change from each value to the next.
func differences(values []float64) []float64 {
	changes := make([]float64, len(values)-1)
	for i := range changes {
		changes[i] = values[i+1] - values[i]
	}
	return changes
}

// mean adds in order, unlike gonum's, whose bits depend on where a slice lies in memory.
func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(max(1, len(values)))
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func meanSquare(values []float64) float64 { return dot(values, values) / float64(max(1, len(values))) }
