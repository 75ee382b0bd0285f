package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// A Trainer trains one network over many calls, for rows that arrive in
// batches or do not fit in memory. It keeps the optimizer's state, the count of
// epochs and the best weights by validation, so that two calls of 50 epochs
// give the same bits as one of 100. It serves one goroutine at a time.
type Trainer struct {
	net        *Network
	settings   Training
	objective  *Objective
	step       Step
	validation *samples

	epochs    int      // completed in all calls
	bestEpoch int      // by validation
	best      snapshot // the weights then
	latest    snapshot // where training had got to when the network was given the best
}

// A snapshot is a copy of a network's weights and state; nil params mean none.
type snapshot struct{ params, state []float64 }

func (s *snapshot) take(n *Network) {
	s.params, s.state = append(s.params[:0], n.params...), append(s.state[:0], n.state...)
}

func (s *snapshot) restore(n *Network) {
	copy(n.params, s.params)
	copy(n.state, s.state)
}

func (s *snapshot) equals(n *Network) bool {
	return slices.Equal(s.params, n.params) && slices.Equal(s.state, n.state)
}

// NewTrainer checks the settings and prepares to train n.
func NewTrainer(n *Network, t Training) (*Trainer, error) { return newTrainer(n, t, nil) }

// newTrainer is NewTrainer with the optimizer's state from a checkpoint.
func newTrainer(n *Network, settings Training, restored [][]float64) (*Trainer, error) {
	e, err := newEvaluator(n, settings.Loss)
	if err != nil {
		return nil, err
	}
	if err := settings.check(); err != nil {
		return nil, fmt.Errorf("backprop: in Training, %w", err)
	}
	if len(n.params) == 0 {
		return nil, errors.New("backprop: the network has no weights to train")
	}
	if settings.Optimizer = byValue(settings.Optimizer); settings.Optimizer == nil {
		settings.Optimizer = Adam{}
	}
	t := &Trainer{net: n, settings: settings}
	if v := settings.Validation; v.given() {
		if t.validation, err = newSamples(n, &e.criterion, "validation ", v.X, v.Y, v.Weights); err != nil {
			return nil, err
		}
	}
	if err := t.begin(newObjective(e, &t.settings), restored); err != nil {
		return nil, err
	}
	return t, nil
}

// begin starts the optimizer on o.
func (t *Trainer) begin(o *Objective, restored [][]float64) (err error) {
	t.objective, o.restored = o, restored
	o.eval.seed, o.eval.steps = t.settings.Seed, 0
	t.step, err = t.settings.Optimizer.Start(o)
	o.restored = nil
	if err = firstError(o.fault, err); err == nil && t.step == nil {
		err = errors.New("its Start returned no Step")
	}
	if err != nil {
		return t.optimizerError(err)
	}
	return o.checkBatches(0)
}

// restart makes t as a new Trainer with this seed would be, but for its scratch
// memory. For a small network, allocating that is much of a training's cost.
func (t *Trainer) restart(seed uint64) error {
	old := t.objective
	*t = Trainer{net: t.net, settings: t.settings, validation: t.validation}
	t.settings.Seed = seed
	o := newObjective(old.eval, &t.settings)
	if o.newton = old.newton; o.newton != nil {
		o.newton.o, o.newton.built = o, false
	}
	return t.begin(o, nil)
}

func (t *Trainer) optimizerError(err error) error {
	return fmt.Errorf("backprop: %s: %w", describe(t.settings.Optimizer), err)
}

func (t *Trainer) check() error {
	if t == nil || t.net == nil {
		return errors.New("backprop: the Trainer is nil or empty; make one with NewTrainer")
	}
	return nil
}

// Network returns the network that is being trained.
func (t *Trainer) Network() *Network {
	if t.check() != nil {
		return nil
	}
	return t.net
}

// Epochs returns the number of epochs completed in all calls, those before a checkpoint included.
func (t *Trainer) Epochs() int {
	if t.check() != nil {
		return 0
	}
	return t.epochs
}

// Train goes on training with these rows, as [Network.Train] describes, for
// Training.Epochs more epochs. Any weights stand in for Training.Weights.
func (t *Trainer) Train(ctx context.Context, x, y mat.Matrix, weights ...float64) (Result, error) {
	if err := t.check(); err != nil {
		return Result{}, err
	}
	if ctx == nil {
		return Result{}, errNilContext
	}
	if t.objective.ctx != nil {
		return Result{}, errors.New("backprop: the Trainer is in the middle of a call of Train; wait until that returns")
	}
	if len(weights) == 0 {
		weights = t.settings.Weights
	}
	r, err := t.newRun(x, y, weights)
	if err != nil {
		return Result{}, err
	}
	limited := ctx
	if t.settings.TimeLimit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, t.settings.TimeLimit)
		defer cancel()
	}
	o := t.objective
	o.eval.open()
	o.ctx, o.known, o.fault = limited, false, nil
	defer func() {
		o.ctx = nil
		o.eval.team.Close()
		o.newton.release()
	}()
	if o.batch = r.all; o.newton != nil { // refuse too large a curvature before any pass over the rows
		if err := o.newton.prepare(); err != nil {
			return Result{}, t.optimizerError(err)
		}
	}
	return r.finish(ctx, r.loop(cmp.Or(t.settings.Epochs, 1)))
}

func (t *Trainer) newRun(x, y mat.Matrix, weights []float64) (*run, error) {
	o := t.objective
	data, err := newSamples(t.net, &o.eval.criterion, "", x, y, weights)
	if err != nil {
		return nil, err
	}
	if err := o.checkBatches(data.x.Rows); err != nil {
		return nil, err
	}
	validation, byClass := t.validation, t.settings.ClassWeights
	if t.settings.Balanced {
		byClass = data.balancedWeights()
	}
	if byClass != nil {
		if data, err = data.byClass("", byClass); err == nil && validation != nil {
			validation, err = validation.byClass("validation ", byClass)
		}
		if err != nil {
			return nil, err
		}
	}
	r := &run{Trainer: t, all: data.whole(), mini: batch{samples: data}}
	if validation != nil {
		r.heldOut = validation.whole()
	}
	if size := t.settings.BatchSize; size > 0 && size < data.x.Rows {
		r.order = make([]int, data.x.Rows)
	}
	o.steady = r.order == nil && !o.eval.random && !o.eval.couplesRows
	return r, nil
}
