package backprop

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// maxKeptMisses bounds the held-out errors that a model keeps for each target.
const maxKeptMisses = 9999

// A heldOutRecord is how a model did on one target, on rows that were not trained on.
type heldOutRecord struct {
	Rows int // 0: there were none

	// For a regressor, on the networks' scale.
	RMSE, R2 float64
	Misses   []float64 // the errors' sizes, ascending: all, or maxKeptMisses evenly spaced by rank

	// For a classifier.
	Accuracy, LogLoss float64
}

// recordHeldOut adds the records of the targets that a task was for.
func (m *tableModel) recordHeldOut(task recipeTask, result recipeResult) (err error) {
	actual, predicted := task.validationY, result.heldOut
	if predicted == nil {
		m.HeldOut = append(m.HeldOut, make([]heldOutRecord, min(len(m.Targets), task.y.RawMatrix().Cols))...)
		return nil
	}
	if actual == nil {
		if actual, err = TakeRows(task.y, result.heldOutRows); err != nil {
			return err
		}
	}
	rows, _ := actual.Dims()
	if m.classifies() {
		right, loss := 0.0, 0.0
		for i := range rows {
			class, p := floats.MaxIdx(actual.RawRowView(i)), predicted.RawRowView(i)
			if loss -= math.Log(max(p[class], float64Epsilon)); floats.MaxIdx(p) == class {
				right++
			}
		}
		m.HeldOut = append(m.HeldOut, heldOutRecord{Rows: rows, Accuracy: right / float64(rows), LogLoss: loss / float64(rows)})
		return nil
	}
	scores, err := ScoreRegression(actual, predicted)
	if err != nil {
		return err
	}
	for j, s := range scores.Outputs {
		misses := mat.Col(nil, j, predicted)
		for i, v := range misses {
			misses[i] = math.Abs(v - actual.At(i, j))
		}
		sortFinite(misses, pivotRounds(misses))
		if !isFinite(s.R2) {
			s.R2 = 0
		}
		m.HeldOut = append(m.HeldOut, heldOutRecord{Rows: rows, RMSE: s.RMSE, R2: s.R2, Misses: thinRanks(misses, maxKeptMisses)})
	}
	return nil
}

// thinRanks returns at most so many of the sorted values, evenly spaced. It
// rounds ranks up, so that no interval from them is narrower than from all.
func thinRanks(sorted []float64, most int) []float64 {
	if len(sorted) <= most {
		return sorted
	}
	kept := make([]float64, most)
	for i := range kept {
		kept[i] = sorted[(int64(i+1)*int64(len(sorted)+1)-1)/int64(most+1)]
	}
	return kept
}

// Intervals returns bounds around what Predict gives, such that about the given
// share of new rows, 0.9 for example, have their true value between them.
//
// The bounds are conformal: a target's half-width is the ⌈level·(n + 1)⌉-th
// smallest of its n errors on the rows held out while fitting. That assumes no
// distribution of the errors, but only holds on average over rows like those of
// training; [Regressor.Outside] finds rows that are not. It takes 9 held-out
// rows for a level of 0.9, 19 for 0.95 and 99 for 0.99. The highest is 0.9999.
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
			return nil, fmt.Errorf("backprop: intervals at level %v need %s, but the fit had %d; lower the level, or fit on more rows",
				level, counted(roundUp(level/(1-level)), "held-out row"), record.Rows)
		}
		widths[j] = record.Misses[rank-1] * m.Scale[j]
	}
	return widths, nil
}
