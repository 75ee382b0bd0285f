package cell

import "strings"

// A Kind is what a cell looks like by itself.
type Kind byte

// The kinds of cell.
const (
	Blank    Kind = iota
	NoNumber      // such as "NA" or "None"
	Numeral
	Word
)

// KindOf returns the kind of s, which may have either decimal mark.
func KindOf(s string) Kind {
	if s == "" {
		return Blank
	}
	if _, ok := ParseEither(s); ok {
		return Numeral
	}
	if IsNoNumber(s) {
		return NoNumber
	}
	return Word
}

// IsTime reports whether s is a time in some order.
func IsTime(s string) bool {
	orders, _ := TimeOrders(s)
	return orders != 0
}

// A Notation is a way to write a number that may not mean what it is read as.
type Notation byte

// The notations.
const (
	Ordinary   Notation = iota
	Percentage          // 12% is read as 0.12
	Truth               // true and false are read as 1 and 0
)

// NotationOf returns that of s, which spells a number.
func NotationOf(s string) Notation {
	switch {
	case strings.IndexByte(s, '%') >= 0:
		return Percentage
	case strings.EqualFold(s, "true") || strings.EqualFold(s, "false"):
		return Truth
	}
	return Ordinary
}
