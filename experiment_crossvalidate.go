package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/metric"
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
	s := fmt.Sprintf("%s %s ± %s over %d folds (training rows %s, guessing the mean %s)\n",
		cv.Measure, report.Number(cv.Error), report.Digits(cv.StdErr, 2), len(cv.FoldErrors),
		report.Number(cv.TrainError), report.Number(cv.Baseline))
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

	results  []foldResult // by step
	baseline metric.Sum
}

// An attempt is one start's model; it is empty if the start diverged.
type attempt struct {
	fitted
	predicted *mat.Dense
}

// A foldResult is what remains of a round's attempts at one size.
type foldResult struct {
	predicted *mat.Dense // nil if all diverged
	train     metric.Sum
	starts    []metric.Sum
	diverged  int
	weights   int
}

// crossValidateAll judges each plan's last step, or every step. Where every
// start of some fold diverged, the result has no Predicted and infinite errors.
func crossValidateAll(ctx context.Context, plans []*plan, everyStep bool) (all []CrossValidation, err error) {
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
	rounds := make([][]*round, len(plans))
	foldsAtOnce, startsAtOnce := maxTrainings, maxTrainings
	for i, p := range plans {
		if rounds[i], err = p.rounds(everyStep); err != nil {
			return nil, err
		}
		folds, starts := p.atOnce()
		foldsAtOnce, startsAtOnce = min(foldsAtOnce, folds), min(startsAtOnce, starts)
	}
	for some := range slices.Chunk(slices.Concat(rounds...), foldsAtOnce) {
		if err := runRounds(ctx, some, startsAtOnce); err != nil {
			return nil, err
		}
	}
	for i, p := range plans {
		for step := range rounds[i][0].results {
			cv, err := p.combine(rounds[i], step)
			if err != nil {
				return nil, err
			}
			all = append(all, cv)
		}
	}
	return all, nil
}

// rounds returns one for each fold that holds out a row of any weight.
func (p *plan) rounds(everyStep bool) (rounds []*round, err error) {
	folds, err := p.folds()
	if err != nil {
		return nil, err
	}
	for _, fold := range folds {
		r := &round{plan: p, fold: fold, test: fold.test}
		if p.truth.Weights != nil {
			r.test = p.truth.Counted(fold.Test())
		}
		if !everyStep {
			r.firstStep = p.steps - 1
		}
		if len(r.test) > 0 {
			rounds = append(rounds, r)
		}
	}
	if rounds == nil {
		return nil, errors.New("backprop: no held-out row has a target and a weight above 0; use other folds")
	}
	return rounds, nil
}

// runRounds makes a task of each start of each round.
func runRounds(ctx context.Context, rounds []*round, atOnce int) error {
	tasks := 0
	for _, r := range rounds {
		r.firstTask = tasks
		tasks += r.Starts
	}
	return parallel.ForAtMost(atOnce, tasks, func(task int) error {
		next := sort.Search(len(rounds), func(i int) bool { return rounds[i].firstTask > task })
		r := rounds[next-1]
		return withCandidate(r.run(ctx, task-r.firstTask), r.name)
	})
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
		predicted, err := r.predict(f, r.test)
		r.attempts[step-r.firstStep][start] = attempt{fitted: f, predicted: predicted}
		return err
	})
	if err != nil || int(r.ended.Add(1)) < r.Starts {
		return err
	}
	r.results = make([]foldResult, len(r.attempts))
	for step, attempts := range r.attempts {
		if r.results[step], err = r.judge(attempts); err != nil {
			return err
		}
	}
	r.baseline = r.truth.Baseline(r.train, r.test)
	r.train, r.begin, r.attempts = nil, nil, nil
	return nil
}

func (r *round) setUp() {
	if folds, _ := r.atOnce(); folds == 1 {
		// Left to itself, the collector would keep large copies until the heap had doubled.
		runtime.GC()
		defer runtime.GC()
	}
	r.train = r.truth.Counted(r.fold.Train())
	if len(r.train) == 0 {
		r.err = errors.New("backprop: in one fold no training row has a target and a weight above 0; use other folds")
		return
	}
	r.begin, r.err = r.prepare(r.train)
	for range r.steps - r.firstStep {
		r.attempts = append(r.attempts, make([]attempt, r.Starts))
	}
}

