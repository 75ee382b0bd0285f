package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/series"
)

// A tableLearner fits the Regressors or Classifiers of an Experiment on a table.
type tableLearner struct {
	table   *Table
	options FitOptions
	whole   *tableModel // without networks; it tells the inputs, the targets and the classes
}

func newTableLearner(e Experiment) (learner, *metric.Metric, error) {
	targets := e.Targets
	switch {
	case (e.Label == "") == (len(targets) == 0):
		return nil, nil, errors.New("backprop: an Experiment on a Table needs either Targets, to predict numbers, or a Label, to predict classes")
	case e.Options.Progress != nil || e.Options.Training != nil && e.Options.Training.Progress != nil:
		return nil, nil, errProgressInExperiment
	case e.Label != "" && e.Options.PerTarget:
		return nil, nil, errors.New("backprop: a Label is one target, so PerTarget cannot apply; leave it false")
	case e.Label != "":
		targets = []string{e.Label}
	}
	f, err := newFitting(context.Background(), e.Table, targets, e.Label != "", e.Options)
	if err == nil {
		err = f.prepare(context.Background())
	}
	if err != nil {
		return nil, nil, err
	}
	truth, err := f.model.metric(e.Table, e.Options.Weights)
	return &tableLearner{e.Table, e.Options, f.model}, truth, err
}

// metric reads the right answers from t. Rows without them get no weight,
// and labels that m does not know share one more class.
func (m *tableModel) metric(t *Table, weightColumn string) (*metric.Metric, error) {
	targets, err := m.readTargets(t)
	if err != nil {
		return nil, err
	}
	rows := labelledRows(targets, rowset.All(t.Len()), false)
	if len(rows) == 0 {
		return nil, fmt.Errorf("backprop: no row has a value for %s; judging needs rows with their answers", report.Names(m.Targets))
	}
	weights, given := make([]float64, t.Len()), slices.Repeat([]float64{1}, t.Len())
	if weightColumn != "" {
		if given, err = t.Floats(weightColumn); err != nil {
			return nil, err
		}
	}
	for _, row := range rows {
		weights[row] = given[row]
	}
	if err := checkRowWeights("", weights, t.Len()); err != nil {
		return nil, err
	}
	if !m.classifies() {
		actual := mat.NewDense(t.Len(), len(m.Targets), nil)
		for j := range targets {
			actual.SetCol(j, targets[j].Floats())
		}
		return metric.New(metric.Numbers, actual, m.Targets, weights)
	}
	codes, classes := targets[0].Floats(), m.Classes
	for _, row := range rows {
		if codes[row] < 0 && weights[row] > 0 {
			classes = append(slices.Clip(m.Classes), "")
			codes[row] = float64(len(m.Classes))
		}
	}
	actual := mat.NewDense(t.Len(), len(classes), nil)
	for row, code := range codes {
		if code >= 0 {
			actual.Set(row, int(code), 1)
		}
	}
	return metric.New(metric.Classes, actual, classes, weights)
}

// answers is predictValues with a column for each of names, which may include classes that m does not know.
func (m *tableModel) answers(values features.Columns, names []string) (*mat.Dense, error) {
	out, err := m.predictValues(values)
	if err != nil || len(names) == m.outputs() {
		return out, err
	}
	wide, index := mat.NewDense(values.Len(), len(names), nil), series.NewLevelIndex(names)
	for j, class := range m.Classes {
		wide.SetCol(int(index.Text(class)), mat.Col(nil, j, out))
	}
	return wide, nil
}

func (l *tableLearner) inputs() []string { return l.whole.encoding.Names() }

func (l *tableLearner) memory() (fold, start int) {
	size := 16 * l.table.Len() * len(l.inputs())
	return size, size
}

func (l *tableLearner) without(input int) learner {
	e, less := l.whole.encoding, *l
	column, o := e.Inputs[input].About(), &less.options
	others := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			c, _ := l.table.column(name) // found when the Experiment was checked
			return c.Name == column.Name
		})
	}
	if o.Inputs = others(o.Inputs); len(o.Inputs) == 0 {
		o.Ignore = append(slices.Clip(o.Ignore), column.Name)
	}
	o.Categories, o.ScaleTogether = others(o.Categories), nil
	for _, group := range l.options.ScaleTogether {
		o.ScaleTogether = append(o.ScaleTogether, others(group))
	}
	if column.Levels == nil && e.Projection != nil {
		numbers, _ := e.Projection.Size()
		o.Components = min(o.Components, numbers-1)
	}
	return &less
}

