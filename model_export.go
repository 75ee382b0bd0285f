package backprop

import (
	"fmt"
	"slices"

	"github.com/backprop/backprop/internal/cell"
	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/formula"
)

func (r *Regressor) formula() (formula.Model, error)  { return tableFormula(r.fitted()) }
func (c *Classifier) formula() (formula.Model, error) { return tableFormula(c.fitted()) }

// tableFormula describes what a modelScratch computes.
func tableFormula(m *tableModel, err error) (formula.Model, error) {
	if err != nil {
		return formula.Model{}, err
	}
	encoding := m.encoding.Formula()
	f := formula.Model{Columns: encoding.Columns, Targets: m.Targets, MissingTexts: cell.NoNumberTexts()}
	answers := make([]*formula.Value, len(m.ensembles))
	for i, e := range m.ensembles {
		prefix := "network"
		if len(m.ensembles) > 1 {
			prefix = fmt.Sprintf("target%dNetwork", i)
		}
		if answers[i], err = e.formulaOn(encoding.Row, prefix); err != nil {
			return f, err
		}
	}
	outputs := formula.NewJoin(answers...)
	if m.classifies() {
		f.Output, f.Classes, f.ClassWeights = outputs, m.Classes, m.ClassWeights
		return f, nil
	}
	predictions := outputs.Combine(formula.Mul, m.Scale).Combine(formula.Add, m.Center)
	f.Output = m.boundedFormula(predictions)
	if slices.ContainsFunc(m.HeldOut, func(r heldOutRecord) bool { return r.Intervals.Rows == 0 }) {
		return f, nil
	}
	level := formula.NewLevel()
	belows, aboves := make([]*formula.Value, len(m.Targets)), make([]*formula.Value, len(m.Targets))
	for j := range m.Targets {
		belows[j], aboves[j] = m.HeldOut[j].Intervals.Formula(level, encoding.Row, encoding.Unlimited, outputs.Pick(j))
	}
	below := formula.NewJoin(belows...).By(formula.Min, 0).Combine(formula.Mul, m.Scale)
	above := formula.NewJoin(aboves...).By(formula.Max, 0).Combine(formula.Mul, m.Scale)
	f.Lower = m.boundedFormula(predictions.With(formula.Add, below))
	f.Upper = m.boundedFormula(predictions.With(formula.Add, above))
	return f, nil
}

func (m *tableModel) boundedFormula(v *formula.Value) *formula.Value {
	if slices.ContainsFunc(m.Low, check.IsFinite) {
		v = v.Combine(formula.Max, m.Low)
	}
	if slices.ContainsFunc(m.High, check.IsFinite) {
		v = v.Combine(formula.Min, m.High)
	}
	return v
}
