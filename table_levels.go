package backprop

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/backprop/backprop/internal/cell"
)

// The codes of values that are no level.
const (
	missingLevel int32 = -1
	unseenLevel  int32 = -2
)

// A levelIndex finds new values among the categories of a training column,
// whether they come as text or as numbers: a column of codes can be text in
// one file and look numeric in the next. It is safe for concurrent use, and
// its look-ups of single values do not allocate.
type levelIndex struct {
	byText   map[string]int32
	byNumber map[float64]int32
}

// numberOfLevel returns the number that stands for a level in a numeric column.
func numberOfLevel(level string) (v float64, ok bool) {
	if v, ok = cell.Value(level); cell.IsLongInteger(level) {
		v, ok = cell.Number(level)
	}
	return v, ok && !math.IsNaN(v)
}

func newLevelIndex(levels []string) levelIndex {
	x := levelIndex{make(map[string]int32, len(levels)), map[float64]int32{}}
	for i, level := range levels {
		code := int32(i)
		x.byText[level] = code
		if v, ok := numberOfLevel(level); ok {
			if _, taken := x.byNumber[v]; taken {
				code = unseenLevel // the number cannot tell "1.1" from "1.10"
			}
			x.byNumber[v] = code
		}
	}
	// A fraction such as 0.1 is another number in a float32, but the same level.
	for _, v := range slices.Sorted(maps.Keys(x.byNumber)) {
		twin := float64(float32(v))
		if twin == v {
			twin, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', -1, 32), 64) // of a finite number
		}
		if _, taken := x.byNumber[twin]; !taken && twin != math.Trunc(twin) {
			x.byNumber[twin] = x.byNumber[v]
		}
	}
	return x
}

// text returns the code of the level spelt s or, failing that, of the one
// that spells the same number.
func (x levelIndex) text(s string) int32 { return x.cleanText(cell.Clean(s)) }

func (x levelIndex) cleanText(s string) int32 {
	if s == "" {
		return missingLevel
	}
	if code, ok := x.byText[s]; ok {
		return code
	}
	if v, ok := cell.Value(s); ok {
		return x.number(v)
	}
	return unseenLevel
}

// number returns the code of the level that spells v.
func (x levelIndex) number(v float64) int32 {
	if math.IsNaN(v) {
		return missingLevel
	}
	if code, ok := x.byNumber[v]; ok {
		return code
	}
	return unseenLevel
}

// digits returns the code of the level that is a long integer.
func (x levelIndex) digits(digits []byte) int32 {
	if code, ok := x.byText[string(digits)]; ok {
		return code
	}
	return unseenLevel
}

// column returns the code of each row of c, which may be of either kind.
func (x levelIndex) column(c *Column) []int32 {
	codes := make([]int32, c.len())
	if c.isText() && len(c.words) < len(codes) { // look each word up once
		ofWord := make([]int32, 1, 1+len(c.words))
		ofWord[0] = missingLevel
		for _, word := range c.words {
			ofWord = append(ofWord, x.text(word))
		}
		for i, word := range c.codes {
			codes[i] = ofWord[1+word]
		}
		return codes
	}
	for i := range codes {
		codes[i] = unseenLevel
		if c.word(i) == "" && !c.isText() {
			codes[i] = x.number(c.numbers[i])
		}
		if codes[i] == unseenLevel {
			codes[i] = x.text(c.spelling(i))
		}
		if codes[i] == unseenLevel && !c.isText() && math.Abs(c.numbers[i]) < cell.LongIntegers {
			codes[i] = x.number(c.numbers[i]) // 12E3 is 12000
		}
	}
	return codes
}

// levelsDifferingInCase returns the groups of levels that differ only in case,
// or in ways as slight: a final period, or full-width letters.
func levelsDifferingInCase(levels []string) [][]string {
	var keys []string
	groups := map[string][]string{}
	for _, level := range levels {
		key := strings.TrimSuffix(cell.Fold(level), ".")
		if groups[key] = append(groups[key], level); len(groups[key]) == 2 {
			keys = append(keys, key)
		}
	}
	var found [][]string
	for _, key := range keys {
		found = append(found, groups[key])
	}
	return found
}
