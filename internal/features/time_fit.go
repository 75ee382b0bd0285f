package features

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// This file decides what a model makes of a column of times.

const (
	maxDays    = 4096 // with a level each
	trendReach = 3    // how many spans of the training times a trend is followed beyond them
	// With so many rows the usual parts of a time cost little, and may act in ways that no simple test finds.
	plentyOfRows = 250
)

func (s *surveyed) surveyTime(rows []int) error {
	seconds, layout, err := s.Column.Seconds()
	if err != nil {
		return err
	}
	t := &Time{savedTime{Facts: Facts{Name: s.Column.Name}, Layout: layout, Trend: unscaled}}
	s.input = t
	t.Sentinels = findSentinelDates(ValuesOf(seconds).Pick(rows))
	s.values = ValuesOf(WithoutValues(seconds, t.Sentinels)).Pick(rows)
	t.Min, t.Max = rangeOf(s.values, nil)
	t.HadMissing = hasMissing(s.values)
	switch {
	case t.Min > t.Max:
		s.leftOut = empty
		return nil
	case t.Min == t.Max && !t.HadMissing:
		s.leftOut = constant
		return nil
	}
	s.takeSample()
	// A slip in one year must not squeeze the others together.
	lo, hi := tameRange(s.values, s.sample)
	t.Trend = Scaling{Fill: s.sample[len(s.sample)/2], Center: lo/2 + hi/2, Scale: max(hi/2-lo/2, 1e-3)}
	t.Trend.FarFill = t.Trend.Fill
	t.Trend.clampBeyond(lo, hi, trendReach)
	return nil
}

// Positions returns a column of times or numbers as numbers to sort by.
func Positions(source *series.Column) ([]float64, error) {
	if source.HoldsTimes() {
		seconds, _, err := source.Seconds()
		return seconds, err
	}
	return source.Floats()
}

// chooseCalendars gives each time the waves and codes that the targets show signs of.
func chooseCalendars(used []*surveyed, y Targets, ordered bool) {
	if !slices.ContainsFunc(used, func(s *surveyed) bool { _, ok := s.input.(*Time); return ok }) {
		return
	}
	e := newEncoding(inputsOf(used))
	samples := sampleTargets(e, valuesOf(used), y, evidenceRows(y.Len(), e.Width()))
	for k, sample := range samples {
		terms := slices.Concat(sample.numbers, sample.levels)
		for j, s := range used { // a bend in another input would hide a small effect of the calendar
			if _, ok := s.input.(*Number); ok && 4*len(terms) < len(sample.rows) && len(terms) < mostTerms-1 {
				terms = append(terms, bendsOf(sample.numbers[e.places[j].number])...)
			}
		}
		if fit := regress(sample.y, terms); fit != nil {
			samples[k].y = fit.residuals
		}
	}
	for _, s := range used {
		if t, ok := s.input.(*Time); ok {
			c := calendarChoice{Time: t, values: s.values, samples: samples}
			c.choose(ordered)
		}
	}
}

// A calendarChoice tries the parts of a time in turn, each on what the others leave unexplained.
type calendarChoice struct {
	*Time
	values  Values
	samples []targetSample // whose y are the residuals so far
}

func (c *calendarChoice) choose(ordered bool) {
	rows := c.values.Len()
	plenty := rows >= plentyOfRows
	span := 2 * c.Trend.Scale
	if c.Layout.Clock && (span > secondsPerDay || !c.Layout.Date) {
		c.tryWave(secondsPerDay, plenty)
		c.tryWave(secondsPerDay/2, false)
		c.tryCode(hour, plenty)
	}
	if !c.Layout.Date {
		return
	}
	if span >= 7*secondsPerDay {
		c.tryCode(weekday, plenty)
	}
	twoYears := span >= 1.9*secondsPerYear
	// Of less than a year, the trend says all.
	if twoYears || span >= 0.9*secondsPerYear && !c.bendsRatherThanRepeats() {
		if c.tryWave(secondsPerYear, twoYears && rows >= 8*plentyOfRows) || twoYears {
			c.tryWave(secondsPerYear/2, false)
		}
	}
	if twoYears {
		c.tryCode(month, false)
	}
	if span >= 90*secondsPerDay {
		c.tryCode(dayOfMonth, false)
	}
	if span > secondsPerYear {
		c.tryHolidays()
	}
	// A particular day says nothing of later ones.
	days := len(c.distinct(particularDay))
	if !ordered && days > 2 && days <= min(maxDays, rows/3) && c.tryCode(particularDay, rows > 4*sampleSize) {
		c.Calendar[len(c.Calendar)-1].Others = true
	}
}

