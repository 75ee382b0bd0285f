package backprop

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// This file chooses the rows of a fit, reads their targets, and finds the rows that depend on each other.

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
	floats.Scale(float64(len(weights))/stats.Sum(weights), weights)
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
		f.draft.LeaveOutAliases(groups)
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
	f.draft.LeaveOutAliases(groups)
	f.note("Held out together: the rows of each %.60q", f.groupColumn)
	return nil
}

// mergeCopies lets one row, of more weight, stand for its exact copies, which
// are no further evidence. Other rows with equal or nearly equal inputs are held out together.
func (f *fitting) mergeCopies() error {
	structure := &f.task.structure
	repeats := f.draft.Repeats(*structure)
	f.task.designed = f.draft.IsDesigned()
	if structure.Groups == nil && structure.Times == nil {
		structure.Groups = f.groupRepeats(repeats)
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

// groupRepeats returns groups of the rows with equal or nearly equal inputs, or nil.
func (f *fitting) groupRepeats(repeats *features.Repeats) []int32 {
	if groups := f.draft.NearCopies(); groups != nil {
		f.note("Held out together: rows with nearly equal inputs")
		return groups
	}
	// A design's few replicates are runs of their own. They show how small the
	// noise is, and without its center no curve could be told.
	if repeats == nil || f.task.designed && 2*int(slices.Max(repeats.Groups)+1) > len(repeats.Groups) {
		return nil
	}
	f.note("Held out together: rows with equal inputs")
	return repeats.Groups
}

const maxClasses = 1000

// readTrainingTargets returns the targets for all the table's rows, before the model knows
// them. A classifier's labels are noted as its Classes, until learnClasses narrows them.
func (f *fitting) readTrainingTargets() (features.Columns, error) {
	m := f.model
	m.Targets = f.targets
	if !f.task.classify {
		return m.readTargets(f.table)
	}
	c, _ := f.table.column(f.targets[0]) // found with its role
	words, err := features.ClassesLikeGaps(c, f.category[c.Name])
	if err != nil {
		return nil, err
	}
	labels, classes, err := features.Labels(c.WithWords(words))
	m.Classes = classes
	return features.Columns{labels}, err
}

// readTargets returns the targets in t: numbers, or indices into the Classes. NaN is missing.
func (m *tableModel) readTargets(t *Table) (targets features.Columns, err error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	for _, name := range m.Targets {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if m.classifies() {
			return features.Columns{features.Lookup(c.WithWords(m.Classes), series.NewLevelIndex(m.Classes))}, nil
		}
		numbers, err := c.Floats()
		if err != nil && c.IsText() {
			return nil, fmt.Errorf("%w; to predict labels, use FitClassifier", err)
		} else if err != nil {
			return nil, err
		}
		targets = append(targets, features.ValuesOf(features.WithoutValues(numbers, m.Sentinels[name])))
	}
	return targets, nil
}

// setAsideFalseTargets makes values such as -999 missing in a regressor's targets, or asks
// about them. The caller's Bounds settle it: values within them are real, and others are not.
func (f *fitting) setAsideFalseTargets(rows []int) error {
	if f.task.classify {
		return nil
	}
	for j, name := range f.targets {
		where := func(v float64) string {
			at := slices.DeleteFunc(slices.Clone(rows), func(row int) bool { return f.answers[j].At(row) != v })
			return fmt.Sprintf("%.60q is %v in %s, from row %d (counting from 0)",
				name, v, report.Count(len(at), "row"), at[0])
		}
		values, doubtful := features.FalseTargets(f.answers[j].Pick(rows))
		if b, bounded := f.bounds[name]; bounded {
			within := func(v float64) bool { return b[0] <= v && v <= b[1] }
			if check.IsFinite(b[1] - b[0]) { // an open end vouches for no value that is surely false
				values = slices.DeleteFunc(values, within)
			}
			values = append(values, slices.DeleteFunc(doubtful, within)...)
		} else if doubtful != nil {
			return fmt.Errorf("backprop: column %s, apart from all its other values, and that may mean no reading; "+
				"give FitOptions.Bounds that include the value if it is real, or that do not to set it aside",
				where(doubtful[0]))
		}
		if len(values) == 0 {
			continue
		}
		for _, v := range values {
			f.note("Set aside: %s. That is far from all its other values; "+
				"if it is real, give finite Bounds that include it", where(v))
		}
		if f.model.Sentinels == nil {
			f.model.Sentinels = map[string][]float64{}
		}
		f.model.Sentinels[name] = values
		f.answers[j] = features.ValuesOf(features.WithoutValues(f.answers[j].Floats(), values))
	}
	return nil
}

func (f *fitting) encodeTargets() error {
	if f.task.classify {
		if err := f.learnClasses(); err != nil {
			return err
		}
	} else {
		for j := range f.targets {
			if err := f.learnTargetScale(j); err != nil {
				return err
			}
		}
	}
	f.task.y = f.model.targetMatrix(f.answers.Pick(f.rows))
	return nil
}

// learnClasses keeps the classes that the training rows have.
func (f *fitting) learnClasses() (err error) {
	m, name := f.model, f.targets[0]
	labels := f.answers[0].Pick(f.rows)
	met := make([]bool, len(m.Classes))
	for i := range labels.Len() {
		met[int(labels.At(i))] = true
	}
	kept := slices.DeleteFunc(rowset.All(len(met)), func(class int) bool { return !met[class] })
	m.Classes = rowset.Pick(m.Classes, kept)
	switch most := min(maxClasses, check.MaxCells/labels.Len()); {
	case len(m.Classes) < 2:
		return fmt.Errorf("backprop: column %q holds only the class %q; a classifier needs rows of two or more",
			name, m.Classes[0])
	case len(m.Classes) > most:
		return fmt.Errorf("backprop: column %q has %d classes, and the limit for %d rows is %d; "+
			"if it is a measurement, use FitRegressor", name, len(m.Classes), labels.Len(), most)
	}
	f.noteCase(name, m.Classes)
	if len(kept) < len(met) {
		f.answers, err = m.readTargets(f.table)
	}
	return err
}

func (f *fitting) learnTargetScale(j int) error {
	m, name := f.model, f.targets[j]
	numbers := slices.DeleteFunc(f.answers[j].Pick(f.rows).Floats(), math.IsNaN)
	if len(numbers) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows with a value for %q, not %d; leave that target out",
			minFitRows, name, len(numbers))
	}
	lo, hi, err := stats.Range(numbers)
	if err != nil {
		return fmt.Errorf("%w (column %q)", err, name)
	}
	center, scale := lo, 0.0
	if !stats.EqualButForRounding(lo, hi) {
		center, scale = stats.MeanAndDeviation(numbers, lo, hi)
	}
	const manyDecades = 1e5
	if lo > 0 && hi > manyDecades*lo && center < scale { // centring would round the small values away
		center = 0
	}
	m.Center, m.Scale = append(m.Center, center), append(m.Scale, scale)

	b, bounded := f.bounds[name]
	if !bounded {
		b = [2]float64{math.Inf(-1), math.Inf(1)}
	}
	outside := floats.Count(func(v float64) bool { return v < b[0] || v > b[1] }, numbers)
	if 2*outside > len(numbers) {
		return fmt.Errorf("backprop: the Bounds of %q are %v and %v, but %d of its %d values lie outside them; "+
			"it ranges from %v to %v, so check their units", name, b[0], b[1], outside, len(numbers), lo, hi)
	}
	m.Low, m.High = append(m.Low, b[0]), append(m.High, b[1])
	zero := math.NaN()
	if lo >= 0 && scale > 0 && !(bounded && b[0] < 0 && check.IsFinite(b[0])) {
		zero = features.Round(-center / scale)
	}
	f.task.zero = append(f.task.zero, zero)
	return nil
}

