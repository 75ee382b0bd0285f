package main

import (
	"fmt"
	"slices"
)

// A formula records the arithmetic for one vector of each operand. It is then
// written out for several vectors at once, step by step, which hides latency.
type formula struct {
	*sweeper
	partial bool
	steps   []*value
}

// A value is one step of a formula, and its result.
type value struct {
	inputs  []*value
	uniform bool // the same for every vector in flight, so held once
	effect  bool // has no result
	// write emits the step for the i-th vector in flight.
	write func(dst vector, in []vector, i int)
	// inPlace lists the inputs whose register the result may take over.
	inPlace []int
	held    []vector // the registers of a value that outlives the formula
	regs    []vector
}

func (f *formula) record(v *value) *value {
	f.steps = append(f.steps, v)
	return v
}

// element addresses the i-th vector in flight of an operand whose numbers have that size.
func (s *sweeper) element(operand, i, size int) address {
	offset := size * i * s.traits().lanes
	return address{base: firstOperand + gpr(operand), index: column, scale: size, offset: offset}
}

func (f *formula) load(operand int) *value {
	return f.record(&value{write: func(dst vector, _ []vector, i int) {
		f.machine.load(dst, f.element(operand, i, f.size()), f.partial)
	}})
}

func (f *formula) loadFloat32(operand int) *value {
	return f.record(&value{write: func(dst vector, _ []vector, i int) {
		f.machine.loadFloat32(dst, f.element(operand, i, 4), f.partial)
	}})
}

func (f *formula) storeFloat32(operand int, v *value) {
	f.record(&value{inputs: []*value{v}, effect: true, write: func(_ vector, in []vector, i int) {
		f.machine.storeFloat32(in[0], f.element(operand, i, 4), f.partial)
	}})
}

// loadOr is load with filler, not zero, in the lanes past the end.
func (f *formula) loadOr(operand int, filler float64) *value {
	v := f.load(operand)
	if !f.partial {
		return v
	}
	return f.record(&value{inputs: []*value{v, f.number(filler)}, write: func(dst vector, in []vector, _ int) {
		f.fillPastTail(dst, in[0], in[1])
	}})
}

func (f *formula) store(operand int, v *value) {
	f.record(&value{inputs: []*value{v}, effect: true, write: func(_ vector, in []vector, i int) {
		f.machine.store(in[0], f.element(operand, i, f.size()), f.partial)
	}})
}

func (f *formula) number(x float64) *value { return f.bits(bitsOf(f.size(), x)) }
func (f *formula) signBit() uint64         { return 1 << (8*f.size() - 1) }

func (f *formula) bits(bits uint64) *value {
	return f.record(&value{uniform: true, write: func(dst vector, _ []vector, _ int) { f.loadConstant(dst, bits) }})
}

// scalar is the caller's i-th number.
func (f *formula) scalar(i int) *value {
	return f.record(&value{uniform: true, write: func(dst vector, _ []vector, _ int) {
		f.broadcastField(dst, fmt.Sprint("operands_scalar+", 8*i))
	}})
}

func (f *formula) do(o op, inputs ...*value) *value {
	return f.record(&value{inputs: inputs, inPlace: []int{0, len(inputs) - 1},
		write: func(dst vector, in []vector, _ int) {
			f.apply(o, dst, in[0], in[len(in)-1])
		}})
}

func (f *formula) add(a, b *value) *value { return f.do(opAdd, a, b) }
func (f *formula) sub(a, b *value) *value { return f.do(opSub, a, b) }
func (f *formula) mul(a, b *value) *value { return f.do(opMul, a, b) }
func (f *formula) div(a, b *value) *value { return f.do(opDiv, a, b) }
func (f *formula) abs(a *value) *value    { return f.do(opAnd, a, f.bits(f.signBit()-1)) }

func (f *formula) atLeast(bound float64, a *value) *value { return f.do(opMax, f.number(bound), a) }
func (f *formula) atMost(bound float64, a *value) *value  { return f.do(opMin, f.number(bound), a) }

// fma is a·b + c, rounded once.
func (f *formula) fma(a, b, c *value) *value {
	return f.record(&value{inputs: []*value{a, b, c}, inPlace: []int{2, 0, 1},
		write: func(dst vector, in []vector, _ int) {
			switch dst {
			case in[2]:
				f.addProduct(dst, in[0], in[1])
			case in[0]:
				f.scaleAndAdd(dst, in[1], in[2])
			case in[1]:
				f.scaleAndAdd(dst, in[0], in[2])
			default:
				f.copy(dst, in[2])
				f.addProduct(dst, in[0], in[1])
			}
		}})
}

func (f *formula) ifPositive(x, yes, no *value) *value {
	return f.record(&value{inputs: []*value{x, f.number(0), yes, no}, write: func(dst vector, in []vector, _ int) {
		f.chooseGreater(dst, in[0], in[1], in[2], in[3])
	}})
}

// acrossLanes fills a vector with the result of o over all the lanes of v.
func (f *formula) acrossLanes(o op, v *value) *value {
	for distance := f.traits().lanes / 2; distance > 0; distance /= 2 {
		v = f.do(o, v, f.record(&value{inputs: []*value{v}, write: func(dst vector, in []vector, _ int) {
			f.swapLanes(dst, in[0], distance)
		}}))
	}
	return v
}

// emit writes the formula for n vectors. A register is free again after its value's last use.
func (f *formula) emit(n int) {
	for s, step := range f.steps {
		spent := func(v *value) bool {
			return !slices.ContainsFunc(f.steps[s+1:], func(later *value) bool {
				return slices.Contains(later.inputs, v)
			})
		}
		for i := range n {
			if step.uniform && i > 0 {
				break
			}
			in := make([]vector, len(step.inputs))
			for j, v := range step.inputs {
				in[j] = v.regs[min(i, len(v.regs)-1)]
			}
			reusable := func(j int) bool {
				v := step.inputs[j]
				return spent(v) && (!v.uniform || i == n-1 && v.held == nil)
			}
			dst := vector(-1)
			if j := slices.IndexFunc(step.inPlace, reusable); j >= 0 {
				dst = in[step.inPlace[j]]
			} else if !step.effect {
				dst = f.take()
			}
			step.write(dst, in, i)
			step.regs = append(step.regs, dst)
			for j, register := range in {
				if reusable(j) && register != dst {
					f.release(register)
				}
			}
		}
	}
}
