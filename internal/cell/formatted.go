package cell

import (
	"strconv"
	"strings"
	"unicode"
)

// Parse reads s as a finite number with the given decimal mark, also as a
// spreadsheet displays it: with groups of thousands, a currency sign, a
// percent sign (12% is 0.12), a typographic minus, or an accountant's brackets
// or minus after the decimals.
func Parse(s string, mark byte) (float64, bool) {
	if v, _, n := Scan(s, mark); n == len(s) {
		return v, n > 0
	}
	// Words and times are many, and this spares them the rest.
	if isLetter(s[0]) || strings.IndexByte(s, ':') >= 0 || !strings.ContainsFunc(s, unicode.IsDigit) {
		return 0, false
	}
	sign, exponent := "", ""
	s = strings.TrimFunc(s, isCurrencyOrSpace)
	if rest, ok := cutAnyPrefix(s, "-", "−", "–"); ok {
		sign, s = "-", rest
	} else if len(s) > 2 && s[0] == '(' && s[len(s)-1] == ')' {
		sign, s = "-", s[1:len(s)-1]
	} else if strings.HasSuffix(s, "-") && strings.IndexByte(s, mark) >= 0 { // 2- may be a grade
		sign, s = "-", s[:len(s)-1]
	} else {
		s = strings.TrimPrefix(s, "+")
	}
	if rest, ok := strings.CutSuffix(s, "%"); ok {
		s, exponent = rest, "e-2"
	} else if i := strings.IndexAny(s, "eE"); i >= 0 {
		s, exponent = s[:i], strings.Replace(s[i:], "−", "-", 1)
	}
	whole, decimals, _ := strings.Cut(strings.TrimFunc(s, isCurrencyOrSpace), string(mark))
	whole, ok := ungroup(whole)
	if !ok || !isDigits(decimals) || strings.Contains(exponent, "_") {
		return 0, false
	}
	v, err := strconv.ParseFloat(sign+whole+"."+decimals+exponent, 64)
	return v, err == nil
}

// ParseEither is [Parse] with a decimal point or, failing that, a comma.
func ParseEither(s string) (float64, bool) {
	v, ok := Parse(s, '.')
	if ok || strings.HasSuffix(s, ",") {
		return v, ok
	}
	return Parse(s, ',')
}

// IsAmbiguous reports whether s is one number with a decimal point and another
// with a decimal comma, as 1,234 is.
func IsAmbiguous(s string) bool {
	if !hasMark(s) {
		return false
	}
	withPoint, point := Parse(s, '.')
	withComma, comma := Parse(s, ',')
	return point && comma && withPoint != withComma
}

// hasMark is strings.ContainsAny(s, ".,"), but faster.
func hasMark(s string) bool { return strings.IndexByte(s, '.') >= 0 || strings.IndexByte(s, ',') >= 0 }

// MarkVotes counts the numbers that can be read with only one decimal mark.
type MarkVotes struct{ Point, Comma int }

// Add counts s if it is such a number.
func (v *MarkVotes) Add(s string) {
	if !hasMark(s) {
		return
	}
	_, point := Parse(s, '.')
	_, comma := Parse(s, ',')
	if point && !comma {
		v.Point++
	} else if comma && !point {
		v.Comma++
	}
}

// Winner returns the mark with more votes, or 0.
func (v MarkVotes) Winner() byte {
	switch {
	case v.Point > v.Comma:
		return '.'
	case v.Comma > v.Point:
		return ','
	}
	return 0
}

// Unanimous returns the only mark with votes, or 0.
func (v MarkVotes) Unanimous() byte {
	if v.Point > 0 && v.Comma > 0 {
		return 0
	}
	return v.Winner()
}

// ungroup takes the separators out of a whole number written in groups of
// three, or in the Indian way (12,34,567).
func ungroup(s string) (digits string, ok bool) {
	if isDigits(s) {
		return s, true
	}
	for _, separator := range []string{",", ".", " ", "\u00a0", "\u202f", "'", "’"} {
		if !strings.Contains(s, separator) {
			continue
		}
		groups := strings.Split(s, separator)
		first, last := groups[0], groups[len(groups)-1]
		if first == "" || first[0] == '0' || len(first) > 3 || len(last) != 3 {
			return "", false
		}
		for _, g := range groups[1:] {
			if len(g) != 3 && (len(g) != 2 || separator != ",") {
				return "", false
			}
		}
		digits = strings.Join(groups, "")
		return digits, isDigits(digits)
	}
	return "", false
}

func isDigits(s string) bool { return leadingDigits(s) == len(s) }

func isCurrencyOrSpace(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) }

func cutAnyPrefix(s string, prefixes ...string) (string, bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(s, prefix); ok {
			return rest, true
		}
	}
	return s, false
}
