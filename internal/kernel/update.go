package kernel

// Combine sets dst = α·a + β·b.
func (p *Program[T]) Combine(dst []T, α float64, a []T, β float64, b []T) {
	n := len(dst)
	o := operands{rows: 1, cols: n}
	o.data[0], o.data[1], o.data[2] = first(dst, n), first(a, n), first(b, n)
	*scalar[T](&o, 0), *scalar[T](&o, 1) = T(α), T(β)
	p.do(doCombine, &o)
}

// A Rule moves each weight w by its own gradient g, and may keep moments m and v for it.
type Rule struct {
	routine  int
	settings [5]float64
}

// PlainRule sets w += step·g.
func PlainRule(step float64) Rule {
	return Rule{routine: doCombine, settings: [5]float64{1, step}}
}

// MomentumRule sets m = keep·m + gain·g, then w += byM·m + byG·g.
func MomentumRule(keep, gain, byM, byG float64) Rule {
	return Rule{routine: doMomentum, settings: [5]float64{keep, gain, byM, byG}}
}

// AdamRule moves m towards g by gain1 and v towards g² by gain2, then sets
// w = keep·w + step·m/(√v + ε). If g² overflows, w becomes NaN, now or in the next step.
func AdamRule(gain1, gain2, ε, step, keep float64) Rule {
	return Rule{routine: doAdam, settings: [5]float64{gain1, gain2, ε, step, keep}}
}

// PlainStep returns the step of a PlainRule, and whether r is one.
func (r *Rule) PlainStep() (float64, bool) { return r.settings[1], r.routine == doCombine }

// Descend applies the rule. Moments that it does not keep may be nil.
func Descend[T Float](r *Rule, w, m, v, g []T) {
	n := len(w)
	o := operands{rows: 1, cols: n}
	o.data[0], o.data[3] = first(w, n), first(g, n)
	switch r.routine {
	case doCombine:
		o.data[1], o.data[2] = o.data[0], o.data[3]
	case doMomentum:
		o.data[1] = first(m, n)
	default:
		o.data[1], o.data[2] = first(m, n), first(v, n)
	}
	for i, setting := range &r.settings {
		*scalar[T](&o, i) = T(setting)
	}
	doNow[T](r.routine, &o)
}

// Shrink sets dst to w moved so far towards 0, but not past it, as the lasso does.
func Shrink[T Float](dst, w []T, by float64) {
	o := operands{rows: 1, cols: len(dst)}
	o.data[0], o.data[1] = first(dst, o.cols), first(w, o.cols)
	*scalar[T](&o, 0), *scalar[T](&o, 1) = T(by), T(-by)
	doNow[T](doShrink, &o)
}
