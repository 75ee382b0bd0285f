package xlsx

import (
	"math"
	"regexp"
	"strings"
	"time"
)

// A numberKind is what a cell's format says that its number means.
type numberKind byte

const (
	plain numberKind = iota // durations too, which count days
	date
	timeOfDay
)

// kindOfBuiltInFormat follows ECMA-376, part 1, 18.8.30, with the East Asian and Thai formats.
func kindOfBuiltInFormat(id int) numberKind {
	within := func(first, last int) bool { return first <= id && id <= last }
	switch {
	case id == 46 || id == 79: // [h]:mm:ss
		return plain
	case within(18, 21) || within(32, 33) || within(45, 47):
		return timeOfDay
	case within(14, 36) || within(50, 58) || within(71, 81):
		return date
	}
	return plain
}

var (
	literals = regexp.MustCompile(`"[^"]*"|[\\_*].|general|standard`)
	elapsed  = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	brackets = regexp.MustCompile(`\[[^\]]*\]`) // colours, conditions and locales
)

func kindOfFormat(code string) numberKind {
	code = literals.ReplaceAllString(strings.ToLower(code), "")
	if elapsed.MatchString(code) {
		return plain
	}
	code = brackets.ReplaceAllString(code, "")
	switch {
	case strings.ContainsAny(code, "0#?") && !strings.Contains(code, "s.0"):
		return plain
	case strings.ContainsAny(code, "yd"):
		return date
	case strings.ContainsAny(code, "hs"):
		return timeOfDay
	case strings.Contains(code, "m"):
		return date
	}
	return plain
}

const (
	dateLayout  = "2006-01-02 15:04:05.000"
	clockLayout = "15:04:05.000"
)

// appendTime spells a count of days to the millisecond, unless it is outside the calendar.
func appendTime(dst []byte, days float64, kind numberKind, from1904 bool) ([]byte, bool) {
	const (
		year10000 = 2958466 - 1462 // in either epoch
		leapDay   = 60             // 29 February 1900, which only spreadsheets have
		dayMillis = 24 * 60 * 60 * 1000
	)
	if !(math.Abs(days) < year10000) || days < 0 && (kind == timeOfDay || days < -600_000) {
		return dst, false
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	layout := dateLayout
	switch {
	case kind == timeOfDay && days < 2:
		layout = clockLayout
	case from1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case 0 <= days && days < 1:
		layout = clockLayout
	case 0 < days && days < leapDay:
		epoch = epoch.AddDate(0, 0, 1)
	}
	millis := epoch.UnixMilli() + int64(math.Round(days*dayMillis))
	return time.UnixMilli(millis).UTC().AppendFormat(dst, layout), true
}

// idleSuffix returns how much of a time's end is zeros that may be left off.
func idleSuffix(text string) int {
	for _, zeros := range []string{" 00:00:00.000", ".000"} {
		if strings.HasSuffix(text, zeros) {
			return len(zeros)
		}
	}
	return 0
}
