//go:build linux

// Memory reports the peak memory of a fit and of cross-validation, each in a process of its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

var (
	megabytes = flag.Int("mb", 80, "the size of the data, at 8 bytes a cell")
	columns   = flag.Int("columns", 40, "its columns, the target included")
	limit     = flag.Duration("limit", 0, "the TimeLimit of each fit")
	jobs      = flag.String("jobs", "fit,cv,matrix", "fit and cv are on a table; matrix is cv on matrices")
	child     = flag.Bool("child", false, "do the one job, and measure nothing")
)

func main() {
	flag.Parse()
	if *child {
		if err := run(context.Background(), *jobs); err != nil {
			log.Fatal(err)
		}
		return
	}
	for job := range strings.SplitSeq(*jobs, ",") {
		command := exec.Command(os.Args[0], append(os.Args[1:], "-child", "-jobs", job)...)
		command.Stderr = os.Stderr
		start := time.Now()
		if err := command.Run(); err != nil {
			log.Fatal(err)
		}
		peak := float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
		fmt.Printf("%-6s %d MB of data: peak %.0f MB, %.1f times the data, in %.0f s\n",
			job, *megabytes, peak, peak/float64(*megabytes), time.Since(start).Seconds())
	}
}

func run(ctx context.Context, job string) error {
	rows := *megabytes * 1e6 / 8 / *columns
	if job == "matrix" {
		_, err := onMatrices(rows).CrossValidate(ctx)
		return err
	}
	var all []backprop.Column
	eachColumn(rows, func(j int, values []float64) {
		all = append(all, backprop.FloatColumn(fmt.Sprint("c", j), values))
	})
	table, err := backprop.NewTable(all...)
	if err != nil {
		return err
	}
	targets, options := table.Names()[*columns-1:], backprop.FitOptions{TimeLimit: *limit}
	switch job {
	case "fit":
		_, err = backprop.FitRegressor(ctx, table, targets, options)
	case "cv":
		_, err = backprop.Experiment{Table: table, Targets: targets, Options: options}.CrossValidate(ctx)
	default:
		err = fmt.Errorf("there is no job %q", job)
	}
	return err
}

func onMatrices(rows int) backprop.Experiment {
	data, inputs := mat.NewDense(rows, *columns, nil), *columns-1
	eachColumn(rows, data.SetCol)
	return backprop.Experiment{
		X: data.Slice(0, rows, 0, inputs), Y: data.Slice(0, rows, inputs, *columns),
		Layers:      []backprop.Layer{backprop.Dense{Units: 32, Activation: backprop.ReLU{}}, backprop.Dense{Units: 1}},
		Training:    backprop.Training{Epochs: 1, BatchSize: 256},
		InputScaler: backprop.ZScoreScaler{},
	}
}

// eachColumn makes normal inputs, and last a target that depends on all. It reuses their memory.
func eachColumn(rows int, use func(j int, values []float64)) {
	rng := rand.New(rand.NewPCG(1, 2))
	values, target := make([]float64, rows), make([]float64, rows)
	for j := range *columns - 1 {
		for i := range values {
			values[i] = rng.NormFloat64()
			target[i] += math.Abs(values[i]) / float64(1+j)
		}
		use(j, values)
	}
	use(*columns-1, target)
}
