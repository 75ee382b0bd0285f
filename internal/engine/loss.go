package engine

import "github.com/backprop/backprop/internal/kernel"

// A Loss measures outputs against their targets. Each Stack has its own value.
type Loss[T kernel.Float] interface {
	// Eval sets Losses and Grad. It may overwrite Out.
	Eval(c *Comparison[T])
}

// A Comparison is one block of rows at the end of a Stack. Its rows lie end to end.
type Comparison[T kernel.Float] struct {
	Out, Target   kernel.Mat[T]
	Grad          kernel.Mat[T] // of each row's loss, at its outputs
	Losses, Spare []T           // a number for each row

	program *kernel.Program[T]
	lines   kernel.Lines
}

// SquaredError is the mean of (out − target)² over the outputs.
type SquaredError[T kernel.Float] struct{ own }

// Eval implements Loss.
func (SquaredError[T]) Eval(c *Comparison[T]) {
	c.program.SquaredError(c.lines, c.Losses, c.Grad, c.Out, c.Target)
}

// SoftmaxLoss is the cross-entropy of a softmax, from its inputs z: log Σeᶻ − target·z.
type SoftmaxLoss[T kernel.Float] struct{ own }

// Eval implements Loss.
func (SoftmaxLoss[T]) Eval(c *Comparison[T]) {
	p, shifted, exps, sums := c.program, c.Grad, c.Out, c.Spare
	p.SubtractMax(c.lines, shifted, c.Out) // so that nothing overflows
	p.Dots(c.lines, c.Losses, shifted, c.Target)
	p.Exp(exps.Data, shifted.Data)
	p.SoftmaxError(c.lines, sums, c.Grad, exps, c.Target)
	p.Log(sums, sums)
	p.Combine(c.Losses, 1, sums, -1, c.Losses)
}

// SigmoidLoss is the cross-entropy of sigmoids, from their inputs: the mean over
// the outputs of log(1 + eᶻ) − target·z, where z is Steepness times an input.
type SigmoidLoss[T kernel.Float] struct {
	own
	Steepness float64
}

// Eval implements Loss.
func (s SigmoidLoss[T]) Eval(c *Comparison[T]) {
	p, z, grad := c.program, c.Out.Data, c.Grad.Data
	share := 1 / float64(c.lines.Length(c.Out.Rows, c.Out.Cols))
	p.Combine(z, s.Steepness, z, 0, z)
	p.Softplus(grad, z)
	p.Sums(c.lines, c.Losses, 1, c.Grad)
	p.Dots(c.lines, c.Spare, c.Out, c.Target)
	p.Combine(c.Losses, share, c.Losses, -share, c.Spare)
	p.Apply(kernel.SigmoidFunction(1), grad, z)
	p.Combine(grad, share*s.Steepness, grad, -share*s.Steepness, c.Target.Data)
}
