package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/garbage"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

// A fitting is a call of FitRegressor or FitClassifier under way.
type fitting struct {
	FitOptions
	columnRoles
	started time.Time
	table   *Table
	rows    []int            // the table's row behind each of the task's; nil: all, in order
	answers features.Columns // the targets, for all the table's rows
	draft   *features.Draft
	encoded features.Fitted
	task    recipeTask
	model   *tableModel

	// The rows and their structure before copies were merged, for holding the table's own rows out.
	unmergedRows []int
	unmerged     rowset.Structure

	// The Validation rows, encoded; nil if there are none.
	validationX, validationY *rowset.Matrix
}

// fitTableModel learns the preprocessing, and then trains networks behind it.
func fitTableModel(ctx context.Context, t *Table, targets []string, classify bool, o FitOptions) (*tableModel, error) {
	f, err := newFitting(ctx, t, targets, classify, o)
	if err != nil {
		return nil, err
	}
	if err := f.prepare(ctx); err != nil {
		return nil, t.withOtherStrays(err, slices.Concat(f.targets, f.inputs))
	}
	return f.model, f.train(ctx)
}

// newFitting checks the arguments of a fit. To fit some of the table's rows only, set rows next.
func newFitting(ctx context.Context, t *Table, targets []string, classify bool, o FitOptions) (*fitting, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	if err := cmp.Or(checkHasRows(t), o.check(), ctx.Err()); err != nil {
		return nil, err
	}
	if classify && len(o.Bounds) > 0 {
		return nil, errors.New("backprop: a Classifier predicts labels, so Bounds cannot apply; leave it nil")
	}
	roles, err := o.roles(t, targets, classify)
	if err != nil {
		return nil, err
	}
	f := &fitting{FitOptions: o, columnRoles: roles, started: time.Now(), table: t, model: new(tableModel)}
	f.task = recipeTask{classify: classify, layers: o.Layers, training: o.Training, size: o.Networks, seed: o.Seed}
	f.model.GivenLayers = o.Layers != nil
	return f, nil
}

// prepare does all of a fit but the training: the task is then ready, and the model lacks only networks.
func (f *fitting) prepare(ctx context.Context) error {
	defer garbage.Bound(f.table.bytes())()
	for _, step := range []func() error{
		f.chooseRows,
		f.sortRows,
		f.encodeTargets,
		f.surveyInputs,
		f.findGroups,
		f.mergeCopies,
		func() error { return f.encodeInputs(ctx) },
		f.encodeValidation,
	} {
		if err := cmp.Or(step(), ctx.Err()); err != nil {
			return err
		}
	}
	f.describeColumns()
	return nil
}

func (f *fitting) note(format string, args ...any) {
	f.model.Notes = append(f.model.Notes, fmt.Sprintf(format, args...))
}

func (f *fitting) noteCase(name string, levels []string) {
	if groups := series.DifferingInCase(levels); groups != nil {
		f.note("Kept apart in %.60q, though they differ only in case or form: %s",
			name, report.Names(slices.Concat(groups...)))
	}
}

func (f *fitting) surveyInputs() (err error) {
	if len(f.inputs) == 0 {
		return errors.New("backprop: the table has no column to predict from; it needs inputs besides the targets")
	}
	var sources []features.Source
	for _, name := range f.inputs {
		c, _ := f.table.column(name) // found with its role
		sources = append(sources, features.Source{
			Column:     c,
			Named:      f.named[name],
			AsCategory: f.category[name],
			Unnamed:    name == "column1" && f.table.byName["column2"] == nil,
		})
	}
	f.draft, err = features.Survey(sources, f.rows, features.Targets{Matrix: f.task.y, Classes: f.task.classify})
	if err != nil {
		return err
	}
	if !slices.Contains(f.draft.LeftOut(), "") {
		return fmt.Errorf("backprop: no column is left to predict from, after leaving out %s; "+
			"to use one that varies, name it in FitOptions.Inputs", f.leftOutColumns())
	}
	return nil
}

// leftOutColumns lists the columns that are no inputs, by reason.
func (f *fitting) leftOutColumns() string {
	var parts []string
	for _, reason := range features.LeftOutReasons {
		var names []string
		for j, why := range f.draft.LeftOut() {
			if why == reason {
				names = append(names, fmt.Sprintf("%.60q", f.inputs[j]))
			}
		}
		if names != nil {
			parts = append(parts, fmt.Sprintf("%s (%s)", strings.Join(names, ", "), reason))
		}
	}
	return strings.Join(parts, "; ")
}

