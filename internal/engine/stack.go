package engine

import (
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/backprop/backprop/internal/kernel"
)

// A Stack is the layers of a network, and the memory that one goroutine needs
// to take blocks of rows through them.
type Stack[T kernel.Float] struct {
	inputs    int
	stages    []Stage[T]
	loss      Loss[T] // nil: it only predicts
	scratch   [][]T   // by stage
	generator rand.PCG
	random    *rand.Rand
	smallRows int // the most for which recording pays

	*layout[T]              // of the present job
	layouts    []*layout[T] // of recent ones
	arena      arena[T]     // which they all share
	spare      []T          // room for a gradient

	loader Loader
	_      [64]byte // keeps workers off each other's cache lines
}

// A step is a layer in its place.
type step[T kernel.Float] struct {
	layer Layer[T]
	Pass[T]
}

// A job is all that the layout of the memory and the kernel calls depend on.
type job[T kernel.Float] struct {
	rows         int
	params, grad *T
	options
}

type options uint16

const (
	training     options = 1 << iota
	backward             // carry the gradient back
	addGradient          // to what is there
	weighted             // the rows have shares
	scaled               // the gradient has a factor
	shown                // the input is the caller's memory
	shownColumns         // and has a column for each row of data
	forJacobian          // the layers' inputs and slopes are wanted as columns
)

// A layout is the memory of one job, and its kernel calls if it has come up before.
type layout[T kernel.Float] struct {
	job        job[T]
	steps      []step[T]
	first      int // the first step that has weights
	input      kernel.Mat[T]
	output     kernel.Mat[T]
	target     kernel.Mat[T] // as rows
	comparison Comparison[T]
	shares     []T             // of each row in the mean loss
	factor     []T             // one number, that multiplies the gradient
	total      []T             // one number: the sum of the rows' losses
	padding    []kernel.Mat[T] // that activations run over

	recordings [2]recording[T] // a Jacobian's job has two parts
}

type recording[T kernel.Float] struct {
	program *kernel.Program[T] // nil until the second run
	seen    bool
}

const (
	maxLayouts = 12
	smallJob   = 1e6 // multiplications; beyond, preparing the calls takes no time to speak of
)

// NewStack returns a Stack that owns the stages' layers and the loss.
func NewStack[T kernel.Float](inputs int, stages []Stage[T], loss Loss[T]) *Stack[T] {
	s := &Stack[T]{inputs: inputs, stages: stages, loss: loss, scratch: make([][]T, len(stages))}
	s.random = rand.New(&s.generator)
	for i, stage := range stages {
		s.scratch[i] = make([]T, stage.Scratch)
	}
	const perInput = 16 // a recorded job must copy its inputs
	s.smallRows = max(1, int(smallJob/(s.RowCost()+float64(perInput*inputs))))
	return s
}

// RowCost estimates the work of one row's way forward, in multiplications.
func (s *Stack[T]) RowCost() float64 {
	cost := 0.0
	for _, stage := range s.stages {
		cost += RowCost(stage.Params+stage.Frozen, stage.Outputs)
	}
	return cost
}

// RowCost is that of one layer.
func RowCost(params, outputs int) float64 {
	const perUnit = 30 // for the activation and the traffic
	return float64(params + perUnit*outputs)
}

// BlockRows is the most rows that should go through layers together, if a row
// needs so many numbers: few enough to stay in the cache, and enough to repay fetching the weights.
func BlockRows(width int) int { return min(384, max(1, 1<<21/width)) }

func (s *Stack[T]) blockRows() int {
	width := s.inputs
	for _, stage := range s.stages {
		width += stage.Outputs + stage.Cache
	}
	return BlockRows(width)
}

// prepare lays out the memory for a job, unless that is done.
func (s *Stack[T]) prepare(rows int, params, grad []T, o options) {
	j := job[T]{rows: rows, params: unsafe.SliceData(params), grad: unsafe.SliceData(grad), options: o}
	if s.layout != nil && j == s.job {
		return
	}
	i := slices.IndexFunc(s.layouts, func(l *layout[T]) bool { return l.job == j })
	if i >= 0 {
		s.layout = s.layouts[i]
	} else {
		s.addLayout(j, params, grad)
	}
	// What another job left in the padding could decay into subnormals, which are slow.
	for _, m := range s.padding {
		for i := range m.Rows {
			clear(m.Row(i))
		}
	}
}

