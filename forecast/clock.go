package forecast

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop"
)

const (
	secondsPerHour = 3600
	secondsPerDay  = 24 * secondsPerHour
	secondsPerWeek = 7 * secondsPerDay
	daysPerYear    = 365.25

	maxJitter = 0.3 // how far from its step a time may lie, in steps
	maxTick   = 1e9 // so that a tick fits an int everywhere
)

// A unit is what a clock measures in.
type unit string

const (
	numbers     unit = "numbers"
	months      unit = "months"
	seconds     unit = "seconds"      // as they pass, whatever a change of zone does to the hour
	wallSeconds unit = "wall seconds" // by the date and hour as they are written
)

// A clock numbers evenly spaced times. Those numbers are called ticks.
type clock struct {
	Unit   unit
	Step   float64   // in units
	Origin float64   // tick 0, for numbers
	Start  time.Time // tick 0, for the other units
	Day    int       // of the month, for months; a shorter month takes its last day

	// Open lists the steps of a week, counted from Start, that have a tick. It is nil if all do.
	Open []int
}

// A stamp is the time of a row, which is either a number or a time.
type stamp struct {
	row    int
	number float64
	time   time.Time
}

func (s stamp) compare(other stamp) int {
	return cmp.Or(cmp.Compare(s.number, other.number), s.time.Compare(other.time))
}

// holdsNumbers reports whether a column has plain numbers, unlike 20240131.
func holdsNumbers(t *backprop.Table, name string) bool {
	kind, _ := t.Kind(name) // reading the column gives any error
	_, err := t.Times(name)
	return kind == backprop.KindNumber && err != nil
}

// readStamps returns the rows that have a time, from the earliest.
func readStamps(t *backprop.Table, name string, plain bool) ([]stamp, error) {
	var stamps []stamp
	if plain {
		values, err := t.Floats(name)
		if err != nil {
			return nil, err
		}
		for row, v := range values {
			if !math.IsNaN(v) {
				stamps = append(stamps, stamp{row: row, number: v})
			}
		}
	} else {
		times, err := t.Times(name)
		if err != nil {
			return nil, err
		}
		for row, v := range times {
			if !v.IsZero() {
				stamps = append(stamps, stamp{row: row, time: v})
			}
		}
	}
	slices.SortStableFunc(stamps, stamp.compare)
	for i := 1; i < len(stamps); i++ {
		if stamps[i].compare(stamps[i-1]) == 0 {
			return nil, fmt.Errorf("backprop: column %q has %s more than once; a series has one row for each "+
				"time, so add up or average such rows, or forecast each series apart", name, stamps[i])
		}
	}
	return stamps, nil
}

func (s stamp) String() string {
	switch {
	case s.time.IsZero():
		return strconv.FormatFloat(s.number, 'g', 15, 64)
	case wall(s.time).Unix()%secondsPerDay == 0:
		return s.time.Format(time.DateOnly)
	}
	return s.time.Format("2006-01-02 15:04:05.999999999")
}

// wall returns the date and hour that t has in its own zone, in UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// findClock works out the step between two or more sorted stamps. With skipClosed,
// the times of the week that never have a row get no tick.
func findClock(stamps []stamp, skipClosed bool) clock {
	first := stamps[0]
	if first.time.IsZero() {
		c := clock{Unit: numbers, Origin: first.number}
		c.Step = c.usualStep(stamps)
		return c
	}
	c := clock{Unit: seconds, Start: first.time.UTC()}
	c.Step = roundSeconds(c.usualStep(stamps))
	byWall := clock{Unit: wallSeconds, Start: wall(first.time), Step: c.Step}
	if c.Step > 28*secondsPerDay && !byWall.keepsExactly(stamps) {
		return monthlyClock(stamps)
	}
	if c.Step > secondsPerHour {
		byWall.Step = roundSeconds(byWall.usualStep(stamps))
	}
	daily := clock{Unit: wallSeconds, Start: byWall.Start, Step: secondsPerDay}
	if byWall.Step < 6*secondsPerDay && byWall.uneven(stamps) && daily.keepsExactly(stamps) {
		byWall = daily // on some days of the week, or with many gaps
	}
	if skipClosed {
		byWall.Open = byWall.openSteps(stamps)
	}
	if c.Step > secondsPerHour || byWall.Open != nil {
		return byWall
	}
	return c
}

// keepsExactly reports whether all stamps are whole steps apart, as every 30 days is and months are not.
func (c clock) keepsExactly(stamps []stamp) bool {
	return !slices.ContainsFunc(stamps, func(s stamp) bool {
		return math.Mod(c.elapsed(s), c.Step) != 0
	})
}

// uneven reports whether many stamps are not a whole number of steps after the one before.
func (c clock) uneven(stamps []stamp) bool {
	odd := 0
	for i, s := range stamps[1:] {
		if math.Mod(c.elapsed(s)-c.elapsed(stamps[i]), c.Step) != 0 {
			odd++
		}
	}
	return odd > len(stamps)/8
}

