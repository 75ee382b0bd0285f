package main

import (
	"math"
	"slices"
)

// SELU's constants (Klambauer et al., 2017).
const (
	seluScale = 1.0507009873554804934193349852946
	seluFloor = seluScale * 1.6732632423543772848170429916717
)

// kernels lists the routines that sweep their operands. Package kernel has the
// plain loop of each under the same name; operands and scalars are in its order.
func kernels() []routine {
	return slices.Concat(activations(), updates(), rowKernels(), lineKernels())
}

// function makes a routine that stores g(operand 1) in operand 0.
func function(name string, g func(f *formula, x func() *value) *value) routine {
	return flat(name, 2, func(f *formula) { f.store(0, g(f, func() *value { return f.load(1) })) })
}

// slope makes a routine that multiplies operand 0 by g(operand 1).
func slope(name string, g func(f *formula, x func() *value) *value) routine {
	return function(name, func(f *formula, x func() *value) *value { return f.mul(g(f, x), f.load(0)) })
}

func activations() []routine {
	logistic := func(f *formula, z *value) *value { return f.sigmoid(f.sub(f.number(0), z)) }
	return []routine{
		function("Exp", func(f *formula, x func() *value) *value { return f.exp(x()) }),
		function("Log", func(f *formula, x func() *value) *value { return f.log(x()) }),
		function("Softplus", func(f *formula, z func() *value) *value {
			e := f.exp(f.do(opOr, z(), f.bits(f.signBit())))
			return f.add(f.log(f.add(e, f.number(1))), f.atLeast(0, z()))
		}),
		function("Sigmoid", func(f *formula, z func() *value) *value { return f.sigmoid(f.mul(z(), f.scalar(0))) }),
		slope("SigmoidSlope", func(f *formula, y func() *value) *value {
			return f.mul(f.mul(y(), f.scalar(0)), f.sub(y(), f.number(1)))
		}),
		function("Tanh", (*formula).tanh),
		slope("TanhSlope", func(f *formula, y func() *value) *value {
			v := y()
			return f.sub(f.number(1), f.mul(v, v))
		}),
		function("Rectify", func(f *formula, z func() *value) *value { return f.atLeast(0, z()) }),
		function("Leak", func(f *formula, z func() *value) *value {
			v := z()
			return f.ifPositive(v, v, f.mul(v, f.scalar(0)))
		}),
		slope("LeakSlope", func(f *formula, y func() *value) *value {
			return f.ifPositive(y(), f.number(1), f.scalar(0))
		}),
		function("SELU", func(f *formula, z func() *value) *value {
			negative := f.mul(f.expm1(f.atMost(0, f.atLeast(-40, z()))), f.number(seluFloor))
			return f.fma(f.atLeast(0, z()), f.number(seluScale), negative)
		}),
		slope("SELUSlope", func(f *formula, y func() *value) *value {
			v := y()
			return f.ifPositive(v, f.number(seluScale), f.add(v, f.number(seluFloor)))
		}),
		function("SiLU", func(f *formula, z func() *value) *value {
			e := f.exp(f.sub(f.number(0), z()))
			return f.div(z(), f.add(e, f.number(1)))
		}),
		slope("SiLUSlope", func(f *formula, z func() *value) *value {
			s := logistic(f, z())
			return f.fma(f.mul(s, z()), f.sub(f.number(1), s), s)
		}),
	}
}

// flush adds and removes a small number, which turns what is far smaller into 0.
// That keeps out subnormals, which are slow.
func (f *formula) flush(x *value, small float64) *value {
	n := f.number(small)
	return f.sub(f.add(x, n), n)
}

// tiny is package kernel's function of that name.
func (f *formula) tiny() float64 { return choose(f.size(), 1e-200, 1e-30) }

func updates() []routine {
	flush := func(f *formula, x *value) *value { return f.flush(x, f.tiny()) }
	return []routine{
		function("Shrink", func(f *formula, w func() *value) *value {
			v := w()
			return f.sub(v, f.do(opMin, f.scalar(0), f.do(opMax, f.scalar(1), v)))
		}),
		flat("Combine", 3, func(f *formula) {
			f.store(0, f.fma(f.load(2), f.scalar(1), f.mul(f.load(1), f.scalar(0))))
		}),
		flat("Momentum", 4, func(f *formula) { // its operands are Adam's, and it leaves the third alone
			g := f.load(3)
			v := flush(f, f.fma(g, f.scalar(1), f.mul(f.load(1), f.scalar(0))))
			f.store(1, v)
			f.store(0, f.fma(v, f.scalar(2), f.fma(g, f.scalar(3), f.load(0))))
		}),
		flat("Adam", 4, func(f *formula) {
			g := f.load(3)
			m := flush(f, f.fma(f.sub(g, f.load(1)), f.scalar(0), f.load(1)))
			f.store(1, m)
			v := f.fma(f.sub(f.fma(g, g, f.number(f.tiny())), f.load(2)), f.scalar(1), f.load(2))
			f.store(2, v)
			step := f.div(m, f.add(f.sqrt(v), f.scalar(2)))
			f.store(0, f.fma(step, f.scalar(3), f.mul(f.load(0), f.scalar(4))))
		}),
	}
}

