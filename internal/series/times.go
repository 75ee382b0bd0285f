package series

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/backprop/backprop/internal/cell"
)

const (
	secondsPerDay = 24 * 60 * 60
	dateAndClock  = "2006-01-02 15:04:05.999999999"
)

// A TimeLayout is what a model keeps of a column of times, so that it reads
// later values in the same way. It is plain data.
type TimeLayout struct {
	Order string // such as "d/m/y" or "m.d.y"; "" if the column did not show one
	Date  bool   // the values have dates
	Clock bool   // they have times of day, other than the midnight of a date

	Ticks float64 // if not 0, a number is a Unix time, with so many ticks in a second
}

// OfTimes returns a column of times. The zero Time marks a missing value.
func OfTimes(name string, values []time.Time) Column {
	return Column{Name: name, times: append([]time.Time{}, values...), format: layoutFor(values)}
}

// layoutFor returns the shortest layout that loses nothing of the values.
func layoutFor(values []time.Time) string {
	hasDate, hasClock := false, false
	for _, t := range values {
		if t.IsZero() {
			continue
		}
		if _, offset := t.Zone(); offset != 0 {
			return time.RFC3339Nano
		}
		hasDate = hasDate || t.Year() != 0
		hasClock = hasClock || t.Unix()%secondsPerDay != 0 || t.Nanosecond() != 0
	}
	switch {
	case !hasDate:
		return "15:04:05.999999999"
	case !hasClock:
		return time.DateOnly
	}
	return dateAndClock
}

// HoldsTimes reports whether the column holds dates or times of day, perhaps
// with a few stray words. Numbers do if they all spell dates, as 20240131 does, or are Unix times.
func (c *Column) HoldsTimes() bool { return c.spellsTimes() || c.unixTicks() > 0 }

func (c *Column) spellsTimes() bool {
	switch {
	case c.times != nil:
		return true
	case c.origin == declaredText:
		return false
	case c.IsText():
		return c.surveyTimes().holdsTimes
	}
	first := slices.IndexFunc(c.Numbers, func(v float64) bool { return !math.IsNaN(v) })
	if first < 0 || !cell.IsTime(c.Spelling(first)) {
		return false
	}
	text := c.asText()
	return len(text.Words) > 2 && text.HoldsTimes() // one or two may be dates by chance
}

var timeName = regexp.MustCompile(`(?i)time|date|epoch|unix|created|updated|(^|[ _.-])(ts|dt|at)$|时间|日期`)

// unixTicks returns 1 for a column of Unix seconds, 1000 for milliseconds and so on, and
// otherwise 0. Any large numbers could be such times, so the name must say that they are.
func (c *Column) unixTicks() float64 {
	const earliest, latest = 6e8, 2.5e9 // 1989 and 2049
	if c.times != nil || c.IsText() || !timeName.MatchString(c.Name) {
		return 0
	}
	first := slices.IndexFunc(c.Numbers, func(v float64) bool { return !math.IsNaN(v) })
	for ticks := 1.0; first >= 0 && ticks <= 1e9; ticks *= 1000 {
		outside := func(v float64) bool { return v < earliest*ticks || v > latest*ticks }
		if !slices.ContainsFunc(c.Numbers[first:], outside) && !c.spellsTimes() {
			return ticks
		}
	}
	return 0
}

// fromUnix returns c as a column of times, if it has numbers and ticks is not 0.
func (c *Column) fromUnix(ticks float64) *Column {
	if ticks == 0 || c.times != nil || c.IsText() {
		return c
	}
	times := make([]time.Time, len(c.Numbers))
	for i, v := range c.Numbers {
		times[i] = unixTime(v / ticks)
	}
	converted := OfTimes(c.Name, times)
	return &converted
}

// unixTime returns the zero Time for NaN, and keeps other seconds within the years 2 to 9999.
func unixTime(seconds float64) time.Time {
	if math.IsNaN(seconds) {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(min(max(seconds, -6.2e10), 2.5e11) * 1e6))).UTC()
}

// ShownOrder returns the only order in which the column's dates can be read, or 0.
func (c *Column) ShownOrder() cell.Order {
	if c.Codes == nil || !c.IsText() || !c.HoldsTimes() || c.surveyTimes().possible.String() == "" {
		return 0
	}
	return c.surveyTimes().possible
}

// asText returns c, with any numbers turned into text.
func (c *Column) asText() *Column {
	if c.IsText() {
		return c
	}
	text := ofTexts(c.Name, c.Len(), c.Label)
	return &text
}

// Times returns the column as times in the zones that they were written with,
// or else in UTC, and the zero Time where they are missing.
func (c *Column) Times() ([]time.Time, error) {
	c = c.fromUnix(c.unixTicks())
	if c.times != nil {
		return slices.Clone(c.times), nil
	}
	c = c.asText()
	orders := c.surveyTimes().likely
	return mapRows(c, time.Time{}, func(i int) (time.Time, error) {
		t, err := parseTime(c.Word(i), orders)
		return t.Zoned(), err
	})
}

