package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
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
	e.open()
	defer e.team.Close()
	if mean := e.evaluate(n.params, data.whole(), 0); check.IsFinite(mean) {
		return mean, nil
	}
	return 0, errors.New("backprop: the loss is not finite; scale the inputs and targets")
}

// An evaluator finds a network's mean loss over a batch, and its gradient. It
// cuts the batch into shards by its size alone and adds them up in a fixed
// order, so the result is the same however many cores take part.
type evaluator struct {
	criterion
	state               []float64
	weights, blockRows  int
	rowCost             float64
	couplesRows, random bool // of any layer
	seed, steps         uint64

	team       parallel.Team
	workspaces []*workspace // by worker
	shards     []shard
	shardTask  func(worker, i int)

	// The present job.
	w        []float64
	batch    *batch
	mode     evaluation
	step     float64
	parts    int // shards in use
	unmerged int // shards whose gradients are still to be added up
}

type shard struct {
	loss     float64
	gradient []float64
}

// An evaluation says what to compute; 0 is the loss alone, as in prediction.
type evaluation int

const (
	withGradient evaluation = 1 << iota
	inTraining
	inPlace // add the gradient, times evaluator.step, to the weights
)

func newEvaluator(n *Network, loss Loss) (*evaluator, error) {
	if err := n.check(); err != nil {
		return nil, err
	}
	c, err := newCriterion(n, loss)
	if err != nil {
		return nil, fmt.Errorf("backprop: %w", err)
	}
	e := &evaluator{criterion: c, state: n.state, weights: len(n.params), blockRows: blockRowsFor(c.stages), rowCost: rowCost(c.stages)}
	for _, s := range c.stages {
		e.couplesRows, e.random = e.couplesRows || s.CouplesRows, e.random || s.Random
	}
	e.shardTask = e.evaluateShard
	return e, nil
}

// open starts the team, which the caller must close.
func (e *evaluator) open() {
	if workers := e.team.Open(); workers > len(e.workspaces) {
		e.workspaces = append(e.workspaces, make([]*workspace, workers-len(e.workspaces))...)
	}
}

func (e *evaluator) workspace(worker int) *workspace {
	if e.workspaces[worker] == nil {
		e.workspaces[worker] = newWorkspace(e.stages, e.state, backToWeights)
	}
	return e.workspaces[worker]
}

// evaluate returns the mean loss at w. The gradient, if asked for, is read through merged.
func (e *evaluator) evaluate(w []float64, b *batch, mode evaluation) (loss float64) {
	e.w, e.batch, e.mode = w, b, mode
	e.parts = e.shardsFor(b.size)
	for len(e.shards) < e.parts {
		e.shards = append(e.shards, shard{})
	}
	if mode&withGradient != 0 {
		e.unmerged = e.parts
	}
	e.team.Do(e.parts, e.shardTask)
	for i := range e.parts {
		loss += e.shards[i].loss
	}
	return loss
}

func (e *evaluator) keepsRowsTogether() bool { return e.couplesRows && e.mode&inTraining != 0 }

// shardRows is the fewest rows that repay a shard, which writes a whole gradient.
const shardRows = 16

func (e *evaluator) shardsFor(rows int) int {
	const plenty, mostNumbers = 64, 1 << 24
	if rows < 2*shardRows || e.keepsRowsTogether() {
		return 1
	}
	return parallel.Parts(3*float64(rows)*e.rowCost, max(2, min(16, rows/plenty, mostNumbers/(e.weights+1))))
}

func (e *evaluator) evaluateShard(worker, i int) {
	ws, shard := e.workspace(worker), &e.shards[i]
	ws.use(e.w, e.mode&inTraining != 0)
	if e.mode&withGradient != 0 && shard.gradient == nil {
		shard.gradient = kernel.Aligned(e.weights)
	}
	first, last := 0, e.batch.size
	if e.parts > 1 {
		first, last = parallel.Part(i, e.parts, last)
	}
	step := last - first
	if step > e.blockRows && !e.keepsRowsTogether() {
		blocks := (step + e.blockRows - 1) / e.blockRows
		step = (step + blocks - 1) / blocks
	}
	loss := 0.0
	for from := first; from < last; from += step {
		e.batch.load(ws, from, min(from+step, last))
		switch {
		case e.mode&inPlace != 0:
			loss += e.evaluateBlock(ws, from, e.w)
		case e.mode&withGradient == 0:
			loss += e.evaluateBlock(ws, from, nil)
		case from == first:
			loss += e.evaluateBlock(ws, from, shard.gradient)
		default:
			loss += e.evaluateBlock(ws, from, ws.spareGradient())
			kernel.Combine(shard.gradient, 1, shard.gradient, 1, ws.gradient)
		}
	}
	shard.loss = loss
}

