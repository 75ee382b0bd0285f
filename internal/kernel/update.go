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
// It is set in place, as copying one would take much of a tiny network's step.
type Rule struct {
	routine       int
	a, b, c, d, e float64 // its settings
}

// SetPlain makes r the rule w += step·g.
func (r *Rule) SetPlain(step float64) { r.routine, r.a, r.b = doCombine, 1, step }

// SetMomentum makes r the rule m = keep·m + gain·g, then w += byM·m + byG·g.
func (r *Rule) SetMomentum(keep, gain, byM, byG float64) {
	r.routine, r.a, r.b, r.c, r.d = doMomentum, keep, gain, byM, byG
}

// SetAdam makes r the rule that moves m towards g by gain1 and v towards g² by gain2, then sets
// w = keep·w + step·m/(√v + ε). If g² overflows, w becomes NaN, now or in the next step.
func (r *Rule) SetAdam(gain1, gain2, ε, step, keep float64) {
	r.routine, r.a, r.b, r.c, r.d, r.e = doAdam, gain1, gain2, ε, step, keep
}

// AdamRule returns what SetAdam makes.
func AdamRule(gain1, gain2, ε, step, keep float64) (r Rule) {
	r.SetAdam(gain1, gain2, ε, step, keep)
	return r
}

// PlainStep returns the step of a plain rule, and whether r is one.
func (r *Rule) PlainStep() (float64, bool) { return r.b, r.routine == doCombine }

// Descend applies the rule. Moments that it does not keep may be nil.
func Descend[T Float](r *Rule, w, m, v, g []T) {
	n := len(w)
	var o operands
	o.rows, o.cols = 1, n
	o.data[0], o.data[3] = first(w, n), first(g, n)
	switch r.routine {
	case doCombine:
		o.data[1], o.data[2] = o.data[0], o.data[3]
	case doMomentum:
		o.data[1] = first(m, n)
	default:
		o.data[1], o.data[2] = first(m, n), first(v, n)
	}
	*scalar[T](&o, 0), *scalar[T](&o, 1), *scalar[T](&o, 2) = T(r.a), T(r.b), T(r.c)
	*scalar[T](&o, 3), *scalar[T](&o, 4) = T(r.d), T(r.e)
	doNow[T](r.routine, &o)
}

// Shrink sets dst to w moved so far towards 0, but not past it, as the lasso does.
func Shrink[T Float](dst, w []T, by float64) {
	o := operands{rows: 1, cols: len(dst)}
	o.data[0], o.data[1] = first(dst, o.cols), first(w, o.cols)
	*scalar[T](&o, 0), *scalar[T](&o, 1) = T(by), T(-by)
	doNow[T](doShrink, &o)
}
