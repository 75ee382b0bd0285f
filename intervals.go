package backprop

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Intervals returns bounds around what Predict gives, such that about the given
// share of new rows, 0.9 for example, have their true value between them.
//
// The bounds are conformal: a target's half-width is the ⌈level·(n + 1)⌉-th
// smallest of its n errors on the rows held out while fitting. That assumes no
// distribution of the errors, but only holds on average over rows like those of
// training; [Regressor.Outside] finds rows that are not. It takes 9 held-out
// rows for a level of 0.9, 19 for 0.95 and 99 for 0.99. The highest is 0.9999.
// With FitOptions.Weights, the share is one of weight.
func (r *Regressor) Intervals(t *Table, level float64) (lo, hi *mat.Dense, err error) {
	m, err := r.fitted()
	if err != nil {
		return nil, nil, err
	}
	widths, err := m.halfWidths(level)
	if err != nil {
		return nil, nil, err
	}
	if lo, err = m.predict(t); err != nil {
		return nil, nil, err
	}
	hi = mat.DenseCopyOf(lo)
	for i := range t.Len() {
		floats.Sub(lo.RawRowView(i), widths)
		floats.Add(hi.RawRowView(i), widths)
	}
	if err := firstError(checkFinite("the lower bound", lo), checkFinite("the upper bound", hi)); err != nil {
		return nil, nil, err
	}
	return lo, hi, nil
}

// halfWidths returns how far each target's interval reaches on either side.
func (m *tableModel) halfWidths(level float64) ([]float64, error) {
	const highest = maxKeptMisses / (maxKeptMisses + 1.0)
	if !(level > 0 && level <= highest) {
		return nil, fmt.Errorf("backprop: the level is %v; it must be above 0 and at most %v, such as 0.9 for 90%%", level, highest)
	}
	roundUp := func(v float64) int { return int(math.Ceil(v * (1 - 1e-10))) } // 0.9/(1 − 0.9) is a hair above 9
	widths := make([]float64, len(m.Targets))
	for j, record := range m.HeldOut {
		rank := roundUp(level * float64(len(record.Misses)+1))
		if rank > len(record.Misses) {
			had := fmt.Sprint(record.Rows)
			if len(record.Misses) < record.Rows {
				had += fmt.Sprintf(", worth %d as their weights are uneven", len(record.Misses))
			}
			return nil, fmt.Errorf("backprop: intervals at level %v need %s, but the fit had %s; lower the level, or fit on more rows",
				level, counted(roundUp(level/(1-level)), "held-out row"), had)
		}
		widths[j] = record.Misses[rank-1] * m.Scale[j]
	}
	return widths, nil
}
