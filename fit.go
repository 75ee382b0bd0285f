package backprop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	maxClasses = 1000
	minFitRows = 2
)

// A fitting is a call of FitRegressor or FitClassifier under way.
type fitting struct {
	FitOptions
	columnRoles
	started time.Time
	table   *Table
	rows    []int // those of the table that are trained on; nil: all
	task    recipeTask
	model   *tableModel
}

// fitTableModel learns the preprocessing, and then trains networks behind it.
func fitTableModel(ctx context.Context, t *Table, targets []string, classify bool, options FitOptions) (*tableModel, error) {
	f, err := prepareFit(ctx, t, targets, classify, options)
	if err != nil {
		return nil, err
	}
	return f.model, f.train(ctx)
}

// prepareFit does all of a fit but the training: its task is ready, and its model lacks networks.
func prepareFit(ctx context.Context, t *Table, targets []string, classify bool, options FitOptions) (f *fitting, err error) {
	if ctx == nil {
		return nil, errors.New("backprop: the context is nil; pass context.Background()")
	}
	if err := firstError(checkHasRows(t), options.check(), ctx.Err()); err != nil {
		return nil, err
	}
	f = &fitting{FitOptions: options, started: time.Now(), table: t, model: new(tableModel), task: recipeTask{
		classify: classify, layers: options.Layers, training: options.Training, size: options.Networks, seed: options.Seed,
	}}
	if f.columnRoles, err = options.roles(t, targets); err != nil {
		return nil, err
	}
	for _, step := range []func() error{f.chooseRows, f.encodeTargets, f.encodeInputs, f.encodeValidation} {
		if err := firstError(step(), ctx.Err()); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func checkHasRows(t *Table) error {
	if err := t.check(); err != nil || t.Len() > 0 {
		return err
	}
	return errors.New("backprop: the table has no rows; it needs a row for each sample")
}

// rowsWithTargets lists the rows of t that have every target.
func rowsWithTargets(t *Table, targets []string, classify bool) ([]int, error) {
	if err := checkHasRows(t); err != nil {
		return nil, err
	}
	rows := countingUpTo(t.Len())
	for _, name := range targets {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if classify && c.isText() {
			rows = slices.DeleteFunc(rows, func(i int) bool { return c.codes[i] < 0 })
			continue
		}
		numbers, err := c.floats()
		if err != nil && c.isText() {
			return nil, fmt.Errorf("%w; to predict labels, use FitClassifier", err)
		} else if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(i int) bool { return math.IsNaN(numbers[i]) })
	}
	return rows, nil
}

// chooseRows passes over the rows without a target or without weight.
func (f *fitting) chooseRows() error {
	rows, err := rowsWithTargets(f.table, f.targets, f.task.classify)
	if err != nil {
		return err
	}
	labelled := len(rows)
	if f.Weights != "" {
		weights, err := f.table.Floats(f.Weights)
		if err != nil {
			return err
		}
		if bad := slices.IndexFunc(rows, func(i int) bool { return !(weights[i] >= 0) }); bad >= 0 {
			return fmt.Errorf("backprop: row %d (counting from 0) has the weight %v in column %q; weights must be present and not negative",
				rows[bad], weights[rows[bad]], f.Weights)
		}
		rows = slices.DeleteFunc(rows, func(i int) bool { return weights[i] == 0 })
		f.task.weights = relativeWeights(pickTableRows(weights, rows))
	}
	if len(rows) < minFitRows {
		return fmt.Errorf("backprop: fitting needs at least %d rows, but of the table's %d only %d have a value for %s and a weight above 0",
			minFitRows, f.table.Len(), len(rows), quoteSomeNames(f.targets))
	}
	if f.model.Rows = len(rows); len(rows) < f.table.Len() {
		f.rows = rows
	}
	if labelled < f.table.Len() {
		f.note("Skipped: %s without a target", counted(f.table.Len()-labelled, "row"))
	}
	if len(rows) < labelled {
		f.note("Skipped: %s of weight 0", counted(labelled-len(rows), "row"))
	}
	return nil
}

// relativeWeights scales positive weights, in place, to a mean of 1.
func relativeWeights(weights []float64) []float64 {
	if len(weights) == 0 {
		return nil
	}
	largest := floats.Max(weights)
	for i, w := range weights {
		weights[i] = max(float64(float32(w/largest)), math.SmallestNonzeroFloat32) // rounded as roundForTraining explains
	}
	floats.Scale(float64(len(weights))/floats.Sum(weights), weights)
	return weights
}

func (f *fitting) note(format string, args ...any) {
	f.model.Notes = append(f.model.Notes, fmt.Sprintf(format, args...))
}

// column returns the training rows of a column that exists.
func (f *fitting) column(name string) (*Column, error) {
	c, err := f.table.column(name)
	if err != nil || f.rows == nil {
		return c, err
	}
	if !c.isText() {
		_, err = c.floats() // while its rows have the caller's numbers
	}
	return new(c.rows(f.rows)), err
}

func (f *fitting) encodeTargets() (err error) {
	m, columns := f.model, make([]Column, len(f.targets))
	m.Targets = f.targets
	for j, name := range f.targets {
		c, err := f.column(name)
		if err != nil {
			return err
		}
		if columns[j] = *c; f.task.classify {
			err = f.learnClasses(c)
		} else {
			err = f.learnTargetScale(c)
		}
		if err != nil {
			return err
		}
	}
	f.task.y, err = m.encodeTargets(indexedTable(columns))
	return err
}

func (f *fitting) learnClasses(c *Column) error {
	_, classes, err := c.categories()
	switch {
	case err != nil:
		return err
	case len(classes) < 2:
		return fmt.Errorf("backprop: column %q holds only the class %q; a classifier needs rows of two or more", c.name, classes[0])
	case len(classes) > min(maxClasses, maxCells/c.len()):
		return fmt.Errorf("backprop: column %q has %d classes, and the limit for %d rows is %d; if it is a measurement, use FitRegressor",
			c.name, len(classes), c.len(), min(maxClasses, maxCells/c.len()))
	}
	f.model.Classes = classes
	f.noteCase(c.name, classes)
	return nil
}

func (f *fitting) noteCase(name string, levels []string) {
	if groups := levelsDifferingInCase(levels); groups != nil {
		f.note("Kept apart in %.60q, though they differ only in case or form: %s", name, quoteSomeNames(slices.Concat(groups...)))
	}
}

func (f *fitting) learnTargetScale(c *Column) error {
	numbers, err := c.floats()
	if err != nil {
		return err
	}
	lo, hi, err := finiteRange(numbers)
	if err != nil {
		return fmt.Errorf("%w (column %q)", err, c.name)
	}
	center, scale := lo, 0.0
	if !equalButForRounding(lo, hi) {
		center, scale = meanAndDeviation(numbers, lo, hi)
	}
	f.model.Center, f.model.Scale = append(f.model.Center, center), append(f.model.Scale, scale)
	return nil
}

// encodeTargets returns what the networks should give for the rows of t, which all have their targets.
func (m *tableModel) encodeTargets(t *Table) (*mat.Dense, error) {
	y := mat.NewDense(t.Len(), m.outputs(), nil)
	for j, name := range m.Targets {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		if m.classifies() {
			for i, class := range newLevelIndex(m.Classes).column(c) {
				if class < 0 {
					return nil, fmt.Errorf("backprop: column %q has the class %q, which no training row has; the classes are %s", name, c.label(i), quoteSomeNames(m.Classes))
				}
				y.Set(i, int(class), 1)
			}
			continue
		}
		numbers, err := c.floats()
		if err != nil {
			return nil, err
		}
		for i, v := range numbers {
			if m.Scale[j] != 0 {
				y.Set(i, j, roundForTraining((v-m.Center[j])/m.Scale[j]))
			}
		}
	}
	return y, nil
}

// roundForTraining rounds a number of about unit size to 7 decimals or so. A
// change of units alters the last bits of scaled values, and training would
// amplify that; rounded, they almost always give the very same networks.
func roundForTraining(z float64) float64 {
	const shift = 0x1.8p28 // float64s near it are 2⁻²⁴ apart
	return z + shift - shift
}

func (f *fitting) encodeInputs() error {
	m, surveys := f.model, make([]columnSurvey, len(f.inputs))
	if len(surveys) == 0 {
		return errors.New("backprop: the table has no column to predict from; it needs inputs besides the targets")
	}
	err := eachColumn(len(surveys), m.Rows, func(j int) error {
		name := f.inputs[j]
		c, err := f.column(name)
		if err == nil {
			surveys[j], err = surveyColumn(c, f.category[name], f.named[name], namedLikeCounter(f.table, name))
		}
		return err
	})
	if err != nil {
		return err
	}
	var used []*columnSurvey
	for j := range surveys {
		if s := &surveys[j]; s.leftOut == "" {
			used = append(used, s)
			f.noteCase(s.Name, s.Levels)
		} else if s.leftOut == leftOutConstant {
			s.index = newLevelIndex(s.Levels)
			m.Constants = append(m.Constants, s.inputColumn)
		}
	}
	if len(used) == 0 {
		return fmt.Errorf("backprop: no column is left to predict from, after leaving out %s; to use one that varies, name it in FitOptions.Inputs", leftOutColumns(surveys))
	}
	if len(used) < len(surveys) {
		f.note("Left out: %s", leftOutColumns(surveys))
	}
	if err := fitScales(used, byValue(f.Scaler), f.groups); err != nil {
		return err
	}
	var values inputValues
	if m.Encoding, values, err = layOutSlots(used, f.task.y); err != nil {
		return err
	}
	if f.Components > 0 {
		if m.Encoding.Projection, err = fitProjection(f.trainingMatrix(values), m.Encoding.Numbers, f.Components, f.Seed); err != nil {
			return err
		}
	} else if f.Scaler == nil && !f.task.classify {
		m.Encoding.liftLimits(values, f.task.y)
	}
	f.task.x, f.task.numeric = f.trainingMatrix(values), m.Encoding.numericWidth()
	return nil
}

func (f *fitting) trainingMatrix(values inputValues) *mat.Dense {
	x := f.model.Encoding.matrix(values)
	if f.Scaler == nil || isBuiltIn(byValue(f.Scaler)) { // another may give numbers of any size
		for i, z := range x.RawMatrix().Data {
			x.RawMatrix().Data[i] = roundForTraining(z)
		}
	}
	return x
}

func (f *fitting) encodeValidation() (err error) {
	if f.Validation == nil {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("backprop: in the Validation table: %s", strings.TrimPrefix(err.Error(), "backprop: "))
		}
	}()
	rows, err := rowsWithTargets(f.Validation, f.targets, f.task.classify)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return fmt.Errorf("no row has a value for %s; give it some that do", quoteSomeNames(f.targets))
	}
	values, err := f.model.Encoding.read(f.Validation)
	if err != nil {
		return err
	}
	for j, v := range values {
		values[j] = columnValues{pickTableRows(v.numbers, rows), pickTableRows(v.codes, rows)}
	}
	f.task.validationX = f.trainingMatrix(values)
	f.task.validationY, err = f.model.encodeTargets(f.Validation.Rows(rows))
	return err
}

// train fits one ensemble, or one for each target.
func (f *fitting) train(ctx context.Context) error {
	m, parts := f.model, 1
	if f.PerTarget {
		parts = len(f.targets)
	}
	for part := range parts {
		task := f.task
		if parts > 1 {
			task.y, task.validationY = columnOf(task.y, part), columnOf(task.validationY, part)
		}
		if f.TimeLimit > 0 {
			task.timeLimit = max(1, (f.TimeLimit-time.Since(f.started))/time.Duration(parts-part))
		}
		if f.Progress != nil {
			task.progress = func(done float64) { f.Progress((float64(part) + done) / float64(parts)) }
		}
		result, err := fitRecipe(ctx, task)
		if err != nil {
			return err
		}
		m.ensembles, m.Recipes = append(m.ensembles, result.ensemble), append(m.Recipes, result.description)
		if err := m.recordHeldOut(task, result); err != nil {
			return err
		}
	}
	m.ready()
	return nil
}

// columnOf returns a copy of column j of m, or nil if m is.
func columnOf(m *mat.Dense, j int) *mat.Dense {
	if m == nil {
		return nil
	}
	return mat.NewDense(m.RawMatrix().Rows, 1, mat.Col(nil, j, m))
}

// counted prints a number of things.
func counted(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