// evaluateBlock returns the share in the mean loss of the rows in ws, which
// begin so far into the batch. It sets grad, unless nil, to that share's gradient.
func (e *evaluator) evaluateBlock(ws *workspace, from int, grad []float64) (loss float64) {
	if e.random {
		seedPCG(&ws.generator, e.seed^uint64(from)<<32, layerStream, e.steps)
	}
	if grad != nil && ws.replays(&e.criterion, grad) {
		ws.replay.forward.Run()
		loss = e.meanLoss(ws, from)
		ws.replay.backward.Run()
		return loss
	}
	ws.forward()
	e.eval(ws)
	if loss = e.meanLoss(ws, from); grad != nil {
		ws.backward(grad)
	}
	return loss
}

// meanLoss weights the rows' losses, and their gradients at the outputs.
func (e *evaluator) meanLoss(ws *workspace, from int) (loss float64) {
	b, factor := e.batch, 1.0
	if e.mode&inPlace != 0 {
		factor = e.step
	} else if b.size == 1 {
		return ws.losses[0]
	}
	grad := kernel.Of(ws.lastDelta())
	if b.weights == nil {
		kernel.Scale(grad.Data, factor/b.total, grad.Data)
		return kernel.Sum(ws.losses[:ws.rows]) / b.total
	}
	for i := range ws.rows {
		share, row := b.share(from+i), grad.Row(i)
		loss += share * ws.losses[i]
		for j := range row {
			row[j] *= factor * share
		}
	}
	return loss
}

// merged adds up the shards' gradients for weights from..to-1. After an
// evaluation it must be called once for each weight, and then unmerged cleared.
func (e *evaluator) merged(from, to int) []float64 {
	total := e.shards[0].gradient[from:to]
	for i := 1; i < e.unmerged; i++ {
		kernel.Combine(total, 1, total, 1, e.shards[i].gradient[from:to])
	}
	return total
}

// overWeights returns a function that calls f on all the weights, in stretches
// that fit the cache, and on several cores if there are many.
func (e *evaluator) overWeights(f func(from, to int)) func() {
	const stretch, perWeight = 1024, 40 // an update takes as long as so many multiplications
	if e.weights <= stretch {
		return func() { f(0, e.weights) }
	}
	stretches := (e.weights + stretch - 1) / stretch
	parts := parallel.Parts(perWeight*float64(e.weights), 16)
	task := func(_, i int) {
		for s, last := parallel.Part(i, parts, stretches); s < last; s++ {
			f(s*stretch, min((s+1)*stretch, e.weights))
		}
	}
	return func() { e.team.Do(parts, task) }
}

// samples are rows of inputs and targets that have been checked against a network.
type samples struct {
	x, y    kernel.Matrix
	weights []float64 // nil: all 1
}

// newSamples checks the rows. Errors put prefix before the matrices' names.
func newSamples(n *Network, c *criterion, prefix string, x, y mat.Matrix, weights []float64) (*samples, error) {
	xName, yName := prefix+"x", prefix+"y"
	inputs, err := check.Dense(xName, x)
	if err != nil {
		return nil, err
	}
	targets, err := check.Dense(yName, y)
	if err != nil {
		return nil, err
	}
	rows, cols := inputs.Dims()
	yRows, yCols := targets.Dims()
	if err := cmp.Or(check.Columns(xName, rows, cols, n.Inputs(), "inputs"), check.Columns(yName, yRows, yCols, n.Outputs(), "outputs")); err != nil {
		return nil, err
	}
	if rows != yRows {
		return nil, fmt.Errorf("backprop: %s is %d×%d but %s is %d×%d; each needs one row per sample", xName, rows, cols, yName, yRows, yCols)
	}
	if err := cmp.Or(check.Finite(xName, inputs), check.Finite(yName, targets), checkRowWeights(prefix, weights, rows)); err != nil {
		return nil, err
	}
	if targets, err = c.targets(yName, targets); err != nil {
		return nil, err
	}
	return &samples{kernel.Of(inputs), kernel.Of(targets), weights}, c.checkOutputs(n, kernel.Of(inputs))
}

