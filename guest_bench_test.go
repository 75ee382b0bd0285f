package backprop_test

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/backprop/backprop"
)

// BenchmarkRows shows how time and memory grow with the rows.
func BenchmarkRows(b *testing.B) {
	for _, c := range []benchCase{
		{name: "Adam", widths: []int{16, 64, 64, 1}, hidden: backprop.ReLU{}, batch: 32, optimizer: backprop.Adam{}},
		{name: "LBFGS", widths: []int{16, 64, 64, 1}, hidden: backprop.Tanh{}, optimizer: backprop.LBFGS{}},
		{name: "LM", widths: []int{8, 20, 1}, hidden: backprop.Tanh{}, optimizer: backprop.LevenbergMarquardt{Mu: 1e9}},
		{name: "Bayesian", widths: []int{8, 20, 1}, hidden: backprop.Tanh{}, optimizer: backprop.LevenbergMarquardt{Mu: 1e9, Bayesian: true}},
	} {
		for _, c.rows = range []int{2000, 20_000, 200_000} {
			b.Run(fmt.Sprint(c.name, "/", c.rows), func(b *testing.B) {
				net, x, y := c.build(b)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := net.Clone().Train(b.Context(), x, y, backprop.Training{Optimizer: c.optimizer, BatchSize: c.batch, Epochs: 5}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkTogether runs several trainings at once, each of which could use all
// the cores, and has the garbage collector stop the world meanwhile.
func BenchmarkTogether(b *testing.B) {
	c := benchCase{widths: []int{54, 128, 128, 128, 7}, hidden: backprop.Tanh{}, classify: true, rows: 20000}
	for _, trainings := range []int{1, 2, 16} {
		b.Run(fmt.Sprint(trainings), func(b *testing.B) {
			net, x, y := c.build(b)
			before := stoppingTimes()
			for b.Loop() {
				var running sync.WaitGroup
				for range trainings {
					running.Go(func() {
						if _, err := net.Clone().Train(b.Context(), x, y, backprop.Training{BatchSize: 256, Epochs: 3}); err != nil {
							b.Error(err)
						}
					})
				}
				time.Sleep(10 * time.Millisecond)
				runtime.GC()
				running.Wait()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(3*trainings*b.N), "ms/epoch")
			after, longest := stoppingTimes(), 0.0
			for i, count := range after.Counts {
				if count > before.Counts[i] {
					longest = after.Buckets[i+1]
				}
			}
			b.ReportMetric(longest*1e6, "µs-to-stop")
		})
	}
}

func stoppingTimes() *metrics.Float64Histogram {
	sample := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
	metrics.Read(sample)
	return sample[0].Value.Float64Histogram()
}
