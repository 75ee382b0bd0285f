package engine

import (
	"math/rand/v2"
	"sync/atomic"
	"unsafe"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// An Evaluator finds a network's mean loss over a batch and its gradient, and
// takes steps down it. Its methods speak float64, whatever it computes in.
//
// It cuts a batch into shards by its size alone and adds them up in a fixed
// order, so the result is the same however many cores take part.
type Evaluator interface {
	// Open begins a run of calls, with so many workers in the team.
	Open(workers int)
	// Evaluate returns the mean loss at w. Nil means the weights of the last call, as a step has left them.
	Evaluate(w []float64, b *Batch, mode Mode) float64
	// Abandoned reports whether Settings.Interrupted cut the last evaluation
	// short. Its loss was then that of the rows reached, and its gradient means nothing.
	Abandoned() bool
	// Gradient returns that of the last evaluation. It must not be changed.
	Gradient() []float64
	// GradientLength returns the length of that, sooner.
	GradientLength() float64

	// Descend moves w by the last gradient, and uses that up. With unchanged, w is as last evaluated.
	Descend(w []float64, d *Descent, unchanged bool)
	// Step is Evaluate in training and then Descend, unless that was abandoned.
	Step(w []float64, b *Batch, d *Descent) (loss float64)
	// SyncWeights brings w up to date after Descend or Step. Until then, only Step may be called.
	SyncWeights(w []float64)
	// SyncMoments brings a Descent's moments up to date.
	SyncMoments()
	// ReloadMoments says that the caller has changed them.
	ReloadMoments()
}

// A Mode says what to compute; 0 is the loss alone, as in prediction.
type Mode options

// The parts of a Mode.
const (
	InTraining   = Mode(training)
	WithGradient = Mode(backward)
)

// Settings are what an Evaluator needs besides its layers.
type Settings struct {
	Team        *parallel.Team
	Home        []float64 // the network's own weights, which are never copied in float64
	CouplesRows bool      // in training a batch must not be cut up

	// Seed, if not nil, starts the layers' generator for a block that begins so far into the batch.
	Seed func(g *rand.PCG, from int)
	// Interrupted is asked between the blocks of a long batch, from several goroutines.
	Interrupted func() bool
}

type evaluator[T kernel.Float] struct {
	Settings
	newStack  func() *Stack[T]
	stacks    []*Stack[T] // by worker
	blockRows int
	rowCost   float64
	shards    []shard[T]
	own       []T       // weights that have been copied
	wide      []float64 // the gradient, if T is float32
	descent   descent[T]

	shardTask, mergeTask func(worker, i int)

	// The present job.
	weights   []T
	batch     *Batch
	options   options
	factor    float64 // of the gradient
	simple    bool    // it is one block of listed rows, without weights
	parts     int     // shards in use
	unmerged  int     // shards whose gradients are still to be added up
	abandoned atomic.Bool
}

type shard[T kernel.Float] struct {
	loss           float64
	first, reached int // the rows that it is of
	gradient       []T
}

// NewEvaluator returns an Evaluator that gives each worker a Stack of its own.
func NewEvaluator[T kernel.Float](newStack func() *Stack[T], settings Settings) Evaluator {
	first := newStack()
	e := &evaluator[T]{Settings: settings, newStack: newStack, stacks: []*Stack[T]{first}}
	e.blockRows, e.rowCost = first.blockRows(), first.RowCost()
	e.shardTask, e.mergeTask = e.evaluateShard, e.mergePart
	return e
}

func (e *evaluator[T]) Open(workers int) {
	for len(e.stacks) < workers {
		e.stacks = append(e.stacks, nil)
	}
	e.descent.ahead = false
}

func (e *evaluator[T]) stack(i int) *Stack[T] {
	if e.stacks[i] == nil {
		e.stacks[i] = e.newStack()
	}
	return e.stacks[i]
}

// isWide reports whether T is float64.
func isWide[T kernel.Float]() bool { return unsafe.Sizeof(T(0)) == 8 }

// same returns s as it is. Both types must be the same.
func same[To, From kernel.Float](s []From) []To { return *(*[]To)(unsafe.Pointer(&s)) }

// use makes w the present weights. Recorded calls need them in one of a few places.
func (e *evaluator[T]) use(w []float64) {
	if isWide[T]() && unsafe.SliceData(w) == unsafe.SliceData(e.Home) {
		e.weights = same[T](w)
		return
	}
	e.own = resized(e.own, len(w))
	e.weights = e.own
	kernel.ConvertSlice(e.own, w)
}

func (e *evaluator[T]) Evaluate(w []float64, b *Batch, mode Mode) float64 {
	if w != nil {
		e.use(w)
	}
	return e.evaluate(b, options(mode), 1)
}

func (e *evaluator[T]) Abandoned() bool { return e.abandoned.Load() }

func (e *evaluator[T]) evaluate(b *Batch, o options, factor float64) float64 {
	simple := b.rows != nil && b.Weights == nil && b.Size < min(2*shardRows, e.blockRows)
	if s := e.stacks[0]; simple && e.simple && o == e.options && factor == e.factor &&
		b.Size == s.job.rows && unsafe.SliceData(e.weights) == s.job.params {
		// The same job again. For a tiny network, finding that out the long way is much of the step.
		Load(&s.loader, &s.input, &s.target, b, 0)
		return e.runBlock(s, 0) * b.mean()
	}
	e.batch, e.options, e.factor, e.simple = b, o, factor, simple
	e.parts = e.shardsFor(b.Size, o)
	for len(e.shards) < e.parts {
		e.shards = append(e.shards, shard[T]{})
	}
	if o&backward != 0 {
		e.unmerged = e.parts
	}
	if e.abandoned.Load() {
		e.abandoned.Store(false)
	}
	if e.parts == 1 {
		e.evaluateShard(0, 0)
	} else {
		e.Team.Do(e.parts, e.shardTask)
	}
	loss := 0.0
	for i := range e.parts {
		loss += e.shards[i].loss
	}
	if e.abandoned.Load() {
		return loss / e.shareReached()
	}
	return loss
}

// shareReached is the part in the mean of the rows that were evaluated.
func (e *evaluator[T]) shareReached() (share float64) {
	for _, shard := range e.shards[:e.parts] {
		for i := shard.first; i < shard.reached; i++ {
			share += e.batch.Share(i)
		}
	}
	return share
}

func (e *evaluator[T]) keepsRowsTogether(o options) bool { return e.CouplesRows && o&training != 0 }

// shardRows is the fewest rows that repay a shard, which writes a whole gradient.
const shardRows = 16

const mostShards = 16

// shardsFor ignores the precision, as the blocks within a shard do, so that dropout draws the same in both.
func (e *evaluator[T]) shardsFor(rows int, o options) int {
	const plenty, mostNumbers = 64, 1 << 24
	if rows < 2*shardRows || e.keepsRowsTogether(o) {
		return 1
	}
	cost := 3 * float64(rows) * e.rowCost
	return parallel.Parts(cost, max(2, min(mostShards, rows/plenty, mostNumbers/(len(e.Home)+1))))
}

func (e *evaluator[T]) evaluateShard(worker, i int) {
	s, shard, o := e.stack(worker), &e.shards[i], e.options
	var grad []T
	switch {
	case o&addGradient != 0:
		grad = e.weights
	case o&backward != 0:
		shard.gradient = resized(shard.gradient, len(e.weights))
		grad = shard.gradient
	}
	first, last := 0, e.batch.Size
	if e.parts > 1 {
		first, last = parallel.Part(i, e.parts, last)
	}
	size, most := last-first, e.blockRows
	if o == 0 && e.parts == mostShards { // the loss of a whole table would set the peak of many workers' memory
		most = min(most, 96)
	}
	if size > most && !e.keepsRowsTogether(o) {
		blocks := (size + most - 1) / most
		size = min(kernel.WholeLines[float32]((size+blocks-1)/blocks), most)
	}
	loss, from := 0.0, first
	for ; from < last; from += size {
		if from > 0 && e.batch.Size > e.blockRows && e.Interrupted() {
			e.abandoned.Store(true)
			break
		}
		s.load(e.batch, from, min(size, last-from), e.weights, grad, o, e.factor)
		loss += e.runBlock(s, from) * e.batch.mean()
		if grad != nil {
			o |= addGradient
		}
	}
	shard.loss, shard.first, shard.reached = loss, first, min(from, last)
}

// runBlock returns the total loss of the rows in s, which begin so far into the batch.
func (e *evaluator[T]) runBlock(s *Stack[T], from int) float64 {
	if e.Seed != nil {
		e.Seed(&s.generator, from)
	}
	s.run()
	return float64(s.total[0])
}

// load prepares the job of some rows of a batch, whose gradient is to be multiplied by factor.
func (s *Stack[T]) load(b *Batch, from, rows int, params, grad []T, o options, factor float64) {
	factor *= b.mean()
	if b.Weights != nil {
		o |= weighted
	}
	if factor != 1 {
		o |= scaled
	}
	if all := plainRows[T](&b.X); all != nil && b.rows == nil {
		x := all.View(from, 0, rows, all.Cols)
		if s.canShow(&x) {
			o |= shown
			s.prepare(rows, params, grad, o)
			s.steps[0].X = trimmed(x)
		}
	}
	s.prepare(rows, params, grad, o)
	Load(&s.loader, &s.input, &s.target, b, from)
	s.factor[0] = T(factor)
	for i := 0; o&weighted != 0 && i < rows; i++ {
		s.shares[i] = T(b.Share(from + i))
	}
}

// trimmed cuts off the Data beyond m's last row.
func trimmed[T kernel.Float](m kernel.Mat[T]) kernel.Mat[T] {
	m.Data = m.Data[:(m.Rows-1)*m.Stride+m.Cols]
	return m
}

func (e *evaluator[T]) Gradient() []float64 {
	e.mergeAll()
	if isWide[T]() {
		return same[float64](e.shards[0].gradient)
	}
	e.wide = resized(e.wide, len(e.Home))
	kernel.ConvertSlice(e.wide, e.shards[0].gradient)
	return e.wide
}

func (e *evaluator[T]) GradientLength() float64 {
	e.mergeAll()
	return Length(e.shards[0].gradient)
}

func (e *evaluator[T]) mergeAll() {
	if e.unmerged > 1 {
		e.Team.Do(e.weightParts(), e.mergeTask)
	}
	e.unmerged = 0
}

func (e *evaluator[T]) mergePart(_, i int) {
	from, to := e.weightPart(i)
	for ; from < to; from += stretch {
		e.merged(from, min(from+stretch, to))
	}
}

// merged adds up the shards' gradients for some of the weights. It must be called once for each.
func (e *evaluator[T]) merged(from, to int) []T {
	total := e.shards[0].gradient[from:to]
	for i := 1; i < e.unmerged; i++ {
		kernel.Combine(total, 1, total, 1, e.shards[i].gradient[from:to])
	}
	return total
}

// stretch is how many weights are worked on together, so that they stay in the cache.
const stretch = 1024

// weightParts is into how many tasks to cut work on every weight.
func (e *evaluator[T]) weightParts() int {
	const perWeight = 40 // an update takes as long as so many multiplications
	return parallel.Parts(perWeight*float64(len(e.Home)), 16)
}

func (e *evaluator[T]) weightPart(i int) (from, to int) {
	from, to = parallel.Part(i, e.weightParts(), (len(e.Home)+stretch-1)/stretch)
	return from * stretch, min(to*stretch, len(e.Home))
}
