package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/prune"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

const (
	maxCandidates = 1 << 16
	maxPruned     = 4096 // units in a layer: each step inverts their covariance
)

// A Search holds every candidate that was tried, and the one to use.
type Search struct {
	Candidates []Candidate

	// Best is where the error levels off: of the candidates within one standard
	// error of the least, the one with the fewest weights, and of those the one
	// with the least error. Call Best.Experiment.Fit to train it on all rows.
	// As it was chosen by its error, that flatters it: judge it on test rows.
	Best Candidate
}

// A Candidate is one way of training, and how well it did. If in some fold all
// its starts diverged, its errors are +Inf and it has no predictions or scores.
type Candidate struct {
	Name       string // such as "3 units", or "rate 0.1, momentum 0.9"
	Units      int    // in the last hidden layer; 0 if there is none, or the layers are the default ones
	Experiment Experiment
	CrossValidation
}

// String gives the name and the error.
func (c Candidate) String() string {
	return fmt.Sprintf("%s: %s %s ± %s", c.Name, c.Measure, report.Number(c.Error), report.Digits(c.StdErr, 2))
}

// String lists the candidates as a table, and names the choice.
func (s Search) String() string {
	lines := [][]string{{"candidate", "weights", "training", "held out", "±"}}
	for _, c := range s.Candidates {
		line := []string{c.Name, "-", "diverged", "-", "-"}
		if c.Predicted != nil {
			line = []string{c.Name, strconv.Itoa(c.Weights),
				report.Number(c.TrainError), report.Number(c.Error), report.Digits(c.StdErr, 2)}
		}
		lines = append(lines, line)
	}
	return report.Table(lines) + "\nchosen: " + s.Best.String()
}

// Grow cross-validates the last hidden Dense layer at each size from one unit
// up to its own Units, or at the given sizes. Every size is trained afresh.
func (e Experiment) Grow(ctx context.Context, sizes ...int) (Search, error) {
	at, hidden, err := lastHiddenLayer(e.allLayers())
	if err != nil {
		return Search{}, err
	}
	if len(sizes) == 0 {
		if hidden.Units < 1 || hidden.Units > maxCandidates {
			return Search{}, fmt.Errorf("backprop: cannot grow a layer to %d units; "+
				"give it from 1 to %d, or list the sizes to try", hidden.Units, maxCandidates)
		}
		sizes = rowset.All(hidden.Units + 1)[1:]
	}
	var units Setting
	for _, size := range sizes {
		units.choices = append(units.choices, choice{name: report.Count(size, "unit"), apply: func(e *Experiment) {
			hidden.Units = size
			(*e.layers())[at] = hidden
		}})
	}
	return e.Grid(ctx, units)
}

// Prune cross-validates the last hidden Dense layer at each size from its own
// Units, at most 4,096, down to one or to PruneTo. At each step it removes the unit
// that the next layer needs least once the other units stand in for it as well as
// they can, and trains on from the weights that remain.
//
// On a table that further training uses all the rows, with Options.Training or
// else Bayesian LevenbergMarquardt. A pruned Regressor therefore has no held-out
// errors for Intervals: for those, fit the chosen size afresh.
func (e Experiment) Prune(ctx context.Context) (Search, error) {
	e.PruneTo = cmp.Or(e.PruneTo, 1)
	p, err := e.plan()
	if err != nil {
		return Search{}, err
	}
	results, err := crossValidateAll(ctx, []*plan{p}, true)
	if err != nil {
		return Search{}, err
	}
	candidates := make([]Candidate, len(results))
	for step, cv := range results {
		e.PruneTo = p.PruneTo + p.steps - 1 - step
		name := report.Count(e.PruneTo, "unit")
		candidates[step] = Candidate{Name: name, Units: e.PruneTo, Experiment: e.clone(), CrossValidation: cv}
	}
	return chooseAmong(candidates)
}

// A Setting is one axis of a grid. [Vary] makes one.
type Setting struct{ choices []choice }

