package cell

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestScanAgreesWithStrconv(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	// The first two lie exactly between two floats.
	texts := []string{"9007199254740993.0", "9007199254740995.0", "9007199254740993.001",
		"9999999999999999999.", "0.000000000000000000", "1.e-400", "-0"}
	for range 100_000 {
		v := rng.NormFloat64() * math.Pow(10, float64(rng.IntN(30)-15))
		texts = append(texts, strconv.FormatFloat(v, "fe"[rng.IntN(2)], 1+rng.IntN(20), 64))
	}
	for _, s := range texts {
		want, _ := strconv.ParseFloat(s, 64)
		for mark, text := range map[byte]string{'.': s, ',': strings.Replace(s, ".", ",", 1)} {
			if got, _, n := Scan(text+";", mark); n != len(s) || math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("Scan(%q) = %v, length %d; want %v", text, got, n, want)
			}
		}
	}
}

func TestPaddingRestoresSpelling(t *testing.T) {
	for _, s := range []string{"0", "000", "007", "+1", "-01.50", "1.0", "100", "0.00", "-0", "12.345",
		"00000001", "1e-30", "1.5e+300"} {
		if v, p, _ := Scan(s, '.'); p.Format(v) != s {
			t.Errorf("%q came back as %q", s, p.Format(v))
		}
	}
}

func TestParse(t *testing.T) {
	no := math.NaN()
	for s, want := range map[string][2]float64{ // with a point, and with a comma
		"1,234": {1234, 1.234}, "1.234": {1.234, 1234}, "0,234": {no, 0.234}, "1,5": {no, 1.5},
		"1,234.5": {1234.5, no}, "1.234,5": {no, 1234.5}, "1\u00a0234,5": {no, 1234.5}, "1'234.5": {1234.5, no},
		"12,34,567": {1234567, no}, "1,2,345": {no, no}, "12.5%": {0.125, no}, "-$3": {-3, -3}, "3 €": {3, 3},
		"0.58-": {-0.58, no}, "1.234,5-": {no, -1234.5}, "2-": {no, no},
		"(4)": {-4, -4}, "−2.5e−1": {-0.25, no}, "12E3": {12000, 12000}, "000000000012": {12, 12},
		"12345678901234567890": {12345678901234567890, 12345678901234567890},
		"":                     {no, no}, "inf": {no, no}, "1e999": {no, no}, "1.0e+999": {no, no},
		"0x10": {no, no}, "1_000": {no, no},
		"1e": {no, no}, "$e5": {no, no}, "18.00.00": {no, no}, "2024-01-02": {no, no}, "--1": {no, no},
	} {
		for i, mark := range []byte(".,") {
			if got, ok := Parse(s, mark); ok == math.IsNaN(want[i]) || ok && got != want[i] {
				t.Errorf("Parse(%q, %q) = %v, %v; want %v", s, mark, got, ok, want[i])
			}
		}
	}
}

func TestEscape(t *testing.T) {
	for s, want := range map[string]string{"=A1": "'=A1", "-2+3": "'-2+3", "@x": "'@x", "'=A1": "''=A1",
		"-5": "-5", "'tis": "'tis", "": ""} {
		if got := Escape(s); got != want || Unescape(got) != s {
			t.Errorf("Escape(%q) = %q, and back %q; want %q", s, got, Unescape(got), want)
		}
	}
}

func TestCleanerAgreesWithClean(t *testing.T) {
	r, pieces := rand.New(rand.NewPCG(1, 2)), []string{"e", " ", "\u0301", "\u0323", "é", "\u1100", "\u1161",
		"\u11a8", "\u212b", "\u0958", "\u0344", "\ufb2c", "\xf3"}
	var cleaner Cleaner
	for range 20_000 {
		text := ""
		for range r.IntN(7) {
			text += pieces[r.IntN(len(pieces))]
		}
		if got, want := cleaner.Clean(text), Clean(text); got != want {
			t.Fatalf("%+q: got %+q, want %+q", text, got, want)
		}
	}
}

func TestDictionaryNumbersWordsInOrder(t *testing.T) {
	var d Dictionary
	for i := range 3000 {
		word := strconv.Itoa(i % 1000)
		if code := d.Code(word); int(code) != i%1000 || d.Words[code] != word {
			t.Fatalf("%q has code %d", word, code)
		}
	}
}
