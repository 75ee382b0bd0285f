package backprop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backprop/backprop/internal/parallel"
)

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
	s := fmt.Sprintf("%d starts: %s from %.4g to %.4g, median %.4g", n, measure, sorted[0], sorted[n-1], sorted[(n-1)/2]/2+sorted[n/2]/2)
	if n == 1 {
		s = fmt.Sprintf("1 start: %s %.4g", measure, errors[0])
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
	rows := p.withWeight(countingUpTo(p.rows()))
	models, err := p.fit(ctx, rows)
	if err != nil {
		return Starts{}, err
	}
	s := Starts{Measure: p.measure(), Diverged: p.Starts - len(models)}
	for _, f := range models {
		predicted, err := f.predict(rows)
		if err = firstError(err, f.addTo(&s)); err != nil {
			return Starts{}, err
		}
		s.Errors = append(s.Errors, p.errorOf(p.tally(rows, predicted)))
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
	err = parallel.For(p.Starts, func(i int) error {
		return p.start(ctx, begin, i, func(step int, f fitted) error {
			if step == p.steps-1 {
				models[i] = f
			}
			return nil
		})
	})
	if models = slices.DeleteFunc(models, func(f fitted) bool { return f == nil }); len(models) == 0 || err != nil {
		return nil, cmp.Or(err, errAllDiverged)
	}
	slices.SortStableFunc(models, func(a, b fitted) int { return cmp.Compare(a.loss(), b.loss()) })
	return models, nil
}
