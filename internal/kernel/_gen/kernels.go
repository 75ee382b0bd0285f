package main

import "math"

// SELU's constants (Klambauer et al., 2017).
const (
	seluScale = 1.0507009873554804934193349852946
	seluFloor = seluScale * 1.6732632423543772848170429916717
)

// kernels lists the routines that sweep their operands. Package kernel has the
// plain loop of each under the same name; operands and scalars are in its order.
func kernels() []routine {
	return append(append(activations(), updates()...), rowKernels()...)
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
			e := f.exp(f.do(opOr, z(), f.bits(1<<63)))
			return f.add(f.log(f.add(e, f.number(1))), f.atLeast(0, z()))
		}),
		function("Sigmoid", func(f *formula, z func() *value) *value { return f.sigmoid(f.mul(z(), f.scalar(0))) }),
		slope("SigmoidSlope", func(f *formula, y func() *value) *value {
			return f.mul(f.mul(y(), f.scalar(0)), f.sub(f.number(1), y()))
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
		slope("LeakSlope", func(f *formula, y func() *value) *value { return f.ifPositive(y(), f.number(1), f.scalar(0)) }),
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

func updates() []routine {
	// Adding and removing a tiny number turns what is far tinier into 0. The
	// moments of a dead unit would otherwise decay into subnormals, which are slow.
	flush := func(f *formula, x *value) *value {
		tiny := f.number(1e-200)
		return f.sub(f.add(x, tiny), tiny)
	}
	return []routine{
		function("Shift", func(f *formula, x func() *value) *value { return f.add(x(), f.scalar(0)) }),
		flat("Combine", 3, func(f *formula) {
			f.store(0, f.fma(f.load(2), f.scalar(1), f.mul(f.load(1), f.scalar(0))))
		}),
		flat("Momentum", 3, func(f *formula) {
			g := f.load(2)
			v := flush(f, f.fma(g, f.scalar(1), f.mul(f.load(1), f.scalar(0))))
			f.store(1, v)
			f.store(0, f.fma(v, f.scalar(2), f.fma(g, f.scalar(3), f.load(0))))
		}),
		flat("Adam", 4, func(f *formula) {
			g := f.load(3)
			m := flush(f, f.fma(f.sub(g, f.load(1)), f.scalar(0), f.load(1)))
			f.store(1, m)
			v := f.fma(f.sub(f.fma(g, g, f.number(1e-200)), f.load(2)), f.scalar(1), f.load(2))
			f.store(2, v)
			step := f.div(m, f.add(f.sqrt(v), f.scalar(2)))
			f.store(0, f.fma(step, f.scalar(3), f.mul(f.load(0), f.scalar(4))))
		}),
	}
}

func rowKernels() []routine {
	sum := func(operand int) func(*formula, *value) *value {
		return func(f *formula, sofar *value) *value { return f.add(sofar, f.load(operand)) }
	}
	elementwise := func(name string, operands int, g func(*formula) *value) routine {
		return byRow(name, operands, func(s *sweeper) { s.sweep(func(f *formula) { f.store(0, g(f)) }) })
	}
	return []routine{
		elementwise("Copy", 2, func(f *formula) *value { return f.load(1) }),
		elementwise("Multiply", 3, func(f *formula) *value { return f.mul(f.load(1), f.load(2)) }),
		elementwise("MultiplyAdd", 4, func(f *formula) *value { return f.fma(f.load(1), f.load(2), f.load(3)) }),
		byRow("ScaledSum", 2, func(s *sweeper) {
			s.storeOne(0, s.fold(opAdd, 0, func(f *formula, sofar *value) *value { return f.fma(f.load(1), f.scalar(0), sofar) }))
		}),
		byRow("RowDots", 3, func(s *sweeper) {
			s.storeOne(0, s.fold(opAdd, 0, func(f *formula, sofar *value) *value { return f.fma(f.load(1), f.load(2), sofar) }))
		}),
		byRow("SquaredError", 4, func(s *sweeper) {
			s.storeOne(0, s.fold(opAdd, 0, func(f *formula, sofar *value) *value {
				e := f.sub(f.load(2), f.load(3))
				share := f.mul(e, f.scalar(0))
				f.store(1, f.add(share, share))
				return f.fma(share, e, sofar)
			}))
		}),
		flat("SquaredErrors", 4, func(f *formula) { // SquaredError, for one column
			e := f.sub(f.load(2), f.load(3))
			f.store(1, f.add(e, e))
			f.store(0, f.mul(e, e))
		}),
		byRow("SubtractMax", 2, func(s *sweeper) {
			lowest := math.Inf(-1)
			highest := s.fold(opMax, lowest, func(f *formula, sofar *value) *value { return f.do(opMax, sofar, f.loadOr(1, lowest)) })
			s.sweep(func(f *formula) { f.store(0, f.sub(f.load(1), highest)) })
		}),
		byRow("Normalize", 2, func(s *sweeper) {
			total := s.fold(opAdd, 0, sum(1))
			s.sweep(func(f *formula) { f.store(0, f.div(f.load(1), total)) })
		}),
		// Rows shorter than a vector stay in a register from first to last.
		byRow("NarrowSoftmax", 2, func(s *sweeper) {
			s.set(column, 0)
			s.write(1, true, func(f *formula) {
				z := f.loadOr(1, math.Inf(-1))
				e := f.exp(f.sub(z, f.acrossLanes(opMax, z)))
				f.store(0, f.div(e, f.acrossLanes(opAdd, e)))
			})
		}),
		// Its operands are the sums, the gradient, the exponentials and the targets.
		byRow("SoftmaxError", 4, func(s *sweeper) {
			total := s.fold(opAdd, 0, sum(2))
			s.storeOne(0, total)
			s.sweep(func(f *formula) { f.store(1, f.sub(f.div(f.load(2), total), f.load(3))) })
		}),
	}
}
