package main

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// randomWorkloads draws n workloads. Tasks, activations, optimizers and layouts
// are dealt like cards, so that a few dozen workloads cover them all.
func randomWorkloads(n int, seed uint64) []workload {
	rng := rand.New(rand.NewPCG(seed, 0))
	task := deck(rng, "train", "train", "train", "lm", "small lm", "predict", "predict")
	act := deck(rng, "sigmoid", "tanh", "relu", "leaky", "selu", "silu")
	opt := deck(rng, "sgd", "momentum", "adam")
	batch := deck(rng, "one", "some", "some", "some", "all")
	rows := deck(rng, "one", "some", "some", "some")
	layout := deck(rng, "", "strided", "transposed")

	all := make([]workload, n)
	for i := range all {
		w := workload{name: fmt.Sprintf("r%02d", i+1), Task: task(), Act: act(), layout: layout()}
		size := ""
		switch w.Task {
		case "train":
			w.Opt, size = opt(), batch()
		case "predict":
			size = rows()
		case "small lm":
			w.Task, size = "lm", "small"
		}
		for w.drawSizes(rng, size); !w.affordable(); {
			w.drawSizes(rng, size)
		}
		if w.Rows == 1 {
			w.layout = "" // a slice has none
		}
		if w.Task == "train" {
			w.Rate = w.stableRate()
		}
		all[i] = w
	}
	return all
}

// deck returns a function that deals the cards, reshuffling when they run out.
func deck(rng *rand.Rand, cards ...string) func() string {
	dealt := -1
	return func() string {
		dealt = (dealt + 1) % len(cards)
		if dealt == 0 {
			rng.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
		}
		return cards[dealt]
	}
}

// drawSizes draws the shape, loss, rows and batch. size says whether a batch,
// or a call that predicts, has one row, some or all; or that a fit is small, as most in MATLAB are.
func (w *workload) drawSizes(rng *rand.Rand, size string) {
	// between is log-uniform. The inputs are shifted, or a tenth of the networks would have one.
	between := func(lo, hi float64) int { return int(lo * math.Pow((hi+1)/lo, rng.Float64())) }
	w.Shape = []int{between(4, 1003) - 3}
	for range 1 + rng.IntN(4) {
		w.Shape = append(w.Shape, between(3, 300)|1)
	}
	w.Shape = append(w.Shape, between(2, 31)-1)
	w.Loss = "mse"
	if w.Task != "lm" && w.outputs() > 1 && rng.IntN(2) == 0 {
		w.Loss = "ce"
	}
	w.Rows, w.Batch = between(20, 20_000), 0
	switch w.Task + " " + size {
	case "train one":
		w.Batch = 1
	case "train some":
		w.Batch = between(2, float64(min(w.Rows-1, 1024)))
	case "lm small":
		w.Shape = []int{between(1, 3), between(5, 30), 1}
		w.Rows = between(20, 2000)
	case "predict one":
		w.Rows = 1
	case "predict some":
		w.Rows = between(2, 100_000)
	}
}

// affordable keeps the slowest peer's epoch, iteration or call to tenths of a second.
func (w workload) affordable() bool {
	p := w.parameters()
	if w.Task == "lm" {
		residuals := w.Rows * w.outputs()
		order := min(p, residuals)
		return order <= 1500 && p*residuals <= 3e7 && p*residuals*order <= 1e10
	}
	batches := w.Rows / w.batchRows()
	return w.Rows*p <= 3e8 && batches <= 1000 && batches*p <= 2e7
}

// stableRate is a learning rate at which the workload does not diverge: the
// curvature that one batch sees grows with the layers' widths.
func (w workload) stableRate() float64 {
	curvature := float64(w.Shape[0]) / float64(w.batchRows())
	for _, units := range w.Shape[1 : len(w.Shape)-1] {
		curvature += float64(units)
	}
	switch w.Opt {
	case "adam":
		return 0.001
	case "momentum":
		return min(0.01, 0.05/curvature)
	}
	return min(0.01, 0.2/curvature)
}
