package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
)

// A workload is one job that every contender is timed on. The exported fields
// are what the peers are told: see ../peers/case.py.
type workload struct {
	Task  string  `json:"task"`  // train (an epoch), lm (an iteration), predict or gemm (a call)
	Shape []int   `json:"shape"` // the widths, from inputs to outputs
	Act   string  `json:"act"`   // of the hidden layers
	Loss  string  `json:"loss"`  // mse after a linear output, ce after softmax
	Rows  int     `json:"rows"`
	Batch int     `json:"batch"` // 0: all rows
	Opt   string  `json:"opt"`
	Rate  float64 `json:"rate"`

	name   string
	layout string // of our matrices: "", strided or transposed. The peers' are always contiguous
}

//go:embed workloads.tsv
var workloadsTSV string

// standardWorkloads returns the rows of workloads.tsv.
func standardWorkloads() ([]workload, error) {
	var all []workload
	_, rows, _ := strings.Cut(workloadsTSV, "\n")
	for line := range strings.Lines(rows) {
		var w workload
		var shape string
		_, err := fmt.Sscan(line, &w.name, &w.Task, &shape, &w.Act, &w.Loss, &w.Rows, &w.Batch, &w.Opt, &w.Rate)
		if err == nil {
			err = json.Unmarshal([]byte("["+shape+"]"), &w.Shape)
		}
		if err != nil {
			return nil, fmt.Errorf("workloads.tsv: %q: %w", line, err)
		}
		all = append(all, w)
	}
	return all, nil
}

// productWorkloads returns bare matrix products: to us, a network of one linear layer.
func productWorkloads() []workload {
	var all []workload
	for _, size := range [][3]int{{1024, 1024, 1024}, {128, 256, 784}, {32, 64, 64}} {
		m, n, k := size[0], size[1], size[2]
		all = append(all, workload{name: fmt.Sprintf("%dx%dx%d", m, n, k), Task: "gemm", Shape: []int{k, n},
			Loss: "mse", Rows: m})
	}
	return all
}

// String describes all that the peers are told but the rate.
func (w workload) String() string {
	s := fmt.Sprint(w.Task, " ", strings.ReplaceAll(strings.Trim(fmt.Sprint(w.Shape), "[]"), " ", "-"))
	if w.Task != "gemm" {
		s += " " + w.Act + " " + w.Loss
	}
	s += fmt.Sprint(", rows ", w.Rows)
	if w.Task == "train" {
		s += fmt.Sprint(", batch ", w.batchRows(), ", ", w.Opt)
	}
	return s
}

func (w workload) learns() bool { return w.Task == "train" || w.Task == "lm" }
func (w workload) outputs() int { return w.Shape[len(w.Shape)-1] }

func (w workload) batchRows() int {
	if w.Batch == 0 {
		return w.Rows
	}
	return w.Batch
}

func (w workload) parameters() int {
	total := 0
	for l, n := range w.Shape[1:] {
		total += (w.Shape[l] + 1) * n
	}
	return total
}

// repeats is how many passes to put in one call so that the call's own cost
// vanishes, by the peers' rule.
func (w workload) repeats() int {
	return max(1, min(1000, 20_000_000/(w.Rows*w.parameters())))
}

// flops counts two operations for each multiplication that the matrix products
// of one epoch, iteration or call need.
func (w workload) flops() float64 {
	forward := 0
	for l, n := range w.Shape[1:] {
		forward += w.Rows * w.Shape[l] * n
	}
	// The first layer passes no gradient back.
	both := 3*forward - w.Rows*w.Shape[0]*w.Shape[1]
	switch w.Task {
	case "train":
		return 2 * float64(both)
	case "lm":
		return 2 * float64(both+w.lmProducts())
	}
	return 2 * float64(forward)
}

// lmProducts counts the multiplications that build and factorise the smaller
// of JᵀJ and JJᵀ from each layer's inputs and sensitivities, with no Jacobian.
func (w workload) lmProducts() int {
	pairs := func(n int) int { return n * (n + 1) / 2 }
	residuals, primal, dual := w.Rows*w.outputs(), 0, 0
	for l, units := range w.Shape[1:] {
		inputs := w.Shape[l] + 1
		dual += pairs(w.Rows)*inputs + pairs(residuals)*units
		primal += w.Rows * pairs(inputs) * pairs(units)
		for m := range l {
			primal += w.Rows * inputs * units * (w.Shape[m] + 1) * w.Shape[m+1]
		}
	}
	cholesky := func(n int) int { return n * n * n / 6 }
	if residuals < w.parameters() {
		return dual + cholesky(residuals)
	}
	return primal + cholesky(w.parameters())
}
