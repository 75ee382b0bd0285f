package kernel

import "math"

// Combine sets dst = α·a + β·b.
func Combine(dst []float64, α float64, a []float64, β float64, b []float64) {
	if n := len(dst); active != nil {
		var o operands
		o.cols, o.scalar[0], o.scalar[1] = n, α, β
		o.data[0], o.data[1], o.data[2] = first(dst, n), first(a, n), first(b, n)
		o.run(doCombine)
		return
	}
	for i := range dst {
		dst[i] = α*a[i] + β*b[i]
	}
}

// Scale sets dst = α·a, for finite a.
func Scale(dst []float64, α float64, a []float64) { Combine(dst, α, a, 0, a) }

// shift adds by to every number of x.
func shift(x []float64, by float64) {
	if !vectorized(doShift, x, x, by) {
		for i := range x {
			x[i] += by
		}
	}
}

// tiny keeps the moments of dead units from decaying into subnormals, which are slow.
const tiny = 1e-200

// Momentum sets v = keep·v + gain·g, then w += byV·v + byG·g.
func Momentum(w, v, g []float64, keep, gain, byV, byG float64) {
	if n := len(w); active != nil {
		var o operands
		o.cols, o.scalar[0], o.scalar[1], o.scalar[2], o.scalar[3] = n, keep, gain, byV, byG
		o.data[0], o.data[1], o.data[2] = first(w, n), first(v, n), first(g, n)
		o.run(doMomentum)
		return
	}
	for i := range w {
		v[i] = keep*v[i] + gain*g[i] + tiny - tiny
		w[i] += byV*v[i] + byG*g[i]
	}
}

// Adam moves m towards g by gain1 and v towards g² by gain2, then sets w = keep·w + step·m/(√v + ε).
// If g² overflows, w becomes NaN, now or in the next call.
func Adam(w, m, v, g []float64, gain1, gain2, ε, step, keep float64) {
	if n := len(w); active != nil {
		o := operands{cols: n, scalar: [5]float64{gain1, gain2, ε, step, keep}}
		o.data[0], o.data[1], o.data[2], o.data[3] = first(w, n), first(m, n), first(v, n), first(g, n)
		o.run(doAdam)
		return
	}
	for i := range w {
		m[i] = m[i] + gain1*(g[i]-m[i]) + tiny - tiny
		v[i] += gain2 * (g[i]*g[i] + tiny - v[i])
		w[i] = keep*w[i] + step*m[i]/(math.Sqrt(v[i])+ε)
	}
}
