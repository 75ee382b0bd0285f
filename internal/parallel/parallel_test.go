package parallel

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backprop/backprop/internal/testutil"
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
				runs[i]++
				if job%100 == 19 {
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
		team.Close()
		if working.Load() != 0 {
			t.Errorf("%d goroutines still count as working", working.Load())
		}
	}
}

var errBroken = errors.New("broken")

func brokenUserCode() { panic(errBroken) }

func TestPanicsAndGoexitReachTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	const tasks = 12
	inTeam := func(task func(i int)) {
		var team Team
		team.Open()
		defer team.Close()
		team.Do(tasks, func(_, i int) { task(i) })
	}
	inFor := func(n int, task func(i int)) {
		_ = For(n, func(i int) error { task(i); return nil })
	}
	pools := map[string]func(task func(i int)){
		"Team":        inTeam,
		"For":         func(task func(int)) { inFor(tasks, task) },
		"Team in For": func(task func(int)) { inFor(2, func(int) { inTeam(task) }) },
	}
	for name, pool := range pools {
		for _, exits := range []bool{false, true} {
			for failing := -1; failing < tasks; failing++ { // −1: all of them
				var underWay atomic.Int32
				returned, recovered := testutil.OutcomeOf(func() {
					pool(func(i int) {
						underWay.Add(1)
						defer underWay.Add(-1)
						time.Sleep(patience)
						switch {
						case failing >= 0 && i != failing:
						case exits:
							runtime.Goexit()
						default:
							brokenUserCode()
						}
					})
				})
				err, _ := recovered.(error)
				passedOn := errors.Is(err, errBroken) && strings.Count(err.Error(), "brokenUserCode") == 1
				if exits {
					passedOn = recovered == nil
				}
				if returned || !passedOn || underWay.Load() != 0 || working.Load() != 0 {
					t.Fatalf("%s, task %d, Goexit %v: returned %v with %d tasks under way; recovered %v",
						name, failing, exits, returned, underWay.Load(), recovered)
				}
			}
		}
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
