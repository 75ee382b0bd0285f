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
	prunes  bool
	whole   *tableModel // without networks; it tells the inputs, the targets and the classes

	rows      []int // those of the table that can be trained on, by any time order; nil: all
	structure rowset.Structure
}

func newTableLearner(e Experiment) (learner, *metric.Metric, error) {
	targets, classify := e.Targets, e.Label != ""
	switch {
	case classify == (len(targets) > 0):
		return nil, nil, errors.New("backprop: an Experiment on a Table needs either Targets, to predict numbers, " +
			"or a Label, to predict classes")
	case e.Options.Progress != nil || e.Options.Training != nil && e.Options.Training.Progress != nil:
		return nil, nil, errProgressInExperiment
	case classify && e.Options.PerTarget:
		return nil, nil, errors.New("backprop: a Label is one target, so PerTarget cannot apply; leave it false")
	case classify:
		targets = []string{e.Label}
	}
	f, err := preparedFitting(context.Background(), e.Table, nil, targets, classify, e.Options)
	if err != nil {
		return nil, nil, err
	}
	l := &tableLearner{table: e.Table, options: e.Options, prunes: e.PruneTo != 0,
		whole: f.model, rows: f.unmergedRows, structure: f.unmerged}
	truth, err := f.model.metric(e.Table, e.Options.Weights)
	return l, truth, err
}

// preparedFitting does all of a fit but the training, on the listed rows or, if that is nil, on all.
func preparedFitting(ctx context.Context, t *Table, rows []int, targets []string, classify bool, o FitOptions,
) (*fitting, error) {
	f, err := newFitting(ctx, t, targets, classify, o)
	if err != nil {
		return nil, err
	}
	f.rows = rows
	return f, f.prepare(ctx)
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
		return nil, fmt.Errorf("backprop: no row has a value for %s; judging needs rows with their answers",
			report.Names(m.Targets))
	}
	weights, given := make([]float64, t.Len()), slices.Repeat([]float64{1}, t.Len())
	if weightColumn != "" {
		given, _ = t.Floats(weightColumn) // read by the fit
	}
	for _, row := range rows {
		weights[row] = given[row]
	}
	if err := checkRowWeights("", weights, t.Len()); err != nil {
		return nil, err
	}
	if !m.classifies() {
		return metric.New(metric.Numbers, rowsOfValues(targets), m.Targets, weights)
	}
	codes, classes := targets[0].Floats(), m.Classes
	if !slices.ContainsFunc(codes, func(code float64) bool { return code >= 0 }) {
		return nil, m.checkKnownClasses(t, targets)
	}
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

// widened gives out a column for each of names, which may include classes that m does not know.
func (m *tableModel) widened(out *mat.Dense, names []string) *mat.Dense {
	if len(names) == m.outputs() {
		return out
	}
	wide, index := mat.NewDense(out.RawMatrix().Rows, len(names), nil), series.NewLevelIndex(names)
	for j, class := range m.Classes {
		wide.SetCol(int(index.Text(class)), mat.Col(nil, j, out))
	}
	return wide
}

// naturalFolds holds rows out as a fit does.
func (l *tableLearner) naturalFolds(seed uint64) (folds []Fold) {
	inTable := func(rows []int) []int {
		if l.rows != nil {
			rows = rowset.Pick(l.rows, rows)
			slices.Sort(rows)
		}
		return rows
	}
	switch s := l.structure; {
	case s.Times != nil:
		later, round := s.Folds(len(s.Times), defaultFolds, seed, nil)
		for _, fold := range later[:round] {
			folds = append(folds, Fold{test: inTable(fold.HeldOut), train: inTable(fold.Train())})
		}
	case s.Groups != nil:
		groups, codes := rowset.NumberDistinct(s.Groups)
		members := rowset.ByCode(codes[0], len(groups))
		for _, test := range (Splitter{Seed: seed}).partition(members, min(defaultFolds, len(groups))) {
			folds = append(folds, Fold{test: inTable(test), end: l.table.Len()})
		}
	}
	return folds
}

func (l *tableLearner) inputs() []string { return l.whole.encoding.Names() }

// memory allows a fit twice its table. Starts share nothing, since each may encode the rows in its own way.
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
	o.Inputs = others(o.Inputs)
	if len(o.Inputs) == 0 {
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
		f, err := preparedFitting(ctx, l.table, train, l.whole.Targets, l.whole.classifies(), options)
		if err != nil {
			return nil, fmt.Errorf("%w (training on %d of the %d rows)", err, len(train), l.table.Len())
		}
		if err := f.train(ctx); err != nil {
			return nil, err
		}
		trained := &fittedTable{model: f.model, names: l.whole.outputNames()}
		if l.prunes {
			trained.task = f.task
		}
		trained.values, err = f.model.readInputs(l.table)
		return trained, err
	}, nil
}

type fittedTable struct {
	model  *tableModel
	values features.Columns // the inputs in all the table's rows
	names  []string         // of the columns that it answers in

	task         recipeTask // for pruning
	trainingLoss float64    // after pruning
}

func (f *fittedTable) predict(rows []int) (*mat.Dense, error) {
	out, err := f.model.predictValues(f.values.Pick(rows))
	if err != nil {
		return nil, err
	}
	return f.model.widened(out, f.names), nil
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
	m := f.model.copy()
	m.HeldOut = make([]heldOutRecord, len(m.Targets))
	m.ensembles, m.Recipes = nil, nil
	less := &fittedTable{model: m, values: f.values, names: f.names, task: f.task}
	task := f.task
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
		x := task.x.Dense()
		smaller := Ensemble{Weights: e.Weights}
		for _, n := range e.Networks {
			n, err := n.withoutWeakestUnit(x)
			if err != nil {
				return nil, err
			}
			result, err := n.Train(ctx, task.x, task.y, t)
			if err != nil {
				return nil, err
			}
			smaller.Networks = append(smaller.Networks, n)
			less.trainingLoss += result.Loss
		}
		m.ensembles = append(m.ensembles, smaller)
		_, hidden, _ := lastHiddenLayer(smaller.Networks[0].Layers()) // pruned just now
		m.Recipes = append(m.Recipes, report.Count(len(e.Networks), "network")+
			", with the last hidden layer pruned to "+report.Count(hidden.Units, "unit"))
	}
	m.ready()
	return less, nil
}

func (f *fittedTable) examine(d *Diagnosis, rows []int) (err error) {
	m := f.model
	d.chosenLayers = !m.GivenLayers
	for _, use := range m.Others {
		if use.Role == RoleLeftOut && features.MayInform(use.Detail) {
			d.leftOut = append(d.leftOut, use.Name)
		}
	}
	x := m.encoding.Dense(f.values.Pick(rows))
	for _, e := range m.ensembles {
		for _, n := range e.Networks {
			err = cmp.Or(err, d.examine(n, x))
		}
	}
	d.Inputs = len(m.encoding.Inputs)
	return err
}

func (f *fittedTable) addTo(s *Starts) error {
	if f.model.classifies() {
		s.Classifiers = append(s.Classifiers, &Classifier{model: f.model})
	} else {
		s.Regressors = append(s.Regressors, &Regressor{model: f.model})
	}
	return nil
}
