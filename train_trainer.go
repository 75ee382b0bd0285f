package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/engine"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/report"
)

// A Trainer trains one network over many calls, for rows that arrive in
// batches or do not fit in memory. It keeps the optimizer's state, the count of
// epochs and the best weights by validation, so that two calls of 50 epochs
// give the same bits as one of 100. It serves one goroutine at a time.
type Trainer struct {
	net        *Network
	free       *Network // what the loop trains: net itself, or with Freeze a form that has only the free weights
	settings   Training
	objective  *Objective
	step       Step
	builtIn    bool // the optimizer is
	validation *engine.Samples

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
	t := &Trainer{net: n}
	if t.free, err = e.freeze(n, settings.Freeze); err != nil {
		return nil, err
	}
	settings.Freeze = slices.Compact(slices.Sorted(slices.Values(settings.Freeze)))
	settings.Optimizer = byValue(settings.Optimizer)
	if settings.Optimizer == nil {
		settings.Optimizer = Adam{}
	}
	if settings.Float32 {
		if err := checkFloat32(n.stages, e.loss, settings.Optimizer); err != nil {
			return nil, err
		}
		e.inFloat32 = true
	}
	if old, ok := t.free.evaluators.Get().(*evaluator); ok && old.sameAs(&e.criterion) {
		e = old
	}
	e.manyPasses = settings.Epochs >= 4
	t.settings = settings
	if v := settings.Validation; v.given() {
		t.validation, err = newSamples(n, &e.criterion, "validation ", v.X, v.Y, v.Weights)
		if err != nil {
			return nil, err
		}
	}
	if err := t.begin(newObjective(e, &t.settings), restored); err != nil {
		return nil, err
	}
	return t, nil
}

// freeze takes the weights of some of n's layers out of the evaluator's sight,
// and returns the network that is left to train. That shares n's state.
func (e *evaluator) freeze(n *Network, layers []int) (free *Network, err error) {
	if len(n.params) == 0 {
		return nil, errors.New("backprop: the network has no weights to train")
	}
	if len(layers) == 0 {
		return n, nil
	}
	if err := cmp.Or(n.checkLayer(slices.Min(layers)), n.checkLayer(slices.Max(layers))); err != nil {
		return nil, fmt.Errorf("%w (in Training.Freeze)", err)
	}
	free = networkOf(freeze(e.stages, n.params, layers))
	if len(free.params) == 0 {
		return nil, errors.New("backprop: Training.Freeze leaves no weights to train; take a layer off the list")
	}
	e.stages, e.params, free.state = free.stages, free.params, n.state
	e.surveyStages()
	return free, nil
}

// gather copies the free weights out of a vector of all the network's.
func (t *Trainer) gather(free, all []float64) {
	for i, s := range t.free.stages {
		copy(free[s.params:][:s.Params], all[t.net.stages[i].params:])
	}
}

// scatter copies them back, and returns all.
func (t *Trainer) scatter(all, free []float64) []float64 {
	for i, s := range t.free.stages {
		copy(all[t.net.stages[i].params:], free[s.params:][:s.Params])
	}
	return all
}

func (t *Trainer) copyFromNetwork() {
	if t.free != t.net {
		t.gather(t.free.params, t.net.params)
	}
}

func (t *Trainer) copyToNetwork() {
	if t.free != t.net {
		t.scatter(t.net.params, t.free.params)
	}
}

// begin starts the optimizer on o.
func (t *Trainer) begin(o *Objective, restored [][]float64) (err error) {
	t.objective, o.restored = o, restored
	o.eval.seed, o.eval.steps = t.settings.Seed, 0
	t.step, err = t.settings.Optimizer.Start(o)
	o.restored = nil
	t.builtIn = isBuiltIn(t.settings.Optimizer)
	err = cmp.Or(o.fault, err)
	if err == nil && t.step == nil {
		err = errors.New("its Start returned no Step")
	}
	if err != nil {
		return t.optimizerError(err)
	}
	if _, rprop := t.settings.Optimizer.(Rprop); t.settings.Float32 && !o.descends && !rprop {
		return t.optimizerError(errors.New("it cannot run in float32, as it compares losses " +
			"that differ in their last digits; leave Float32 off, or use Adam"))
	}
	return o.checkBatches(0)
}

// restart makes t as a new Trainer with this seed would be, but for its scratch
// memory. For a small network, allocating that is much of a training's cost.
func (t *Trainer) restart(seed uint64) error {
	old := t.objective
	*t = Trainer{net: t.net, free: t.free, settings: t.settings, validation: t.validation}
	t.settings.Seed = seed
	o := newObjective(old.eval, &t.settings)
	o.newton = old.newton
	if o.newton != nil {
		o.newton.o, o.newton.built = o, false
	}
	return t.begin(o, nil)
}

func (t *Trainer) optimizerError(err error) error {
	return fmt.Errorf("backprop: %s: %w", report.Literal(t.settings.Optimizer), err)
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
		return Result{}, errors.New("backprop: the Trainer is in the middle of a call of Train; " +
			"wait until that returns")
	}
	if len(weights) == 0 {
		weights = t.settings.Weights
	}
	t.copyFromNetwork()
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
	o.eval.open(ctx)
	o.ctx, o.fault = limited, nil
	o.known, o.ready, o.abandoned = false, false, false
	defer func() {
		t.copyToNetwork()
		o.ctx = nil
		o.eval.team.Close()
		o.newton.release()
	}()
	o.batch = r.all
	if o.newton != nil { // refuse too large a curvature before any pass over the rows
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
	if err := o.checkBatches(data.X.Rows); err != nil {
		return nil, err
	}
	if t.settings.Float32 {
		if err := checkWeightsFitFloat32(t.net.params); err != nil {
			return nil, err
		}
	}
	validation, byClass := t.validation, t.settings.ClassWeights
	if t.settings.Balanced {
		byClass = balancedWeights(data)
	}
	if byClass != nil {
		data, err = weighByClass("", data, byClass)
		if err == nil && validation != nil {
			validation, err = weighByClass("validation ", validation, byClass)
		}
		if err != nil {
			return nil, err
		}
	}
	r := &run{Trainer: t, all: data.Whole(), mini: engine.Batch{Samples: data}}
	if validation != nil {
		r.heldOut = validation.Whole()
	}
	if size := t.settings.BatchSize; size > 0 && size < data.X.Rows {
		r.order = make([]int32, data.X.Rows)
	}
	o.steady = r.order == nil && !o.eval.random && !o.eval.couplesRows
	return r, nil
}

