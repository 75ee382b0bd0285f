package kernel

import "slices"

// A Program is a list of kernel calls on fixed memory, checked once and then
// run many times. On tiny operands preparing a call costs more than making it.
//
// Its methods note a call without making it. Those that say so also take a nil
// Program, and then make the call at once.
type Program struct {
	calls []call
	steps []step
}

// A call has one kind of arguments or the other, or else is a Go function.
type call struct {
	function func()
	operands operands
	tile     tile
}

// A step is a chain of routines, or else a Go function.
type step struct {
	chain    *link
	function func()
}

// Now is the nil Program, which makes calls at once.
var Now *Program

// Programmable reports whether Programs can be used: they need the assembly.
func Programmable() bool { return active != nil }

// Note replaces the program with the calls, about n of them, that write notes in it.
func (p *Program) Note(n int, write func()) {
	p.calls, p.steps = slices.Grow(p.calls[:0], n), p.steps[:0]
	write()
	var last *link
	for i := range p.calls {
		var this *link
		switch c := &p.calls[i]; {
		case c.tile.count > 0:
			this = &c.tile.link
		case c.function == nil:
			this = &c.operands.link
		}
		if this == nil || last == nil {
			p.steps = append(p.steps, step{this, p.calls[i].function})
		} else {
			last.next = this
		}
		last = this
	}
}

// Run makes the calls in order.
func (p *Program) Run() {
	for _, s := range p.steps {
		if s.chain != nil {
			run(s.chain)
		} else {
			s.function()
		}
	}
}

// Call notes any function.
func (p *Program) Call(f func()) { p.calls = append(p.calls, call{function: f}) }

func (p *Program) runOrNote(routine int, o *operands) {
	if p == nil {
		o.run(routine)
		return
	}
	o.routine = active.first + routine
	p.calls = append(p.calls, call{operands: *o})
}

// A Function is an activation's routine, or that of its slope, with its one setting.
type Function struct {
	routine int
	scalar  float64
}

// SigmoidFunctions stand for Sigmoid and SigmoidSlope.
func SigmoidFunctions(steepness float64) (f, slope Function) {
	return Function{doSigmoid, -steepness}, Function{doSigmoidSlope, steepness}
}

// TanhFunctions stand for Tanh and TanhSlope.
func TanhFunctions() (f, slope Function) {
	return Function{routine: doTanh}, Function{routine: doTanhSlope}
}

// LeakFunctions stand for Leak and LeakSlope.
func LeakFunctions(leak float64) (f, slope Function) {
	return Function{doLeak, leak}, Function{doLeakSlope, leak}
}

// SELUFunctions stand for SELU and SELUSlope.
func SELUFunctions() (f, slope Function) {
	return Function{routine: doSELU}, Function{routine: doSELUSlope}
}

// SiLUFunctions stand for SiLU and SiLUSlope.
func SiLUFunctions() (f, slope Function) {
	return Function{routine: doSiLU}, Function{routine: doSiLUSlope}
}

// Apply notes a call of f.
func (p *Program) Apply(f Function, dst, src []float64) {
	var o operands
	o.vectors(dst, src, f.scalar)
	p.runOrNote(f.routine, &o)
}