// significant reports whether a χ² of so many degrees of freedom is more than
// chance would give once in a few hundred times (Wilson and Hilferty, 1931).
func significant(chiSquared, freedom float64) bool {
	const deviations = 2.7
	variance := 2 / (9 * freedom)
	return freedom > 0 && math.Cbrt(chiSquared/freedom) > 1-variance+deviations*math.Sqrt(variance)
}

// waves returns the sine and the cosine of each period, as terms of a regression.
func (c *calendarChoice) waves(s targetSample, periods ...float64) (terms [][]float64) {
	for _, period := range periods {
		sines, cosines := make([]float64, len(s.rows)), make([]float64, len(s.rows))
		for i, row := range s.rows {
			sines[i], cosines[i] = wave(c.values.At(row), period)
		}
		terms = append(terms, sines, cosines)
	}
	return terms
}

// powers returns the trend, its square and so on, as terms of a regression.
func (c *calendarChoice) powers(s targetSample, highest int) (terms [][]float64) {
	for power := range highest {
		term := make([]float64, len(s.rows))
		for i, row := range s.rows {
			term[i] = math.Pow(c.Trend.apply(c.values.At(row), false), float64(power+1))
		}
		terms = append(terms, term)
	}
	return terms
}

// bendsRatherThanRepeats reports whether a bent trend explains the targets plainly better than a season.
// In a year or two either can pass for the other, but only a season will come back.
func (c *calendarChoice) bendsRatherThanRepeats() bool {
	const plainly = 4 // as twice the logarithm of the likelihood ratio
	evidence := 0.0
	for _, s := range c.samples {
		bent := regress(s.y, c.powers(s, 5))
		seasonal := regress(s.y, append(c.waves(s, secondsPerYear, secondsPerYear/2), c.powers(s, 1)...))
		if bent != nil && seasonal != nil {
			evidence += bent.spareRows * math.Log(seasonal.noise/bent.noise)
		}
	}
	return evidence > plainly
}

func (c *calendarChoice) tryWave(period float64, anyway bool) bool {
	var fits []*regression
	for _, s := range c.samples {
		// A trend and the waves so far took up part of this one, so they are fitted again with it.
		terms := c.waves(s, append([]float64{period}, c.Periods...)...)
		if floats.Max(terms[0])-floats.Min(terms[0]) < 0.2 && floats.Max(terms[1])-floats.Min(terms[1]) < 0.2 {
			return false // the rows come once a period
		}
		fit := regress(s.y, append(terms, c.powers(s, 1)...))
		if fit != nil {
			evidence := fit.jointEvidence(0, 1)
			if period > secondsPerDay {
				evidence /= c.wandering(s, fit.residuals)
			}
			anyway = anyway || significant(evidence, 2)
		}
		fits = append(fits, fit)
	}
	if !anyway {
		return false
	}
	c.Periods = append(c.Periods, period)
	for k, fit := range fits {
		if fit != nil {
			c.samples[k].y = fit.residuals
		}
	}
	return true
}

// wandering returns how many times more the residuals' level changes from one stretch of time to
// another than noise would make it. A slow pattern must stand out from that, and not just from the noise.
func (c *calendarChoice) wandering(s targetSample, residuals []float64) float64 {
	const stretches = 12
	var sums [stretches]float64
	for i, row := range s.rows {
		share := (c.Trend.apply(c.values.At(row), false) + 1) / 2
		sums[min(max(int(share*stretches), 0), stretches-1)] += residuals[i]
	}
	// The trend and the pattern have taken up about half of the changes.
	return max(1, 2*sumOfSquares(sums[:])/max(sumOfSquares(residuals), leastNoise))
}

// distinct returns the values that a unit takes in the training rows, ascending.
func (c *calendarChoice) distinct(name string) []float64 {
	unit, met := calendarUnits[name], map[float64]bool{}
	for i := 0; i < c.values.Len() && len(met) <= maxDays; i++ {
		if seconds := c.values.At(i); !math.IsNaN(seconds) {
			met[unit.of(seconds)] = true
		}
	}
	return slices.Sorted(maps.Keys(met))
}