func checkRowWeights(prefix string, weights []float64, rows int) error {
	if weights == nil {
		return nil
	}
	if len(weights) != rows {
		return fmt.Errorf("backprop: there are %d %sweights for %d rows; give one for each row", len(weights), prefix, rows)
	}
	for i, w := range weights {
		if !(w >= 0 && check.IsFinite(w)) {
			return fmt.Errorf("backprop: the weight of %srow %d is %v; it must be finite and not negative", prefix, i, w)
		}
	}
	if sum := stats.Sum(weights); !(sum >= 1e-300 && check.IsFinite(sum)) {
		return fmt.Errorf("backprop: the weights of the %srows sum to %v; the sum must be finite and at least 1e-300", prefix, sum)
	}
	return nil
}

func (s *samples) weight(row int) float64 {
	if s.weights == nil {
		return 1
	}
	return s.weights[row]
}

// classes is the number of classes that the targets stand for: one column means no or yes.
func (s *samples) classes() int { return max(2, s.y.Cols) }

func (s *samples) class(row int) int {
	if s.y.Cols > 1 {
		return floats.MaxIdx(s.y.Row(row))
	}
	if s.y.Row(row)[0] > 0.5 {
		return 1
	}
	return 0
}

// balancedWeights gives every class that is present the same total weight, and keeps the sum of all.
func (s *samples) balancedWeights() []float64 {
	weights := make([]float64, s.classes())
	for row := range s.y.Rows {
		weights[s.class(row)] += s.weight(row)
	}
	share := stats.Sum(weights) / float64(floats.Count(func(w float64) bool { return w > 0 }, weights))
	for class, total := range weights {
		weights[class] = share / cmp.Or(total, share)
	}
	return weights
}

// byClass returns s with each row's weight multiplied by that of its class.
func (s *samples) byClass(prefix string, classWeights []float64) (*samples, error) {
	if len(classWeights) != s.classes() {
		return nil, fmt.Errorf("backprop: there are %d ClassWeights for %d classes", len(classWeights), s.classes())
	}
	if err := checkProbabilities(s.y, false); err != nil {
		return nil, fmt.Errorf("backprop: weights by class need targets from 0 to 1, such as OneHot gives, but in %sy %w", prefix, err)
	}
	weighted := samples{s.x, s.y, make([]float64, s.y.Rows)}
	for row := range weighted.weights {
		weighted.weights[row] = s.weight(row) * classWeights[s.class(row)]
	}
	return &weighted, checkRowWeights(prefix, weighted.weights, s.y.Rows)
}

// A batch is the rows that a loss is averaged over.
type batch struct {
	*samples
	rows  []int // nil: all, in order
	size  int
	total float64 // of their weights
}

// whole returns all the rows that have any weight.
func (s *samples) whole() *batch {
	b := &batch{s, nil, s.x.Rows, float64(s.x.Rows)}
	if slices.Contains(s.weights, 0) {
		b.pick(rowset.All(s.x.Rows))
	} else if s.weights != nil {
		b.total = stats.Sum(s.weights)
	}
	return b
}

// pick makes b those of the listed rows that have any weight. It overwrites the list.
func (b *batch) pick(rows []int) {
	b.rows, b.size, b.total = rows, len(rows), float64(len(rows))
	if b.weights == nil {
		return
	}
	b.rows, b.size, b.total = rows[:0], 0, 0
	for _, row := range rows {
		if w := b.weights[row]; w > 0 {
			b.rows, b.size, b.total = append(b.rows, row), b.size+1, b.total+w
		}
	}
}

// share is the part that the batch's i-th row has in the mean.
func (b *batch) share(i int) float64 {
	if b.rows != nil {
		i = b.rows[i]
	}
	return b.weight(i) / b.total
}

// load puts rows from..to-1 of the batch in ws.
func (b *batch) load(ws *workspace, from, to int) {
	ws.resize(to - from)
	if b.rows != nil {
		ws.inputBuffer().gather(&b.x, b.rows[from:to])
		ws.targetBuffer().gather(&b.y, b.rows[from:to])
		return
	}
	ws.inputBuffer().show(b.x.View(from, 0, to-from, b.x.Cols))
	ws.targetBuffer().show(b.y.View(from, 0, to-from, b.y.Cols))
}
