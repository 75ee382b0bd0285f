// Package parallel spreads numbered tasks over the cores that are free.
//
// Which goroutine runs a task is a matter of chance, so results must depend on
// the task's number alone.
//
// If a task panics or calls runtime.Goexit, no more are started, and the caller
// does the same once the others have ended. A panic that may have crossed
// goroutines comes as an error that holds the value and the task's stack.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// working counts the goroutines in all open teams. Teams take on helpers only
// while it is below GOMAXPROCS, so that many calls at once do not crowd each other.
var working atomic.Int32

// patience is how long a goroutine polls before it gives up its core. Waking
// one takes about as long, and the tasks of a training step are shorter.
const patience = 200 * time.Microsecond

var origin = time.Now()

// A Team runs a quick succession of small jobs. Its owner works on them too,
// and never waits for a helper to turn up. The zero Team is ready to Open.
type Team struct {
	task     func(worker, i int)
	helpers  []helper
	finished chan struct{}
	running  sync.WaitGroup
	nudge    func() // ends at once
	failure  failure

	aloneUntil time.Duration // since origin

	_         [64]byte      // keeps the polled words on a cache line of their own
	unclaimed atomic.Uint64 // the first task, and in the upper half one past the last
	pending   atomic.Int32
	closed    atomic.Bool
	_         [64]byte
}

type helper struct {
	alive atomic.Bool
	run   func() // bound once, so that starting it allocates nothing
}

// Open readies the team and returns how many workers it may have, numbered from 0.
func (t *Team) Open() (workers int) {
	working.Add(1)
	t.closed.Store(false)
	workers = runtime.GOMAXPROCS(0)
	if len(t.helpers) != workers-1 {
		t.helpers = make([]helper, workers-1)
		t.finished = make(chan struct{}, 1)
		t.nudge = t.running.Done
		for i := range t.helpers {
			t.helpers[i].run = func() { t.help(i) }
		}
	}
	return workers
}

// Close returns once the helpers have ended.
func (t *Team) Close() {
	t.closed.Store(true)
	t.running.Wait()
	working.Add(-1)
}

// Do runs tasks 0 to n−1 and returns when all are done.
func (t *Team) Do(n int, task func(worker, i int)) {
	if n == 1 || len(t.helpers) == 0 || time.Since(origin) < t.aloneUntil {
		for i := range n {
			task(0, i)
		}
		return
	}
	start := time.Since(origin)
	defer t.join(start) // also if one of the owner's tasks calls Goexit
	t.task = task
	t.pending.Store(int32(n))
	t.unclaimed.Store(uint64(n) << 32)
	t.recruit(n - 1)
	for t.work(0) {
	}
}

// join ends the job that began at start.
func (t *Team) join(start time.Duration) {
	if t.pending.Load() > 0 {
		t.await(time.Since(origin) - start)
	}
	t.failure.raise()
}

// await waits for the helpers' last tasks. If that takes far longer than the
// owner's own share, a helper lost its core to another program, and for a while
// the owner does better alone.
func (t *Team) await(ownShare time.Duration) {
	start := time.Since(origin)
	if !poll(func() bool { return t.pending.Load() == 0 }) {
		for t.pending.Load() > 0 {
			<-t.finished
		}
	}
	if now := time.Since(origin); now-start > 4*ownShare+5*patience {
		t.aloneUntil = now + 3*(now-start)
	}
}

func (t *Team) crowded() bool { return int(working.Load()) > len(t.helpers)+1 }

func (t *Team) recruit(wanted int) {
	for i := range min(wanted, len(t.helpers)) {
		h := &t.helpers[i]
		if !h.alive.Load() && int(working.Load()) <= len(t.helpers) {
			working.Add(1)
			h.alive.Store(true)
			t.running.Add(1)
			go h.run()
			// Go holds back a core's newest goroutine from idle cores, for some 80 µs.
			t.running.Add(1)
			go t.nudge()
		}
	}
}

func (t *Team) help(i int) {
	defer t.running.Done()
	defer working.Add(-1)
	defer t.helpers[i].alive.Store(false)
	called := func() bool {
		span := t.unclaimed.Load()
		return uint32(span) < uint32(span>>32) || t.closed.Load()
	}
	for !t.crowded() && poll(called) && !t.closed.Load() {
		t.work(i + 1)
	}
}

// work runs one task, if any is left. Workers take from opposite ends, so that
// each tends to get the same tasks, and the same memory, job after job.
func (t *Team) work(worker int) bool {
	for {
		span := t.unclaimed.Load()
		i, end := uint32(span), uint32(span>>32)
		if i >= end {
			return false
		}
		rest := span + 1
		if worker%2 == 1 {
			i, rest = end-1, span-1<<32
		}
		if t.unclaimed.CompareAndSwap(span, rest) {
			t.run(worker, int(i))
			return true
		}
	}
}

func (t *Team) run(worker, i int) {
	returned := false
	defer func() {
		ended := int32(1)
		if !returned {
			t.failure.record(recover())
			dropped := t.unclaimed.Swap(0)
			ended += int32(dropped>>32) - int32(dropped)
		}
		t.finish(worker, ended)
	}()
	t.task(worker, i)
	returned = true
}

// finish counts tasks off, and wakes the owner after the last.
func (t *Team) finish(worker int, tasks int32) {
	if t.pending.Add(-tasks) == 0 && worker > 0 {
		select {
		case t.finished <- struct{}{}:
		default:
		}
	}
}

// poll reports whether ready came true before patience ran out.
func poll(ready func() bool) bool {
	var start time.Time
	for spins := 1; !ready(); spins++ {
		switch {
		case spins%(1<<14) != 0:
		case start.IsZero():
			start = time.Now()
		case time.Since(start) > patience:
			return false
		default:
			runtime.Gosched()
		}
	}
	return true
}
