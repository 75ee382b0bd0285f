package backprop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/parallel"
)

// A recipeTask is an encoded table, and what the caller has said about fitting it.
type recipeTask struct {
	x, y                     *mat.Dense // y is z-scored targets, or one-hot with two or more classes
	weights                  []float64  // nil, or one for each row, all positive
	validationX, validationY *mat.Dense // the caller's, or nil
	classify                 bool
	numeric                  int       // the first so many columns of x are scaled numbers; the rest are 0 or 1
	layers                   []Layer   // the caller's hidden layers, or nil
	training                 *Training // the caller's settings, or nil
	size                     int       // networks in the ensemble; 0: the recipe's choice
	seed                     uint64
	timeLimit                time.Duration
	progress                 func(done float64) // from 0 to 1; never called concurrently
}

// A recipeResult is the fitted networks, and the evidence of how good they are.
type recipeResult struct {
	ensemble Ensemble // each network gives all of y's columns

	// heldOut has predictions for the heldOutRows of x, from networks that did not
	// train on them. If the caller gave validation rows it is for those, and heldOutRows is nil.
	heldOutRows []int
	heldOut     *mat.Dense

	description string
}

// fitRecipe trains an ensemble whose networks each stop on their own part of the rows.
func fitRecipe(ctx context.Context, task recipeTask) (recipeResult, error) {
	rows, inputs := task.x.Dims()
	_, outputs := task.y.Dims()
	splitter := Splitter{Seed: task.seed}
	head := Dense{Units: outputs}
	if task.classify {
		head.Activation = Softmax{}
		for i := range rows {
			splitter.Strata = append(splitter.Strata, strconv.Itoa(floats.MaxIdx(task.y.RawRowView(i))))
		}
	}
	folds, err := splitter.Folds(rows, min(5, rows))
	if err != nil {
		return recipeResult{}, err
	}
	hidden := task.layers
	if hidden == nil {
		hidden = []Layer{Dense{Units: 32, Activation: SiLU{}}, Dense{Units: 32, Activation: SiLU{}}}
	}
	size, deadline := cmp.Or(task.size, 5), time.Now().Add(task.timeLimit)
	result := recipeResult{ensemble: Ensemble{make([]*Network, size), slices.Repeat([]float64{1 / float64(size)}, size)}}
	var lock sync.Mutex
	done := 0
	err = parallel.For(size, func(i int) error {
		net, err := New(inputs, append(slices.Clone(hidden), head)...)
		if err != nil {
			return err
		}
		t := Training{Optimizer: Adam{Rate: 0.01}, BatchSize: 64, Epochs: 100, Validation: Validation{Patience: 20}}
		if task.training != nil {
			t = *task.training
		}
		t.Seed = task.seed + uint64(i)
		net.Init(t.Seed)
		if task.timeLimit > 0 {
			t.TimeLimit = max(time.Until(deadline), 1)
		}
		t.Weights = slices.Clone(task.weights)
		if task.validationX != nil {
			t.Validation.X, t.Validation.Y = task.validationX, task.validationY
		} else {
			if t.Weights == nil {
				t.Weights = slices.Repeat([]float64{1}, rows)
			}
			test := folds[i%len(folds)].Test()
			for _, row := range test {
				t.Weights[row] = 0
			}
			t.Validation.X, _ = TakeRows(task.x, test)
			t.Validation.Y, _ = TakeRows(task.y, test)
		}
		result.ensemble.Networks[i] = net
		_, err = net.Train(ctx, task.x, task.y, t)
		lock.Lock()
		defer lock.Unlock()
		if done++; task.progress != nil {
			task.progress(float64(done) / float64(size))
		}
		return err
	})
	if err != nil {
		return recipeResult{}, err
	}
	result.description = fmt.Sprintf("%d networks", size)
	if task.validationX != nil {
		result.heldOut, err = result.ensemble.Predict(task.validationX)
		return result, err
	}
	var predictions []float64
	for i, fold := range folds[:min(size, len(folds))] {
		x, _ := TakeRows(task.x, fold.Test())
		out, err := result.ensemble.Networks[i].Predict(x)
		if err != nil {
			return recipeResult{}, err
		}
		result.heldOutRows, predictions = append(result.heldOutRows, fold.Test()...), append(predictions, out.RawMatrix().Data...)
	}
	result.heldOut = mat.NewDense(len(result.heldOutRows), outputs, predictions)
	return result, nil
}
