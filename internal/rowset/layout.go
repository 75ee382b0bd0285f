package rowset

import "math"

// A Layout describes a table's encoded rows: first numbers, then codes. A code
// stands for one of a category's levels, from 0, or is -1 for none of them.
//
// The names of its fields are in users' files.
type Layout struct {
	Soft   []bool // for each number: whether Expand limits it softly
	Levels []int  // for each code: how many levels it has
}

// Numbers returns how many numbers a row begins with.
func (l Layout) Numbers() int { return len(l.Soft) }

// Width returns the length of a row.
func (l Layout) Width() int { return len(l.Soft) + len(l.Levels) }

// ExpandedWidth returns the length of what Expand makes of a row.
func (l Layout) ExpandedWidth() int {
	width := len(l.Soft)
	for _, levels := range l.Levels {
		width += levels
	}
	return width
}

// Unlimited returns the layout with no soft limits.
func (l Layout) Unlimited() Layout {
	return Layout{Soft: make([]bool, len(l.Soft)), Levels: l.Levels}
}

// Expand sets dst to the numbers of row, and then a 0 or 1 for each level of each code.
func (l Layout) Expand(dst, row []float64) {
	copy(dst, row[:len(l.Soft)])
	l.limit(dst)
	dst = dst[len(l.Soft):]
	for j, code := range row[len(l.Soft):l.Width()] {
		oneHot(dst[:l.Levels[j]], int(code))
		dst = dst[l.Levels[j]:]
	}
}

func (l Layout) limit(numbers []float64) {
	for j, soft := range l.Soft {
		if soft {
			numbers[j] = SoftLimit(numbers[j])
		}
	}
}

func oneHot(dst []float64, code int) {
	clear(dst)
	if code >= 0 && code < len(dst) {
		dst[code] = 1
	}
}

// SoftBound is the size that SoftLimit approaches.
const SoftBound = 3

// SoftLimit returns z / √(1 + (z/SoftBound)²), which keeps a long tail from swamping a network.
func SoftLimit(z float64) float64 {
	if math.Abs(z) > 1e100 { // the square would overflow
		return math.Copysign(SoftBound, z)
	}
	return z / math.Sqrt(1+z*z*(1.0/(SoftBound*SoftBound)))
}

// SoftLimitSlope is the derivative of SoftLimit.
func SoftLimitSlope(z float64) float64 {
	length := math.Hypot(1, z/SoftBound)
	return 1 / (length * length * length)
}
