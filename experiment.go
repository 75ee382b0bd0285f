package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

const (
	maxTrainings = 1 << 20 // bounds the bookkeeping of one call
	defaultFolds = 5
	sharedMemory = 64 << 20           // bytes for trainings side by side; one alone may take more
	startStride  = 0x9e3779b97f4a7c15 // between the starts' seeds, so that neighbouring seeds share none
)

var (
	errProgressInExperiment = errors.New("backprop: an Experiment trains many networks at once, " +
		"so it can have no Progress; leave that nil")
	errTooManyTrainings = fmt.Errorf("backprop: that would be over %d trainings; "+
		"use fewer starts, folds or candidates", maxTrainings)
	errAllDiverged = errors.New("backprop: every start diverged; " +
		"lower the learning rate, scale the inputs and targets, or set ClipNorm")
)

// An Experiment is rows to learn from and a way to learn from them. Its methods
// train many networks, on all cores, to judge that way or to find a better one.
// Give it either matrices or a table, and keep any test rows out of it, so that
// they play no part in a choice.
//
// Whatever is learnt from the data, scalings too, is learnt again in each fold
// from its training rows alone. Errors and predictions are in the data's own
// units. The same Experiment gives the same results on any number of cores,
// unless it has a time limit.
type Experiment struct {
	// Matrices, with a row for each sample.
	X, Y                      mat.Matrix
	Names                     []string // of the columns of X; nil: numbers from 0
	Layers                    []Layer  // as for New, the output layer included
	Training                  Training // its Weights go with the rows of X; it can have no Progress
	InputScaler, TargetScaler Scaler   // nil: none
	ScaleTogether             [][]int  // groups of columns of X that share a scaling

	// Or a table, as for FitRegressor or FitClassifier.
	Table   *Table
	Targets []string // the columns of numbers to predict,
	Label   string   // or the column of classes
	Options FitOptions

	// Folds say which rows are held out in turn; see Splitter. Nil: five at
	// random, with classes in proportion. On a table, nil also keeps groups and
	// repeated rows together, and with Options.Order holds out later rows.
	Folds []Fold

	// Starts is how many times each model is trained, from different first
	// weights; 0: once. The start with the least loss on its training rows is
	// kept, or on validation rows if the training has any, as a table's does.
	// One that diverges is passed over.
	Starts  int
	Average bool // cross-validate the mean of the starts instead of the best

	// PruneTo, if not 0, has the last hidden layer cut down to so many units
	// after training, as [Experiment.Prune] describes.
	PruneTo int

	// Seed decides the default folds and the starts, of which the first is
	// Init(Seed). It is added to the seeds of the other settings.
	Seed uint64
}

// A plan is an Experiment that has been checked.
type plan struct {
	Experiment
	learner
	truth *metric.Metric
	name  string // as a candidate, or ""
	steps int    // models that a start yields: one, and one for each unit pruned
}

// A learner is what differs between matrices and tables.
type learner interface {
	// prepare does the work that all starts on these rows share.
	prepare(train []int) (starter, error)
	// memory estimates the bytes that prepare takes, and those that each start takes.
	memory() (fold, start int)
	// naturalFolds returns those that the rows' groups or order call for, or nil.
	naturalFolds(seed uint64) []Fold
	// inputs names the variables that models learn from.
	inputs() []string
	// without returns a learner that is kept from seeing one of them.
	without(input int) learner
}

// A starter trains one model.
type starter func(ctx context.Context, seed uint64) (fitted, error)

// A fitted is a model that knows its Experiment's rows.
type fitted interface {
	predict(rows []int) (*mat.Dense, error)
	// loss ranks the starts on the same rows.
	loss() float64
	// pruned returns a model with one hidden unit fewer, trained again.
	pruned(ctx context.Context) (fitted, error)
	// weights counts those of its largest network.
	weights() int
	// examine counts weights and idle units, going by the given rows.
	examine(d *Diagnosis, rows []int) error
	// addTo hands the model to the user.
	addTo(s *Starts) error
}

