package kernel

import "math"

// SELU's constants (Klambauer et al., 2017).
const (
	SELUScale = 1.0507009873554804934193349852946
	SELUAlpha = 1.6732632423543772848170429916717
)

// vectorized runs a routine of one destination, one source and one number, if there is assembly.
func vectorized(routine int, dst, src []float64, scalar float64) bool {
	if active == nil {
		return false
	}
	var o operands
	o.vectors(dst, src, scalar)
	o.run(routine)
	return true
}

func (o *operands) vectors(dst, src []float64, scalar float64) {
	o.cols, o.data[0], o.data[1], o.scalar[0] = len(dst), first(dst, len(dst)), first(src, len(dst)), scalar
}

// Exp sets y = eᶻ, for z below 709. Subnormal results may become 0.
func Exp(y, z []float64) {
	if !vectorized(doExp, y, z, 0) {
		for i := range y {
			y[i] = math.Exp(z[i])
		}
	}
}

// Log sets y = ln z, for positive, normal z.
func Log(y, z []float64) {
	if !vectorized(doLog, y, z, 0) {
		for i := range y {
			y[i] = math.Log(z[i])
		}
	}
}

// Softplus sets y = ln(1 + eᶻ), to within the rounding of that sum.
func Softplus(y, z []float64) {
	if !vectorized(doSoftplus, y, z, 0) {
		for i := range y {
			y[i] = max(z[i], 0) + math.Log(1+math.Exp(-math.Abs(z[i])))
		}
	}
}

// Sigmoid sets y = 1/(1 + exp(−steepness·z)).
func Sigmoid(y, z []float64, steepness float64) {
	if !vectorized(doSigmoid, y, z, -steepness) {
		for i := range y {
			y[i] = 1 / (1 + math.Exp(-steepness*z[i]))
		}
	}
}

// SigmoidSlope multiplies grad by Sigmoid's derivative, given its result y.
func SigmoidSlope(grad, y []float64, steepness float64) {
	if !vectorized(doSigmoidSlope, grad, y, steepness) {
		for i := range grad {
			grad[i] *= steepness * y[i] * (1 - y[i])
		}
	}
}

// Tanh sets y = tanh z.
func Tanh(y, z []float64) {
	if !vectorized(doTanh, y, z, 0) {
		for i := range y {
			y[i] = math.Tanh(z[i])
		}
	}
}

// TanhSlope multiplies grad by Tanh's derivative, given its result y.
func TanhSlope(grad, y []float64) {
	if !vectorized(doTanhSlope, grad, y, 0) {
		for i := range grad {
			grad[i] *= 1 - y[i]*y[i]
		}
	}
}

// Rectify sets y = max(z, 0). Its derivative is LeakSlope with a slope of 0.
func Rectify(y, z []float64) {
	if !vectorized(doRectify, y, z, 0) {
		for i := range y {
			y[i] = max(z[i], 0)
		}
	}
}

// Leak sets y = z where z is positive, and slope·z elsewhere.
func Leak(y, z []float64, slope float64) {
	if !vectorized(doLeak, y, z, slope) {
		for i := range y {
			y[i] = max(z[i], 0) + slope*min(z[i], 0)
		}
	}
}

// LeakSlope multiplies grad by Leak's derivative, given its result y.
func LeakSlope(grad, y []float64, slope float64) {
	if !vectorized(doLeakSlope, grad, y, slope) {
		factors := [2]float64{slope, 1} // a table, as the branch would be unpredictable
		for i := range grad {
			positive := 0
			if y[i] > 0 {
				positive = 1
			}
			grad[i] *= factors[positive]
		}
	}
}

// SELU sets y = scale·z where z is positive, and scale·α·(eᶻ − 1) elsewhere.
func SELU(y, z []float64) {
	if !vectorized(doSELU, y, z, 0) {
		for i := range y {
			y[i] = SELUScale*max(z[i], 0) + SELUScale*SELUAlpha*math.Expm1(min(z[i], 0))
		}
	}
}

// SELUSlope multiplies grad by SELU's derivative, given its result y.
func SELUSlope(grad, y []float64) {
	if !vectorized(doSELUSlope, grad, y, 0) {
		for i := range grad {
			if y[i] > 0 {
				grad[i] *= SELUScale
			} else {
				grad[i] *= y[i] + SELUScale*SELUAlpha
			}
		}
	}
}

// SiLU sets y = z/(1 + e⁻ᶻ).
func SiLU(y, z []float64) {
	if !vectorized(doSiLU, y, z, 0) {
		for i := range y {
			y[i] = z[i] / (1 + math.Exp(-z[i]))
		}
	}
}

// SiLUSlope multiplies grad by SiLU's derivative at z.
func SiLUSlope(grad, z []float64) {
	if !vectorized(doSiLUSlope, grad, z, 0) {
		for i := range grad {
			s := 1 / (1 + math.Exp(-z[i]))
			grad[i] *= s + s*z[i]*(1-s)
		}
	}
}