// splitsMonths reports whether the stamps come two or three times a month. They are nearly
// even, but no step would continue them.
func (c clock) splitsMonths(stamps []stamp) bool {
	perMonth := daysPerYear / 12 * secondsPerDay / c.Step
	near := func(n float64) bool { return math.Abs(perMonth/n-1) < 0.06 }
	return c.Unit == wallSeconds && (near(2) || near(3)) && c.uneven(stamps)
}

// stray finds a stamp that is much further from its step than the others are, such as
// that of an incomplete month among month ends.
func (c clock) stray(stamps []stamp) (s stamp, found bool) {
	if len(stamps) < leastValues {
		return s, false
	}
	slack := c.Step / 10
	if c.Unit == months {
		slack = 0.02 // under a day
	}
	offsets := make([]float64, len(stamps))
	for i, s := range stamps {
		offsets[i] = c.offset(s)
	}
	usual := slices.Sorted(slices.Values(offsets))[len(offsets)/2] // not 0 if the first is the stray
	for i, offset := range offsets {
		offsets[i] = math.Abs(math.Remainder(offset-usual, c.Step))
		if c.Unit == months {
			offsets[i] = math.Abs(offset - usual) // no day belongs to another month
		}
	}
	worst := floats.MaxIdx(offsets)
	furthest := offsets[worst]
	offsets[worst] = 0
	others := slices.Max(offsets[1 : len(offsets)-1]) // both ends may be incomplete
	return stamps[worst], furthest > slack+2*others
}

// offset returns the units from the nearest step to s.
func (c clock) offset(s stamp) float64 {
	offset := math.Remainder(c.elapsed(s), c.Step)
	if c.Unit == months {
		offset += float64(s.time.Day()-c.dayIn(s.time)) / 31
	}
	return offset
}

