package backprop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/mat"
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

func (f *fitting) note(format string, args ...any) {
	f.model.Notes = append(f.model.Notes, fmt.Sprintf(format, args...))
}

func (f *fitting) noteCase(name string, levels []string) {
	if groups := levelsDifferingInCase(levels); groups != nil {
		f.note("Kept apart in %.60q, though they differ only in case or form: %s", name, quoteSomeNames(slices.Concat(groups...)))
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
		return fmt.Errorf("no row has a value for %s; give it some that do", quoteSomeNames(f.targets))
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
		if len(presentNumbers(mat.Col(nil, j, f.task.validationY))) == 0 {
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

// counted prints a number of things.
func counted(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
