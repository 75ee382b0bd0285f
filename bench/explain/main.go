//go:build unix

// Explain times Regressor.Explain, and writes into a folder what with_shap.py needs to do the same.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
)

const inputs, references, explained = 12, 64, 20 // few enough inputs to find the exact values too

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("name a folder to write into")
	}
	rng, data := rand.New(rand.NewPCG(1, 2)), mat.NewDense(4000, inputs+1, nil)
	for i := range 4000 {
		x := data.RawRowView(i)
		for j := range inputs {
			x[j] = rng.NormFloat64()
		}
		x[inputs] = 2*math.Tanh(x[0]+x[1]*x[2]) + max(x[3], x[4], x[5]) + math.Sin(x[6]+x[7]+x[8]) + x[9]*x[10]
	}
	var names []string
	for j := range inputs + 1 {
		names = append(names, fmt.Sprint("x", j))
	}
	table, hidden := must(backprop.TableFromMatrix(data, names)), backprop.Dense{Units: 64, Activation: backprop.ReLU{}}
	model := must(backprop.FitRegressor(context.Background(), table, names[inputs:],
		backprop.FitOptions{Layers: []backprop.Layer{hidden, hidden}, Networks: 1}))

	rows := rowset.All(references + explained)
	start := cpuSeconds()
	e := must(model.Explain(context.Background(), table.Rows(rows[references:]), table.Rows(rows[:references])))
	seconds := cpuSeconds() - start

	x := mat.DenseCopyOf(data.Slice(0, len(rows), 0, inputs)).RawMatrix().Data
	results := must(json.Marshal(map[string]any{"Rows": x, "Explanation": e, "Seconds": seconds}))
	must(0, os.WriteFile(filepath.Join(os.Args[1], "ours.json"), results, 0o666))
	file := must(os.Create(filepath.Join(os.Args[1], "model.onnx")))
	must(0, model.WriteONNX(file))
	must(0, file.Close())
}
