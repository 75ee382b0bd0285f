package cell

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