func (f *fitting) encodeInputs(ctx context.Context) (err error) {
	options := features.Options{
		Scaler:     RobustScaler{},
		Together:   f.together,
		Components: f.Components,
		Structure:  f.task.structure,
	}
	if f.Scaler != nil {
		options.Scaler, options.OwnScaler = f.Scaler, true
	}
	if f.TimeLimit > 0 {
		options.Hurry = f.started.Add(f.TimeLimit / 4)
	}
	if f.encoded, err = f.draft.Fit(ctx, options); err != nil {
		return err
	}
	f.task.x, f.task.smooth, f.task.trend = f.encoded.X, f.encoded.Smooth, f.encoded.Later
	f.task.inputZeros = f.encoded.Zeros
	f.model.encoding, f.model.constants = f.encoded.Encoding, f.draft.Constants()
	for _, input := range f.model.encoding.Inputs {
		f.noteCase(input.About().Name, input.About().Levels)
	}
	return nil
}

// describeColumns records what became of each of the table's columns that is no input.
func (f *fitting) describeColumns() {
	if leftOut := f.leftOutColumns(); leftOut != "" {
		f.note("Left out: %s", leftOut)
	}
	reasons := map[string]string{}
	for j, reason := range f.draft.LeftOut() {
		reasons[f.inputs[j]] = reason
	}
	for _, name := range f.table.Names() {
		use := ColumnUse{Name: name}
		switch reason, surveyed := reasons[name]; {
		case surveyed && reason == "", slices.Contains(f.targets, name):
			continue
		case name == f.weightColumn:
			use.Role = RoleWeights
		case name == f.groupColumn:
			use.Role = RoleGroups
		case name == f.orderColumn && !surveyed:
			use.Role = RoleOrder
		case surveyed:
			use.Role, use.Detail = RoleLeftOut, reason
		default:
			use.Role, use.Detail = RoleLeftOut, leftOutAsAsked
		}
		f.model.Others = append(f.model.Others, use)
	}
	f.model.Order = f.orderColumn
	f.draft = nil
}

// enoughToStopOn is how many Validation rows can decide when training stops, and
// how networks are blended, and yet give honest errors. Fewer would be learnt by heart.
const enoughToStopOn = 500

func (f *fitting) encodeValidation() (err error) {
	if f.Validation == nil {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("backprop: in the Validation table: %s", strings.TrimPrefix(err.Error(), "backprop: "))
		}
	}()
	targets, err := f.model.readTargets(f.Validation)
	if err != nil {
		return err
	}
	if err := f.model.checkKnownClasses(f.Validation, targets); err != nil {
		return err
	}
	rows := labelledRows(targets, rowset.All(f.Validation.Len()), f.PerTarget)
	for j, name := range f.targets {
		if len(labelledRows(targets[j:j+1], rows, false)) == 0 {
			return fmt.Errorf("no row has a value for %q; give it some that do", name)
		}
	}
	values, err := f.model.readInputs(f.Validation)
	if err != nil {
		return err
	}
	f.validationX = f.model.encoding.Matrix(values.Pick(rows), f.task.x.Layout())
	f.validationY = f.model.targetMatrix(targets.Pick(rows))
	if len(rows) >= enoughToStopOn {
		f.task.validationX, f.task.validationY = f.validationX, f.validationY
	}
	return nil
}

func (f *fitting) fitNetworks(ctx context.Context, task recipeTask) (recipeResult, error) {
	if f.MaxWeights == 0 {
		return fitRecipe(ctx, task)
	}
	task.size = 0 // the teacher's
	return fitStudent(ctx, task, f.MaxWeights)
}

// train fits one ensemble, or one for each target.
func (f *fitting) train(ctx context.Context) error {
	defer garbage.Bound(f.table.bytes())()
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
		result, err := f.fitNetworks(ctx, task)
		if err != nil {
			return err
		}
		m.ensembles = append(m.ensembles, result.ensemble)
		m.Recipes = append(m.Recipes, result.description)
		if err := f.recordHeldOut(task, result); err != nil {
			return err
		}
	}
	m.ready()
	return cmp.Or(f.summarizeRows(), ctx.Err())
}

// summarizeRows gives the model its Reference.
func (f *fitting) summarizeRows() error {
	const enough = 2048
	rows := rowset.Sample(cmp.Or(len(f.unmergedRows), f.table.Len()), enough)
	if f.unmergedRows != nil {
		rows = rowset.Pick(f.unmergedRows, rows)
	}
	values, err := f.model.readInputs(f.table.Rows(rows))
	if err != nil {
		return err
	}
	discrete := make([]bool, len(values))
	for j, input := range f.model.encoding.Inputs {
		_, number := input.(*features.Number)
		discrete[j] = !number
	}
	f.model.Reference = explain.Summarize(f.model.predictRows, rowsOfValues(values), discrete).RawMatrix().Data
	return nil
}
