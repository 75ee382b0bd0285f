package backprop

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/formula"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/onnx"
)

// ReadONNX reads a multilayer perceptron in float32 or float64, as PyTorch,
// scikit-learn's converter and [Network.WriteONNX] write one: dense layers, this
// package's activations, batch and layer normalisation, and scalers, which become
// [Rescale]. Several inputs, such as a DataFrame's columns, become one row in their order.
// The network can predict or go on training. Of a classifier it gives the probabilities.
//
// Any other graph is an error that names the operator. The limit is 256 MiB, and
// memory stays in proportion to the bytes read.
func ReadONNX(r io.Reader) (*Network, error) {
	if r == nil || check.NotNilPointer(r) != nil {
		return nil, importError(errors.New("the reader is nil"))
	}
	return importNetwork(r, nil)
}

// ReadONNXFile is [ReadONNX] for a model that may keep its weights in other
// files, as PyTorch's do by default. It opens none outside the model's directory.
func ReadONNXFile(path string) (*Network, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, importError(err)
	}
	defer file.Close()
	directory, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, importError(err)
	}
	defer directory.Close()
	return importNetwork(file, directory.FS())
}

func importError(err error) error { return fmt.Errorf("backprop: cannot read the ONNX model: %w", err) }

func importNetwork(r io.Reader, beside fs.FS) (*Network, error) {
	output, err := onnx.Read(r, beside)
	if err != nil {
		return nil, importError(err)
	}
	steps := formula.Steps(output)
	imported := importedNetwork{Inputs: steps[0].Width}
	for _, v := range steps[1:] {
		imported.add(v)
	}
	if !kernel.Finite(imported.Params) || !kernel.Finite(imported.State) {
		return nil, importError(errors.New("some of its weights are not finite"))
	}
	n, err := savedNetwork(imported).network()
	if err != nil {
		return nil, importError(errors.New(strings.ReplaceAll(err.Error(), "backprop: ", "")))
	}
	return n.Clone(), nil // whose weights are aligned for the kernels
}

// leastEpsilon stands for 0, which a layer would take for its default.
const leastEpsilon = math.SmallestNonzeroFloat64

// An importedNetwork gathers layers from a chain of operations.
type importedNetwork savedNetwork

func (n *importedNetwork) add(v *formula.Value) {
	switch op := v.Op.(type) {
	case formula.Dense:
		n.Layers = append(n.Layers, Dense{Units: v.Width, NoBias: op.Biases == nil})
		n.Params = append(append(n.Params, op.Weights...), op.Biases...)
	case formula.BatchNorm:
		n.Layers = append(n.Layers, BatchNorm{Epsilon: max(op.Epsilon, leastEpsilon)})
		n.Params = append(append(n.Params, op.Scales...), op.Shifts...)
		n.State = append(append(n.State, op.Means...), op.Variances...)
	case onnx.LayerNorm:
		n.Layers = append(n.Layers, LayerNorm{Epsilon: max(op.Epsilon, leastEpsilon)})
		n.Params = append(append(n.Params, op.Scales...), op.Shifts...)
	case formula.Arithmetic:
		if _, follows := v.Args[0].Op.(formula.Arithmetic); !follows {
			ones := slices.Repeat([]float64{1}, v.Width)
			n.Layers = append(n.Layers, Rescale{Center: make([]float64, v.Width), Scale: ones})
		}
		n.Layers[len(n.Layers)-1].(Rescale).absorb(op)
	case formula.Call: // which follows a layer
		switch last := &n.Layers[len(n.Layers)-1]; l := (*last).(type) {
		case Dense:
			l.Activation = activationOf(op)
			*last = l
		case BatchNorm:
			l.Activation = activationOf(op)
			*last = l
		case LayerNorm:
			l.Activation = activationOf(op)
			*last = l
		}
	}
}

// absorb changes r to do op as well, afterwards.
func (r Rescale) absorb(op formula.Arithmetic) {
	for j, v := range op.Operands {
		switch op.Operator {
		case formula.Add:
			r.Center[j] -= v * r.Scale[j]
		case formula.Sub:
			r.Center[j] += v * r.Scale[j]
		case formula.Mul:
			r.Scale[j] /= v
		case formula.Div:
			r.Scale[j] *= v
		}
	}
}
