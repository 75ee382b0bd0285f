package engine

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
)

// An arena hands out the parts of one piece of memory.
type arena[T kernel.Float] struct {
	memory []T
	used   int
}

// take returns n numbers on cache lines of their own, or nil if the arena must grow.
func (a *arena[T]) take(n int) []T {
	from := a.used
	a.used += kernel.WholeLines[T](n)
	if n == 0 || a.used > len(a.memory) {
		return nil
	}
	return a.memory[from : from+n : a.used]
}

// grow reports whether more was taken than there is, and if so makes room for it.
func (a *arena[T]) grow() bool {
	if a.used <= len(a.memory) {
		return false
	}
	a.memory = kernel.AlignedOf[T](a.used)
	return true
}

// matrix takes room for so many numbers about each row of data.
func (s *Stack[T]) matrix(lines kernel.Lines, width int) kernel.Mat[T] {
	m := kernel.Mat[T]{Rows: s.job.rows, Cols: width, Stride: width}
	if width == 0 {
		return kernel.Mat[T]{}
	}
	if lines == kernel.Columns {
		m = kernel.Mat[T]{Rows: width, Cols: m.Rows, Stride: kernel.WholeLines[T](m.Rows)}
		if line := kernel.WholeLines[T](1); m.Stride%(8*line) == 0 { // the rows would crowd a few cache sets
			m.Stride += line
		}
	}
	m.Data = s.arena.take(m.Rows * m.Stride)
	switch {
	case m.Data == nil:
	case m.Stride > m.Cols:
		s.padding = append(s.padding, m.View(0, m.Cols, m.Rows, m.Stride-m.Cols))
	case m.Rows == 1 && cap(m.Data) > m.Cols:
		s.padding = append(s.padding, asRow(m.Data[m.Cols:cap(m.Data)]))
	}
	return m
}

// arrange lays out the steps and their memory for the present job.
func (s *Stack[T]) arrange(params, grad []T) {
	o := s.job.options
	s.arena.used, s.steps, s.padding = 0, s.steps[:0], s.padding[:0]
	s.first = math.MaxInt
	lines, width, turnAt := kernel.Rows, s.inputs, s.whereToTurn()
	var x, dx kernel.Mat[T]
	if o&shown == 0 {
		x = s.matrix(lines, width)
	}
	if o&shownColumns != 0 {
		lines, turnAt = kernel.Columns, -1
	}
	s.input = x

	push := func(layer Layer[T]) *step[T] {
		p := Pass[T]{X: x, DX: dx, Y: s.matrix(lines, width), lines: lines}
		if o&backward != 0 && len(s.steps) >= s.first {
			p.DY = s.matrix(lines, width)
		}
		x, dx = p.Y, p.DY
		s.steps = append(s.steps, step[T]{layer: layer, Pass: p})
		return &s.steps[len(s.steps)-1]
	}
	turnTo := func(to kernel.Lines) {
		lines = to
		push(turn[T]{})
	}
	for i, stage := range s.stages {
		if i == turnAt {
			turnTo(kernel.Columns)
		}
		if stage.Params > 0 {
			s.first = min(s.first, len(s.steps))
		}
		width = stage.Outputs
		p := push(stage.Layer)
		p.Scratch, p.State, p.Rand = s.scratch[i], stage.State, s.random
		p.Training, p.add = o&training != 0, o&addGradient != 0
		p.Params, params = params[:stage.Params:stage.Params], params[stage.Params:]
		_, dense := stage.Layer.(*Dense[T])
		if !dense || o&backward != 0 {
			p.Cache = s.matrix(lines, stage.Cache)
		}
		if grad != nil {
			p.Grad, grad = grad[:stage.Params:stage.Params], grad[stage.Params:]
		}
		if p.add && !dense && len(s.spare) < stage.Params {
			s.spare = make([]T, stage.Params)
		}
	}
	switch {
	case turnAt == len(s.stages):
		turnTo(kernel.Columns)
	case s.loss == nil && lines == kernel.Columns:
		turnTo(kernel.Rows)
	}
	s.output = x
	if s.loss != nil {
		s.arrangeLoss(lines, dx)
	}
}

