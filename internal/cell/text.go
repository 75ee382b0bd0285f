package cell

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// Clean returns the form in which text is stored and compared: without outer
// spaces, and with accents composed. It does not allocate for text that is
// composed already.
func Clean(s string) string {
	var union byte
	for i := range len(s) {
		union |= s[i]
	}
	if union < utf8.RuneSelf {
		return strings.TrimSpace(s)
	}
	s = strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
	if norm.NFC.QuickSpanString(s) == len(s) {
		return s
	}
	return norm.NFC.String(s)
}

// Fold returns a key that is equal for texts that differ only in case, outer
// spaces or the form of their characters (Unicode NFKC).
func Fold(s string) string { return cases.Fold().String(norm.NFKC.String(Clean(s))) }

var (
	// "Na" is sodium and "Nan" a name, so case matters in the first list.
	missingSpellings = []string{
		"", "?", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "-nan", "-NaN", "NULL", "null", `\N`,
	}
	noNumberSpellings = []string{
		"none", "nil", "<nil>", "null", "(null)", "missing", "na", "n/a", "n.a.", "nan", "-", "--", "---", "–", "—", ".",
	}
)

// IsMissing reports whether s stands for a missing value in any column.
func IsMissing(s string) bool { return slices.Contains(missingSpellings, s) }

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
	if v, _, n := Scan(label, '.'); n == len(label) && n > 0 {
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

// A Dictionary numbers distinct words in order of appearance. Its zero value
// is empty.
type Dictionary struct {
	Words []string
	codes map[string]int32
}

// NewDictionary returns an empty dictionary with room for n words.
func NewDictionary(n int) Dictionary {
	return Dictionary{make([]string, 0, n), make(map[string]int32, n)}
}

// Code returns the index of word in Words, adding a copy of it if it is new.
func (d *Dictionary) Code(word string) int32 {
	code, ok := d.codes[word]
	if !ok {
		if d.codes == nil {
			d.codes = map[string]int32{}
		}
		code, word = int32(len(d.Words)), strings.Clone(word)
		d.codes[word], d.Words = code, append(d.Words, word)
	}
	return code
}