func (e Experiment) plan() (p *plan, err error) {
	if e.Starts < 0 || e.Starts > maxTrainings {
		return nil, fmt.Errorf("backprop: the Experiment has %d Starts; it can have from 0 to %d",
			e.Starts, maxTrainings)
	}
	e.Starts = cmp.Or(e.Starts, 1)
	p = &plan{Experiment: e, steps: 1}
	hasScaler := e.InputScaler != nil || e.TargetScaler != nil
	switch {
	case allZero(e.Table, e.Targets, e.Label, e.Options):
		p.learner, p.truth, err = newMatrixLearner(e)
	case hasScaler || !allZero(e.X, e.Y, e.Names, e.Layers, e.Training, e.ScaleTogether):
		err = errors.New("backprop: the Experiment mixes the fields for matrices with those for a table; " +
			"with a Table, put layers, training and scaler in Options")
	default:
		p.learner, p.truth, err = newTableLearner(e)
	}
	if err == nil && e.PruneTo != 0 {
		p.steps, err = pruningSteps(e.allLayers(), e.PruneTo)
	}
	return p, err
}

// withCandidate says which candidate an error comes from.
func withCandidate(err error, name string) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("%w (with %s)", err, name)
}

func allZero(values ...any) bool {
	return !slices.ContainsFunc(values, func(v any) bool { return v != nil && !reflect.ValueOf(v).IsZero() })
}

// layers points to the layers that the caller gave.
func (e *Experiment) layers() *[]Layer {
	if e.Table != nil {
		return &e.Options.Layers
	}
	return &e.Layers
}

// allLayers adds a stand-in for the output layer of a table's networks.
func (e *Experiment) allLayers() []Layer {
	if e.Table != nil {
		return append(slices.Clip(e.Options.Layers), Dense{})
	}
	return e.Layers
}

// clone returns a copy whose layers and training can be changed in place.
func (e Experiment) clone() Experiment {
	*e.layers() = slices.Clone(*e.layers())
	if t := e.Options.Training; t != nil {
		e.Options.Training = new(*t)
	}
	return e
}

// foldStarts counts the starts of a cross-validation.
func (e *Experiment) foldStarts() float64 {
	return float64(cmp.Or(len(e.Folds), defaultFolds)) * float64(max(e.Starts, 1))
}

// DefaultFolds returns the folds that nil Folds stand for, to hold rows out as a fit would.
func (e Experiment) DefaultFolds() ([]Fold, error) {
	e.Folds = nil
	p, err := e.plan()
	if err != nil {
		return nil, err
	}
	return p.folds()
}

// folds returns the Experiment's folds, checked, or the default ones.
func (p *plan) folds() ([]Fold, error) {
	rows := p.truth.Rows()
	if p.Folds == nil {
		if folds := p.naturalFolds(p.Seed); folds != nil {
			return folds, nil
		}
		strata, _ := p.labels()
		return Splitter{Strata: strata, Seed: p.Seed}.Folds(rows, max(2, min(defaultFolds, rows)))
	}
	if len(p.Folds) == 0 || slices.ContainsFunc(p.Folds, func(f Fold) bool { return f.test == nil }) {
		return nil, errors.New("backprop: the Experiment's Folds are empty; " +
			"get them from a Splitter, or leave them nil")
	}
	last := slices.MaxFunc(p.Folds, func(a, b Fold) int { return a.end - b.end })
	if last.end != rows {
		return nil, fmt.Errorf("backprop: the Folds were made for %d rows, but the Experiment has %d; "+
			"make them for its own rows", last.end, rows)
	}
	return p.Folds, nil
}

// labels returns each row's class, or nil if the answers are not one class to a row.
func (p *plan) labels() (labels, classes []string) {
	switch {
	case p.truth.Kind == metric.Classes:
		classes = p.truth.Names
	case p.truth.Kind == metric.Flags && len(p.truth.Names) == 1:
		classes = numberedNames(2)
	default:
		return nil, nil
	}
	labels, _ = FromOneHot(p.truth.Actual, classes) // the shapes agree
	return labels, classes
}

// atOnce says how many folds may be under way at once, and how many starts in all.
func (p *plan) atOnce() (folds, starts int) {
	fold, start := p.memory()
	return max(1, sharedMemory/(1+fold)), max(1, max(sharedMemory, fold)/start)
}