type choice struct {
	name  string
	apply func(*Experiment)
}

// Vary returns a Setting for [Experiment.Grid] that takes each of values in
// turn. The function set puts a value in a copy of the Experiment, which has
// its own layers and Training.
func Vary[T any](name string, set func(e *Experiment, value T), values ...T) Setting {
	var s Setting
	if set == nil {
		return s
	}
	for _, v := range values {
		label := strings.TrimSpace(name + " " + report.Literal(v))
		s.choices = append(s.choices, choice{name: label, apply: func(e *Experiment) { set(e, v) }})
	}
	return s
}

// combinations returns a candidate, not yet tried, for each combination of the settings' values.
func (e Experiment) combinations(settings []Setting) ([]Candidate, error) {
	if len(settings) == 0 || slices.ContainsFunc(settings, func(s Setting) bool { return s.choices == nil }) {
		return nil, errors.New("backprop: a grid needs settings from Vary, " +
			"each with a function and at least one value")
	}
	count := 1
	for _, s := range settings {
		if len(s.choices) > maxCandidates/count {
			return nil, fmt.Errorf("backprop: the grid has over %d candidates; try fewer values", maxCandidates)
		}
		count *= len(s.choices)
	}
	candidates, trainings := make([]Candidate, count), 0.0
	for i := range candidates {
		c := &candidates[i]
		c.Experiment = e.clone()
		var names []string
		span := count // candidates in a row that share a value
		for _, s := range settings {
			span /= len(s.choices)
			chosen := s.choices[i/span%len(s.choices)]
			chosen.apply(&c.Experiment)
			names = append(names, chosen.name)
		}
		_, hidden, _ := lastHiddenLayer(c.Experiment.allLayers()) // there need be none
		c.Name = strings.Join(names, ", ")
		c.Units = cmp.Or(c.Experiment.PruneTo, hidden.Units)
		trainings += c.Experiment.foldStarts()
		if trainings > maxTrainings {
			return nil, errTooManyTrainings
		}
	}
	return candidates, nil
}

// Grid cross-validates every combination of the settings' values, up to 65,536
// of them. The last setting varies fastest.
func (e Experiment) Grid(ctx context.Context, settings ...Setting) (Search, error) {
	if ctx == nil {
		return Search{}, errNilContext
	}
	for _, m := range []*mat.Matrix{&e.X, &e.Y} { // one copy, if any, serves all candidates
		if d, err := check.Dense("", *m); err == nil {
			*m = d
		}
	}
	candidates, err := e.combinations(settings)
	if err != nil {
		return Search{}, err
	}
	plans := make([]*plan, len(candidates))
	for i, c := range candidates {
		if err := ctx.Err(); err != nil {
			return Search{}, fmt.Errorf("backprop: the search stopped before any training: %w", err)
		}
		if plans[i], err = c.Experiment.plan(); err != nil {
			return Search{}, withCandidate(err, c.Name)
		}
		plans[i].name = c.Name
		if a, b := plans[0].truth.Name(), plans[i].truth.Name(); a != b {
			return Search{}, fmt.Errorf("backprop: %q is judged by %s but %q by %s, "+
				"so they cannot be compared; cross-validate each alone", candidates[0].Name, a, c.Name, b)
		}
	}
	results, err := crossValidateAll(ctx, plans, false)
	if err != nil {
		return Search{}, err
	}
	for i, cv := range results {
		candidates[i].CrossValidation = cv
	}
	return chooseAmong(candidates)
}

// chooseAmong applies the one-standard-error rule.
func chooseAmong(candidates []Candidate) (Search, error) {
	least := slices.MinFunc(candidates, func(a, b Candidate) int { return cmp.Compare(a.Error, b.Error) })
	if least.Predicted == nil {
		return Search{}, errAllDiverged
	}
	best := least
	for _, c := range candidates {
		near := c.Predicted != nil && c.Error <= least.Error+least.StdErr
		if near && (c.Weights < best.Weights || c.Weights == best.Weights && c.Error < best.Error) {
			best = c
		}
	}
	return Search{Candidates: candidates, Best: best}, nil
}