// targetMatrix returns what the networks should give for the targets, whose classes
// must be known ones. It has NaN where a number is missing, which only PerTarget allows.
func (m *tableModel) targetMatrix(targets features.Columns) *rowset.Matrix {
	y := rowset.NewMatrix(targets.Len(), rowset.Layout{Soft: make([]bool, m.outputs())})
	for i := range y.Len() {
		row, _ := y.Stored(i)
		for j := range targets {
			switch v := targets[j].At(i); {
			case m.classifies():
				row[int(v)] = 1
			case m.Scale[j] != 0 && m.Center[j] == 0:
				row[j] = rowset.Narrow(v / m.Scale[j])
			case m.Scale[j] != 0 || math.IsNaN(v):
				row[j] = rowset.Narrow(features.Round((v - m.Center[j]) / m.Scale[j]))
			}
		}
	}
	return y
}

// checkKnownClasses refuses a class that no training row has.
func (m *tableModel) checkKnownClasses(t *Table, targets features.Columns) error {
	for i := 0; m.classifies() && i < targets.Len(); i++ {
		if targets[0].At(i) < 0 {
			c, _ := t.column(m.Targets[0]) // read already
			return fmt.Errorf("backprop: column %q has the class %q, which no training row has; the classes are %s",
				c.Name, c.Spelling(i), report.Names(m.Classes))
		}
	}
	return nil
}

// forTarget returns the task of learning one of the targets, from the rows that have it.
func (t recipeTask) forTarget(j int) recipeTask {
	var rows []int
	t.x, t.y, rows = withTarget(t.x, t.y, j)
	if len(rows) < len(t.weights) {
		t.weights = relativeWeights(rowset.Pick(t.weights, rows))
	}
	t.structure = t.structure.Pick(rows)
	t.zero = t.zero[j : j+1]
	if t.validationX != nil {
		t.validationX, t.validationY, _ = withTarget(t.validationX, t.validationY, j)
	}
	return t
}

// withTarget returns the rows of x and of y's column j where that is not missing, and their indices.
func withTarget(x, y *rowset.Matrix, j int) (_, _ *rowset.Matrix, rows []int) {
	column := mat.Col(nil, j, y)
	rows = slices.DeleteFunc(rowset.All(len(column)), func(i int) bool { return math.IsNaN(column[i]) })
	return x.Pick(rows), rowset.MatrixOf(mat.NewDense(len(rows), 1, stats.Present(column))), rows
}
