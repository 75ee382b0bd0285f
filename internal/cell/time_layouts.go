package cell

import (
	"strings"
	"sync"
)

// An Order says which of three short numbers is the day, the month and the
// year. Orders are bits, so that one value can also be a set of them.
type Order uint8

// The orders. A layout that has only one reading belongs to them all.
const (
	DMY Order = 1 << iota
	MDY
	YMD
	HMS // no date but a time of day, as in 18.00.00

	AnyOrder = DMY | MDY | YMD | HMS
)

// Orders lists the single orders.
var Orders = [...]Order{DMY, MDY, YMD, HMS}

// String returns the letters of a single order, such as "dmy", and "" for a set.
func (o Order) String() string {
	switch o {
	case DMY:
		return "dmy"
	case MDY:
		return "mdy"
	case YMD:
		return "ymd"
	case HMS:
		return "hms"
	}
	return ""
}

// Certainty is how surely a text in some layout is a time, and not a code, a
// ratio or a number.
type Certainty uint8

// The degrees of certainty.
const (
	Doubtful Certainty = iota // 202401, or Jan-24
	Likely                    // 20240131, 2024-01 or 10:30
	Sure
)

// A dateLayout is a layout of [time.Parse].
type dateLayout struct {
	text      string
	order     Order // 0 if no other layout has the same shape
	certainty Certainty
}

// allows reports whether a date in this layout may have the given year.
func (l dateLayout) allows(year int) bool {
	return l.order == HMS || l.certainty == Sure && year > 0 || isNearToday(year)
}

// isNearToday reports whether four digits are more likely a year than part of a code.
func isNearToday(year int) bool { return 1800 <= year && year < 2200 }

// dateLayouts holds the layouts of dates under their shapes.
var dateLayouts = sync.OnceValue(func() map[string][]dateLayout {
	byShape := map[string][]dateLayout{}
	add := func(certainty Certainty, order Order, texts ...string) {
		for _, text := range texts {
			shape := string(appendShape(nil, text))
			layout := dateLayout{text: text, order: order, certainty: certainty}
			byShape[shape] = append(byShape[shape], layout)
		}
	}
	add(Sure, 0, "2006-1-2", "2006/1/2", "2006.1.2", "2006. 1. 2.", "2006年1月2日", "2006년 1월 2일")
	add(Sure, DMY, "2/1/2006", "2.1.2006", "2. 1. 2006", "2-1-2006", "2/1/06")
	add(Sure, MDY, "1/2/2006", "1.2.2006", "1. 2. 2006", "1-2-2006", "1/2/06")
	add(Sure, YMD, "06/1/2")
	// These need their zeros, as 1.2.10 is more likely a version or a section.
	add(Likely, DMY, "02.01.06", "02-01-06")
	add(Likely, MDY, "01.02.06", "01-02-06")
	add(Likely, YMD, "06.01.02", "06-01-02")
	add(Likely, HMS, "15.04.05")
	add(Likely, 0, "20060102", "2006-01", "2006/1", "1/2006", "01-2006", "2006M01")
	add(Sure, 0, "2006年1月", "2006년 1월")
	add(Doubtful, 0, "200601", "Jan-06")
	for _, text := range []string{
		"2 Jan 2006", "2 Jan, 2006", "2. Jan 2006", "2-Jan-2006", "2/Jan/2006", "2Jan2006",
		"2 Jan 06", "2-Jan-06", "2/Jan/06", "2Jan06",
		"Jan 2 2006", "Jan 2, 2006", "Jan. 2, 2006", "Jan-2-2006", "2006-Jan-2", "2006 Jan 2",
		"Jan 2006", "Jan-2006", "Jan/2006", "Jan, 2006", "2006 Jan", "2006-Jan",
	} {
		inFull := strings.Replace(text, "Jan", "January", 1)
		for _, weekday := range []string{"", "Mon ", "Mon, ", "Monday ", "Monday, "} {
			add(Sure, 0, weekday+text, weekday+inFull)
		}
	}
	return byShape
})

// clockLayouts holds the layouts of times of day under their shapes.
var clockLayouts = byShape(
	"15", "1504", "150405", "15:4", "15:4:5", "15.04.05",
	"15时", "15时4分", "15时4分5秒", "15時", "15時4分", "15時4分5秒",
)

// offsetLayouts holds the layouts of a zone's offset, less its sign, under their shapes.
var offsetLayouts = byShape("07", "0700", "07:00")

func byShape(layouts ...string) map[string]string {
	table := map[string]string{}
	for _, layout := range layouts {
		table[string(appendShape(nil, layout))] = layout
	}
	return table
}

// findLayout returns what a table has for the shape of s.
func findLayout[T any](table map[string]T, s string) T {
	var buffer [maxTimeLength]byte
	return table[string(appendShape(buffer[:0], s))]
}

// appendShape appends s with each run of digits or of letters reduced to one
// byte, which tells a year from a day and "Jan" from "January". A text has the
// shape of its layout, so that no other layout need be tried.
func appendShape(shape []byte, s string) []byte {
	for s != "" {
		n := 1
		switch {
		case isDigit(s[0]):
			n = leadingDigits(s)
			shape = append(shape, '0'+byte(min(max(n, 2), 9)))
		case isLetter(s[0]):
			for n < len(s) && isLetter(s[n]) {
				n++
			}
			if n == len("Jan") {
				shape = append(shape, 'a')
			} else {
				shape = append(shape, 'A')
			}
		case s[0] == ' ' && len(s) > 1 && s[1] == ' ': // time.Parse takes a run of spaces as one
		default:
			shape = append(shape, s[0])
		}
		s = s[n:]
	}
	return shape
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// leadingDigits counts the digits that s starts with.
func leadingDigits(s string) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}