// dayIn returns the day on which a monthly clock ticks in the month of t.
func (c clock) dayIn(t time.Time) int {
	return min(c.Day, time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

// monthlyClock takes any day for its month, as the last working day varies.
func monthlyClock(stamps []stamp) clock {
	c := clock{Unit: months, Start: wall(stamps[0].time)}
	c.Step = max(1, math.Round(c.usualStep(stamps)))
	days := make([]int, len(stamps))
	for i, s := range stamps {
		days[i] = s.time.Day()
		if s.time.AddDate(0, 0, 1).Day() == 1 {
			days[i] = 31 // the last day of any month
		}
	}
	slices.Sort(days)
	c.Day = days[len(days)/2]
	return c
}

// usualStep returns the mean distance between stamps that have no gap between them.
func (c clock) usualStep(stamps []stamp) float64 {
	distances := make([]float64, len(stamps)-1)
	for i := range distances {
		distances[i] = c.elapsed(stamps[i+1]) - c.elapsed(stamps[i])
	}
	slices.Sort(distances)
	short := distances[len(distances)/4]
	singles, _ := slices.BinarySearch(distances, 1.5*short)
	rough := distances[singles/2]
	steps := 0.0
	for _, d := range distances {
		steps += math.Round(d / rough)
	}
	mean := c.elapsed(stamps[len(stamps)-1]) / steps
	if distances[singles/4] == distances[singles*3/4] && c.Unit != numbers {
		return rough // exact, so that one stray time is blamed, and not the others
	}
	return mean
}

// roundSeconds takes the jitter of a logger's clock out of a step.
func roundSeconds(step float64) float64 {
	for _, whole := range []float64{secondsPerDay, secondsPerHour, 60, 1} {
		if rounded := whole * math.Round(step/whole); math.Abs(rounded-step) < min(step, whole)/200 {
			return rounded
		}
	}
	return step
}

// stepsIn returns how many steps make a span of seconds, or 0 if no whole number does.
func (c clock) stepsIn(span float64) int {
	if c.Unit == numbers || c.Unit == months || c.Step < 1 || math.Mod(span, c.Step) != 0 {
		return 0
	}
	return int(span / c.Step)
}

// openSteps finds the days of the week and the times of day that have rows, as with
// a stock exchange or a shop. It returns nil if all do, or if it is too soon to tell.
func (c clock) openSteps(stamps []stamp) []int {
	perDay := c.stepsIn(secondsPerDay)
	days := c.elapsed(stamps[len(stamps)-1]) / secondsPerDay
	if perDay == 0 || days < 3 {
		return nil
	}
	weekday := func(step int) time.Weekday { return c.after(float64(step) * c.Step).Weekday() }
	openDays, openTimes := map[time.Weekday]bool{}, map[int]bool{}
	for _, s := range stamps {
		step := int(math.Round(c.elapsed(s) / c.Step))
		openDays[weekday(step)] = true
		openTimes[step%perDay] = true
	}
	// Rows that are missing at random leave a few times of day unseen, but not hours on end.
	allTimes := len(openTimes) > perDay*9/10
	var open []int
	for step := range 7 * perDay {
		day := weekday(step)
		daysToTell := 21.0
		if day == time.Saturday || day == time.Sunday {
			daysToTell = 7
		}
		if (days < daysToTell || openDays[day]) && (allTimes || openTimes[step%perDay]) {
			open = append(open, step)
		}
	}
	// In a short series with many gaps, a day may be unseen by chance.
	sparse := float64(len(stamps)) < 0.8*float64(len(open))*days/7
	if len(open) == 7*perDay || sparse && days < 70 {
		return nil
	}
	return open
}

// elapsed returns the units from tick 0 to s.
func (c clock) elapsed(s stamp) float64 {
	t := s.time
	switch c.Unit {
	case numbers:
		return s.number - c.Origin
	case months:
		return float64(12*(t.Year()-c.Start.Year()) + int(t.Month()-c.Start.Month()))
	case wallSeconds:
		t = wall(t)
	}
	// Time.Sub reaches only 292 years.
	return float64(t.Unix()-c.Start.Unix()) + float64(t.Nanosecond()-c.Start.Nanosecond())/1e9
}

// after returns the time so many seconds after Start, in UTC.
func (c clock) after(elapsed float64) time.Time {
	whole, fraction := math.Modf(elapsed)
	return time.Unix(c.Start.Unix()+int64(whole), int64(c.Start.Nanosecond())+int64(math.Round(1e9*fraction))).UTC()
}

// tick returns the number of s, if it has one.
func (c clock) tick(s stamp) (tick int, ok bool) {
	steps := c.elapsed(s) / c.Step
	if !(math.Abs(steps-math.Round(steps)) <= maxJitter && math.Abs(steps) < maxTick) {
		return 0, false
	}
	tick = int(math.Round(steps))
	if c.Open == nil {
		return tick, true
	}
	week, step := floorDivide(tick, c.stepsIn(secondsPerWeek))
	place, ok := slices.BinarySearch(c.Open, step)
	return week*len(c.Open) + place, ok
}

// stamp is the inverse of tick.
func (c clock) stamp(tick int, zone *time.Location) stamp {
	if c.Open != nil {
		week, place := floorDivide(tick, len(c.Open))
		tick = week*c.stepsIn(secondsPerWeek) + c.Open[place]
	}
	elapsed := float64(tick) * c.Step
	var t time.Time
	switch c.Unit {
	case numbers:
		// Printing drops the rounding error in the likes of 3 × 0.1.
		number, _ := strconv.ParseFloat(stamp{number: c.Origin + elapsed}.String(), 64)
		return stamp{number: number}
	case seconds:
		return stamp{time: c.after(elapsed).In(zone)}
	case wallSeconds:
		t = c.after(elapsed)
	case months:
		first := c.Start.AddDate(0, int(elapsed), 1-c.Start.Day())
		t = first.AddDate(0, 0, c.dayIn(first)-1)
	}
	return stamp{time: time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)}
}

// column returns the times of count ticks.
func (c clock) column(name string, first, count int, zone *time.Location) backprop.Column {
	values, times := make([]float64, count), make([]time.Time, count)
	for i := range count {
		s := c.stamp(first+i, zone)
		values[i], times[i] = s.number, s.time
	}
	if c.Unit == numbers {
		return backprop.FloatColumn(name, values)
	}
	return backprop.TimeColumn(name, times)
}

// calendarPeriods returns the ticks in an hour, a day, a week and a year, as far as they apply.
func (c clock) calendarPeriods() []float64 {
	var periods []float64
	switch {
	case c.Unit == numbers:
		periods = []float64{math.Round(1 / c.Step)} // as in years with fractions
	case c.Unit == months:
		periods = []float64{12 / c.Step}
	case c.Open != nil:
		perDay := c.stepsIn(secondsPerDay)
		times := map[int]bool{}
		for _, step := range c.Open {
			times[step%perDay] = true
		}
		perWeek := float64(len(c.Open))
		periods = []float64{float64(len(times)), perWeek, perWeek * daysPerYear / 7}
	default:
		for _, span := range []float64{secondsPerHour, secondsPerDay, secondsPerWeek, daysPerYear * secondsPerDay} {
			periods = append(periods, span/c.Step)
		}
	}
	return slices.DeleteFunc(slices.Compact(periods), func(p float64) bool { return p < 2 })
}

// String gives the step, as in "3 months".
func (c clock) String() string {
	switch c.Unit {
	case numbers:
		return fmt.Sprintf("%.6g", c.Step)
	case months:
		if math.Mod(c.Step, 12) == 0 {
			return count(c.Step/12, "year")
		}
		return count(c.Step, "month")
	}
	text := count(c.Step, "second")
	for _, u := range []struct {
		seconds float64
		name    string
	}{{60, "minute"}, {secondsPerHour, "hour"}, {secondsPerDay, "day"}, {secondsPerWeek, "week"}} {
		if math.Mod(c.Step, u.seconds) == 0 {
			text = count(c.Step/u.seconds, u.name)
		}
	}
	if c.Open != nil {
		text += fmt.Sprintf(" (%d of the %d in a week)", len(c.Open), c.stepsIn(secondsPerWeek))
	}
	return text
}

// floorDivide returns a remainder that is never negative.
func floorDivide(a, b int) (quotient, remainder int) {
	remainder = (a%b + b) % b
	return (a - remainder) / b, remainder
}
