package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// This file chooses the rows of a fit, and finds those that depend on each other.

const minFitRows = 2

// labelledRows returns those of the rows that have every target, or that have any. It does not change the list.
func labelledRows(targets features.Columns, rows []int, anyWillDo bool) []int {
	labelled := make([]int, 0, len(rows))
	for _, row := range rows {
		present := 0
		for j := range targets {
			if !math.IsNaN(targets[j].At(row)) {
				present++
			}
		}
		if present == len(targets) || anyWillDo && present > 0 {
			labelled = append(labelled, row)
		}
	}
	return labelled
}

// chooseRows passes over the rows without weight, or without a true target.
func (f *fitting) chooseRows() (err error) {
	rows := f.rows
	if rows == nil {
		rows = rowset.All(f.table.Len())
	}
	offered := len(rows)
	if f.answers, err = f.readTrainingTargets(); err != nil {
		return err
	}
	rows = labelledRows(f.answers, rows, f.PerTarget)
	var advice string
	if len(f.targets) > 1 && !f.PerTarget {
		advice = "; with PerTarget, a row needs only one of the targets"
	}
	if len(rows) < offered {
		f.note("Skipped: %s without a target%s", report.Count(offered-len(rows), "row"), advice)
	}
	weights, err := f.readWeights(rows)
	if err != nil {
		return err
	}
	if labelled := len(rows); weights != nil {
		rows = slices.DeleteFunc(rows, func(row int) bool { return weights[row] == 0 })
		if len(rows) < labelled {
			f.note("Skipped: %s of weight 0", report.Count(labelled-len(rows), "row"))
		}
	}
	if err := f.setAsideFalseTargets(rows); err != nil {
		return err
	}
	if f.model.Sentinels != nil {
		rows = labelledRows(f.answers, rows, f.PerTarget)
	}
	if len(rows) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows, but of the table's %d only %d have "+
			"a value for %s and a weight above 0%s", minFitRows, offered, len(rows), report.Names(f.targets), advice)
	}
	f.task.weights = relativeWeights(rowset.Pick(weights, rows))
	f.model.Rows = len(rows)
	if f.rows != nil || len(rows) < offered {
		f.rows = rows
	}
	return nil
}

// readWeights returns the weights of all the table's rows, or nil, and checks those listed.
func (f *fitting) readWeights(rows []int) ([]float64, error) {
	if f.weightColumn == "" {
		return nil, nil
	}
	weights, err := f.table.Floats(f.weightColumn)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if !(weights[row] >= 0) {
			return nil, fmt.Errorf("backprop: row %d (counting from 0) has the weight %v in column %q; "+
				"weights must be present and not negative", row, weights[row], f.weightColumn)
		}
	}
	return weights, nil
}

// relativeWeights scales positive weights, in place, to a mean of 1.
func relativeWeights(weights []float64) []float64 {
	if len(weights) == 0 {
		return nil
	}
	largest := floats.Max(weights)
	for i, w := range weights {
		// Rounded, as features.Round explains.
		weights[i] = max(float64(float32(w/largest)), math.SmallestNonzeroFloat32)
	}
	floats.Scale(float64(len(weights))/floats.Sum(weights), weights)
	return weights
}

// keepRows narrows the fit to some of its rows so far, in the order given.
func (f *fitting) keepRows(kept []int) {
	if f.rows == nil {
		f.rows = kept
	} else {
		f.rows = rowset.Pick(f.rows, kept)
	}
	f.task.weights = rowset.Pick(f.task.weights, kept)
	f.task.structure = f.task.structure.Pick(kept)
}

// sortRows puts the rows in the order of the Order column, if there is one.
func (f *fitting) sortRows() error {
	if f.orderColumn == "" {
		return nil
	}
	c, _ := f.table.column(f.orderColumn) // found with its role
	numbers, err := features.Positions(c)
	if err != nil {
		return fmt.Errorf("%w (it is named in FitOptions.Order, which takes times or numbers)", err)
	}
	times := features.ValuesOf(numbers).Pick(f.rows)
	order := rowset.All(times.Len())
	if gap := slices.IndexFunc(order, func(i int) bool { return math.IsNaN(times.At(i)) }); gap >= 0 {
		return fmt.Errorf("backprop: row %d (counting from 0) has no value in column %q, which is named in "+
			"FitOptions.Order; fill it in, or leave the row out", f.tableRow(gap), f.orderColumn)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(times.At(a), times.At(b)) })
	f.keepRows(order)
	ranks, distinct := features.NumberGroups(times.Pick(order))
	if distinct < 2 {
		return fmt.Errorf("backprop: column %q has one value only, so no row comes after another; "+
			"leave FitOptions.Order empty", f.orderColumn)
	}
	f.task.structure.Times = ranks
	f.note("Judged on later rows by %.60q, and then trained on all", f.orderColumn)
	return nil
}

func (f *fitting) tableRow(i int) int {
	if f.rows == nil {
		return i
	}
	return f.rows[i]
}

// findGroups reads the Groups column, or looks for one.
func (f *fitting) findGroups() error {
	if f.groupColumn == "" && f.orderColumn != "" { // later rows are of the same customers, as far as we know
		return nil
	}
	if f.groupColumn == "" {
		source, groups := f.draft.FindGroups()
		if source < 0 {
			return nil
		}
		f.groupColumn, f.task.structure.Groups = f.inputs[source], groups
		f.inputs = slices.Delete(f.inputs, source, source+1)
		f.draft.Remove(source)
		f.note("Held out together: the rows of each %.60q, which are nearly equal. "+
			"It is not an input; if new rows will have these same values, name it in Categories", f.groupColumn)
		return nil
	}
	c, _ := f.table.column(f.groupColumn) // found with its role
	labels, _, err := features.Labels(c)
	if err != nil {
		return err
	}
	groups, count := features.NumberGroups(labels.Pick(f.rows))
	if count < 2 {
		return fmt.Errorf("backprop: column %q has one group only, so none can be held out; "+
			"leave FitOptions.Groups empty", f.groupColumn)
	}
	f.task.structure.Groups = groups
	f.note("Held out together: the rows of each %.60q", f.groupColumn)
	return nil
}

// mergeCopies lets one row, of more weight, stand for its exact copies, which
// are no further evidence. Other rows with equal inputs are held out together.
func (f *fitting) mergeCopies() error {
	structure := &f.task.structure
	repeats := f.draft.Repeats(*structure)
	if repeats != nil && structure.Groups == nil && structure.Times == nil {
		structure.Groups = repeats.Groups
		f.note("Held out together: rows with equal inputs")
	}
	f.unmergedRows, f.unmerged = f.rows, *structure
	if repeats == nil {
		return nil
	}
	rows := len(repeats.Original)
	weights := make([]float64, rows)
	var originals []int
	for row, original := range repeats.Original {
		if f.task.weights == nil {
			weights[original]++
		} else {
			weights[original] += f.task.weights[row]
		}
		if int(original) == row {
			originals = append(originals, row)
		}
	}
	if len(originals) == rows {
		return nil
	}
	f.task.weights = weights
	f.keepRows(originals)
	f.task.weights = relativeWeights(f.task.weights)
	if slices.Min(f.task.weights) == slices.Max(f.task.weights) {
		f.task.weights = nil
	}
	f.task.y = f.task.y.Pick(originals)
	f.task.copies = 1 - float64(len(originals))/float64(rows)
	f.note("Merged: %s that only repeated others", report.Count(rows-len(originals), "row"))
	return f.surveyInputs() // an identifier that was copied too now shows as one
}
