package parallel

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestTeamRunsEachTaskOnceAndOneAtATimePerWorker(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var team Team
	for _, procs := range []int{1, 2, 5} {
		runtime.GOMAXPROCS(procs)
		inUse := make([]atomic.Bool, team.Open())
		for job := range 300 {
			runs := make([]int, job%20)
			team.Do(len(runs), func(worker, i int) {
				if inUse[worker].Swap(true) {
					t.Errorf("worker %d runs two tasks", worker)
				}
				if runs[i]++; job%100 == 19 {
					time.Sleep(2 * patience)
				}
				inUse[worker].Store(false)
			})
			for i, n := range runs {
				if n != 1 {
					t.Fatalf("task %d of %d ran %d times", i, len(runs), n)
				}
			}
		}
		if team.Close(); working.Load() != 0 {
			t.Errorf("%d goroutines still count as working", working.Load())
		}
	}
}

func TestPanicsReachTheCaller(t *testing.T) {
	fail := func(i int) {
		if time.Sleep(patience); i == 7 {
			panic("seven")
		}
	}
	for name, call := range map[string]func(){
		"Team": func() {
			var team Team
			team.Open()
			defer team.Close()
			team.Do(8, func(_, i int) { fail(i) })
		},
		"For": func() { _ = For(8, func(i int) error { fail(i); return nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if p := recover(); p != "seven" {
					t.Errorf("recovered %v", p)
				}
			}()
			call()
		})
	}
}

func TestForReturnsTheLowestError(t *testing.T) {
	err := For(1000, func(i int) error {
		if i == 3 {
			time.Sleep(time.Millisecond)
		}
		if i >= 3 {
			return fmt.Errorf("task %d", i)
		}
		return nil
	})
	if fmt.Sprint(err) != "task 3" {
		t.Errorf("got %v", err)
	}
}