func (s *Stack[T]) arrangeLoss(lines kernel.Lines, grad kernel.Mat[T]) {
	rows, outputs, a := s.job.rows, s.stages[len(s.stages)-1].Outputs, &s.arena
	s.target = s.matrix(kernel.Rows, outputs)
	c := Comparison[T]{Out: s.output, Target: s.target, Grad: grad, lines: lines}
	if s.job.options&backward == 0 || s.first >= len(s.steps) {
		c.Grad = s.matrix(lines, outputs)
	}
	if lines == kernel.Columns {
		c.Target = s.matrix(lines, outputs)
	}
	if lines == kernel.Columns && outputs == 1 { // a row is laid out as a column is
		s.target.Data = c.Target.Data[:min(rows, len(c.Target.Data))]
	}
	c.Losses, c.Spare = a.take(rows), a.take(rows)
	s.comparison, s.shares, s.factor, s.total = c, a.take(rows), a.take(1), a.take(1)
	if rows == 1 && s.job.options&weighted == 0 {
		s.total = c.Losses
	}
}

// whereToTurn returns the stage from which on each row of data is best a column:
// len(s.stages) for the loss alone, or -1 for none. It estimates the cycles that one row takes.
func (s *Stack[T]) whereToTurn() int {
	rows, lanes := s.job.rows, kernel.Lanes[T]()
	if rows < 8 || lanes == 1 || s.loss != nil && !isOwn(s.loss) {
		return -1
	}
	// Not by whether this job goes backward, so that a loss has the same bits with its gradient as without.
	c := costs{rows: rows, lanes: lanes, backward: s.loss != nil, jacobian: s.job.options&forJacobian != 0}
	last := len(s.stages)
	outputs := s.stages[last-1].Outputs
	gain := -c.turn(outputs) // of the targets, or of the outputs on their way back
	if s.loss != nil {
		_, simple := s.loss.(SquaredError[T])
		gain += c.reductions(outputs, simple)
	}
	best, bestGain := -1, 0.0
	for i := last; i >= s.firstOwn(); i-- {
		width, isFirst := s.inputs, i == 0
		if i > 0 {
			width = s.stages[i-1].Outputs
		}
		if i < last {
			if d, ok := s.stages[i].Layer.(*Dense[T]); ok {
				gain += c.denseGain(d.Inputs, d.Units, isFirst)
			} else {
				gain += c.reductions(width, false)
			}
		}
		net := gain - c.turn(width)
		if c.backward && !isFirst {
			net -= c.turn(width)
		}
		if net > bestGain {
			best, bestGain = i, net
		}
	}
	return best
}

// firstOwn is the stage from which on all are the engine's own.
func (s *Stack[T]) firstOwn() int {
	i := len(s.stages)
	for i > 0 && isOwn(s.stages[i-1].Layer) {
		i--
	}
	return i
}

// costs estimates cycles for each row of a block.
type costs struct {
	rows, lanes        int
	backward, jacobian bool
}

const (
	perProduct    = 0.55 // of two vectors
	perTotal      = 3.0  // of a vector's lanes
	perTransposed = 0.4  // number
)

func (c costs) vectors(n int) float64 { return float64((n + c.lanes - 1) / c.lanes) }

// perNumber is the vectors in a turned matrix, for each number of a row.
func (c costs) perNumber() float64 { return c.vectors(c.rows) / float64(c.rows) }

func (c costs) turn(width int) float64 {
	const perCall = 40
	if width < 8 && width > 1 { // too thin for whole blocks
		return float64(width) + perCall/float64(c.rows)
	}
	return perTransposed*float64(width-1) + perCall/float64(c.rows)
}

// reductions is what turning saves on sums and maxima along a row.
func (c costs) reductions(width int, simple bool) float64 {
	switch {
	case width == 1:
		return 0
	case simple:
		return 10 - 2*c.perNumber()
	}
	return 36 - 8*c.perNumber()
}

// denseGain is what turning saves in a Dense layer.
func (c costs) denseGain(inputs, units int, isFirst bool) float64 {
	asRows := func(in, out int) float64 {
		if out == 1 && in > 16 {
			return perProduct*c.vectors(in) + perTotal
		}
		return (perProduct*float64(in) + 2) * c.vectors(out)
	}
	asColumns := func(in, out int) float64 {
		const handicap = 1.1 // where both ways fill their vectors, rows are a little quicker
		return (handicap*perProduct*float64(in) + 2) * float64(out) * c.perNumber()
	}
	gain := asRows(inputs, units) - asColumns(inputs+3, units)
	if !c.backward {
		return gain
	}
	weights := float64((inputs + 1) * units)
	if c.jacobian {
		gain += c.turn(inputs) + c.turn(units)
	} else {
		gain += asRows(inputs+1, units) - asColumns(inputs+1, units) - perTotal*weights/float64(c.rows)
	}
	if !isFirst {
		gain += asRows(units, inputs) + perTransposed*weights/float64(c.rows) - asColumns(units, inputs)
	}
	return gain
}
