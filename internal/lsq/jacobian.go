// Package lsq solves the damped least-squares systems of Levenberg-Marquardt
// for layered networks, without ever holding the whole Jacobian J.
//
// The derivative of a residual by a layer's weight (i, u) is the product of
// the layer's input i and the residual's slope at its unit u. JᵀJ and JJᵀ are
// built from these two small factors.
package lsq

import "github.com/backprop/backprop/internal/kernel"

// A Layer has Inputs × Units weights, row-major. A bias counts as an input that is 1.
// Any other kind of layer fits as one such input and a unit for each weight.
type Layer struct {
	Inputs, Units int
	Bias          bool // the last input is that 1, and a Source leaves it alone
}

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
		for i := 0; l.Bias && i < rows; i++ {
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

// Inputs has a row for each input of the layer.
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
const BlockRows = 256

// A Source fills f for the rows from..to-1, or returns false to abandon the work.
// Calls with different workers may overlap.
type Source func(worker, from, to int, f *Factors) bool