// addLayout makes a layout the present one. When there are too many, the newest gives way.
func (s *Stack[T]) addLayout(j job[T], params, grad []T) {
	if len(s.layouts) < maxLayouts {
		s.layouts = append(s.layouts, &layout[T]{steps: make([]step[T], 0, len(s.stages)+2)})
	}
	s.layout = s.layouts[len(s.layouts)-1]
	s.job, s.recordings = j, [2]recording[T]{}
	s.arrange(params, grad)
	if s.arena.grow() {
		s.layouts = append(s.layouts[:0], s.layout)
		s.arrange(params, grad)
	}
}

// canShow reports whether a block of the caller's memory is better used where it is than copied.
func (s *Stack[T]) canShow(x *kernel.Mat[T]) bool {
	return x.Rows > s.smallRows && (x.Stride == x.Cols || x.Cols >= 32 && isOwn(s.stages[0].Layer))
}

// run does the present job.
func (s *Stack[T]) run() {
	if program := s.recordings[0].program; program != nil {
		program.Run()
		return
	}
	s.replay(0, s.pass)
}

// replay makes the calls of one part of the present job. The second time, it records them.
func (s *Stack[T]) replay(part int, calls func(*kernel.Program[T])) {
	if s.job.rows > s.smallRows || s.job.options&shown != 0 {
		calls(nil)
		return
	}
	r := &s.recordings[part]
	if !r.seen {
		r.seen = true
		calls(nil)
		return
	}
	if r.program == nil {
		program := new(kernel.Program[T])
		calls(program)
		r.program = program
	}
	r.program.Run()
}

// runOn is run for a job whose input is shown.
func (s *Stack[T]) runOn(x kernel.Mat[T]) {
	s.steps[0].X = x
	s.run()
	s.steps[0].X = kernel.Mat[T]{} // let go of the caller's memory
}

// pass makes the job's calls, or records them in program.
func (s *Stack[T]) pass(program *kernel.Program[T]) {
	s.passForward(program)
	if s.loss == nil {
		return
	}
	s.compare(program)
	if s.job.options&backward != 0 {
		s.passBack(program)
	}
}

func (s *Stack[T]) passForward(program *kernel.Program[T]) {
	for i := range s.steps {
		s.steps[i].forward(program)
	}
}

func (s *Stack[T]) passBack(program *kernel.Program[T]) {
	for i := len(s.steps) - 1; i >= s.first; i-- {
		s.steps[i].backward(program, s.spare)
	}
}

func (s *step[T]) forward(program *kernel.Program[T]) {
	if program != nil && !isOwn(s.layer) {
		program.Call(func() { s.forward(nil) })
		return
	}
	s.program = program
	s.layer.Forward(&s.Pass)
}

func (s *step[T]) backward(program *kernel.Program[T], spare []T) {
	s.program = program
	switch grad := s.Grad; {
	case isOwn(s.layer):
		s.layer.Backward(&s.Pass)
	case program != nil:
		program.Call(func() { s.backward(nil, spare) })
	case s.add:
		s.Grad = spare[:len(grad):len(grad)]
		s.layer.Backward(&s.Pass)
		kernel.Combine(grad, 1, grad, 1, s.Grad)
		s.Grad = grad
	default:
		s.layer.Backward(&s.Pass)
	}
}

// compare finds the rows' losses and their sum, and the gradient of that at the outputs.
func (s *Stack[T]) compare(program *kernel.Program[T]) {
	c, o := &s.comparison, s.job.options
	c.program = program
	if c.lines == kernel.Columns && &c.Target.Data[0] != &s.target.Data[0] {
		program.Transpose(c.Target, s.target)
	}
	if program == nil || isOwn(s.loss) {
		s.loss.Eval(c)
	} else {
		program.Call(func() { s.loss.Eval(c) })
	}
	losses := asRow(c.Losses)
	switch {
	case o&weighted != 0:
		program.Dots(kernel.Rows, s.total, losses, asRow(s.shares))
	case s.job.rows > 1:
		program.Sums(kernel.Rows, s.total, 1, losses)
	}
	if o&backward != 0 && o&weighted != 0 {
		program.ScaleLines(c.lines, c.Grad, s.shares)
	}
	if o&backward != 0 && o&scaled != 0 {
		program.ScaleLines(kernel.Rows, asRow(c.Grad.Data), s.factor)
	}
}

func asRow[T kernel.Float](s []T) kernel.Mat[T] { return kernel.Shaped(s, 1, len(s)) }
