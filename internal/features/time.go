package features

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/series"
)

// A Time is a column of dates or times of day, read as wall-clock seconds since 1970.
// Its numbers are the time itself, for a trend, and a sine and a cosine for each period.
// Its codes are those of its Calendar, and a flag for missing values if training had any.
type Time struct{ savedTime }

type savedTime struct {
	Facts
	Layout    series.TimeLayout
	Sentinels []float64 // dates such as 9999-12-31, which count as missing
	Trend     Scaling
	Periods   []float64 // in seconds
	Calendar  []calendarCode
}

// A calendarCode gives a level to each of some values of a unit, such as the weekday.
type calendarCode struct {
	Unit   string
	Values []float64 // ascending; any other has no level
	Others bool      // a second code flags those others
}

const (
	secondsPerHour = 3600
	secondsPerDay  = 24 * secondsPerHour
	secondsPerYear = 365.2425 * secondsPerDay
)

// The units of the calendar. Their names are in users' files.
const (
	hour          = "hour"
	weekday       = "weekday"
	month         = "month"
	dayOfMonth    = "day of the month"
	dayOfYear     = "days of the year"
	particularDay = "particular day"
)

// A calendarUnit is worked out from the seconds, here and in an export.
type calendarUnit struct {
	of       func(seconds float64) float64
	describe func(seconds *formula.Value) *formula.Value
}

var calendarUnits = map[string]calendarUnit{
	hour: {
		of:       func(s float64) float64 { return modulo(math.Floor(s/secondsPerHour), 24) },
		describe: func(s *formula.Value) *formula.Value { return moduloFormula(quotient(s, secondsPerHour), 24) },
	},
	weekday: {
		of:       func(s float64) float64 { return modulo(math.Floor(s/secondsPerDay), 7) },
		describe: func(s *formula.Value) *formula.Value { return moduloFormula(quotient(s, secondsPerDay), 7) },
	},
	month: {
		of:       func(s float64) float64 { return math.Floor(monthAndDay(s) / 100) },
		describe: func(s *formula.Value) *formula.Value { return quotient(monthAndDayFormula(s), 100) },
	},
	dayOfMonth: {
		of:       func(s float64) float64 { return modulo(monthAndDay(s), 100) },
		describe: func(s *formula.Value) *formula.Value { return moduloFormula(monthAndDayFormula(s), 100) },
	},
	dayOfYear: {of: monthAndDay, describe: monthAndDayFormula},
	particularDay: {
		of:       func(s float64) float64 { return math.Floor(s / secondsPerDay) },
		describe: func(s *formula.Value) *formula.Value { return quotient(s, secondsPerDay) },
	},
}

func modulo(v, n float64) float64 { return v - n*math.Floor(v/n) }

func moduloFormula(v *formula.Value, n float64) *formula.Value {
	return v.With(formula.Sub, quotient(v, n).By(formula.Mul, n))
}

func quotient(v *formula.Value, n float64) *formula.Value {
	return v.By(formula.Div, n).Apply(formula.Floor, 0)
}

func timeOf(seconds float64) time.Time { return time.Unix(int64(math.Floor(seconds)), 0).UTC() }

// monthAndDay gives 1225 for the 25th of December.
func monthAndDay(seconds float64) float64 {
	_, month, day := timeOf(seconds).Date()
	return float64(100*int(month) + day)
}

// monthAndDayFormula counts years from March, so that a leap day comes last, and in eras of 400.
func monthAndDayFormula(seconds *formula.Value) *formula.Value {
	const daysBefore1970, daysPerEra = 719468, 146097
	add, sub, mul := formula.Add, formula.Sub, formula.Mul
	dayOfEra := moduloFormula(quotient(seconds, secondsPerDay).By(add, daysBefore1970), daysPerEra)
	leapDays := quotient(dayOfEra, 1460).With(sub, quotient(dayOfEra, 36524))
	leapDays = leapDays.With(add, quotient(dayOfEra, daysPerEra-1))
	year := quotient(dayOfEra.With(sub, leapDays), 365)
	daysBeforeYear := year.By(mul, 365).With(add, quotient(year, 4)).With(sub, quotient(year, 100))
	dayOfYear := dayOfEra.With(sub, daysBeforeYear)
	months := quotient(dayOfYear.By(mul, 5).By(add, 2), 153) // five months have 153 days
	day := dayOfYear.With(sub, quotient(months.By(mul, 153).By(add, 2), 5)).By(add, 1)
	return moduloFormula(months.By(add, 2), 12).By(add, 1).By(mul, 100).With(add, day)
}

// Read implements [Input].
func (t *Time) Read(source *series.Column) (Values, error) {
	seconds, err := t.Layout.Seconds(source)
	return ValuesOf(WithoutValues(seconds, t.Sentinels)), err
}

// ReadRow implements [Input].
func (t *Time) ReadRow(row series.Row, j int) (float64, error) {
	seconds, err := row.Seconds(j, t.Layout)
	return withoutValues(seconds, t.Sentinels), err
}

// Novelty implements [Input]. A later date is what new rows have, so it is none.
func (t *Time) Novelty(v float64) (Novelty, bool) {
	if math.IsNaN(v) {
		return Novelty{Column: t.Name, Value: v}, !t.HadMissing
	}
	if v < t.Min || v > t.Max && !t.Layout.Date {
		return Novelty{Column: t.Name, Category: t.Text(v), Value: math.NaN()}, true
	}
	return Novelty{}, false
}