// predict takes the rows in blocks, so that only a few are copied at a time.
func (p *plan) predict(f fitted, rows []int) (*mat.Dense, error) {
	all := make([]float64, 0, len(rows)*len(p.truth.Names))
	for block := range slices.Chunk(rows, max(1024, len(rows)/64)) {
		predicted, err := f.predict(block)
		if err != nil {
			return nil, err
		}
		all = append(all, predicted.RawMatrix().Data...)
	}
	return mat.NewDense(len(rows), len(p.truth.Names), all), nil
}

// start trains one start and prunes it, and passes each model to use. It ends
// early, with no error, if training diverges: other starts may do better.
func (p *plan) start(ctx context.Context, begin starter, number int, use func(step int, f fitted) error) error {
	f, err := begin(ctx, p.Seed+uint64(number)*startStride)
	for step := 0; err == nil; step++ {
		err = use(step, f)
		if err != nil || step+1 == p.steps {
			break
		}
		f, err = f.pruned(ctx)
	}
	if _, diverged := errors.AsType[*DivergenceError](err); diverged {
		return nil
	}
	return err
}

// Starts holds the models that were trained from different first weights, the best first.
type Starts struct {
	// From matrices. The networks have the scalings as Rescale layers, first and
	// last, so they take and give values in the data's own units, and can be saved
	// or exported as they are.
	// Use Networks[0], or all as Ensemble{Networks: Networks}.
	Networks []*Network
	Results  []Result // their losses are on the scaled targets

	// From a table.
	Regressors  []*Regressor
	Classifiers []*Classifier

	Measure  string    // as in CrossValidation
	Errors   []float64 // of each model, on the rows that it was trained on
	Diverged int       // starts that are left out
}

// String sums up the spread between the starts in a line.
func (s Starts) String() string { return describeStarts("training "+s.Measure, s.Errors, s.Diverged) }

func describeStarts(measure string, errors []float64, diverged int) string {
	if len(errors) == 0 {
		return "no starts"
	}
	sorted, n := slices.Sorted(slices.Values(errors)), len(errors)
	median := sorted[(n-1)/2]/2 + sorted[n/2]/2
	s := fmt.Sprintf("%d starts: %s from %s to %s, median %s",
		n, measure, report.Number(sorted[0]), report.Number(sorted[n-1]), report.Number(median))
	if n == 1 {
		s = fmt.Sprintf("1 start: %s %s", measure, report.Number(errors[0]))
	}
	if diverged > 0 {
		s += fmt.Sprintf("; %d trainings diverged", diverged)
	}
	return s
}

// Fit trains the Experiment's Starts on all its rows.
func (e Experiment) Fit(ctx context.Context) (Starts, error) {
	p, err := e.plan()
	if err != nil {
		return Starts{}, err
	}
	rows := p.truth.Counted(rowset.All(p.truth.Rows()))
	models, err := p.fit(ctx, rows)
	if err != nil {
		return Starts{}, err
	}
	s := Starts{Measure: p.truth.Name(), Diverged: p.Starts - len(models)}
	for _, f := range models {
		predicted, err := p.predict(f, rows)
		if err := cmp.Or(err, f.addTo(&s)); err != nil {
			return Starts{}, err
		}
		s.Errors = append(s.Errors, p.truth.Error(p.truth.Sum(rows, predicted)))
	}
	return s, nil
}

// fit returns the starts that did not diverge, the best first.
func (p *plan) fit(ctx context.Context, rows []int) ([]fitted, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	begin, err := p.prepare(rows)
	if err != nil {
		return nil, err
	}
	models := make([]fitted, p.Starts)
	_, atOnce := p.atOnce()
	err = parallel.ForAtMost(atOnce, p.Starts, func(i int) error {
		return p.start(ctx, begin, i, func(step int, f fitted) error {
			if step == p.steps-1 {
				models[i] = f
			}
			return nil
		})
	})
	models = slices.DeleteFunc(models, func(f fitted) bool { return f == nil })
	if len(models) == 0 || err != nil {
		return nil, cmp.Or(err, errAllDiverged)
	}
	slices.SortStableFunc(models, func(a, b fitted) int { return cmp.Compare(a.loss(), b.loss()) })
	return models, nil
}
