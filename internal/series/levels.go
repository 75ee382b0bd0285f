package series

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backprop/backprop/internal/cell"
)

// The codes of values that are no level.
const (
	Missing int32 = -1
	Unseen  int32 = -2
)

// A LevelIndex finds new values among the categories of a training column,
// whether they come as text or as numbers: a column of codes can be text in
// one file and look numeric in the next. It is safe for concurrent use, and
// its look-ups of single values do not allocate.
type LevelIndex struct {
	byText   map[string]int32
	byNumber map[float64]int32
}

// NumberOfLevel returns the number that stands for a level in a numeric column.
func NumberOfLevel(level string) (v float64, ok bool) {
	v, ok = cell.Value(level)
	if cell.IsLongInteger(level) {
		v, ok = cell.Number(level)
	}
	return v, ok && !math.IsNaN(v)
}

// NumbersTellApart reports whether no two levels spell the same number, as 042 and 0042 do.
func NumbersTellApart(levels []string) bool {
	seen := map[float64]bool{}
	for _, level := range levels {
		if v, ok := NumberOfLevel(level); ok {
			if seen[v] {
				return false
			}
			seen[v] = true
		}
	}
	return true
}

// NewLevelIndex returns an index in which the code of levels[i] is i.
func NewLevelIndex(levels []string) LevelIndex {
	x := LevelIndex{byText: make(map[string]int32, len(levels)), byNumber: map[float64]int32{}}
	for i, level := range levels {
		code := int32(i)
		x.byText[level] = code
		if v, ok := NumberOfLevel(level); ok {
			if _, taken := x.byNumber[v]; taken {
				code = Unseen // the number cannot tell "1.1" from "1.10"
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

// Text returns the code of the level spelt s or, failing that, of the one
// that spells the same number.
func (x LevelIndex) Text(s string) int32 { return x.cleanText(cell.Clean(s)) }

func (x LevelIndex) cleanText(s string) int32 {
	if s == "" {
		return Missing
	}
	if code, ok := x.byText[s]; ok {
		return code
	}
	if v, ok := cell.Value(s); ok {
		return x.Number(v)
	}
	return Unseen
}

// Number returns the code of the level that spells v.
func (x LevelIndex) Number(v float64) int32 {
	if math.IsNaN(v) {
		return Missing
	}
	if code, ok := x.byNumber[v]; ok {
		return code
	}
	return Unseen
}

// exact returns the code of the level that is spelt exactly so.
func (x LevelIndex) exact(spelling []byte) int32 {
	if code, ok := x.byText[string(spelling)]; ok {
		return code
	}
	return Unseen
}

// time returns the code of the level that is t, in any of the layouts of [OfTimes].
func (x LevelIndex) time(t time.Time) int32 {
	if t.IsZero() {
		return Missing
	}
	var buffer [64]byte
	shortest := layoutFor([]time.Time{t})
	for _, layout := range []string{shortest, dateAndClock, time.RFC3339Nano} {
		code := x.exact(t.AppendFormat(buffer[:0], layout))
		if code != Unseen || shortest == time.RFC3339Nano {
			return code
		}
	}
	return Unseen
}

// Column returns the code of each row of c, which may be of either kind.
func (x LevelIndex) Column(c *Column) []int32 {
	codes := make([]int32, c.Len())
	if c.times != nil {
		for i, t := range c.times {
			codes[i] = x.time(t)
		}
		return codes
	}
	if c.IsText() && len(c.Words) < len(codes) { // look each word up once
		ofWord := make([]int32, 1, 1+len(c.Words))
		ofWord[0] = Missing
		for _, word := range c.Words {
			ofWord = append(ofWord, x.Text(word))
		}
		for i, word := range c.Codes {
			codes[i] = ofWord[1+word]
		}
		return codes
	}
	for i := range codes {
		codes[i] = Unseen
		if c.Word(i) == "" && !c.IsText() {
			codes[i] = x.Number(c.Numbers[i])
		}
		if codes[i] == Unseen {
			codes[i] = x.Text(c.Spelling(i))
		}
		if codes[i] == Unseen && !c.IsText() && math.Abs(c.Numbers[i]) < cell.LongIntegers {
			codes[i] = x.Number(c.Numbers[i]) // 12E3 is 12000
		}
	}
	return codes
}

// DifferingInCase returns the groups of levels that differ only in case,
// or in ways as slight: a final period, or full-width letters.
func DifferingInCase(levels []string) [][]string {
	var keys []string
	groups := map[string][]string{}
	for _, level := range levels {
		key := strings.TrimSuffix(cell.Fold(level), ".")
		groups[key] = append(groups[key], level)
		if len(groups[key]) == 2 {
			keys = append(keys, key)
		}
	}
	var found [][]string
	for _, key := range keys {
		found = append(found, groups[key])
	}
	return found
}