// Step returns the seconds between the column's possible values.
func (t *Time) Step() float64 {
	if t.Layout.Clock {
		return 1
	}
	return secondsPerDay
}

// Text writes a time so that the column reads it back.
func (t *Time) Text(seconds float64) string {
	layout := time.DateTime
	if !t.Layout.Clock {
		layout = time.DateOnly
	} else if !t.Layout.Date {
		layout = time.TimeOnly
	}
	return timeOf(seconds).Format(layout)
}

// Summary implements [Input].
func (t *Time) Summary() string {
	parts := []string{"trend"}
	if !t.Layout.Date {
		parts = nil
	}
	if t.hasSeason() {
		parts = append(parts, "season")
	}
	if slices.Contains(t.Periods, secondsPerDay) || !t.Layout.Date {
		parts = append(parts, "time of day")
	}
	for _, code := range t.Calendar {
		parts = append(parts, code.Unit)
	}
	text := fmt.Sprintf("%s to %s, as %s", t.Text(t.Min), t.Text(t.Max), strings.Join(parts, ", "))
	text += t.missingRemark()
	for _, sentinel := range t.Sentinels {
		text += ", " + t.Text(sentinel) + " counts as missing"
	}
	return text
}

func (t *Time) hasSeason() bool {
	return slices.ContainsFunc(t.Periods, func(period float64) bool { return period > secondsPerDay })
}

func (t *Time) size() (numbers int, levels []int) {
	for _, code := range t.Calendar {
		levels = append(levels, len(code.Values))
		if code.Others {
			levels = append(levels, 1)
		}
	}
	if t.HadMissing {
		levels = append(levels, 1)
	}
	return 1 + 2*len(t.Periods), levels
}

// wave returns the sine and cosine of a time's place in a period, or zeros if it is missing.
func wave(seconds, period float64) (sin, cos float64) {
	if math.IsNaN(seconds) {
		return 0, 0
	}
	return math.Sincos(modulo(seconds, period) * (2 * math.Pi / period))
}

func (c *calendarCode) level(unit calendarUnit, seconds float64) int {
	if !math.IsNaN(seconds) {
		if level, ok := slices.BinarySearch(c.Values, unit.of(seconds)); ok {
			return level
		}
	}
	return noCode
}

func (t *Time) encode(b block, values Values) {
	for i := range values.Len() {
		seconds := values.At(i)
		b.setNumber(i, 0, t.Trend.apply(seconds, b.unlimited))
		for k, period := range t.Periods {
			sin, cos := wave(seconds, period)
			b.setNumber(i, 1+2*k, sin)
			b.setNumber(i, 2+2*k, cos)
		}
	}
	k := 0
	for _, code := range t.Calendar {
		unit := calendarUnits[code.Unit]
		for i := range values.Len() {
			level := code.level(unit, values.At(i))
			b.setCode(i, k, level)
			if code.Others {
				b.setCode(i, k+1, flag(level == noCode))
			}
		}
		k++
		if code.Others {
			k++
		}
	}
	for i := 0; t.HadMissing && i < values.Len(); i++ {
		b.setCode(i, k, flag(math.IsNaN(values.At(i))))
	}
}

// slope is NaN, since a time acts in steps too.
func (t *Time) slope([]float64, float64) float64 { return math.NaN() }

func (t *Time) describe(d *description) {
	seconds := formula.NewTime(d.column(formula.Column{Name: t.Name, Time: true}))
	if !t.Layout.Date {
		seconds = moduloFormula(seconds, secondsPerDay)
	}
	seconds = withoutSentinelsFormula(seconds, [][]float64{t.Sentinels})
	d.addNumber(seconds, t.Trend, nil)
	for _, period := range t.Periods {
		angle := moduloFormula(seconds, period).By(formula.Mul, 2*math.Pi/period)
		d.addNumber(angle.Apply(formula.Sin, 0), unscaled, nil)
		d.addNumber(angle.Apply(formula.Cos, 0), unscaled, nil)
	}
	for _, code := range t.Calendar {
		levels := map[float64]int{}
		for level, v := range code.Values {
			levels[v] = level
		}
		level := calendarUnits[code.Unit].describe(seconds).Code(levels, noCode, noCode)
		d.addCode(level)
		if code.Others {
			d.addCode(level.By(formula.Less, 0).By(formula.Sub, 1))
		}
	}
	if t.HadMissing {
		d.addCode(seconds.Apply(formula.IsMissing, 0).By(formula.Sub, 1))
	}
}

func (t *Time) saved() SavedInput { return SavedInput{Time: &t.savedTime} }

func (s *savedTime) open() (input Input, ok bool) {
	ok = s.Min <= s.Max && s.Trend.valid() && s.Layout.Ticks >= 0
	for _, period := range s.Periods {
		ok = ok && period >= 1 && period <= secondsPerYear
	}
	for _, code := range s.Calendar {
		_, known := calendarUnits[code.Unit]
		ok = ok && known && len(code.Values) > 0 && len(code.Values) <= maxDays && slices.IsSorted(code.Values)
	}
	return &Time{*s}, ok
}
