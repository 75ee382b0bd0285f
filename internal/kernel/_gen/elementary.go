package main

import (
	"math"
	"math/big"
)

// exponentBias is what a number's bits add to its exponent.
func (f *formula) exponentBias() float64 { return choose[float64](f.size(), 1023, 127) }

// expParts returns 2ⁿ and eʳ − 1, where x = n·ln 2 + r and |r| ≤ ½ ln 2.
// It needs −bias ≤ n ≤ bias + 1; the two ends give a scale of 0 and of +Inf.
func (f *formula) expParts(x *value) (scale, rest *value) {
	// ln 2 in two parts; the first is short enough to multiply by an exponent exactly.
	ln2High := choose(f.size(), 0x1.62e42ffp-1, 0x1.62e4p-1)
	ln2Low := choose(f.size(), math.Ln2-0x1.62e42ffp-1, math.Ln2-0x1.62e4p-1)
	// Adding this leaves n's biased exponent in the low bits.
	rounder := math.Ldexp(1.5, mantissaBits(f.size())) + f.exponentBias()
	shifted := f.fma(x, f.number(math.Log2E), f.number(rounder))
	n := f.sub(shifted, f.number(rounder))
	scale = f.do(opShiftLeft, shifted)
	r := f.fma(n, f.number(-ln2Low), f.fma(n, f.number(-ln2High), x))
	square := f.mul(r, r)
	return scale, f.fma(square, f.polynomial(expSeries(choose(f.size(), 10, 5)), r, square), r)
}

// exp flushes results below 1.6e-308 to zero, and overflows from 1.3e308.
// In float32 those are 8.3e-39 and 2.4e38.
func (f *formula) exp(x *value) *value {
	limit := choose[float64](f.size(), 709, 88)
	scale, rest := f.expParts(f.atMost(limit+1, f.atLeast(-limit, x)))
	return f.mul(scale, f.add(rest, f.number(1)))
}

// expm1 needs |x| ≤ 80.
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
	return f.do(opOr, t, f.do(opAnd, x(), f.bits(f.signBit())))
}

// log takes a positive, normal x = 2ⁿ·m with √½ ≤ m < √2, and sums the series
// of log m = 2·artanh s, where s = (m − 1)/(m + 1). NaN and Inf give NaN.
func (f *formula) log(x *value) *value {
	rootHalf := bitsOf(f.size(), math.Sqrt2/2)
	unit := uint64(1) << mantissaBits(f.size()) // of the exponent
	shifted := f.do(opAddBits, x, f.bits(bitsOf(f.size(), 1)-rootHalf))
	n := f.do(opOr, f.do(opShiftRight, shifted), f.number(float64(unit)))
	n = f.sub(n, f.number(float64(unit)+f.exponentBias()))
	n = f.fma(x, f.number(0), n)
	m := f.do(opAddBits, f.do(opAnd, shifted, f.bits(unit-1)), f.bits(rootHalf))
	s := f.div(f.sub(m, f.number(1)), f.add(m, f.number(1)))
	series := make([]float64, choose(f.size(), 10, 5))
	for i := range series {
		series[i] = 2 / float64(2*i+1)
	}
	square := f.mul(s, s)
	return f.fma(n, f.number(math.Ln2), f.mul(s, f.polynomial(series, square, f.mul(square, square))))
}

// sqrt takes a positive, normal x. Refining an estimate to the last bit, by
// Newton steps, is quicker than the instruction and leaves the divider free.
func (f *formula) sqrt(x *value) *value {
	if !f.traits().estimatesRoots {
		return f.do(opSqrt, x)
	}
	estimate := f.do(opEstimateRoot, x)
	root := f.mul(x, estimate)
	slope := f.mul(estimate, f.number(-0.5)) // −1/(2·root)
	if f.size() == 8 {
		miss := f.fma(root, slope, f.number(0.5))
		root, slope = f.fma(root, miss, root), f.fma(slope, miss, slope)
	}
	return f.fma(f.fma(root, root, f.sub(f.number(0), x)), slope, root)
}

// polynomial sums c[i]·xⁱ as two chains in x² that run side by side.
func (f *formula) polynomial(c []float64, x, square *value) *value {
	chain := func(last int) *value {
		sum := f.number(c[last])
		for i := last - 2; i >= 0; i -= 2 {
			sum = f.fma(sum, square, f.number(c[i]))
		}
		return sum
	}
	lastOdd, lastEven := len(c)/2*2-1, (len(c)-1)/2*2
	return f.fma(chain(lastOdd), x, chain(lastEven))
}

// expSeries approximates (eʳ − 1 − r)/r² on |r| ≤ 0.347: ten terms reach 1e-16.
// It trades the higher Taylor terms for Chebyshev polynomials, in exact arithmetic.
func expSeries(terms int) []float64 {
	const taylorTerms = 16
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
