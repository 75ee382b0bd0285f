package kernel

// SELU's constants (Klambauer et al., 2017).
const (
	SELUScale = 1.0507009873554804934193349852946
	SELUAlpha = 1.6732632423543772848170429916717
)

// A Function is an activation that treats each number alone: a routine for its
// value, one for its slope, and their one setting.
type Function struct {
	value, slope int
	setting      float64
}

// The Functions that have no setting.
var (
	TanhFunction = Function{value: doTanh, slope: doTanhSlope}
	ReLUFunction = Function{value: doRectify, slope: doLeakSlope}
	SELUFunction = Function{value: doSELU, slope: doSELUSlope}
	SiLUFunction = Function{value: doSiLU, slope: doSiLUSlope}
)

// SigmoidFunction is 1/(1 + exp(−steepness·z)).
func SigmoidFunction(steepness float64) Function {
	return Function{value: doSigmoid, slope: doSigmoidSlope, setting: -steepness}
}

// LeakFunction is z where z is positive, and slope·z elsewhere.
func LeakFunction(slope float64) Function {
	return Function{value: doLeak, slope: doLeakSlope, setting: slope}
}

// SlopeNeedsInput reports whether the slope is found from z. Otherwise it is found from y = f(z).
func (f Function) SlopeNeedsInput() bool { return f.slope == doSiLUSlope }

// Apply sets y = f(z).
func (p *Program[T]) Apply(f Function, y, z []T) { p.each(f.value, y, z, f.setting) }

// Slope multiplies grad by the derivative of f, given z or y as f.SlopeNeedsInput says.
func (p *Program[T]) Slope(f Function, grad, at []T) { p.each(f.slope, grad, at, f.setting) }

// each calls a routine of one destination, one source and one setting.
func (p *Program[T]) each(routine int, dst, src []T, setting float64) {
	o := operands{rows: 1, cols: len(dst)}
	o.data[0], o.data[1] = first(dst, o.cols), first(src, o.cols)
	*scalar[T](&o, 0) = T(setting)
	p.do(routine, &o)
}

// Exp sets y = eᶻ, for z below 709, or 88 in float32. Subnormal results may become 0.
func (p *Program[T]) Exp(y, z []T) { p.each(doExp, y, z, 0) }

// Log sets y = ln z, for positive, normal z.
func (p *Program[T]) Log(y, z []T) { p.each(doLog, y, z, 0) }

// Softplus sets y = ln(1 + eᶻ), to within the rounding of that sum.
func (p *Program[T]) Softplus(y, z []T) { p.each(doSoftplus, y, z, 0) }
