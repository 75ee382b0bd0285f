package main

import (
	"math"
	"math/big"
)

// ln 2 in two parts; the first is short enough to multiply by an exponent exactly.
const (
	ln2High = float64(0x1.62e42ffp-1)
	ln2Low  = math.Ln2 - 0x1.62e42ffp-1
)

// expParts returns 2ⁿ and eʳ − 1, where x = n·ln 2 + r and |r| ≤ ½ ln 2.
// It needs −1023 ≤ n ≤ 1024; the two ends give a scale of 0 and of +Inf.
func (f *formula) expParts(x *value) (scale, rest *value) {
	const rounder = 0x1.8p52 + 1023 // adding it leaves n's biased exponent in the low bits
	shifted := f.fma(x, f.number(math.Log2E), f.number(rounder))
	n := f.sub(shifted, f.number(rounder))
	scale = f.do(opShiftLeft, shifted)
	r := f.fma(n, f.number(-ln2Low), f.fma(n, f.number(-ln2High), x))
	square := f.mul(r, r)
	return scale, f.fma(square, f.polynomial(expSeries(), r, square), r)
}

// exp flushes results below 1.6e-308 to zero, and overflows from 1.3e308.
func (f *formula) exp(x *value) *value {
	scale, rest := f.expParts(f.atMost(710, f.atLeast(-709, x)))
	return f.mul(scale, f.add(rest, f.number(1)))
}

// expm1 needs |x| ≤ 700.
func (f *formula) expm1(x *value) *value {
	scale, rest := f.expParts(x)
	return f.fma(scale, rest, f.sub(scale, f.number(1)))
}

func (f *formula) sigmoid(minusX *value) *value {
	e := f.exp(minusX)
	one := f.number(1)
	return f.div(one, f.add(e, one))
}

// tanh is (e²ˣ − 1)/(e²ˣ + 1) on |x|, which has reached 1 at 20. The sign is
// read again at the end, to spare a register.
func (f *formula) tanh(x func() *value) *value {
	a := f.atMost(20, f.abs(x()))
	e := f.expm1(f.add(a, a))
	t := f.div(e, f.add(e, f.number(2)))
	return f.do(opOr, t, f.do(opAnd, x(), f.bits(1<<63)))
}

// log takes a positive, normal x = 2ⁿ·m with √½ ≤ m < √2, and sums the series
// of log m = 2·artanh s, where s = (m − 1)/(m + 1). NaN and Inf give NaN.
func (f *formula) log(x *value) *value {
	rootHalf := math.Float64bits(math.Sqrt2 / 2)
	shifted := f.do(opAddBits, x, f.bits(math.Float64bits(1)-rootHalf))
	n := f.sub(f.do(opOr, f.do(opShiftRight, shifted), f.number(0x1p52)), f.number(0x1p52+1023))
	n = f.fma(x, f.number(0), n)
	m := f.do(opAddBits, f.do(opAnd, shifted, f.bits(1<<52-1)), f.bits(rootHalf))
	s := f.div(f.sub(m, f.number(1)), f.add(m, f.number(1)))
	series := make([]float64, 10)
	for i := range series {
		series[i] = 2 / float64(2*i+1)
	}
	square := f.mul(s, s)
	return f.fma(n, f.number(math.Ln2), f.mul(s, f.polynomial(series, square, f.mul(square, square))))
}

// sqrt takes a positive, normal x. Refining an estimate to the last bit, by two
// Newton steps, is quicker than the instruction and leaves the divider free.
func (f *formula) sqrt(x *value) *value {
	if !f.traits().estimatesRoots {
		return f.do(opSqrt, x)
	}
	estimate := f.do(opEstimateRoot, x)
	root := f.mul(x, estimate)
	slope := f.mul(estimate, f.number(-0.5)) // −1/(2·root)
	miss := f.fma(root, slope, f.number(0.5))
	root, slope = f.fma(root, miss, root), f.fma(slope, miss, slope)
	return f.fma(f.fma(root, root, f.sub(f.number(0), x)), slope, root)
}

// polynomial sums c[i]·xⁱ, for an even number of terms, as two chains in x² that run side by side.
func (f *formula) polynomial(c []float64, x, square *value) *value {
	chain := func(last int) *value {
		sum := f.number(c[last])
		for i := last - 2; i >= 0; i -= 2 {
			sum = f.fma(sum, square, f.number(c[i]))
		}
		return sum
	}
	return f.fma(chain(len(c)-1), x, chain(len(c)-2))
}

// expSeries approximates (eʳ − 1 − r)/r² to 1e-16 on |r| ≤ 0.347 in ten terms.
// It trades the higher Taylor terms for Chebyshev polynomials, in exact arithmetic.
func expSeries() []float64 {
	const terms, taylorTerms = 10, 16
	radius := big.NewRat(347, 1000)
	c := make([]*big.Rat, taylorTerms)
	for i := range c {
		c[i] = new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).MulRange(1, int64(i+2)))
	}
	for n := taylorTerms - 1; n >= terms; n-- {
		// Subtract c[n] times the monic Chebyshev polynomial of degree n on ±radius.
		term := new(big.Rat).Set(c[n])
		for k := 1; 2*k <= n; k++ {
			term.Mul(term, big.NewRat(int64(-(n-2*k+2)*(n-2*k+1)), int64(4*k*(n-k))))
			term.Mul(term, radius).Mul(term, radius)
			c[n-2*k].Sub(c[n-2*k], term)
		}
	}
	series := make([]float64, terms)
	for i := range series {
		series[i], _ = c[i].Float64()
	}
	return series
}
