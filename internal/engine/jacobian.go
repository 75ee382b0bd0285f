package engine

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
)

// A Jacobian puts any loss in the form of least squares. If a row's loss has
// the curvature RᵀR and the gradient Rᵀr at the outputs, then r are its
// residuals, and back-propagating a row of R gives a row of their Jacobian.
//
// It serves one goroutine.
type Jacobian struct {
	stack                *Stack[float64]
	roots, probabilities []float64 // for each row and output, as rows
	perRow               []float64 // a layer's gradient for each row
}

// NewJacobian takes over a Stack. Each layer with weights must be Dense, or allow
// Backward on single rows of the block that Forward was given. No Dense may be Frozen.
func NewJacobian(s *Stack[float64]) *Jacobian { return &Jacobian{stack: s} }

// Fill sets f from rows from..to-1 of the batch: one pass forward, and one backward for each output.
func (j *Jacobian) Fill(f *lsq.Factors, w []float64, b *Batch, from, to int) {
	s := j.stack
	s.prepare(to-from, w, nil, training|backward|forJacobian)
	Load(&s.loader, &s.input, &s.target, b, from)
	s.replay(0, s.passForward)

	j.roots = resized(j.roots, len(s.target.Data))
	j.probabilities = resized(j.probabilities, len(s.target.Data))
	if _, simple := s.loss.(SquaredError[float64]); simple {
		j.errors(f.Residuals(), b, from)
	} else {
		j.curvatures()
		j.residuals(f.Residuals(), b, from)
	}
	for k := range b.Y.Cols {
		j.seed(k)
		j.slopes(f, k)
	}
}

// steps returns how far apart the rows of data and the outputs lie in the loss's matrices.
func (j *Jacobian) steps() (row, output int) {
	c := &j.stack.comparison
	if c.lines == kernel.Columns {
		return 1, c.Out.Stride
	}
	return c.Out.Stride, 1
}

// errors sets the residuals and the roots for the squared error, whose curvature is constant.
func (j *Jacobian) errors(residuals kernel.Matrix, b *Batch, from int) {
	out, targets := j.stack.output.Data, j.stack.target.Data
	rowStep, outputStep := j.steps()
	outputs, root := residuals.Rows, 0.0
	if outputs == 1 && b.Weights == nil { // the usual case, in vectors
		root = math.Sqrt(2 / b.Total)
		for i := range j.roots {
			j.roots[i] = root
		}
		r := residuals.Row(0)
		kernel.Combine(r, 1, out, -1, targets)
		kernel.Scale(r, root, r)
		return
	}
	for i := range residuals.Cols {
		if i == 0 || b.Weights != nil {
			root = math.Sqrt(2 * b.Share(from+i) / float64(outputs))
		}
		for k := range outputs {
			j.roots[i*outputs+k] = root
			residuals.Data[k*residuals.Stride+i] = root * (out[i*rowStep+k*outputStep] - targets[i*outputs+k])
		}
	}
}

// curvatures leaves the loss's gradient at the outputs, and in j.roots its curvature for each.
func (j *Jacobian) curvatures() {
	const least = 1e-12 // keeps the residuals finite
	s := j.stack
	if !isOwn(s.loss) {
		j.secants()
	}
	s.compare(nil)
	rowStep, outputStep := j.steps()
	outputs := s.target.Cols
	for i := range s.target.Rows {
		for k, target := range s.target.Row(i) {
			at, slope := i*outputs+k, s.comparison.Grad.Data[i*rowStep+k*outputStep]
			switch loss := s.loss.(type) {
			case SoftmaxLoss[float64]:
				j.probabilities[at] = slope + target
				j.roots[at] = max(slope+target, least)
			case SigmoidLoss[float64]:
				p := slope*float64(outputs)/loss.Steepness + target
				j.roots[at] = loss.Steepness * loss.Steepness / float64(outputs) * max(p*(1-p), least)
			default:
				if !(j.roots[at] > least && j.roots[at] <= math.MaxFloat64) {
					j.roots[at] = least
				}
			}
		}
	}
}

