package backprop_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// These benchmarks are for profiling; bench/speed makes the comparison with other tools.

type benchCase struct {
	name      string
	widths    []int
	hidden    backprop.Activation
	classify  bool
	rows      int
	batch     int
	optimizer backprop.Optimizer
	between   []backprop.Layer // after each hidden layer
}

func (c benchCase) build(b *testing.B) (net *backprop.Network, x, y *mat.Dense) {
	var layers []backprop.Layer
	for _, units := range c.widths[1 : len(c.widths)-1] {
		layers = append(append(layers, backprop.Dense{Units: units, Activation: c.hidden}), c.between...)
	}
	last := backprop.Dense{Units: c.widths[len(c.widths)-1]}
	if c.classify {
		last.Activation = backprop.Softmax{}
	}
	net, err := backprop.New(c.widths[0], append(layers, last)...)
	if err != nil {
		b.Fatal(err)
	}
	r := rand.New(rand.NewPCG(1, 1))
	x = mat.NewDense(c.rows, c.widths[0], nil)
	x.Apply(func(int, int, float64) float64 { return r.NormFloat64() }, x)
	if y, err = net.Predict(x); err != nil {
		b.Fatal(err)
	}
	for i := 0; c.classify && i < c.rows; i++ {
		class := floats.MaxIdx(y.RawRowView(i))
		clear(y.RawRowView(i))
		y.Set(i, class, 1)
	}
	net.Init(1)
	return net, x, y
}

// ownReLU is what a user's activation costs.
type ownReLU struct{}

func (ownReLU) Forward(y, z *mat.Dense) {
	out := y.RawMatrix().Data
	for i, v := range z.RawMatrix().Data {
		out[i] = max(v, 0)
	}
}

func (ownReLU) Backward(grad, z, _ *mat.Dense) {
	slopes := grad.RawMatrix().Data
	for i, v := range z.RawMatrix().Data {
		slopes[i] *= 0.5 + math.Copysign(0.5, v)
	}
}

func BenchmarkTrain(b *testing.B) {
	lm, adam := backprop.LevenbergMarquardt{Mu: 1e9}, backprop.Adam{}
	sigmoid, tanh, relu := backprop.Sigmoid{}, backprop.Tanh{}, backprop.ReLU{}
	for _, c := range []benchCase{
		{"iris", []int{4, 8, 3}, sigmoid, true, 150, 0, backprop.SGD{}, nil},
		{"online", []int{2, 12, 6, 1}, sigmoid, false, 20, 1, backprop.Momentum{Factor: 0.9}, nil},
		{"tabular", []int{16, 64, 64, 1}, relu, false, 20000, 32, adam, nil},
		{"own", []int{16, 64, 64, 1}, ownReLU{}, false, 20000, 32, adam, nil},
		{"dropout", []int{16, 64, 64, 1}, relu, false, 20000, 32, adam,
			[]backprop.Layer{backprop.Dropout{Rate: 0.1}}},
		{"batchnorm", []int{16, 64, 64, 1}, nil, false, 20000, 32, adam,
			[]backprop.Layer{backprop.BatchNorm{Activation: relu}}},
		{"deep", []int{54, 128, 128, 128, 7}, tanh, true, 20000, 256, adam, nil},
		{"image", []int{784, 256, 128, 10}, relu, true, 20000, 128, adam, nil},
		{"lm-tiny", []int{4, 9, 2}, tanh, false, 12, 0, lm, nil},
		{"lm-fit", []int{8, 20, 1}, tanh, false, 4000, 0, lm, nil},
		{"lm-bayesian", []int{8, 20, 1}, tanh, false, 4000, 0,
			backprop.LevenbergMarquardt{Mu: 1e9, Bayesian: true}, nil},
		{"lm-multi", []int{16, 40, 4}, tanh, false, 10000, 0, lm, nil},
		{"lm-deep", []int{10, 30, 30, 1}, tanh, false, 5000, 0, lm, nil},
		{"lm-wide", []int{100, 50, 1}, tanh, false, 500, 0, lm, nil},
	} {
		b.Run(c.name, func(b *testing.B) {
			net, x, y := c.build(b)
			start := net.Params()
			training := backprop.Training{Optimizer: c.optimizer, BatchSize: c.batch, Epochs: 10}
			if _, isLM := c.optimizer.(backprop.LevenbergMarquardt); !isLM {
				training.Epochs = min(1000, max(3, 20_000_000/(c.rows*len(start))))
			}
			for b.Loop() {
				if err := net.SetParams(start); err != nil {
					b.Fatal(err)
				}
				if _, err := net.Train(b.Context(), x, y, training); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*training.Epochs), "µs/epoch")
		})
	}
}

func BenchmarkPredict(b *testing.B) {
	for _, c := range []benchCase{
		{name: "row-tiny", widths: []int{4, 8, 3}, hidden: backprop.Sigmoid{}, classify: true, rows: 1},
		{name: "row", widths: []int{16, 64, 64, 1}, hidden: backprop.ReLU{}, rows: 1},
		{name: "bulk", widths: []int{16, 64, 64, 1}, hidden: backprop.ReLU{}, rows: 100000},
		{name: "bulk-image", widths: []int{784, 256, 128, 10}, hidden: backprop.ReLU{}, classify: true, rows: 10000},
	} {
		b.Run(c.name, func(b *testing.B) {
			net, x, y := c.build(b)
			predict := func() error { return net.PredictTo(y, x) }
			if dst, row := y.RawRowView(0), x.RawRowView(0); c.rows == 1 {
				predict = func() error { return net.PredictRow(dst, row) }
			}
			for b.Loop() {
				if err := predict(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkRows shows how time and memory grow with the rows.
func BenchmarkRows(b *testing.B) {
	for _, c := range []benchCase{
		{name: "Adam", widths: []int{16, 64, 64, 1}, hidden: backprop.ReLU{}, batch: 32, optimizer: backprop.Adam{}},
		{name: "LBFGS", widths: []int{16, 64, 64, 1}, hidden: backprop.Tanh{}, optimizer: backprop.LBFGS{}},
		{name: "LM", widths: []int{8, 20, 1}, hidden: backprop.Tanh{},
			optimizer: backprop.LevenbergMarquardt{Mu: 1e9}},
		{name: "Bayesian", widths: []int{8, 20, 1}, hidden: backprop.Tanh{},
			optimizer: backprop.LevenbergMarquardt{Mu: 1e9, Bayesian: true}},
	} {
		for _, c.rows = range []int{2000, 20_000, 200_000} {
			b.Run(fmt.Sprint(c.name, "/", c.rows), func(b *testing.B) {
				net, x, y := c.build(b)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := net.Clone().Train(b.Context(), x, y,
						backprop.Training{Optimizer: c.optimizer, BatchSize: c.batch, Epochs: 5}); err != nil {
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
						if _, err := net.Clone().Train(b.Context(), x, y,
							backprop.Training{BatchSize: 256, Epochs: 3}); err != nil {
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