// A savedTrainer is a Trainer as it stands between two calls of Train. No random
// generator is in it, as each is seeded afresh from the count of epochs or steps.
type savedTrainer struct {
	Network          savedNetwork
	Freeze           []int
	Optimizer        string // its type
	OptimizerState   [][]float64
	Epochs           int
	Steps            uint64
	EffectiveWeights float64

	// With validation, Network has the weights of BestEpoch, and training goes on from Latest.
	BestEpoch int
	Latest    *savedSnapshot
}

type savedSnapshot struct{ Params, State []float64 }

// Save writes a checkpoint for [LoadTrainer]: the network, as [Network.Save]
// would, and all that the Trainer has learnt, but not its Training or any rows.
// Call it between calls of Train, or from Training.Progress.
// To write a file, use [SaveFile].
func (t *Trainer) Save(w io.Writer) error {
	if err := t.check(); err != nil {
		return err
	}
	network, err := t.net.saved()
	if err != nil {
		return err
	}
	o := t.objective
	if o.eval.Evaluator != nil {
		o.eval.SyncMoments()
	}
	s := savedTrainer{
		Network: network, Optimizer: optimizerType(t.settings.Optimizer), OptimizerState: o.vectors,
		Epochs: t.epochs, Steps: o.eval.steps, EffectiveWeights: o.effectiveWeights, Freeze: t.settings.Freeze,
	}
	if o.ctx == nil {
		t.copyFromNetwork()
	}
	whole := func(free []float64) []float64 { return t.scatter(t.net.Params(), free) }
	switch training := o.ctx != nil; {
	case training && t.validation != nil: // the network is given the best weights only when Train returns
		s.BestEpoch, s.Latest = t.bestEpoch, &savedSnapshot{Params: network.Params, State: network.State}
		s.Network.Params, s.Network.State = whole(t.best.params), t.best.state
	case !training && t.best.equals(t.free):
		s.BestEpoch, s.Latest = t.bestEpoch, &savedSnapshot{Params: whole(t.latest.params), State: t.latest.state}
	}
	return trainerFile.save(w, s)
}

// LoadTrainer resumes from what [Trainer.Save] wrote; custom is as for
// [LoadNetwork]. Given the same Training and rows, it goes on to the same bits
// as a run that was never stopped. Settings such as the rate may change, but
// not Freeze, the optimizer's type or the size of its state.
//
// Training.Epochs counts from here: [Trainer.Epochs] tells how many are done.
func LoadTrainer(r io.Reader, settings Training, custom ...any) (*Trainer, error) {
	var s savedTrainer
	if err := trainerFile.load(r, &s, custom); err != nil {
		return nil, err
	}
	n, err := s.Network.network()
	if err != nil {
		return nil, err
	}
	if err := s.check(settings.Optimizer); err != nil {
		return nil, trainerFile.loadError(err)
	}
	t, err := newTrainer(n, settings, s.OptimizerState)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(s.Freeze, t.settings.Freeze) {
		return nil, trainerFile.loadError(fmt.Errorf("it was saved with the layers %v frozen, but Training has %v; "+
			"to change, read its network with Load and pass that to NewTrainer", s.Freeze, t.settings.Freeze))
	}
	o := t.objective
	if !slices.EqualFunc(s.OptimizerState, o.vectors, func(a, b []float64) bool { return len(a) == len(b) }) {
		return nil, trainerFile.loadError(fmt.Errorf("%s keeps state of another size than was saved; "+
			"give it the settings that it had then",
			report.Literal(t.settings.Optimizer)))
	}
	t.epochs, o.eval.steps, o.effectiveWeights = s.Epochs, s.Steps, s.EffectiveWeights
	if s.Latest != nil {
		t.bestEpoch, t.latest = s.BestEpoch, snapshot{params: t.free.Params(), state: s.Latest.State}
		t.gather(t.latest.params, s.Latest.Params)
		t.copyFromNetwork()
		t.best.take(t.free)
	}
	return t, nil
}

func (s *savedTrainer) check(optimizer Optimizer) error {
	switch given, l := optimizerType(optimizer), s.Latest; {
	case given != s.Optimizer:
		return fmt.Errorf("it was saved with the optimizer %.200q, but Training has %q; to change, "+
			"load it with the first and pass its Network to NewTrainer",
			s.Optimizer, given)
	case s.BestEpoch < 0 || s.BestEpoch > s.Epochs:
		return fmt.Errorf("its best epoch, %d of %d, is impossible", s.BestEpoch, s.Epochs)
	case l != nil && !l.fits(&s.Network):
		return errors.New("its latest weights do not fit its network")
	}
	return nil
}

func (s *savedSnapshot) fits(n *savedNetwork) bool {
	return len(s.Params) == len(n.Params) && len(s.State) == len(n.State) && kernel.Finite(s.Params)
}

func optimizerType(o Optimizer) string {
	if o == nil {
		o = Adam{}
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", o), "*")
}
