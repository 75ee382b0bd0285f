package features

import (
	"math"

	"github.com/backprop/backprop/internal/formula"
)

// A Formula describes what an Encoder computes, for an export.
type Formula struct {
	Columns   []*formula.Column // one for each input
	Row       *formula.Value
	Unlimited *formula.Value // the row's numbers as an unlimited Encoder gives them; nil if there are none
}

// Formula describes the encoding.
func (e *Encoding) Formula() Formula {
	var d description
	for _, input := range e.Inputs {
		input.describe(&d)
	}
	f := Formula{Columns: d.columns}
	var numbers *formula.Value
	if len(d.numbers) > 0 {
		raw := withoutSentinelsFormula(formula.NewJoin(d.numbers...), d.sentinels)
		numbers, f.Unlimited = scaledFormula(raw, d.scalings)
		numbers.Named("numbers")
	}
	if e.Projection != nil {
		numbers = e.Projection.describe(numbers).Named("components")
		f.Unlimited = e.Projection.describe(f.Unlimited)
	}
	f.Row = formula.NewJoin(append([]*formula.Value{numbers}, d.codes...)...).Named("x")
	return f
}

// A description gathers the inputs' numbers, so that an export scales them all in one step.
type description struct {
	columns   []*formula.Column
	numbers   []*formula.Value
	scalings  []Scaling
	sentinels [][]float64
	codes     []*formula.Value
}

func (d *description) column(c formula.Column) *formula.Column {
	d.columns = append(d.columns, &c)
	return &c
}

func (d *description) addNumber(v *formula.Value, s Scaling, sentinels []float64) {
	d.numbers = append(d.numbers, v)
	d.scalings = append(d.scalings, s)
	d.sentinels = append(d.sentinels, sentinels)
}

func (d *description) addCode(v *formula.Value) { d.codes = append(d.codes, v) }

// withoutSentinelsFormula returns v with NaN for each element that is one of its own sentinels.
func withoutSentinelsFormula(v *formula.Value, sentinels [][]float64) *formula.Value {
	most := 0
	for _, own := range sentinels {
		most = max(most, len(own))
	}
	if most == 0 {
		return v
	}
	var found *formula.Value // 1 where v is a sentinel
	for k := range most {
		kth := make([]float64, len(sentinels))
		for j, own := range sentinels {
			kth[j] = math.Inf(1)
			if k < len(own) {
				kth[j] = own[k]
			}
		}
		equal := v.Combine(formula.Equal, kth)
		if found != nil {
			equal = equal.With(formula.Add, found)
		}
		found = equal
	}
	kept := found.By(formula.Equal, 0)
	return v.With(formula.Mul, kept.With(formula.Div, kept)) // 0/0 is NaN
}
