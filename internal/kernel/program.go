package kernel

// A Program is a list of kernel calls on fixed memory, checked once and then
// run many times. On small operands preparing a call costs more than making it.
//
// Its methods record a call without making it. Those of a nil Program make the call at once.
type Program[T Float] struct {
	steps []step
	last  *link // of the last step, if that is a chain
}

// A step is a chain of routines, or else a Go function.
type step struct {
	chain    *link
	function func()
}

// Now returns the nil Program, which makes calls at once.
func Now[T Float]() *Program[T] { return nil }

// Run makes the calls in order.
func (p *Program[T]) Run() {
	for _, s := range p.steps {
		if s.chain != nil {
			run(s.chain)
		} else {
			s.function()
		}
	}
}

// Call records a call of any function. The Program must not be nil.
func (p *Program[T]) Call(f func()) {
	p.steps = append(p.steps, step{function: f})
	p.last = nil
}

func (p *Program[T]) chain(call *link) {
	if p.last == nil {
		p.steps = append(p.steps, step{chain: call})
	} else {
		p.last.next = call
	}
	p.last = call
}

func (p *Program[T]) do(routine int, o *operands) {
	if p != nil {
		p.record(routine, *o)
		return
	}
	doNow[T](routine, o)
}

func (p *Program[T]) record(routine int, o operands) {
	if active == nil {
		p.Call(func() { plain[T](routine, &o) })
		return
	}
	o.routine = entry[T](routine)
	p.chain(&o.link)
}

func doNow[T Float](routine int, o *operands) {
	if active == nil {
		plain[T](routine, o)
		return
	}
	o.routine = entry[T](routine)
	run(&o.link)
}
