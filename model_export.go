package backprop

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

func (r *Regressor) formula() (formula.Model, error)  { return tableFormula(r.fitted()) }
func (c *Classifier) formula() (formula.Model, error) { return tableFormula(c.fitted()) }

// tableFormula describes what modelScratch.answer computes.
func tableFormula(m *tableModel, err error) (formula.Model, error) {
	if err != nil {
		return formula.Model{}, err
	}
	f := formula.Model{Targets: m.Targets, MissingTexts: cell.NoNumberTexts()}
	for _, c := range m.Encoding.Columns {
		f.Columns = append(f.Columns, &formula.Column{Name: c.Name, Text: c.isCategory() && !c.Numeric})
	}
	x, err := m.Encoding.formulaOn(f.Columns)
	if err != nil {
		return f, err
	}
	answers := make([]*formula.Value, len(m.ensembles))
	for i, e := range m.ensembles {
		prefix := "network"
		if len(m.ensembles) > 1 {
			prefix = fmt.Sprintf("target%dNetwork", i)
		}
		if answers[i], err = e.formulaOn(x, prefix); err != nil {
			return f, err
		}
	}
	if f.Output = formula.NewJoin(answers...); m.classifies() {
		f.Classes = m.Classes
	} else {
		f.Output = f.Output.Combine(formula.Mul, m.Scale).Combine(formula.Add, m.Center)
	}
	return f, nil
}

// formulaOn describes what fill and project compute, from a source for each of the Columns.
func (e *inputEncoding) formulaOn(sources []*formula.Column) (*formula.Value, error) {
	var numeric, numberSlots, flagSlots []int
	var row, flags []*formula.Value
	for j := range e.Columns {
		c := &e.Columns[j]
		if c.isCategory() {
			category, slots := c.formulaOn(sources[j])
			flags, flagSlots = append(flags, formula.NewCode(category).OneHot([]int{len(slots)})), append(flagSlots, slots...)
			continue
		}
		numeric, numberSlots = append(numeric, j), append(numberSlots, c.Slot)
		if c.MissingSlot != noSlot {
			flags, flagSlots = append(flags, formula.NewNumbers(sources[j]).Apply(formula.IsMissing, 0)), append(flagSlots, c.MissingSlot)
		}
	}
	if len(numeric) != e.Numbers || !slices.Equal(slices.Concat(numberSlots, flagSlots), rowset.All(e.Slots)) {
		return nil, errors.New("backprop: the model's columns are not laid out as a fit leaves them, so it cannot be exported; fit it again")
	}
	for len(numeric) > 0 { // in runs that are scaled alike
		n := 1
		for n < len(numeric) && e.Columns[numeric[n]].Soft == e.Columns[numeric[0]].Soft {
			n++
		}
		row = append(row, scaledFormula(rowset.Pick(e.Columns, numeric[:n]), rowset.Pick(sources, numeric[:n])))
		numeric = numeric[n:]
	}
	if p := e.Projection; p != nil {
		row = []*formula.Value{formula.NewJoin(row...).Then(formula.Dense{Weights: p.Matrix, Biases: p.Offset}).Named("components")}
	}
	return formula.NewJoin(append(row, flags...)...).Named("x"), nil
}

// scaledFormula describes putNumber's own slot for each of columns, which are all Soft or all not.
func scaledFormula(columns []inputColumn, sources []*formula.Column) *formula.Value {
	var fill, center, scale []float64
	for _, c := range columns {
		fill, center, scale = append(fill, c.Fill), append(center, c.Center), append(scale, c.Scale)
	}
	z := formula.NewNumbers(sources...).Then(formula.Fill{Values: fill}).Combine(formula.Sub, center).Combine(formula.Div, scale)
	if columns[0].Soft {
		z = z.Apply(formula.SoftLimit, softLimit)
	}
	return z.Named("numbers")
}

// truthSpellings are how Go, Python and spreadsheets write the truth values that stand for 0 and 1.
var truthSpellings = map[float64][]string{0: {"false", "False", "FALSE"}, 1: {"true", "True", "TRUE"}}

// formulaOn describes putLevel, and returns the slots that the category's indices stand for.
func (c *inputColumn) formulaOn(source *formula.Column) (category formula.Category, slots []int) {
	slots = slices.Compact(slices.Sorted(slices.Values(append([]int{c.MissingSlot, c.UnseenSlot}, c.LevelSlots...))))
	slots = slices.DeleteFunc(slots, func(slot int) bool { return slot == noSlot })
	index := func(code int32) int { return slices.Index(slots, c.slotOf(code)) }
	category = formula.Category{
		Column: source, Texts: map[string]int{}, Numbers: map[float64]int{},
		Missing: index(series.Missing), Unseen: index(series.Unseen),
	}
	// Rare levels, which may be millions, are listed only if they would otherwise be misread.
	for code, level := range c.Levels {
		if c.LevelSlots[code] == c.UnseenSlot && !cell.IsNoNumber(level) {
			continue
		}
		// An export cannot compose accents or parse numbers, so it gets the likely spellings.
		spellings := []string{level, norm.NFD.String(level)}
		if v, ok := series.NumberOfLevel(level); ok {
			category.Numbers[v] = index(c.index.Number(v))
			shortest := cell.Padding(0).Format(v)
			spellings = append(append(spellings, shortest, shortest+".0"), truthSpellings[v]...)
		}
		for _, text := range spellings {
			category.Texts[text] = index(c.index.Text(text))
		}
	}
	return category, slots
}
