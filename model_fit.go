package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// FitOptions adjusts [FitRegressor] and [FitClassifier]. Its zero value works.
type FitOptions struct {
	Seed uint64

	// Which columns play which part.
	Inputs     []string // nil: all the others, but for identifiers, dates and row numbers
	Ignore     []string // columns that are not inputs, when Inputs is nil
	Categories []string // inputs that are categories, though they look like numbers or identifiers
	Weights    string   // the column that says how much each row counts; 0 removes it; "": all equally

	// Validation is rows, counting equally, that decide when training stops and
	// how wide intervals are. If it is nil they are drawn from the training rows.
	Validation *Table

	// How numeric inputs are prepared.
	Scaler        Scaler     // nil: RobustScaler, then a soft limit at ±3 unless a target follows the input beyond it
	ScaleTogether [][]string // groups of like columns, each sharing one scale
	Components    int        // replaces the scaled inputs by so many principal components; 0: no

	// The networks. What is not given is chosen from the data.
	Layers    []Layer   // the hidden layers; the output layer is added
	Training  *Training // without Weights or Validation rows, which are given above
	Networks  int       // how many are averaged
	PerTarget bool      // each of a Regressor's targets gets networks of its own, and all the rows that have it

	// TimeLimit cuts training short, and the result then depends on the machine. 0 means none.
	TimeLimit time.Duration
	// Progress is told the share of the work that is done, from 0 to 1, one call at a time.
	Progress func(done float64)
}

// maxNetworks bounds FitOptions.Networks.
const maxNetworks = 1000

func (o *FitOptions) check() error {
	err := cmp.Or(check.NotNegative("Components", float64(o.Components)), check.NotNegative("Networks", float64(o.Networks)),
		check.NotNegative("TimeLimit", o.TimeLimit.Seconds()), check.NotNilPointer(o.Scaler))
	switch t := o.Training; {
	case err != nil:
	case o.Networks > maxNetworks:
		err = fmt.Errorf("there can be at most %d Networks, not %d", maxNetworks, o.Networks)
	case len(o.Inputs) > 0 && len(o.Ignore) > 0:
		err = errors.New("both Inputs and Ignore are set; choose one")
	case t != nil && t.Weights != nil:
		err = errors.New("the Training has Weights; put them in a column, and name it in FitOptions.Weights")
	case t != nil && (t.Validation.given() || t.Validation.Weights != nil):
		err = errors.New("the Training has validation rows; give them as a table in FitOptions.Validation")
	}
	if err != nil {
		return fmt.Errorf("backprop: in the FitOptions, %w", err)
	}
	return nil
}

// columnRoles is the columns that a fit was told of, spelt as in its table.
type columnRoles struct {
	targets, inputs []string
	named, category map[string]bool
	groups          [][]string
}

