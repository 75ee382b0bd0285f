package cell

import (
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxTimeLength is more than the longest text of a time.
const maxTimeLength = 96

// dayZero is the day on which [time.Parse] puts a time of day that has no date.
var dayZero = time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)

// A Time is a date, a time of day, or both.
type Time struct {
	Wall      time.Time // the date and the hour as they are written, in UTC
	Certainty Certainty
	Separator byte // between the date's numbers, if it took an Order to read them
	zone      string
}

// TimeOf returns the date and hour that t has in its own zone.
func TimeOf(t time.Time) Time {
	_, offset := t.Zone()
	return Time{Wall: t.UTC().Add(time.Duration(offset) * time.Second), Certainty: Sure}
}

// HasDate reports whether t is more than a time of day.
func (t Time) HasDate() bool { return t.Wall.Year() != 0 }

// Seconds counts from the start of 1970 or, without a date, from midnight.
func (t Time) Seconds() float64 {
	if !t.HasDate() {
		return t.Wall.Sub(dayZero).Seconds()
	}
	return float64(t.Wall.Unix()) + float64(t.Wall.Nanosecond())/1e9
}

// Zoned returns t in the zone that it was written with, or else in UTC. As in
// [time.Parse], a name such as CST has no offset, since several zones share it.
func (t Time) Zoned() time.Time {
	if t.zone == "" {
		return t.Wall
	}
	name, offset := t.zone, 0
	if !isLetter(t.zone[0]) {
		parsed, _ := time.Parse("-"+findLayout(offsetLayouts, t.zone[1:]), t.zone) // by its shape
		_, offset = parsed.Zone()
		name = ""
	}
	return t.Wall.Add(-time.Duration(offset) * time.Second).In(time.FixedZone(name, offset))
}

// IsNoTime reports whether s stands for a missing value among times, as the
// zero times of Go and of MySQL do.
func IsNoTime(s string) bool {
	if len(s) < len("0000-00-00") {
		return s == "NaT" || IsNoNumber(s)
	}
	return strings.HasPrefix(s, "0000-00-00") || s == "0001-01-01T00:00:00Z"
}

// TimeOrders returns the orders in which s is a time, and its reading in one of them.
func TimeOrders(s string) (orders Order, reading Time) {
	for _, order := range Orders {
		t, ok := ParseTime(s, order)
		switch {
		case t.Separator == 0 && ok:
			return AnyOrder, t
		case t.Separator == 0:
			return 0, t
		case ok:
			orders |= order
			reading = t
		}
	}
	return orders, reading
}

// ParseTime reads s as a time, taking a date such as 01/02/2020 in the given
// order. The result has a Separator, even on failure, if the order matters.
// It does not allocate if it succeeds.
func ParseTime(s string, order Order) (Time, bool) {
	if len(s) > maxTimeLength {
		return Time{}, false
	}
	date, clock := splitTime(s)
	t, ok := Time{Wall: dayZero, Certainty: Likely}, clock != ""
	if date != "" {
		t, ok = parseDate(date, order)
	}
	if !ok || clock == "" {
		return t, ok
	}
	sinceMidnight, zone, ok := parseClock(clock, date != "")
	t.Wall = t.Wall.Add(sinceMidnight)
	t.zone = zone
	return t, ok
}

// splitTime returns the date in s, and the time of day with all that follows it.
func splitTime(s string) (date, clock string) {
	const compact = len("20060102")
	if leadingDigits(s) >= compact {
		clock, apart := cutAnyPrefix(s[compact:], "T", " ", "_")
		if apart && len(clock) <= 2 || !apart && leadingDigits(clock)%2 == 1 {
			return s, "" // a serial number, as in 20240131_7
		}
		return s[:compact], clock
	}
	for i := 0; i < len(s); i++ {
		n := leadingDigits(s[i:])
		if (n == 1 || n == 2) && startsClock(s, i, i+n) {
			date, _ = cutHalfOfDay(s[:i])
			return strings.TrimRightFunc(strings.TrimSuffix(date, "T"), endsDate), s[len(date):]
		}
		i += n
	}
	return s, ""
}

func endsDate(r rune) bool { return r == ' ' || r == ',' || r == '_' || r == ':' }

// startsClock reports whether the number s[from:to] is an hour.
func startsClock(s string, from, to int) bool {
	rest := s[to:]
	switch {
	case rest == "" || rest[0] == '-' || rest[0] == '/':
		return false
	case rest[0] == '.':
		return from > 0 && s[from-1] == ' ' && len(rest) == len(".04.05") && rest[3] == '.'
	case rest[0] == ':' || strings.HasPrefix(rest, "时") || strings.HasPrefix(rest, "時"):
		return true
	}
	_, half := cutMeridiem(rest)
	return half != wholeDay
}

func parseDate(s string, order Order) (Time, bool) {
	if start, ok := parsePeriod(s); ok {
		return Time{Wall: start, Certainty: Likely}, true
	}
	var t Time
	for _, layout := range findLayout(dateLayouts(), s) {
		if layout.order != 0 {
			t.Separator = s[leadingDigits(s)]
			if layout.order != order {
				continue
			}
		}
		wall, err := time.Parse(layout.text, s)
		t.Wall, t.Certainty = wall, layout.certainty
		return t, err == nil && layout.allows(wall.Year())
	}
	return t, false
}