func elementwise(name string, operands int, g func(*formula) *value) routine {
	return byRow(name, operands, func(s *sweeper) { s.sweep(func(f *formula) { f.store(0, g(f)) }) })
}

func rowKernels() []routine {
	return []routine{
		elementwise("Copy", 2, func(f *formula) *value { return f.load(1) }),
		elementwise("Multiply", 3, func(f *formula) *value { return f.mul(f.load(1), f.load(2)) }),
		elementwise("MultiplyAdd", 4, func(f *formula) *value {
			return f.fma(f.load(1), f.load(2), f.load(3))
		}),
		elementwise("Standardize", 4, func(f *formula) *value {
			return f.div(f.sub(f.load(1), f.load(2)), f.load(3))
		}),
		byRow("Pivot", 4, func(s *sweeper) {
			factor := s.loadOne(3)
			minusOne := s.take()
			s.loadConstant(minusOne, bitsOf(s.size(), -1))
			s.apply(opDiv, factor.regs[0], minusOne, factor.regs[0])
			s.storeOne(0, factor)
			s.sweep(func(f *formula) { f.store(1, f.mul(f.load(2), factor)) })
		}),
		byListedRow("Gather", 1, func(f *formula) { f.store(0, f.load(1)) }),
		byListedRow("ScatterAdd", 0, func(f *formula) { f.store(0, f.add(f.load(0), f.load(1))) }),
		// Rows shorter than a vector stay in a register from first to last.
		byRow("NarrowSoftmax", 2, func(s *sweeper) {
			s.set(column, 0)
			s.write(1, true, func(f *formula) {
				z := f.loadOr(1, math.Inf(-1))
				e := f.exp(f.sub(z, f.acrossLanes(opMax, z)))
				f.store(0, f.div(e, f.acrossLanes(opAdd, e)))
			})
		}),
	}
}

// conversions change the precision. Only the machines for float64 have them.
func conversions(m machine) []routine {
	narrow := func(f *formula) { f.storeFloat32(0, f.load(1)) }
	widen := func(f *formula) { f.store(0, f.loadFloat32(1)) }
	list := []routine{
		byRow("Narrow", 2, func(s *sweeper) { s.sweep(narrow) }),
		byRow("Widen", 2, func(s *sweeper) { s.sweep(widen) }),
		byListedRow("GatherNarrow", 1, narrow),
		byListedRow("GatherWiden", 1, widen),
	}
	for i := range list {
		list[i].emit = choose(m.traits().size, list[i].emit, nil)
	}
	return list
}

// lineKernels work on each row or on each column. Operand 0 may have one number for each.
func lineKernels() []routine {
	sum := func(operand int) func(*formula, *value) *value {
		return func(f *formula, sofar *value) *value { return f.add(sofar, f.load(operand)) }
	}
	return slices.Concat(
		byLine("ScaledSum", 2, func(s *sweeper) {
			s.storeOne(0, s.fold(opAdd, 0, func(f *formula, sofar *value) *value {
				return f.fma(f.load(1), f.scalar(0), sofar)
			}))
		}),
		byLine("LineDots", 3, func(s *sweeper) {
			s.storeOne(0, s.fold(opAdd, 0, func(f *formula, sofar *value) *value {
				return f.fma(f.load(1), f.load(2), sofar)
			}))
		}),
		byLine("ScaleLines", 2, func(s *sweeper) {
			factor := s.loadOne(0)
			s.sweep(func(f *formula) { f.store(1, f.mul(f.load(1), factor)) })
		}),
		byLine("ShiftLines", 2, func(s *sweeper) {
			shift := s.loadOne(0)
			s.sweep(func(f *formula) { f.store(1, f.add(f.load(1), shift)) })
		}),
		byLine("SquaredError", 4, func(s *sweeper) {
			s.storeOne(0, s.fold(opAdd, 0, func(f *formula, sofar *value) *value {
				e := f.sub(f.load(2), f.load(3))
				share := f.mul(e, f.scalar(0))
				f.store(1, f.add(share, share))
				return f.fma(share, e, sofar)
			}))
		}),
		byLine("SubtractMax", 3, func(s *sweeper) {
			lowest := math.Inf(-1)
			highest := s.fold(opMax, lowest, func(f *formula, sofar *value) *value {
				return f.do(opMax, sofar, f.loadOr(2, lowest))
			})
			s.sweep(func(f *formula) { f.store(1, f.sub(f.load(2), highest)) })
		}),
		byLine("Normalize", 2, func(s *sweeper) {
			total := s.fold(opAdd, 0, sum(1))
			s.sweep(func(f *formula) { f.store(1, f.div(f.load(1), total)) })
		}),
		byLine("SoftmaxError", 4, func(s *sweeper) {
			total := s.fold(opAdd, 0, sum(2))
			s.storeOne(0, total)
			s.sweep(func(f *formula) {
				e := f.sub(f.div(f.load(2), total), f.load(3))
				if f.size() == 4 { // the layers below would multiply it down to subnormals
					e = f.flush(e, 1e-12)
				}
				f.store(1, e)
			})
		}),
	)
}