// roles finds the named columns in t, and refuses one that is given two parts.
func (o *FitOptions) roles(t *Table, targets []string) (r columnRoles, err error) {
	// find keeps the first error, and refuses a name that is in seen.
	find := func(part string, names []string, seen map[string]string) (found []string) {
		for _, name := range names {
			c, missing := t.column(name)
			if missing != nil {
				err = cmp.Or(err, fmt.Errorf("%w (it is named in %s)", missing, part))
				return nil
			}
			if seen[c.Name] != "" {
				err = cmp.Or(err, fmt.Errorf("backprop: column %q is named in %s and again in %s; name it once", c.Name, seen[c.Name], part))
			}
			seen[c.Name], found = part, append(found, c.Name)
		}
		return found
	}
	taken := map[string]string{}
	r.targets = find("the targets", targets, taken)
	if o.Weights != "" {
		find("Weights", []string{o.Weights}, taken)
	}
	find("Ignore", o.Ignore, taken)
	r.inputs = find("Inputs", o.Inputs, taken)
	if len(o.Inputs) == 0 {
		r.inputs = slices.DeleteFunc(t.Names(), func(name string) bool { return taken[name] != "" })
	}
	r.named, r.category = map[string]bool{}, map[string]bool{}
	for _, name := range r.inputs {
		r.named[name] = len(o.Inputs) > 0
	}
	kinds := map[string]string{}
	findInputs := func(part string, names []string) []string {
		found := find(part, names, kinds)
		for _, name := range found {
			if _, input := r.named[name]; !input {
				err = cmp.Or(err, fmt.Errorf("backprop: column %q is named in %s, but is not an input; leave it out there", name, part))
			}
			r.named[name] = true
		}
		return found
	}
	for _, name := range findInputs("Categories", o.Categories) {
		r.category[name] = true
	}
	for _, group := range o.ScaleTogether {
		r.groups = append(r.groups, findInputs("ScaleTogether", group))
	}
	for _, name := range slices.Concat(r.groups...) {
		if c, _ := t.column(name); c.IsText() {
			err = cmp.Or(err, fmt.Errorf("backprop: column %q is named in ScaleTogether, but holds text; leave it out there", name))
		}
	}
	return r, err
}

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
	if err := cmp.Or(checkHasRows(t), options.check(), ctx.Err()); err != nil {
		return nil, err
	}
	f = &fitting{FitOptions: options, started: time.Now(), table: t, model: new(tableModel), task: recipeTask{
		classify: classify, layers: options.Layers, training: options.Training, size: options.Networks, seed: options.Seed,
	}}
	if f.columnRoles, err = options.roles(t, targets); err != nil {
		return nil, err
	}
	for _, step := range []func() error{f.chooseRows, f.encodeTargets, f.encodeInputs, f.encodeValidation} {
		if err := cmp.Or(step(), ctx.Err()); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *fitting) note(format string, args ...any) {
	f.model.Notes = append(f.model.Notes, fmt.Sprintf(format, args...))
}

func (f *fitting) noteCase(name string, levels []string) {
	if groups := series.DifferingInCase(levels); groups != nil {
		f.note("Kept apart in %.60q, though they differ only in case or form: %s", name, report.Names(slices.Concat(groups...)))
	}
}

// roundForTraining rounds a number of about unit size to 7 decimals or so. A
// change of units alters the last bits of scaled values, and training would
// amplify that; rounded, they almost always give the very same networks.
func roundForTraining(z float64) float64 {
	const shift = 0x1.8p28 // float64s near it are 2⁻²⁴ apart
	return z + shift - shift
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
	rows, err := f.labelledRows(f.Validation)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return fmt.Errorf("no row has a value for %s; give it some that do", report.Names(f.targets))
	}
	values, err := f.model.Encoding.read(f.Validation)
	if err != nil {
		return err
	}
	f.task.validationX = f.trainingMatrix(values.pickRows(rows))
	if f.task.validationY, err = f.model.encodeTargets(f.Validation.Rows(rows)); err != nil {
		return err
	}
	for j, name := range f.targets {
		if len(stats.Present(mat.Col(nil, j, f.task.validationY))) == 0 {
			return fmt.Errorf("no row has a value for %q; give it some that do", name)
		}
	}
	return nil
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
			task = task.forTarget(part)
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

func (f *fitting) encodeInputs() error {
	m, surveys := f.model, make([]columnSurvey, len(f.inputs))
	if len(surveys) == 0 {
		return errors.New("backprop: the table has no column to predict from; it needs inputs besides the targets")
	}
	err := parallel.EachColumn(len(surveys), m.Rows, func(j int) error {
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
			s.index = series.NewLevelIndex(s.Levels)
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
		f.liftLimits(values)
	}
	f.task.x, f.task.numeric = f.trainingMatrix(values), m.Encoding.numericWidth()
	return nil
}

// liftLimits asks all the targets at once or, if they have gaps, each on its own rows.
func (f *fitting) liftLimits(values inputValues) {
	e, y := &f.model.Encoding, f.task.y
	if !slices.ContainsFunc(y.RawMatrix().Data, math.IsNaN) {
		e.liftLimits(values, y)
		return
	}
	for j := range f.targets {
		target, rows := targetColumn(y, j)
		e.liftLimits(values.pickRows(rows), target)
	}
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