// parsePeriod returns the first day of a quarter or an ISO week: 2024Q1, Q1 2024 or 2024-W05.
func parsePeriod(s string) (start time.Time, ok bool) {
	const separators = " -/"
	var digits, period string
	switch {
	case leadingDigits(s) == 4:
		digits, period = s[:4], strings.TrimLeft(s[4:], separators)
	case len(s) >= len("Q12024") && s[0] == 'Q':
		digits, period = strings.TrimLeft(s[2:], separators), s[:2]
	}
	if period == "" || period[0] != 'Q' && period[0] != 'W' {
		return start, false
	}
	year, number := shortNumber(digits), shortNumber(period[1:])
	if period[0] == 'Q' {
		start = time.Date(year, time.Month(3*number-2), 1, 0, 0, 0, 0, time.UTC)
		return start, isNearToday(year) && start.Year() == year
	}
	inFirstWeek := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)
	sinceMonday := (int(inFirstWeek.Weekday()) + 6) % 7
	start = inFirstWeek.AddDate(0, 0, 7*(number-1)-sinceMonday)
	weekYear, _ := start.ISOWeek()
	return start, isNearToday(year) && weekYear == year
}

// shortNumber returns the value of one to four digits, and 0 for anything else.
func shortNumber(s string) int {
	if s == "" || len(s) > 4 || leadingDigits(s) < len(s) {
		return 0
	}
	number, _ := strconv.Atoi(s)
	return number
}

// A halfOfDay says how to read an hour.
type halfOfDay uint8

const (
	wholeDay halfOfDay = iota // on a clock of 24 hours
	morning
	afternoon
)

// cutHalfOfDay cuts off the Chinese or Japanese for AM or PM, which comes before the hour.
func cutHalfOfDay(s string) (rest string, half halfOfDay) {
	rest = strings.TrimSuffix(s, " ")
	cut := max(0, len(rest)-len("上午"))
	switch rest[cut:] {
	case "上午", "午前":
		return rest[:cut], morning
	case "下午", "午後":
		return rest[:cut], afternoon
	}
	return s, wholeDay
}

// cutMeridiem cuts off the AM or PM that s starts with.
func cutMeridiem(s string) (rest string, half halfOfDay) {
	rest = strings.TrimLeftFunc(s, unicode.IsSpace)
	for i, word := range [...]string{"AM", "PM", "a.m.", "p.m."} {
		n := len(word)
		if len(rest) >= n && strings.EqualFold(rest[:n], word) && (len(rest) == n || rest[n] == ' ') {
			return rest[n:], morning + halfOfDay(i%2)
		}
	}
	return s, wholeDay
}

// parseClock reads a time of day and its zone. Without a date it is stricter,
// since 1:5 is a ratio and 10:00-11:00 a period.
func parseClock(s string, dated bool) (sinceMidnight time.Duration, zone string, ok bool) {
	start := max(0, strings.IndexFunc(s, unicode.IsDigit))
	_, half := cutHalfOfDay(s[:start])
	rest := strings.TrimLeftFunc(s[start:], inClock)
	clock := s[start : len(s)-len(rest)]
	if half == wholeDay && rest != "" {
		rest, half = cutMeridiem(rest)
	}
	zone, ok = parseZone(rest)
	if !ok || start > 0 && half == wholeDay {
		return 0, "", false
	}
	if _, minutes, colon := strings.Cut(clock, ":"); !dated && colon {
		if leadingDigits(minutes) != 2 || len(minutes) == 2 && strings.HasPrefix(zone, "-") {
			return 0, "", false
		}
	}
	if clock == "24:00" || clock == "24:00:00" {
		return 24 * time.Hour, zone, half == wholeDay
	}
	layout := findLayout(clockLayouts, withoutFraction(clock))
	t, err := time.Parse(layout, clock)
	if err != nil || layout == "" || half != wholeDay && t.Hour() > 12 {
		return 0, "", false
	}
	sinceMidnight = t.Sub(dayZero)
	if half != wholeDay {
		sinceMidnight %= 12 * time.Hour
	}
	if half == afternoon {
		sinceMidnight += 12 * time.Hour
	}
	return sinceMidnight, zone, true
}

func inClock(r rune) bool {
	return '0' <= r && r <= ':' || isDecimalMark(r) || r == '时' || r == '時' || r == '分' || r == '秒'
}

func isDecimalMark(r rune) bool { return r == '.' || r == ',' }

// withoutFraction cuts off a fraction of a second, which [time.Parse] reads with no layout.
func withoutFraction(clock string) string {
	if i := strings.IndexFunc(clock, isDecimalMark); i >= len("0:0:0") {
		return clock[:i]
	}
	return clock
}

// parseZone returns the offset in s with its sign, or else the zone's name, or "" for UTC.
func parseZone(s string) (zone string, ok bool) {
	s, _ = cutAnyPrefix(strings.TrimLeft(s, " "), "UTC", "GMT", "Z")
	if s == "" {
		return "", true
	}
	if s[0] != '+' && s[0] != '-' {
		return s, len(s) >= 3 && len(s) <= 4 && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
	}
	zone, _, _ = strings.Cut(s, " ") // Go and JavaScript add the name
	layout := findLayout(offsetLayouts, zone[1:])
	if layout == "" || len(layout) != len(zone)-1 {
		return "", false
	}
	return zone, zone[1:3] <= "23" && zone[len(zone)-2:] <= "59"
}
