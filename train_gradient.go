package backprop

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// Loss returns the mean loss over the rows of x and y. A nil loss is chosen as in [Training].
func (n *Network) Loss(x, y mat.Matrix, loss Loss) (float64, error) {
	e, err := newEvaluator(n, loss)
	if err != nil {
		return 0, err
	}
	data, err := newSamples(n, &e.criterion, "", x, y, nil)
	if err != nil {
		return 0, err
	}
	e.open(context.Background())
	defer e.team.Close()
	mean := e.Evaluate(n.params, data.Whole(), 0)
	if !check.IsFinite(mean) {
		return 0, errors.New("backprop: the loss is not finite; scale the inputs and targets")
	}
	return mean, nil
}

// An evaluator finds a network's mean loss over a batch, and its gradient.
type evaluator struct {
	criterion
	engine.Evaluator // from the first call of open

	params, state       []float64 // the network's
	couplesRows, random bool      // of any layer
	seed, steps         uint64

	team      parallel.Team
	workers   int
	jacobians []*engine.Jacobian        // by worker, once a curvature is wanted
	ctx       context.Context           // its end interrupts long passes
	heeded    bool                      // but not those of an optimizer from another package, which expects answers
	noticed   atomic.Pointer[time.Time] // when its end was first seen
}

func newEvaluator(n *Network, loss Loss) (*evaluator, error) {
	if err := n.check(); err != nil {
		return nil, err
	}
	c, err := newCriterion(n, loss)
	if err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	e := &evaluator{criterion: c, params: n.params, state: n.state}
	for _, s := range c.stages {
		e.couplesRows = e.couplesRows || s.CouplesRows
		e.random = e.random || s.Random
	}
	return e, nil
}

// open starts the team, which the caller must close.
func (e *evaluator) open(ctx context.Context) {
	switch {
	case e.Evaluator != nil:
	case e.inFloat32:
		e.Evaluator = newEngine[float32](e)
	default:
		e.Evaluator = newEngine[float64](e)
	}
	e.ctx, e.heeded = ctx, true
	e.noticed.Store(nil)
	e.workers = max(e.workers, e.team.Open())
	e.Open(e.workers)
}

func newEngine[T kernel.Float](e *evaluator) engine.Evaluator {
	settings := engine.Settings{
		Team: &e.team, Home: e.params, CouplesRows: e.couplesRows, Interrupted: e.interrupted,
	}
	if e.random {
		settings.Seed = func(g *rand.PCG, from int) { seedPCG(g, e.seed^uint64(from)<<32, layerStream, e.steps) }
	}
	stages := e.stages[len(e.leadingRescales()):]
	stack := func() *engine.Stack[T] { return newStack(stages, e.state, lossFor[T](&e.criterion)) }
	return engine.NewEvaluator(stack, settings)
}

// interrupted reports whether to cut a pass over the rows short. Once the context
// has ended, passes get a moment's grace, in which all but long ones finish.
func (e *evaluator) interrupted() bool {
	const grace = 200 * time.Millisecond
	if !e.heeded || e.ctx.Err() == nil {
		return false
	}
	e.noticed.CompareAndSwap(nil, new(time.Now()))
	return time.Since(*e.noticed.Load()) > grace
}
