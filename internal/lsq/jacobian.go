// Package lsq solves the damped least-squares systems of Levenberg-Marquardt
// for layered networks, without ever forming the Jacobian J.
//
// The derivative of a residual by a layer's weight (i, u) is the product of
// the layer's input i and the residual's slope at its unit u. JᵀJ and JJᵀ are
// built from these two small factors.
package lsq

import (
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// A Layer has Inputs × Units weights, row-major. A bias counts as an input that is 1.
// Any other kind of layer fits as one such input and a unit for each weight.
type Layer struct{ Inputs, Units int }

// A Problem is the size of a Jacobian: Rows × Outputs residuals by all the layers' weights.
type Problem struct {
	Layers        []Layer
	Rows, Outputs int
	Trace         bool // Determined will be called
}

func (p Problem) weights() (n int) {
	for _, l := range p.Layers {
		n += l.Inputs * l.Units
	}
	return n
}

// factorSize is the count of numbers in the Factors of one row.
func (p Problem) factorSize() int {
	n := p.Outputs
	for _, l := range p.Layers {
		n += l.Inputs + p.Outputs*l.Units
	}
	return n
}

// Factors is a window on the Jacobian's factors, with a column for each row of data.
type Factors struct {
	inputs, slopes []kernel.Matrix // by layer; slopes has the outputs side by side
	residuals      kernel.Matrix
	from, rows     int

	HasFirstInputs bool // the first layer's are still there from the last Build
}

func newFactors(p Problem, rows int) Factors {
	f := Factors{rows: rows, residuals: kernel.Shaped(make([]float64, p.Outputs*rows), p.Outputs, rows)}
	for _, l := range p.Layers {
		inputs := kernel.NewMatrix(l.Inputs, rows)
		for i := range rows {
			inputs.Row(l.Inputs - 1)[i] = 1
		}
		f.inputs, f.slopes = append(f.inputs, inputs), append(f.slopes, kernel.NewMatrix(l.Units, p.Outputs*rows))
	}
	return f
}

func (f *Factors) window(from, to int) Factors {
	return Factors{f.inputs, f.slopes, f.residuals, from, to - from, f.HasFirstInputs}
}

// Layers returns the number of layers.
func (f *Factors) Layers() int { return len(f.inputs) }

// Inputs has a row for each input of the layer. The last starts as ones.
func (f *Factors) Inputs(layer int) kernel.Matrix {
	return f.inputs[layer].View(0, f.from, f.inputs[layer].Rows, f.rows)
}

// Slopes has a row for each unit of the layer: the derivatives of one output's residuals.
func (f *Factors) Slopes(layer, output int) kernel.Matrix {
	return f.slopes[layer].View(0, output*f.residuals.Cols+f.from, f.slopes[layer].Rows, f.rows)
}

// Residuals has a row for each output.
func (f *Factors) Residuals() kernel.Matrix {
	return f.residuals.View(0, f.from, f.residuals.Rows, f.rows)
}

// BlockRows is the most rows that a Source is asked for at once.
const BlockRows = 128

// A Source fills f for the rows from..to-1, or returns false to abandon the work.
// Calls with different workers may overlap.
type Source func(worker, from, to int, f Factors) bool

// A System finds Levenberg-Marquardt steps.
type System interface {
	// Build takes in the Jacobian at the weights w, and reports whether source saw it through.
	// The gradient is Jᵀr, for residuals r. Both slices must stay as they are until the next Build.
	// With sameRows, the first layer's inputs are those of the last Build, which was seen through.
	Build(source Source, w, gradient []float64, sameRows bool) bool
	// Solve sets d so that (JᵀJ + (decay + damping)·I)·d = −(Jᵀr + decay·w).
	// It reports false if rounding has left the matrix without a factorisation.
	Solve(d []float64, decay, damping float64) bool
	// Determined is Σ λ/(λ + decay) over the eigenvalues of JᵀJ: the number of weights that the data fixes.
	Determined(decay float64) (float64, bool)
}

// A Form is a way to solve a Problem, and what it takes.
type Form struct {
	Bytes float64
	cost  float64 // multiplications for one step
	New   func(team *parallel.Team, workers int) System
}

// Forms returns the ways to solve p, the fastest first.
func Forms(p Problem) []Form {
	if p.Rows >= p.weights()/p.Outputs+1 { // more residuals than weights: JJᵀ is singular
		return []Form{primalForm(p)}
	}
	primal, dual := primalForm(p), dualForm(p)
	if primal.cost < dual.cost {
		return []Form{primal, dual}
	}
	return []Form{dual, primal}
}
