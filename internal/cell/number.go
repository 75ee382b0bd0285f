// Package cell interprets the text of one table cell: as a number, a time, a
// missing value or a word.
package cell

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// Padding records how a number's spelling differs from its shortest one, so
// that "007", "+1" and "1.50" can serve as labels at a byte each. The zero
// value is the shortest spelling. For a missing value, see [Gap].
type Padding uint8

const (
	trailingZeros Padding = 0x0f // how many zeros end the decimals
	leadingZeros  Padding = 0x70 // how many needless zeros come first
	plusSign      Padding = 0x80
	leadingShift          = 4
)

// exactDigits is how many decimal digits a float64 always keeps.
const exactDigits = 15

// Format spells v in decimal notation, with an exponent only at extreme
// magnitudes. NaN is "".
func (p Padding) Format(v float64) string {
	size := math.Abs(v)
	switch {
	case math.IsNaN(v):
		return ""
	case size >= 1e21 || size < 1e-15 && size != 0:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case p == 0:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	sign, digits := "", strconv.FormatFloat(size, 'f', -1, 64)
	if math.Signbit(v) {
		sign = "-"
	} else if p&plusSign != 0 {
		sign = "+"
	}
	if p&trailingZeros != 0 && !strings.Contains(digits, ".") {
		digits += "."
	}
	before := strings.Repeat("0", int(p&leadingZeros>>leadingShift))
	after := strings.Repeat("0", int(p&trailingZeros))
	return sign + before + digits + after
}

// Plain is [Scan] for the whole of s.
func Plain(s string, mark byte) (v float64, p Padding, ok bool) {
	v, p, n := Scan(s, mark)
	return v, p, n > 0 && n == len(s)
}

// Scan reads the number that s starts with, given the decimal mark, and
// returns its length: 0 if there is none. It is the path of nearly every cell,
// and leaves to [Parse] the spellings that are more likely codes than
// measurements and that a Padding could not restore, such as 12E3 and integers
// too long for a float64.
func Scan(s string, mark byte) (v float64, p Padding, n int) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		n++
	}
	first := n
	var mantissa uint64
	for ; n < len(s) && s[n]-'0' <= 9; n++ {
		mantissa = mantissa*10 + uint64(s[n]-'0')
	}
	whole, decimals, point := n-first, 0, -1
	if n < len(s) && s[n] == mark {
		point = n
		for n++; n < len(s) && s[n]-'0' <= 9; n++ {
			mantissa = mantissa*10 + uint64(s[n]-'0')
		}
		decimals = n - point - 1
	}
	digits, scale := whole+decimals, decimals
	if digits == 0 || point < 0 && whole > exactDigits {
		return 0, 0, 0
	}
	scientific := n < len(s) && s[n]|0x20 == 'e'
	if scientific {
		exponent, length := scanExponent(s[n+1:])
		if length == 0 || point < 0 && s[n+1] != '-' && s[n+1] != '+' {
			return 0, 0, 0
		}
		n, scale = n+1+length, scale-exponent
	}
	switch {
	case digits >= len(powersOfTen) || uint(scale) >= uint(len(powersOfTen)):
		return scanLong(s[:n], point)
	case digits <= exactDigits || mantissa == 0:
		// Both operands are exact, so the quotient is correctly rounded.
		v = float64(int64(mantissa)) / powersOfTen[scale]
	default:
		v = divide(mantissa, uint64(powersOfTen[scale]))
	}
	switch s[0] {
	case '-':
		v = -v
	case '+':
		p = plusSign
	}
	if scientific || digits > exactDigits {
		return v, 0, n
	}
	for i := 1; i <= decimals && s[n-i] == '0'; i++ {
		p++
	}
	for i := 0; i < whole-1 && s[first+i] == '0'; i++ {
		if p&leadingZeros == leadingZeros {
			return 0, 0, 0
		}
		p += 1 << leadingShift
	}
	return v, p, n
}

// LongIntegers is the size from which an integer has more digits than a float64 always keeps.
const LongIntegers = 1e15

// IsLongInteger reports whether s is an integer of so many digits.
func IsLongInteger(s string) bool {
	digits, _ := cutAnyPrefix(s, "-", "+")
	return len(digits) > exactDigits && isDigits(digits)
}

// powersOfTen are those that a uint64 holds.
var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// scanExponent reads the small signed integer that s starts with.
func scanExponent(s string) (exponent, n int) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		n++
	}
	first := n
	for ; n < len(s) && s[n]-'0' <= 9; n++ {
		exponent = min(exponent*10+int(s[n]-'0'), 1e6)
	}
	switch {
	case n == first:
		return 0, 0
	case s[0] == '-':
		return -exponent, n
	}
	return exponent, n
}

// divide returns a/b correctly rounded, for positive a and b.
func divide(a, b uint64) float64 {
	shiftA, shiftB := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	a, b = a<<shiftA, b<<shiftB
	// The quotient of a·2⁶² has 62 or 63 bits. Its lowest one records a
	// remainder, so that rounding to 53 cannot mistake it for a tie.
	quotient, remainder := bits.Div64(a>>2, a<<62, b)
	scale := math.Float64frombits(uint64(1023-62-shiftA+shiftB) << 52)
	return float64(int64(quotient|min(remainder, 1))) * scale
}

// scanLong finishes Scan for a number with a large exponent or many digits, whose
// decimal mark, if point is not negative, is s[point].
func scanLong(s string, point int) (float64, Padding, int) {
	if point >= 0 && s[point] != '.' {
		s = s[:point] + "." + s[point+1:]
	}
	v, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return 0, 0, 0
	}
	return v, 0, len(s)
}
