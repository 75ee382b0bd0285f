package kernel

// This file has short names for calls that are made at once.

// Exp is [Program.Exp].
func Exp[T Float](y, z []T) { Now[T]().Exp(y, z) }

// Log is [Program.Log].
func Log[T Float](y, z []T) { Now[T]().Log(y, z) }

// Softplus is [Program.Softplus].
func Softplus[T Float](y, z []T) { Now[T]().Softplus(y, z) }

// Sigmoid applies [SigmoidFunction].
func Sigmoid[T Float](y, z []T, steepness float64) {
	Now[T]().Apply(SigmoidFunction(steepness), y, z)
}

// Tanh sets y = tanh z.
func Tanh[T Float](y, z []T) { Now[T]().Apply(TanhFunction, y, z) }

// TanhSlope multiplies grad by Tanh's derivative, given its result y.
func TanhSlope[T Float](grad, y []T) { Now[T]().Slope(TanhFunction, grad, y) }

// Combine is [Program.Combine].
func Combine[T Float](dst []T, α float64, a []T, β float64, b []T) {
	Now[T]().Combine(dst, α, a, β, b)
}

// Scale sets dst = α·a, for finite a.
func Scale[T Float](dst []T, α float64, a []T) { Combine(dst, α, a, 0, a) }

// Copy is [Program.Copy].
func Copy[T Float](dst, src Mat[T]) { Now[T]().Copy(dst, src) }

// Transpose is [Program.Transpose].
func Transpose[T Float](dst, src Mat[T]) { Now[T]().Transpose(dst, src) }

// Multiply is [Program.Multiply].
func Multiply[T Float](dst, a, b Mat[T]) { Now[T]().Multiply(dst, a, b) }

// MultiplyAdd is [Program.MultiplyAdd].
func MultiplyAdd[T Float](dst, a, b, c Mat[T]) { Now[T]().MultiplyAdd(dst, a, b, c) }

// ColumnSums sets sums[j] to the sum of column j of m.
func ColumnSums[T Float](sums []T, m Mat[T]) { Now[T]().ColumnSums(sums, m, false) }

// RowDots is [Program.Dots] on rows.
func RowDots[T Float](dots []T, a, b Mat[T]) { Now[T]().Dots(Rows, dots, a, b) }

// SubtractMax is [Program.SubtractMax] on rows.
func SubtractMax[T Float](dst, src Mat[T]) { Now[T]().SubtractMax(Rows, dst, src) }

// Softmax is [Program.Softmax] on rows.
func Softmax[T Float](y, z Mat[T]) { Now[T]().Softmax(Rows, y, z) }
