package engine

import (
	"sync"
	"sync/atomic"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// Forward returns the outputs for the rows of x, end to end in the Stack's own memory.
// The Stack must have no loss.
func (s *Stack[T]) Forward(params []T, x kernel.Mat[T]) kernel.Mat[T] {
	if s.canShow(&x) {
		s.prepare(x.Rows, params, nil, shown)
		s.runOn(trimmed(x))
		return s.output
	}
	s.prepare(x.Rows, params, nil, 0)
	if x.Rows == 1 {
		copy(s.input.Data, x.Data)
	} else {
		kernel.Copy(s.input, x)
	}
	s.run()
	return s.output
}

// forwardColumns is Forward for an x that has a column for each row of data.
func (s *Stack[T]) forwardColumns(params []T, x kernel.Mat[T]) kernel.Mat[T] {
	if s.firstOwn() == 0 && x.Cols > s.smallRows && x.Cols >= 4*kernel.Lanes[T]() {
		s.prepare(x.Cols, params, nil, shown|shownColumns)
		s.runOn(x)
		return s.output
	}
	s.prepare(x.Cols, params, nil, 0)
	kernel.Transpose(s.input, x)
	s.run()
	return s.output
}

// probe returns a number that each pass sets to NaN if an input is not finite, or
// nil. Where inputs far outnumber the first layer's units, checking them would
// cost as much as using them; but any NaN or Inf spoils that layer's sums.
func (s *Stack[T]) probe() []T {
	d, dense := s.stages[0].Layer.(*Dense[T])
	if !dense || s.firstOwn() > 0 || d.Inputs < max(32, 2*d.Units) {
		return nil
	}
	if d.probe == nil {
		d.probe = make([]T, 1)
		s.layout, s.layouts = nil, nil
	}
	return d.probe
}

// A Predictor finds a network's outputs, for any number of goroutines at once.
type Predictor[T kernel.Float] struct {
	params    []T
	blockRows int
	rowCost   float64

	rows, blocks sync.Pool // of Stacks, for one row and for more
	jobs         sync.Pool // of predictions
}

// NewPredictor returns a Predictor that reads params as they are at each call.
func NewPredictor[T kernel.Float](newStack func() *Stack[T], params []T) *Predictor[T] {
	first := newStack()
	p := &Predictor[T]{params: params, blockRows: first.blockRows(), rowCost: first.RowCost()}
	p.blocks.New = func() any { return newStack() }
	p.blocks.Put(first)
	p.rows.New = func() any {
		s := newStack()
		s.prepare(1, params, nil, 0)
		s.recordings[0].seen = true // so that only the first call allocates
		return s
	}
	p.jobs.New = func() any {
		j := &prediction[T]{Predictor: p}
		j.task = j.part
		return j
	}
	return p
}

// An Outcome says whether a prediction met a NaN or Inf. The greater outweighs the lesser.
type Outcome int32

// After BadInputs the outputs mean nothing.
const (
	Fine Outcome = iota
	BadOutputs
	BadInputs
)

// PredictRow sets dst to the outputs for one row.
func (p *Predictor[T]) PredictRow(dst, row []T) Outcome {
	s := p.rows.Get().(*Stack[T])
	outcome := BadInputs
	if kernel.CopyFinite(s.input.Data, row) {
		s.run()
		outcome = BadOutputs
		if kernel.CopyFinite(dst, s.output.Data) {
			outcome = Fine
		}
	}
	p.rows.Put(s)
	return outcome
}

// A prediction is a call of Predict that is shared between cores.
type prediction[T kernel.Float] struct {
	*Predictor[T]
	dst, x     kernel.Mat[T]
	transposed bool
	parts      int
	outcomes   atomic.Int32 // a bit for each that has come up
	team       parallel.Team
	task       func(worker, i int)
}

// Predict sets dst to the outputs for the rows of x.
// A transposed x has a column for each row of dst.
func (p *Predictor[T]) Predict(dst, x kernel.Mat[T], transposed bool) Outcome {
	const fewWeights = 2000 // up to here, counted for each of a few rows, PredictRow beats a block
	rows, outcome := dst.Rows, Fine
	if !transposed && (rows == 1 || rows <= 4 && rows*len(p.params) <= fewWeights) {
		for i := range rows {
			outcome = max(outcome, p.PredictRow(dst.Row(i), x.Row(i)))
		}
		return outcome
	}
	const fewest = 16  // rows that repay a task
	const wakeUp = 4e6 // multiplications that repay waking another core
	if rows < 2*fewest || float64(rows)*p.rowCost < wakeUp {
		for from := 0; from < rows; from += p.blockRows {
			outcome = max(outcome, p.block(&dst, &x, transposed, from, min(from+p.blockRows, rows)))
		}
		return outcome
	}
	j := p.jobs.Get().(*prediction[T])
	j.dst, j.x, j.transposed = dst, x, transposed
	j.parts = (rows + p.blockRows - 1) / p.blockRows
	j.parts = min(j.parts+j.parts%2, rows) // an odd one would leave a core idle
	j.outcomes.Store(0)
	j.run()
	outcome = min(Outcome(j.outcomes.Load()), BadInputs)
	j.dst, j.x = kernel.Mat[T]{}, kernel.Mat[T]{}
	p.jobs.Put(j)
	return outcome
}

func (j *prediction[T]) run() {
	j.team.Open()
	defer j.team.Close()
	j.team.Do(j.parts, j.task)
}

func (j *prediction[T]) part(_, i int) {
	from, to := parallel.Part(i, j.parts, j.dst.Rows)
	outcome := j.block(&j.dst, &j.x, j.transposed, from, to)
	if outcome != Fine {
		j.outcomes.Or(int32(outcome))
	}
}

func (p *Predictor[T]) block(dst, all *kernel.Mat[T], transposed bool, from, to int) Outcome {
	s := p.blocks.Get().(*Stack[T])
	defer p.blocks.Put(s)
	var x, out kernel.Mat[T]
	if transposed {
		x = all.View(0, from, all.Rows, to-from)
	} else {
		x = all.View(from, 0, to-from, all.Cols)
	}
	probe := s.probe()
	if probe == nil && !x.Finite() {
		return BadInputs
	}
	if transposed {
		out = s.forwardColumns(p.params, x)
	} else {
		out = s.Forward(p.params, x)
	}
	if probe != nil && probe[0] != 0 && !x.Finite() {
		return BadInputs
	}
	kernel.Copy(dst.View(from, 0, out.Rows, out.Cols), out)
	if !kernel.Finite(out.Data) {
		return BadOutputs
	}
	return Fine
}
