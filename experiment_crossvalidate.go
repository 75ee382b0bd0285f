package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// A CrossValidation tells how well a way of training does on rows that it has not seen.
type CrossValidation struct {
	// Measure names the unit of the errors: "RMSE" for one target; "relative
	// RMSE" for several, each divided by its standard deviation; and "log-loss"
	// for classes, which for matrices means training by cross-entropy.
	// Rows count by their weights.
	Measure string

	Error      float64 // over the held-out rows of all folds
	StdErr     float64 // its standard error, from the differences between rows
	TrainError float64 // over the training rows of all folds
	Baseline   float64 // Error of always answering with the training rows' mean

	FoldErrors  []float64 // Error in each fold that holds out a row of any weight
	StartErrors []float64 // Error if one start alone were used; +Inf if it diverged in some fold
	Diverged    int       // trainings that were passed over
	Weights     int       // in the largest network trained

	// Rows lists the held-out rows in ascending order, but for those of no weight
	// or with no target. Actual and Predicted have a row for each, and a column
	// for each target, or for each class's probability.
	Rows              []int
	Actual, Predicted *mat.Dense

	// The scores of Predicted, with all rows counting alike: Classification if
	// each row has one class, and otherwise Scores.
	Scores         Scores
	Classification ClassificationScores
}

// String gives the errors in a line or two, and then the scores.
func (cv CrossValidation) String() string {
	s := fmt.Sprintf("%s %.4g ± %.2g over %d folds (training rows %.4g, guessing the mean %.4g)\n",
		cv.Measure, cv.Error, cv.StdErr, len(cv.FoldErrors), cv.TrainError, cv.Baseline)
	if len(cv.StartErrors) > 1 {
		s += describeStarts(cv.Measure, cv.StartErrors, cv.Diverged) + "\n"
	}
	if cv.Classification.Rows > 0 {
		return s + cv.Classification.String()
	}
	return s + cv.Scores.String()
}

// CrossValidate trains on each fold's training rows, and judges the predictions for its held-out rows.
func (e Experiment) CrossValidate(ctx context.Context) (CrossValidation, error) {
	p, err := e.plan()
	if err != nil {
		return CrossValidation{}, err
	}
	return p.crossValidate(ctx)
}

func (p *plan) crossValidate(ctx context.Context) (CrossValidation, error) {
	all, err := crossValidateAll(ctx, []*plan{p}, false)
	if err != nil {
		return CrossValidation{}, err
	}
	if all[0].Predicted == nil {
		return CrossValidation{}, errAllDiverged
	}
	return all[0], nil
}

// A round is one plan on one fold. Its starts run side by side, and the last to
// end sums them up, so that only the rounds under way take much memory.
type round struct {
	*plan
	fold      Fold
	test      []int
	firstTask int
	firstStep int // earlier ones are not judged

	once     sync.Once
	train    []int
	begin    starter
	err      error
	attempts [][]attempt // by step, then start
	ended    atomic.Int64

	verdicts []verdict // by step
	baseline tally
}

// An attempt is one start's model; it is empty if the start diverged.
type attempt struct {
	fitted
	predicted *mat.Dense
}

// A verdict is what remains of a round's attempts at one size.
type verdict struct {
	predicted *mat.Dense // nil if all diverged
	train     tally
	starts    []tally
	diverged  int
	weights   int
}

// crossValidateAll judges each plan's last step, or every step. Where every
// start of some fold diverged, the result has no Predicted and infinite errors.
func crossValidateAll(ctx context.Context, plans []*plan, everyStep bool) ([]CrossValidation, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	trainings := 0.0
	for _, p := range plans {
		trainings += p.foldStarts() * float64(p.steps)
	}
	if trainings > maxTrainings {
		return nil, errTooManyTrainings
	}
	rounds, tasks := make([][]*round, len(plans)), 0
	for i, p := range plans {
		folds, err := p.folds()
		if err != nil {
			return nil, err
		}
		for _, fold := range folds {
			r := &round{plan: p, fold: fold, test: fold.test, firstTask: tasks}
			if p.weights != nil {
				r.test = p.withWeight(fold.Test())
			}
			if !everyStep {
				r.firstStep = p.steps - 1
			}
			if len(r.test) > 0 {
				rounds[i], tasks = append(rounds[i], r), tasks+p.Starts
			}
		}
		if rounds[i] == nil {
			return nil, errors.New("backprop: no held-out row has a target and a weight above 0; use other folds")
		}
	}
	all := slices.Concat(rounds...)
	err := parallel.For(tasks, func(task int) error {
		r := all[sort.Search(len(all), func(i int) bool { return all[i].firstTask > task })-1]
		return blame(r.run(ctx, task-r.firstTask), r.name)
	})
	if err != nil {
		return nil, err
	}
	var results []CrossValidation
	for i, p := range plans {
		for step := range rounds[i][0].verdicts {
			cv, err := p.sumUp(rounds[i], step)
			if err != nil {
				return nil, err
			}
			results = append(results, cv)
		}
	}
	return results, nil
}

