package tablefile

import (
	"math"
	"slices"
	"strconv"
)

// A decimalGrid holds the decimals among which the float32s of one exponent have their shortest.
type decimalGrid struct {
	// The first scale is the largest power of ten whose inverse exceeds the gap between
	// such numbers, and the second is ten times that. They are 0 for extreme exponents.
	scales [2]float64
	reach  float64 // half the gap, times the first scale
}

var decimalGrids = func() (grids [256]decimalGrid) {
	const mostDigits = 20 // with more, 2⁻⁴⁷ is wrong, as the gap below a power of two is narrower
	for exponent := range grids {
		gap := math.Ldexp(1, exponent-150)
		if digits := -int(math.Floor(math.Log10(gap))) - 1; 0 <= digits && digits <= mostDigits {
			scale := math.Pow10(digits)
			grids[exponent] = decimalGrid{scales: [2]float64{scale, 10 * scale}, reach: gap / 2 * scale}
		}
	}
	return grids
}()

// appendWidened appends the numbers that float32s print as: 0.1, and not 0.10000000149.
func appendWidened(dst []float64, values []float32) []float64 {
	start := len(dst)
	dst = slices.Grow(dst, len(values))[:start+len(values)]
	widened := dst[start:]
	for i, f := range values {
		v, grid := float64(f), &decimalGrids[uint8(math.Float32bits(f)>>23)]
		if grid.reach == 0 {
			widened[i] = widenByText(v)
			continue
		}
		// At most one multiple of the coarse step rounds to f, and failing that one
		// of a tenth of it does. The quotient is what parsing its digits gives.
		coarse := float64(v * grid.scales[0])
		miss := math.Abs(coarse - nearestInteger(coarse))
		scale := grid.scales[math.Float64bits(grid.reach-miss)>>63] // by the sign, without a branch
		widened[i] = nearestInteger(float64(v*scale)) / scale
	}
	return dst
}

// nearestInteger is math.RoundToEven for small numbers, but faster.
func nearestInteger(v float64) float64 {
	const noFraction = 3 << 51
	return v + noFraction - noFraction
}

func widenByText(v float64) float64 {
	if v == 0 || math.IsNaN(v) {
		return v
	}
	var text [32]byte
	v, _ = strconv.ParseFloat(string(strconv.AppendFloat(text[:0], v, 'e', -1, 32)), 64)
	return v
}
