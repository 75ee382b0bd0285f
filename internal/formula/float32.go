package formula

import (
	"fmt"
	"math"
	"reflect"
)

// NeedFloat64 returns the values that stay in float64 when the model is otherwise
// computed in float32: those that follow from a [Time] or a [Precise].
func (m Model) NeedFloat64() map[*Value]bool {
	wide, precise := map[*Value]bool{}, map[*Value]bool{}
	for _, v := range Steps(m.results()...) {
		var followsWide, followsPrecise bool
		for _, arg := range v.Args {
			followsWide = followsWide || wide[arg]
			followsPrecise = followsPrecise || precise[arg]
		}
		switch v.Op.(type) {
		case Time:
			followsWide = true
		case Precise:
			followsPrecise = true
		case Mean:
			followsWide, followsPrecise = false, false
		case Dense, BatchNorm, SquaredDistances, OneHot, Rows, Interpolate:
			followsWide = false
		}
		precise[v] = followsPrecise
		if followsWide || followsPrecise {
			wide[v] = true
		}
	}
	return wide
}

// CheckFloat32 returns the first reason why float32 would not compute what the model does.
func (m Model) CheckFloat32() error {
	wide := m.NeedFloat64()
	var c float32Check
	c.checkRange(reflect.ValueOf(m.ClassWeights))
	for _, v := range Steps(m.results()...) {
		if wide[v] {
			continue
		}
		c.checkRange(reflect.ValueOf(v.Op))
		switch op := v.Op.(type) {
		case Arithmetic:
			c.checkArithmetic(op, v.Args[0])
		case BatchNorm:
			for j, mean := range op.Means {
				c.checkDigits(mean, math.Sqrt(op.Variances[j]+op.Epsilon))
			}
		case Code:
			levels, _ := Sorted(op.Codes)
			c.checkLevels(levels)
		}
	}
	return c.err
}

// A float32Check keeps the first error.
type float32Check struct{ err error }

func (c *float32Check) refuse(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *float32Check) refuseNumber(v float64) {
	c.refuse("it holds the number %v, which is beyond float32; export it in float64", v)
}

// checkRange checks the numbers of an operation, in whichever fields they are.
func (c *float32Check) checkRange(v reflect.Value) {
	switch v.Kind() {
	case reflect.Float64:
		size := math.Abs(v.Float())
		if size > math.MaxFloat32 && size <= math.MaxFloat64 {
			c.refuseNumber(v.Float())
		}
	case reflect.Slice:
		for i := range v.Len() {
			c.checkRange(v.Index(i))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			c.checkRange(field)
		}
	}
}

// checkLevels refuses rising levels of which float32 would take one for its neighbours.
func (c *float32Check) checkLevels(levels []float64) {
	for i, level := range levels {
		merged := i > 0 && float32(level) == float32(levels[i-1])
		if merged || math.Abs(level) > 1<<24 {
			c.refuseNumber(level)
		}
	}
}

// checkArithmetic checks the operands that are combined with x.
func (c *float32Check) checkArithmetic(a Arithmetic, x *Value) {
	const leastNormal = 0x1p-126
	before, _ := x.Op.(Arithmetic)
	for j := range x.Width {
		operand := a.Operand(j)
		if a.Operator == Div && math.Abs(operand) < leastNormal {
			c.refuseNumber(operand)
		}
		switch {
		case before.Operator == Sub && a.Operator == Div: // an input is scaled
			c.checkDigits(before.Operand(j), operand)
		case before.Operator == Mul && a.Operator == Add: // a target is restored
			c.checkDigits(operand, before.Operand(j))
		}
	}
}

// checkDigits refuses values, such as Unix times, that float32 would round by over a thousandth
// of their spread. A constant, whose spread is 0, is merely rounded.
func (c *float32Check) checkDigits(center, spread float64) {
	if spread != 0 && math.Abs(center)*0x1p-24 > 1e-3*math.Abs(spread) {
		c.refuse("it works with values of %.9g ± %.3g, for which float32 has too few digits; "+
			"export it in float64, or subtract a constant and fit again", center, math.Abs(spread))
	}
}