// Seconds returns the column's dates and hours as they are written, whatever
// their zones, in seconds since 1970 and with NaN where they are missing. A time
// of day without a date counts from midnight.
func (c *Column) Seconds() ([]float64, TimeLayout, error) {
	layout := TimeLayout{Ticks: c.unixTicks()}
	c = c.fromUnix(layout.Ticks).asText()
	orders := cell.AnyOrder
	if c.times == nil {
		survey := c.surveyTimes()
		orders = survey.likely
		layout.Order = orderName(orders, survey.separator)
		layout.Date = survey.hasDates
	} else {
		layout.Date = slices.ContainsFunc(c.times, func(t time.Time) bool { return t.Year() > 1 })
	}
	seconds, err := layout.read(c, orders)
	offMidnight := func(s float64) bool { return math.Abs(math.Mod(s, secondsPerDay)) > 0 }
	layout.Clock = !layout.Date || slices.ContainsFunc(seconds, offMidnight)
	return seconds, layout, err
}

// Seconds is [Column.Seconds] for a later column, which may be written in
// another way. The layout settles the order of day and month, unless the column
// rules that order out. A layout without a date takes only the time of day.
func (l TimeLayout) Seconds(c *Column) ([]float64, error) {
	c = c.fromUnix(l.Ticks).asText()
	if c.times != nil {
		return l.read(c, cell.AnyOrder)
	}
	survey := c.surveyTimes()
	order, separator := l.order()
	if order&survey.possible != 0 && separator == survey.separator {
		return l.read(c, order)
	}
	return l.read(c, survey.likely)
}

// read returns the seconds of a text column, whose dates are in one of the given orders.
func (l TimeLayout) read(c *Column, orders cell.Order) ([]float64, error) {
	return mapRows(c, math.NaN(), func(i int) (float64, error) {
		if c.times != nil {
			return l.seconds(cell.TimeOf(c.times[i]))
		}
		t, err := parseTime(c.Word(i), orders)
		if err != nil {
			return 0, err
		}
		return l.seconds(t)
	})
}

// secondsOfText is Seconds for a single value.
func (l TimeLayout) secondsOfText(s string) (float64, error) {
	order, separator := l.order()
	t, ok := cell.ParseTime(s, order)
	if ok && (t.Separator == 0 || t.Separator == separator) {
		return l.seconds(t)
	}
	orders, _ := cell.TimeOrders(s)
	t, err := parseTime(s, withoutUnusual(orders))
	if err != nil {
		return 0, err
	}
	return l.seconds(t)
}

var errNoDate = errors.New("has no date, though other values of the column have; give it one")

func (l TimeLayout) seconds(t cell.Time) (float64, error) {
	switch {
	case t.Wall.IsZero():
		return math.NaN(), nil
	case l.Date && !t.HasDate():
		return 0, errNoDate
	case !l.Date && t.HasDate():
		return t.Wall.Sub(t.Wall.Truncate(24 * time.Hour)).Seconds(), nil
	}
	return t.Seconds(), nil
}

// orderName returns the Order of a TimeLayout, which is "" for a set of orders.
func orderName(order cell.Order, separator byte) string {
	if separator == 0 {
		return ""
	}
	return strings.Join(strings.Split(order.String(), ""), string(separator))
}

// order undoes orderName. It returns zeros if there is no order.
func (l TimeLayout) order() (order cell.Order, separator byte) {
	for _, order := range cell.Orders {
		if len(l.Order) == len("d/m/y") && l.Order[0] == order.String()[0] {
			return order, l.Order[1]
		}
	}
	return 0, 0
}

// parseTime reads s, which must be the same time in each of the given orders
// that it can be read in. A missing value gives the zero Time. The error
// continues a sentence that starts with s.
func parseTime(s string, orders cell.Order) (cell.Time, error) {
	var first cell.Time
	var firstOrder cell.Order
	if cell.IsNoTime(s) {
		return first, nil
	}
	for _, order := range cell.Orders {
		if order&orders == 0 {
			continue
		}
		t, ok := cell.ParseTime(s, order)
		switch {
		case !ok:
		case t.Separator == 0:
			return t, nil
		case firstOrder == 0:
			first, firstOrder = t, order
		case !t.Wall.Equal(first.Wall):
			const inWords = "2 January 2006"
			return first, fmt.Errorf("could be %s or %s; set CSVOptions.DateOrder to %q for the first "+
				"or %q for the second, or give the value as a time.Time",
				first.Wall.Format(inWords), t.Wall.Format(inWords), firstOrder, order)
		}
	}
	switch {
	case firstOrder != 0:
		return first, nil
	case cell.IsTime(s):
		return first, errors.New("has its day and month in another order than the rest of the column, " +
			"or than CSVOptions.DateOrder; write all dates in one way")
	}
	return first, errors.New("is not a date or time; correct it, add it to CSVOptions.Missing " +
		"if it means no value, or name the column in CSVOptions.Text")
}

// mapRows returns the value of each row of a column that is not stored as
// numbers. The error of value continues a sentence that starts with the row's text.
func mapRows[T any](c *Column, missing T, value func(row int) (T, error)) ([]T, error) {
	values := make([]T, c.Len())
	var firstRows []int // of each word, from 1; not worth having if words seldom repeat
	if c.Codes != nil && 2*len(c.Words) < len(values) {
		firstRows = make([]int, len(c.Words))
	}
	for i := range values {
		switch {
		case c.isMissing(i):
			values[i] = missing
		case firstRows != nil && firstRows[c.Codes[i]] > 0:
			values[i] = values[firstRows[c.Codes[i]]-1]
		default:
			v, err := value(i)
			if err != nil {
				return nil, fmt.Errorf("backprop: %s: %.60q %w", c.Place(i), c.Word(i), err)
			}
			values[i] = v
			if firstRows != nil {
				firstRows[c.Codes[i]] = i + 1
			}
		}
	}
	return values, nil
}
