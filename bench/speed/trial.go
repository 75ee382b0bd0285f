package main

import (
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A trial is a contender written in Go, ready to be timed as ../peers/trial.py times the others.
type trial struct {
	step    func() (int, error)        // does some epochs, iterations or calls; returns how many
	outputs func() (*mat.Dense, error) // the network's current outputs on all rows
}

// sample returns the seconds per unit of work, over at least 10 ms.
func (t trial) sample() (float64, error) {
	for units, start := 0, time.Now(); ; {
		n, err := t.step()
		if err != nil {
			return 0, err
		}
		units += n
		if elapsed := time.Since(start).Seconds(); elapsed >= 0.01 {
			return elapsed / float64(units), nil
		}
	}
}

// median warms up, then samples for about the given seconds: at least three
// times, unless that takes thrice as long.
func (t trial) median(seconds float64) (float64, error) {
	if _, err := t.step(); err != nil {
		return 0, err
	}
	var taken []float64
	for start := time.Now(); ; {
		s, err := t.sample()
		if err != nil {
			return 0, err
		}
		taken = append(taken, s)
		if elapsed := time.Since(start).Seconds(); elapsed >= 3*seconds || elapsed >= seconds && len(taken) >= 3 {
			slices.Sort(taken)
			return stat.Mean(taken[(len(taken)-1)/2:len(taken)/2+1], nil), nil
		}
	}
}

// goContenders enters the trials that prepare makes, once for each thread count.
func goContenders(
	name string, p *problem, precision int, prepare func(*problem, int) (trial, error),
	threads []int, seconds float64,
) field {
	var f field
	for _, n := range threads {
		f = append(f, &contender{result: result{Name: name, Threads: n}, measure: func(float64) (timing, error) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(n))
			t, err := prepare(p, precision)
			if err != nil {
				return timing{}, err
			}
			runtime.GC() // of the benchmark's own garbage
			median, err := t.median(seconds)
			if err != nil {
				return timing{}, err
			}
			out, err := t.outputs()
			if err != nil {
				return timing{}, err
			}
			return timing{Seconds: median}, p.check(out.RawMatrix().Data, precision)
		}})
	}
	return f
}

// repeated makes a trial of a call that writes to out.
func repeated(p *problem, out *mat.Dense, call func() error) trial {
	repeats := p.repeats()
	return trial{
		step: func() (int, error) {
			for range repeats {
				if err := call(); err != nil {
					return 0, err
				}
			}
			return repeats, nil
		},
		outputs: func() (*mat.Dense, error) { return out, nil },
	}
}

// gonumTrial is gonum's own Dgemm, the yardstick of the portable kernels.
func gonumTrial(p *problem, _ int) (trial, error) {
	weights := mat.NewDense(p.Shape[0], p.Shape[1], p.params[:p.Shape[0]*p.Shape[1]])
	out := mat.NewDense(p.Rows, p.outputs(), nil)
	return repeated(p, out, func() error { out.Mul(p.x, weights); return nil }), nil
}
