package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

// A taskPanic is a task's panic, raised again on the goroutine that waited for it.
type taskPanic struct {
	value any    // nil if the task called runtime.Goexit
	stack []byte // of the goroutine that ran the task
}

func (p *taskPanic) Error() string { return fmt.Sprintf("%v\n\n%s", p.value, p.stack) }

// Unwrap returns the value if it is an error.
func (p *taskPanic) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// A failure remembers the first task that did not return.
type failure struct{ first atomic.Pointer[taskPanic] }

// record takes what recover gave. It must be called while the task's stack is still there.
func (f *failure) record(recovered any) {
	p, nested := recovered.(*taskPanic)
	if !nested {
		p = &taskPanic{value: recovered, stack: debug.Stack()}
	}
	f.first.CompareAndSwap(nil, p)
}

// raise ends the calling goroutine as the failed task ended, if there is one, and forgets it.
func (f *failure) raise() {
	if f.first.Load() == nil {
		return
	}
	p := f.first.Swap(nil)
	if p.value == nil {
		runtime.Goexit()
	}
	panic(p)
}
