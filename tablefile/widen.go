package tablefile

import (
	"math"
	"strconv"
)

// coarseScales holds, for each exponent of a float32, the largest power of ten whose
// inverse exceeds the gap between such numbers. It is 0 where that, or ten times it, is not exact.
var coarseScales = func() (scales [256]float64) {
	for exponent := range scales {
		gap := math.Ldexp(1, exponent-150)
		if digits := -int(math.Floor(math.Log10(gap))) - 1; 0 <= digits && digits < 22 {
			scales[exponent] = math.Pow10(digits)
		}
	}
	return scales
}()

// widen returns the number that a float32 prints as: 0.1, and not 0.10000000149.
func widen(f float32) float64 {
	v := float64(f)
	// At most one multiple of the coarse step rounds to f, and failing that one
	// of a tenth of it does. The quotients are what parsing their digits gives.
	scale := coarseScales[uint8(math.Float32bits(f)>>23)]
	coarse := math.RoundToEven(v*scale) / scale
	fine := math.RoundToEven(v*(10*scale)) / (10 * scale)
	bits, coarseBits := math.Float64bits(fine), math.Float64bits(coarse) // choosing an integer takes no branch
	if math.Float32bits(float32(coarse)) == math.Float32bits(f) {
		bits = coarseBits
	}
	if short := math.Float64frombits(bits); float32(short) == f {
		return short
	}
	if v == 0 || math.IsNaN(v) {
		return v
	}
	var text [32]byte
	v, _ = strconv.ParseFloat(string(strconv.AppendFloat(text[:0], v, 'e', -1, 32)), 64)
	return v
}
