package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For runs long tasks 0 to n−1, such as whole trainings, one on each core.
// After an error it starts no more, and it returns that of the lowest task.
// Teams inside the last tasks take up the cores that fall idle.
func For(n int, task func(i int) error) error { return ForAtMost(n, n, task) }

// ForAtMost is For with no more than so many tasks under way at once.
func ForAtMost(atOnce, n int, task func(i int) error) error {
	var (
		next      atomic.Int64
		running   sync.WaitGroup
		failure   failure
		mu        sync.Mutex // guards lowest and lowestErr
		lowest    = n
		lowestErr error
	)
	work := func() {
		returned := false
		defer func() {
			if !returned {
				next.Store(int64(n))
				failure.record(recover())
			}
		}()
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			if err := task(i); err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < lowest {
					lowest, lowestErr = i, err
				}
				mu.Unlock()
			}
		}
		returned = true
	}
	for range min(atOnce, n, runtime.GOMAXPROCS(0)) - 1 {
		running.Go(work)
	}
	defer failure.raise()
	defer running.Wait() // in case one of the caller's own tasks calls Goexit
	work()
	running.Wait()
	return lowestErr
}

// Part returns the bounds of the i-th of n nearly equal parts of size things.
func Part(i, n, size int) (from, to int) {
	return int(int64(size) * int64(i) / int64(n)), int(int64(size) * int64(i+1) / int64(n))
}

// Parts says into how many tasks to cut a job of so many multiplications: a
// power of two, which suits most core counts, and at most limit. It ignores
// the machine, so that sums over the parts come out the same everywhere.
func Parts(multiplications float64, limit int) int {
	const worthwhile = 5e5 // per task: about 8 µs, against 1 µs to hand it over
	n := 1
	for 2*n <= limit && multiplications >= worthwhile*float64(2*n) {
		n *= 2
	}
	return n
}
