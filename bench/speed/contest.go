package main

import (
	"fmt"
	"log"
)

// A contender this many times slower than the fastest is sampled only briefly.
const hopelessFactor = 4

// nearFactor says, by thread count, how close to the fastest a contender must
// come to be timed again. On virtual machines, two threads' times vary by up to 2×.
var nearFactor = map[int]float64{1: 1.3, 2: 2}

// A timing is one measurement, or the reason that there is none.
type timing struct {
	Seconds float64 `json:"seconds,omitempty"` // for one epoch, iteration or call
	Version string  `json:"version,omitempty"`
	Note    string  `json:"note,omitempty"`
	Skipped string  `json:"skipped,omitempty"` // why the peer cannot do the workload
	Error   string  `json:"error,omitempty"`
}

// A result is the best timing of one implementation at one thread count.
type result struct {
	Name    string `json:"name"`
	Threads int    `json:"threads"`
	timing
}

type contender struct {
	result
	measure func(hopeless float64) (timing, error) // nil for a stored result; hopeless is 0 or seconds
}

// A field is the contenders of one side: ours, or the peers at one precision.
// Those with one thread come first.
type field []*contender

// fastest returns the best result so far; its Seconds is 0 if there is none.
func (f field) fastest() result {
	var best result
	for _, c := range f {
		if c.Seconds > 0 && (best.Seconds == 0 || c.Seconds < best.Seconds) {
			best = c.result
		}
	}
	return best
}

// round times everyone who could still turn out to be the fastest.
func (f field) round(verbose bool) {
	for _, c := range f {
		best := f.fastest().Seconds
		if !f.inRunning(c, best) {
			continue
		}
		t, err := c.measure(hopelessFactor * best)
		if err != nil {
			t = timing{Error: err.Error()}
		}
		if verbose {
			log.Printf("  %s ×%d: %s %s%s%s", c.Name, c.Threads, duration(t.Seconds), t.Note, t.Skipped, t.Error)
		}
		if c.Seconds == 0 || t.Seconds < c.Seconds {
			c.timing = t
		}
	}
}

func (f field) inRunning(c *contender, best float64) bool {
	if c.measure == nil || c.Skipped != "" || c.Error != "" {
		return false
	}
	if c.Seconds > 0 {
		return c.Seconds <= nearFactor[c.Threads]*best
	}
	for _, alone := range f { // a second thread cannot rescue the hopeless
		if alone.Name == c.Name && (alone.Skipped != "" || alone.Seconds > hopelessFactor*best) {
			return false
		}
	}
	return true
}

// failures lists the contenders that crashed or gave a wrong answer.
func (f field) failures() []error {
	var errs []error
	for _, c := range f {
		if c.Error != "" {
			errs = append(errs, fmt.Errorf("%s ×%d: %s", c.Name, c.Threads, c.Error))
		}
	}
	return errs
}
