package cell

import "strings"

// Escape puts an apostrophe before text that a spreadsheet would run as a
// formula, and before text that [Unescape] would otherwise change.
func Escape(s string) string {
	if _, _, n := Scan(s, '.'); n < len(s) && startsFormula(s) && !IsLongInteger(s) {
		return "'" + s
	}
	return s
}

// Unescape undoes [Escape].
func Unescape(s string) string {
	if rest, ok := strings.CutPrefix(s, "'"); ok && startsFormula(rest) {
		return rest
	}
	return s
}

func startsFormula(s string) bool {
	_, ok := cutAnyPrefix(strings.TrimLeft(s, "'"), "=", "+", "-", "@", "＝", "＋", "－", "＠")
	return ok
}
