package features

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

// A Category is a column of labels. It gives one code, which levels may share.
type Category struct {
	savedCategory
	index series.LevelIndex
}

type savedCategory struct {
	Facts
	Codes           []int    // of each level
	Missing, Unseen int      // the codes of a missing value and of any other value, or noCode
	Count           int      // of the codes
	GapWords        []string // levels such as NA, which a file would otherwise have as missing
	Numeric         bool     // the column held numbers, so exports take numbers
}

// Read implements [Input].
func (c *Category) Read(source *series.Column) (Values, error) {
	if c.GapWords != nil {
		source = source.WithWords(c.GapWords)
	}
	return Lookup(source, c.index), nil
}

// Lookup returns the level of each row of a column.
func Lookup(source *series.Column, index series.LevelIndex) Values {
	if source.IsText() && source.Codes != nil && len(source.Words) <= source.Len() { // look each word up once
		levels := make([]float64, len(source.Words))
		for code, word := range source.Words {
			levels[code] = levelValue(index.Text(word))
		}
		return Values{codes: source.Codes, ofCode: levels}
	}
	levels := make([]float64, source.Len())
	for i, level := range index.Column(source) {
		levels[i] = levelValue(level)
	}
	return ValuesOf(levels)
}

// Labels returns a column's distinct values, ascending, and the index of each row's among them.
func Labels(source *series.Column) (Values, []string, error) {
	if !source.IsText() || source.Codes == nil {
		codes, levels, err := source.Categories()
		return Values{codes: codes, ofCode: ranksOf(rowset.All(len(levels)))}, levels, err
	}
	order := rowset.All(len(source.Words))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(source.Words[a], source.Words[b]) })
	return Values{codes: source.Codes, ofCode: ranksOf(order)}, rowset.Pick(source.Words, order), nil
}

// ranksOf returns where each of 0, 1, 2 and so on stands in order.
func ranksOf(order []int) []float64 {
	ranks := make([]float64, len(order))
	for rank, i := range order {
		ranks[i] = float64(rank)
	}
	return ranks
}

// levelValue turns an answer of a LevelIndex into one of Values.
func levelValue(level int32) float64 {
	if level == series.Missing {
		return math.NaN()
	}
	return float64(level)
}

// ReadRow implements [Input].
func (c *Category) ReadRow(row series.Row, j int) (float64, error) {
	level, err := row.Level(j, c.index)
	return levelValue(level), err
}

// Novelty implements [Input].
func (c *Category) Novelty(v float64) (Novelty, bool) {
	return Novelty{Column: c.Name, Value: math.NaN()}, v < 0 || math.IsNaN(v) && !c.HadMissing
}

// Summary implements [Input].
func (c *Category) Summary() string {
	text := fmt.Sprintf("%d categories", len(c.Levels))
	if len(c.Levels) <= 4 {
		text = report.Names(c.Levels)
	}
	distinct := len(slices.Compact(slices.Sorted(slices.Values(c.Codes))))
	if distinct < len(c.Levels) {
		text += fmt.Sprintf(", pooled into %d", distinct)
	}
	return text + c.missingRemark()
}

// Representatives returns, for each level, the first level that has its code, and so the same answers.
func (c *Category) Representatives() []float64 {
	levels, first := make([]float64, len(c.Codes)), map[int]int{}
	for level, code := range slices.Backward(c.Codes) {
		first[code] = level
	}
	for level, code := range c.Codes {
		levels[level] = float64(first[code])
	}
	return levels
}

func (c *Category) size() (numbers int, levels []int) { return 0, []int{c.Count} }

func (c *Category) code(level float64) int {
	switch {
	case level >= 0:
		return c.Codes[int(level)]
	case math.IsNaN(level):
		return c.Missing
	}
	return c.Unseen
}

func (c *Category) encode(b block, values Values) {
	for i := range values.Len() {
		b.setCode(i, 0, c.code(values.At(i)))
	}
}

func (c *Category) slope([]float64, float64) float64 { return math.NaN() }

// truthSpellings are how Go, Python and spreadsheets write the truth values that stand for 0 and 1.
var truthSpellings = map[float64][]string{
	0: {"false", "False", "FALSE"},
	1: {"true", "True", "TRUE"},
}

func (c *Category) describe(d *description) {
	category := formula.Category{
		Column:  d.column(formula.Column{Name: c.Name, Text: !c.Numeric}),
		Texts:   map[string]int{},
		Numbers: map[float64]int{},
		Missing: c.Missing,
		Unseen:  c.Unseen,
	}
	for i, level := range c.Levels {
		// Rare levels, which may be millions, are listed only if they would otherwise be misread.
		if c.Codes[i] == c.Unseen && !cell.IsNoNumber(level) {
			continue
		}
		// An export cannot compose accents or parse numbers, so it gets the likely spellings.
		spellings := []string{level, norm.NFD.String(level)}
		if v, ok := series.NumberOfLevel(level); ok {
			category.Numbers[v] = c.code(levelValue(c.index.Number(v)))
			shortest := cell.Padding(0).Format(v)
			spellings = append(spellings, shortest, shortest+".0")
			spellings = append(spellings, truthSpellings[v]...)
		}
		for _, text := range spellings {
			category.Texts[text] = c.code(levelValue(c.index.Text(text)))
		}
	}
	d.addCode(formula.NewCode(category))
}

func (c *Category) saved() SavedInput { return SavedInput{Category: &c.savedCategory} }

func (s *savedCategory) open() (input Input, ok bool) {
	impossible := func(code int) bool { return code < noCode || code >= s.Count }
	ok = len(s.Levels) > 0 && len(s.Codes) == len(s.Levels) && s.Count <= rowset.MaxLevels &&
		!impossible(s.Missing) && !impossible(s.Unseen) && !slices.ContainsFunc(s.Codes, impossible)
	return &Category{savedCategory: *s, index: series.NewLevelIndex(s.Levels)}, ok
}