// judge keeps the best of the attempts, or their mean.
func (r *round) judge(attempts []attempt) (result foldResult, err error) {
	var kept []attempt
	for _, a := range attempts {
		loss := metric.Sum{Loss: math.Inf(1), Weight: 1}
		if a.fitted != nil {
			loss = r.truth.Sum(r.test, a.predicted)
			kept = append(kept, a)
		}
		result.starts = append(result.starts, loss)
	}
	result.diverged = len(attempts) - len(kept)
	if kept == nil {
		return result, nil
	}
	if !r.Average {
		kept = []attempt{slices.MinFunc(kept, func(a, b attempt) int { return cmp.Compare(a.loss(), b.loss()) })}
	}
	result.predicted = mat.NewDense(len(r.test), len(r.truth.Names), nil)
	onTrain := mat.NewDense(len(r.train), len(r.truth.Names), nil)
	share := 1 / float64(len(kept))
	for _, a := range kept {
		predicted, err := r.predict(a, r.train)
		if err != nil {
			return result, err
		}
		blend.Add(kernel.Of(onTrain), share, predicted.RawMatrix().Data)
		blend.Add(kernel.Of(result.predicted), share, a.predicted.RawMatrix().Data)
		result.weights = max(result.weights, a.weights())
	}
	result.train = r.truth.Sum(r.train, onTrain)
	return result, nil
}

// combine joins the rounds' results for one step.
func (p *plan) combine(rounds []*round, step int) (CrossValidation, error) {
	var (
		cv              = CrossValidation{Measure: p.truth.Name()}
		train, baseline metric.Sum
		starts          = make([]metric.Sum, p.Starts)
		rows            []int
		predicted       []float64
	)
	for _, r := range rounds {
		result := &r.results[step]
		cv.Diverged += result.diverged
		cv.Weights = max(cv.Weights, result.weights)
		train.Add(result.train)
		baseline.Add(r.baseline)
		for i, sum := range result.starts {
			starts[i].Add(sum)
		}
		rows = append(rows, r.test...)
		foldError := math.Inf(1)
		if result.predicted != nil {
			foldError = p.truth.Error(p.truth.Sum(r.test, result.predicted))
			predicted = append(predicted, result.predicted.RawMatrix().Data...)
		}
		cv.FoldErrors = append(cv.FoldErrors, foldError)
	}
	cv.Baseline = p.truth.Error(baseline)
	for _, sum := range starts {
		cv.StartErrors = append(cv.StartErrors, p.truth.Error(sum))
	}
	if len(predicted) < len(rows)*len(p.truth.Names) { // in some fold all starts diverged
		cv.Error, cv.StdErr, cv.TrainError = math.Inf(1), math.Inf(1), math.Inf(1)
		return cv, nil
	}
	cv.TrainError = p.truth.Error(train)
	err := p.score(&cv, rows, mat.NewDense(len(rows), len(p.truth.Names), predicted))
	return cv, err
}

// score fills in all that follows from the held-out predictions, which have a row for each of rows.
func (p *plan) score(cv *CrossValidation, rows []int, predicted *mat.Dense) (err error) {
	order := rowset.All(len(rows))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(rows[a]-rows[b], a-b) })
	cv.Rows = rowset.Pick(rows, order)
	cv.Actual, _ = TakeRows(p.truth.Actual, cv.Rows) // the rows are known to be there
	cv.Predicted, _ = TakeRows(predicted, order)
	cv.Error = p.truth.Error(p.truth.Sum(cv.Rows, cv.Predicted))
	cv.StdErr = p.truth.StandardError(cv.Rows, cv.Predicted)
	if labels, classes := p.labels(); labels != nil {
		cv.Classification, err = ScoreProbabilities(rowset.Pick(labels, cv.Rows), cv.Predicted, classes)
	} else {
		cv.Scores, err = ScoreRegression(cv.Actual, cv.Predicted, p.truth.Names...)
	}
	return err
}

// MarshalJSON is as [Scores.MarshalJSON], and writes a matrix as a list of rows.
func (cv CrossValidation) MarshalJSON() ([]byte, error) { return report.JSON(cv) }
