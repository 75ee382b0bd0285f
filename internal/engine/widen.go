package engine

import "github.com/backprop/backprop/internal/kernel"

// LayerIn returns a float64 layer as one in T. In float32 it works on copies.
func LayerIn[T kernel.Float](layer Layer[float64]) Layer[T] {
	if same, ok := any(layer).(Layer[T]); ok {
		return same
	}
	return &widenedLayer[T]{layer: layer}
}

// LossIn returns a float64 loss as one in T. In float32 it works on copies.
func LossIn[T kernel.Float](loss Loss[float64]) Loss[T] {
	if same, ok := any(loss).(Loss[T]); ok {
		return same
	}
	return &widenedLoss[T]{loss: loss}
}

// resized returns n numbers, in the memory of s if that has room.
func resized[T kernel.Float](s []T, n int) []T {
	if n > cap(s) {
		return kernel.AlignedOf[T](n)
	}
	return s[:n]
}

// shapeLike gives m the size of other.
func shapeLike[T kernel.Float](m *kernel.Matrix, other kernel.Mat[T]) {
	*m = kernel.Shaped(resized(m.Data, other.Rows*other.Cols), other.Rows, other.Cols)
}

func widen[T kernel.Float](m *kernel.Matrix, other kernel.Mat[T]) {
	shapeLike(m, other)
	kernel.Convert(*m, other)
}

type widenedLayer[T kernel.Float] struct {
	layer Layer[float64]
	wide  Pass[float64]
}

func (l *widenedLayer[T]) Forward(p *Pass[T]) {
	w := &l.wide
	w.State, w.Training, w.Rand = p.State, p.Training, p.Rand
	w.Scratch = resized(w.Scratch, len(p.Scratch))
	w.Params = resized(w.Params, len(p.Params))
	kernel.ConvertSlice(w.Params, p.Params)
	widen(&w.X, p.X)
	shapeLike(&w.Y, p.Y)
	shapeLike(&w.Cache, p.Cache)
	l.layer.Forward(w)
	kernel.Convert(p.Y, w.Y)
}

func (l *widenedLayer[T]) Backward(p *Pass[T]) {
	w := &l.wide
	w.Grad = resized(w.Grad, len(p.Grad))
	widen(&w.DY, p.DY)
	shapeLike(&w.DX, p.DX)
	l.layer.Backward(w)
	kernel.ConvertSlice(p.Grad, w.Grad)
	kernel.Convert(p.DX, w.DX)
}

type widenedLoss[T kernel.Float] struct {
	loss Loss[float64]
	wide Comparison[float64]
}

func (l *widenedLoss[T]) Eval(c *Comparison[T]) {
	w := &l.wide
	w.Losses = resized(w.Losses, len(c.Losses))
	w.Spare = resized(w.Spare, len(c.Spare))
	widen(&w.Out, c.Out)
	widen(&w.Target, c.Target)
	shapeLike(&w.Grad, c.Grad)
	l.loss.Eval(w)
	kernel.ConvertSlice(c.Losses, w.Losses)
	kernel.Convert(c.Grad, w.Grad)
}