// lastHiddenLayer finds the last Dense layer that has another after it.
func lastHiddenLayer(layers []Layer) (at int, hidden Dense, err error) {
	outputSeen := false
	for i, layer := range slices.Backward(layers) {
		d, ok := byValue(layer).(Dense)
		if ok && outputSeen {
			return i, d, nil
		}
		outputSeen = outputSeen || ok
	}
	return 0, Dense{}, errors.New("backprop: there is no hidden Dense layer to resize; " +
		"put one in the Layers, such as Dense{Units: 12, Activation: Tanh{}}")
}

// prunableLayers finds the last hidden layer and the Dense layer that it feeds.
func prunableLayers(layers []Layer) (hidden, next int, err error) {
	if hidden, _, err = lastHiddenLayer(layers); err != nil {
		return 0, 0, err
	}
	for next = hidden + 1; ; next++ {
		switch byValue(layers[next]).(type) {
		case Dense:
			return hidden, next, nil
		case Dropout:
		default:
			return 0, 0, fmt.Errorf("backprop: cannot prune a layer that is followed by %s; use Grow",
				report.Literal(layers[next]))
		}
	}
}

// pruningSteps counts the sizes from that of the last hidden layer down to pruneTo.
func pruningSteps(layers []Layer, pruneTo int) (int, error) {
	at, _, err := prunableLayers(layers)
	if err != nil {
		return 0, err
	}
	units := byValue(layers[at]).(Dense).Units
	if pruneTo < 1 || pruneTo > units {
		return 0, fmt.Errorf("backprop: PruneTo is %d, but the last hidden layer has %d units; "+
			"it must be from 0 to that", pruneTo, units)
	}
	if units > maxPruned {
		return 0, fmt.Errorf("backprop: cannot prune a layer of %d units; the limit is %d, "+
			"so use Grow with a few sizes", units, maxPruned)
	}
	return units - pruneTo + 1, nil
}

// withoutWeakestUnit returns n less one unit of its last hidden layer, going by the rows of x.
func (n *Network) withoutWeakestUnit(x *mat.Dense) (*Network, error) {
	layers := n.Layers()
	at, nextAt, err := prunableLayers(layers)
	if err != nil {
		return nil, err
	}
	outputs, err := n.through(n.stages[:at+1])(x)
	if err != nil {
		return nil, err
	}
	hidden, next := layers[at].(Dense), layers[nextAt].(Dense)
	params := n.Params()
	incomingAt, outgoingAt := n.stages[at].params, n.stages[nextAt].params
	outgoing, biases := next.split(params[outgoingAt:][:n.stages[nextAt].Params], hidden.Units)
	weights := mat.NewDense(hidden.Units, next.Units, outgoing.Data[:hidden.Units*next.Units])
	weakest, err := prune.MergeWeakestUnit(outputs, weights, biases)
	if err != nil {
		return nil, err
	}

	// The unit has a column of the incoming weights, and a row of the outgoing ones.
	kept := slices.Clone(params[:incomingAt])
	for i, w := range params[incomingAt:outgoingAt] {
		if i%hidden.Units != weakest {
			kept = append(kept, w)
		}
	}
	kept = append(kept, slices.Delete(params[outgoingAt:], weakest*next.Units, (weakest+1)*next.Units)...)
	hidden.Units--
	layers[at] = hidden
	smaller, err := New(n.Inputs(), layers...)
	if err != nil {
		return nil, err
	}
	copy(smaller.state, n.state)
	return smaller, smaller.SetParams(kept)
}

// MarshalJSON is as [CrossValidation.MarshalJSON], and leaves out the Experiment.
func (c Candidate) MarshalJSON() ([]byte, error) {
	return report.JSON(struct {
		Name            string
		Units           int
		CrossValidation CrossValidation
	}{Name: c.Name, Units: c.Units, CrossValidation: c.CrossValidation})
}