// secants takes the curvature of the parabola that has the loss's slope at the
// output and its lowest point at the target. Outputs too near it are moved off.
func (j *Jacobian) secants() {
	s, saved := j.stack, j.probabilities
	out, grad := s.output.Data, s.comparison.Grad.Data
	copy(saved, out)
	for i, t := range s.target.Data {
		near := 1e-9 * max(1, math.Abs(t))
		if math.Abs(out[i]-t) < near {
			out[i] = t + math.Copysign(near, out[i]-t)
		}
	}
	s.compare(nil)
	for i, t := range s.target.Data {
		j.roots[i] = math.Abs(grad[i] / (out[i] - t))
	}
	copy(out, saved)
}

// residuals sets them from the gradient, and turns the curvatures into their weighted roots.
func (j *Jacobian) residuals(residuals kernel.Matrix, b *Batch, from int) {
	grad := j.stack.comparison.Grad.Data
	rowStep, outputStep := j.steps()
	for i := range residuals.Cols {
		share := b.Share(from + i)
		for k := range residuals.Rows {
			root := &j.roots[i*residuals.Rows+k]
			*root = math.Sqrt(max(share**root, 1e-300))
			residuals.Data[k*residuals.Stride+i] = share * grad[i*rowStep+k*outputStep] / *root
		}
	}
}

// seed sets each row's gradient at the outputs to row k of its R. For softmax, whose
// curvature is diag(p) − ppᵀ, that is √pₖ·(eₖ − p); otherwise R is diagonal.
func (j *Jacobian) seed(k int) {
	s := j.stack
	grad, outputs := s.comparison.Grad.Data, s.target.Cols
	_, softmax := s.loss.(SoftmaxLoss[float64])
	rowStep, outputStep := j.steps()
	if outputs == 1 {
		copy(grad, j.roots)
		return
	}
	clear(grad)
	for i := range s.target.Rows {
		root := j.roots[i*outputs+k]
		if softmax {
			for n, p := range j.probabilities[i*outputs:][:outputs] {
				grad[i*rowStep+n*outputStep] = -root * p
			}
		}
		grad[i*rowStep+k*outputStep] += root
	}
}

// slopes back-propagates the seeds of output k, and records them at each layer that has weights.
func (j *Jacobian) slopes(f *lsq.Factors, k int) {
	s, layer := j.stack, f.Layers()
	recorded := s.firstOwn() == 0
	if recorded {
		s.replay(1, s.passBack)
	}
	for i := len(s.steps) - 1; i >= s.first; i-- {
		step := &s.steps[i]
		_, dense := step.layer.(*Dense[float64])
		if !dense && len(step.Params) > 0 {
			layer--
			j.perRow = resized(j.perRow, s.job.rows*len(step.Params))
			gradients := kernel.Shaped(j.perRow, s.job.rows, len(step.Params))
			BackwardByRow(step.layer, &step.Pass, gradients)
			kernel.Transpose(f.Slopes(layer, k), gradients)
			continue
		}
		if !recorded {
			step.backward(nil, nil)
		}
		if !dense {
			continue
		}
		layer--
		toColumns(f.Slopes(layer, k), step.DY, step.lines)
		if k == 0 && (layer > 0 || !f.HasFirstInputs) {
			inputs := step.lines.Length(step.X.Rows, step.X.Cols)
			toColumns(f.Inputs(layer).View(0, 0, inputs, s.job.rows), step.X, step.lines)
		}
	}
}

func toColumns(dst, src kernel.Matrix, lines kernel.Lines) {
	if lines == kernel.Columns {
		kernel.Copy(dst, src)
	} else {
		kernel.Transpose(dst, src)
	}
}

// BackwardByRow calls Backward on each row of p alone, with that row of gradients as its Grad.
func BackwardByRow(layer Layer[float64], p *Pass[float64], gradients kernel.Matrix) {
	whole := *p
	for i := range whole.X.Rows {
		row := func(m kernel.Matrix) kernel.Matrix {
			if m.Cols == 0 {
				return m
			}
			return kernel.Shaped(m.Row(i), 1, m.Cols)
		}
		p.X, p.Y, p.Cache = row(whole.X), row(whole.Y), row(whole.Cache)
		p.DX, p.DY, p.Grad = row(whole.DX), row(whole.DY), gradients.Row(i)
		layer.Backward(p)
	}
	*p = whole
}