func (l *tableLearner) prepare(train []int) (starter, error) {
	return func(ctx context.Context, seed uint64) (fitted, error) {
		options := l.options
		options.Seed += seed
		f, err := newFitting(ctx, l.table, l.whole.Targets, l.whole.classifies(), options)
		if err == nil {
			f.rows = train
			err = f.prepare(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%w (training on %d of the %d rows)", err, len(train), l.table.Len())
		}
		return &fittedTable{model: f.model, table: l.table, names: l.whole.outputNames(), task: f.task}, f.train(ctx)
	}, nil
}

type fittedTable struct {
	model *tableModel
	table *Table
	names []string // of the columns that it answers in

	task         recipeTask
	trainingLoss float64 // after pruning
}

func (f *fittedTable) read(rows []int) (features.Columns, error) {
	return f.model.readInputs(f.table.Rows(rows))
}

func (f *fittedTable) predict(rows []int) (*mat.Dense, error) {
	values, err := f.read(rows)
	if err != nil {
		return nil, err
	}
	return f.model.answers(values, f.names)
}

// loss is that on the rows held out while fitting, or after pruning on the training rows.
func (f *fittedTable) loss() (loss float64) {
	for _, record := range f.model.HeldOut {
		loss += record.RMSE*record.RMSE + record.LogLoss
	}
	return cmp.Or(loss, f.trainingLoss)
}

func (f *fittedTable) weights() (most int) {
	for _, e := range f.model.ensembles {
		for _, n := range e.Networks {
			most = max(most, len(n.params))
		}
	}
	return most
}

// pruned prunes each of the model's networks, and trains it on with all the rows.
func (f *fittedTable) pruned(ctx context.Context) (fitted, error) {
	less, task := *f, f.task
	less.model, less.trainingLoss = &tableModel{modelDescription: f.model.modelDescription, encoding: f.model.encoding, constants: f.model.constants}, 0
	less.model.HeldOut, less.model.Recipes = make([]heldOutRecord, len(f.model.Targets)), nil
	t := Training{Optimizer: LevenbergMarquardt{Bayesian: true}, Epochs: 50}
	if task.training != nil {
		t = *task.training
	}
	t.Seed += task.seed
	for part, e := range f.model.ensembles {
		if len(f.model.ensembles) > 1 {
			task = f.task.forTarget(part)
		}
		t.Weights = task.weights
		if task.validationX == nil {
			t.Validation = Validation{}
		} else {
			t.Validation.X, t.Validation.Y = task.validationX, task.validationY
		}
		smaller := Ensemble{Weights: e.Weights}
		for _, n := range e.Networks {
			n, err := n.withoutWeakestUnit(task.x)
			if err != nil {
				return nil, err
			}
			result, err := n.Train(ctx, task.x, task.y, t)
			if err != nil {
				return nil, err
			}
			smaller.Networks, less.trainingLoss = append(smaller.Networks, n), less.trainingLoss+result.Loss
		}
		less.model.ensembles = append(less.model.ensembles, smaller)
		less.model.Recipes = append(less.model.Recipes, fmt.Sprintf("%s pruned to %v", report.Count(len(e.Networks), "network"), smaller.Networks[0]))
	}
	less.model.ready()
	return &less, nil
}

func (f *fittedTable) examine(d *Diagnosis, rows []int) error {
	values, err := f.read(rows)
	if err != nil {
		return err
	}
	x := f.model.encoding.Dense(values)
	for _, e := range f.model.ensembles {
		for _, n := range e.Networks {
			err = cmp.Or(err, d.examine(n, x))
		}
	}
	return err
}

func (f *fittedTable) addTo(s *Starts) error {
	if f.model.classifies() {
		s.Classifiers = append(s.Classifiers, &Classifier{f.model})
	} else {
		s.Regressors = append(s.Regressors, &Regressor{f.model})
	}
	return nil
}