func (r *round) run(ctx context.Context, start int) error {
	r.once.Do(r.setUp)
	if r.err != nil {
		return r.err
	}
	err := r.start(ctx, r.begin, start, func(step int, f fitted) error {
		if step < r.firstStep {
			return nil
		}
		predicted, err := f.predict(r.test)
		r.attempts[step-r.firstStep][start] = attempt{f, predicted}
		return err
	})
	if err != nil || int(r.ended.Add(1)) < r.Starts {
		return err
	}
	for _, attempts := range r.attempts {
		v, err := r.judge(attempts)
		if err != nil {
			return err
		}
		r.verdicts = append(r.verdicts, v)
	}
	r.baseline = r.guess(r.train, r.test)
	r.train, r.begin, r.attempts = nil, nil, nil
	return nil
}

func (r *round) setUp() {
	if r.train = r.withWeight(r.fold.Train()); len(r.train) == 0 {
		r.err = errors.New("backprop: in one fold no training row has a target and a weight above 0; use other folds")
		return
	}
	r.begin, r.err = r.prepare(r.train)
	for range r.steps - r.firstStep {
		r.attempts = append(r.attempts, make([]attempt, r.Starts))
	}
}

// judge keeps the best of the attempts, or their mean.
func (r *round) judge(attempts []attempt) (v verdict, err error) {
	var kept []attempt
	for _, a := range attempts {
		if a.fitted == nil {
			v.starts, v.diverged = append(v.starts, tally{math.Inf(1), 1}), v.diverged+1
			continue
		}
		v.starts, kept = append(v.starts, r.tally(r.test, a.predicted)), append(kept, a)
	}
	if kept == nil {
		return v, nil
	}
	if !r.Average {
		kept = []attempt{slices.MinFunc(kept, func(a, b attempt) int { return cmp.Compare(a.loss(), b.loss()) })}
	}
	v.predicted = mat.NewDense(len(r.test), len(r.names), nil)
	onTrain, share := mat.NewDense(len(r.train), len(r.names), nil), 1/float64(len(kept))
	for _, a := range kept {
		predicted, err := a.predict(r.train)
		if err != nil {
			return v, err
		}
		floats.AddScaled(onTrain.RawMatrix().Data, share, predicted.RawMatrix().Data)
		floats.AddScaled(v.predicted.RawMatrix().Data, share, a.predicted.RawMatrix().Data)
		v.weights = max(v.weights, a.weights())
	}
	v.train = r.tally(r.train, onTrain)
	return v, nil
}

// sumUp joins the rounds' verdicts on one step.
func (p *plan) sumUp(rounds []*round, step int) (cv CrossValidation, err error) {
	type heldOut struct {
		row       int
		predicted []float64
	}
	var (
		rows            []heldOut
		train, baseline tally
		starts          = make([]tally, p.Starts)
		failed          bool
	)
	for _, r := range rounds {
		v := &r.verdicts[step]
		cv.Diverged, cv.Weights = cv.Diverged+v.diverged, max(cv.Weights, v.weights)
		train.add(v.train)
		baseline.add(r.baseline)
		for i, t := range v.starts {
			starts[i].add(t)
		}
		if v.predicted == nil {
			cv.FoldErrors, failed = append(cv.FoldErrors, math.Inf(1)), true
			continue
		}
		cv.FoldErrors = append(cv.FoldErrors, p.errorOf(p.tally(r.test, v.predicted)))
		for i, row := range r.test {
			rows = append(rows, heldOut{row, v.predicted.RawRowView(i)})
		}
	}
	cv.Measure, cv.Baseline = p.measure(), p.errorOf(baseline)
	for _, t := range starts {
		cv.StartErrors = append(cv.StartErrors, p.errorOf(t))
	}
	if failed {
		cv.Error, cv.StdErr, cv.TrainError = math.Inf(1), math.Inf(1), math.Inf(1)
		return cv, nil
	}
	slices.SortStableFunc(rows, func(a, b heldOut) int { return a.row - b.row })
	cv.Rows = make([]int, len(rows))
	cv.Actual, cv.Predicted = mat.NewDense(len(rows), len(p.names), nil), mat.NewDense(len(rows), len(p.names), nil)
	for i, h := range rows {
		cv.Rows[i] = h.row
		cv.Actual.SetRow(i, p.actual.RawRowView(h.row))
		cv.Predicted.SetRow(i, h.predicted)
	}
	cv.Error, cv.TrainError = p.errorOf(p.tally(cv.Rows, cv.Predicted)), p.errorOf(train)
	cv.StdErr = p.standardError(cv.Rows, cv.Predicted)
	if labels, classes := p.labels(); labels != nil {
		cv.Classification, err = ScoreProbabilities(rowset.Pick(labels, cv.Rows), cv.Predicted, classes)
	} else {
		cv.Scores, err = ScoreRegression(cv.Actual, cv.Predicted, p.names...)
	}
	return cv, err
}

// MarshalJSON is as [Scores.MarshalJSON], and writes a matrix as a list of rows.
func (cv CrossValidation) MarshalJSON() ([]byte, error) { return report.JSON(cv) }
