package cell

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// Clean returns the form in which text is stored and compared: without outer
// spaces, and with accents composed. It does not allocate for text that is
// composed already.
func Clean(s string) string {
	s, composed := trim(s)
	if composed {
		return s
	}
	return norm.NFC.String(s)
}

// A Cleaner is [Clean] in memory of its own, so that it need not allocate.
type Cleaner struct {
	iter norm.Iter
	text []byte
}

// Clean returns what [Clean] does, valid until the next call.
func (c *Cleaner) Clean(s string) string {
	s, composed := trim(s)
	if composed {
		return s
	}
	if !utf8.ValidString(s) {
		return Clean(s)
	}
	c.text = c.text[:0]
	for c.iter.InitString(norm.NFC, s); !c.iter.Done(); {
		c.text = append(c.text, c.iter.Next()...)
	}
	return unsafe.String(unsafe.SliceData(c.text), len(c.text))
}

// trim takes off outer spaces, and reports whether the rest is plainly composed.
func trim(s string) (rest string, composed bool) {
	var union byte
	for i := range len(s) {
		union |= s[i]
	}
	if union < utf8.RuneSelf {
		return strings.TrimSpace(s), true
	}
	s = strings.TrimFunc(s, isInvisible)
	return s, norm.NFC.QuickSpanString(s) == len(s)
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

// Fold returns a key that is equal for texts that differ only in case, outer
// spaces or the form of their characters (Unicode NFKC).
func Fold(s string) string { return cases.Fold().String(norm.NFKC.String(Clean(s))) }

var (
	// "Na" is sodium and "Nan" a name, so case matters in the first list.
	missingSpellings = []string{
		"", "?", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>",
		"NaN", "nan", "NAN", "-nan", "-NaN", "NULL", "null", `\N`,
	}
	noNumberSpellings = []string{
		"none", "nil", "<nil>", "null", "(null)", "missing", "na", "n/a", "n.a.", "nan",
		"-", "--", "---", "–", "—", ".",
	}
)

// IsMissing reports whether s stands for a missing value in any column.
func IsMissing(s string) bool { return slices.Contains(missingSpellings, s) }

// Gap returns the Padding of a missing value that is written as s. It is 0
// unless s is one of the words that [IsMissing] knows.
func Gap(s string) Padding { return Padding(max(0, slices.Index(missingSpellings, s))) }

// Gap returns the word that a missing value with this Padding was written as.
func (p Padding) Gap() string { return missingSpellings[p] }

// IsNoNumber reports whether s stands for a missing value among numbers.
// Among words, those that [IsMissing] does not know are categories.
func IsNoNumber(s string) bool {
	return IsMissing(s) || slices.ContainsFunc(noNumberSpellings, func(spelling string) bool {
		return len(s) == len(spelling) && strings.EqualFold(s, spelling)
	})
}

// NoNumberTexts lists what [IsNoNumber] accepts, in lower, upper and title case.
func NoNumberTexts() []string {
	texts := slices.Clone(missingSpellings)
	for _, s := range noNumberSpellings {
		texts = append(texts, s, strings.ToUpper(s), cases.Title(language.Und).String(s))
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Value returns the number that a label stands for: NaN for the spellings of
// a missing number, and 1 and 0 for true and false.
func Value(label string) (float64, bool) {
	if v, _, ok := Plain(label, '.'); ok {
		return v, true
	}
	switch {
	case strings.EqualFold(label, "true"):
		return 1, true
	case strings.EqualFold(label, "false"):
		return 0, true
	}
	return math.NaN(), IsNoNumber(label)
}

// Number is [Value] where a number is expected, so that it also takes the
// spellings that could be codes: 12E3, and long integers.
func Number(label string) (float64, bool) {
	if v, ok := Value(label); ok || strings.Trim(label, "0123456789eE+-") != "" {
		return v, ok
	}
	v, err := strconv.ParseFloat(label, 64)
	return v, err == nil
}