// A levelMeans is an analysis of variance: the mean residual at each level of a code.
type levelMeans struct {
	levels       []int // of each row
	means, rows  []float64
	met          float64 // how many levels have rows
	noise, spare float64 // the variance within the levels, and its degrees of freedom
}

func (c *calendarChoice) levelMeans(code calendarCode, s targetSample) levelMeans {
	m := levelMeans{means: make([]float64, len(code.Values)+1), rows: make([]float64, len(code.Values)+1)}
	unit := calendarUnits[code.Unit]
	for i, row := range s.rows {
		level := code.level(unit, c.values.At(row)) + 1
		m.levels = append(m.levels, level)
		m.rows[level]++
		m.means[level] += (s.y[i] - m.means[level]) / m.rows[level]
	}
	m.met = float64(floats.Count(func(rows float64) bool { return rows > 0 }, m.rows))
	m.spare = float64(len(s.rows)) - m.met
	m.noise = max(sumOfSquares(m.residuals(s.y))/m.spare, leastNoise)
	return m
}

func (m levelMeans) residuals(y []float64) []float64 {
	residuals := slices.Clone(y)
	for i, level := range m.levels {
		residuals[i] -= m.means[level]
	}
	return residuals
}

func (m levelMeans) significant(wandering float64) bool {
	mean, squares := floats.Dot(m.means, m.rows)/stats.Sum(m.rows), 0.0
	for level, rows := range m.rows {
		squares += rows * (m.means[level] - mean) * (m.means[level] - mean)
	}
	// The noise is itself a guess, the more so with few rows to spare.
	return m.spare >= 3 && significant(squares/m.noise/wandering/(1+2/math.Sqrt(m.spare)), m.met-1)
}

func (c *calendarChoice) tryCode(unit string, anyway bool) bool {
	code := calendarCode{Unit: unit, Values: c.distinct(unit)}
	return len(code.Values) > 1 && c.try(code, anyway)
}

func (c *calendarChoice) try(code calendarCode, anyway bool) bool {
	var all []levelMeans
	for _, s := range c.samples {
		m, wandering := c.levelMeans(code, s), 1.0
		if code.Unit == month {
			wandering = c.wandering(s, m.residuals(s.y))
		}
		anyway = anyway || m.significant(wandering)
		all = append(all, m)
	}
	if !anyway {
		return false
	}
	c.Calendar = append(c.Calendar, code)
	for k, m := range all {
		c.samples[k].y = m.residuals(c.samples[k].y)
	}
	return true
}

// tryHolidays gives a level to each day of the year that stands out, in the same direction, in each of several years.
func (c *calendarChoice) tryHolidays() {
	const deviations = 2.5
	holidays := map[float64]bool{}
	everyDay := calendarCode{Unit: particularDay, Values: c.distinct(particularDay)}
	for _, s := range c.samples {
		days := c.levelMeans(everyDay, s)
		usual := math.Sqrt(sumOfSquares(days.means) / days.met)
		years, direction := map[float64]int{}, map[float64]int{}
		for level, day := range everyDay.Values {
			date := monthAndDay(day * secondsPerDay)
			if days.rows[level+1] > 0 {
				years[date]++
			}
			if mean := days.means[level+1]; math.Abs(mean) > deviations*usual {
				direction[date] += int(math.Copysign(1, mean))
			}
		}
		for date, sum := range direction {
			if agree := max(sum, -sum); agree >= 2 && 3*agree >= 2*years[date] {
				holidays[date] = true
			}
		}
	}
	if len(holidays) > 0 {
		c.try(calendarCode{Unit: dayOfYear, Values: slices.Sorted(maps.Keys(holidays))}, true)
	}
}

// hideDays makes the particular day unknown in some of the training rows, whose codes of t begin at first.
// The networks then learn the trend and the seasons too, and the intervals how much an unknown day adds.
func (t *Time) hideDays(x *rowset.Matrix, first int) {
	const oneIn = 8
	at := slices.IndexFunc(t.Calendar, func(code calendarCode) bool { return code.Others })
	for row := 0; at >= 0 && row < x.Len(); row++ {
		if (rowset.Structure{}).RandomFold(row, oneIn) == 0 {
			_, codes := x.Stored(row)
			codes[first+at], codes[first+at+1] = noCode, int16(flag(true))
		}
	}
}
