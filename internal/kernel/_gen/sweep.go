package main

import (
	"fmt"
	"math"
)

const (
	constantTable gpr = iota + 1
	column            // in bytes
	columnsLeft
	rowsLeft
	firstOperand
)

// A sweeper writes the loops that carry formulas along the operands.
type sweeper struct {
	machine
	taken, held [32]bool
}

// flat makes a routine that applies one formula to vectors.
func flat(name string, operands int, body func(*formula)) routine {
	return routine{name, func(m machine) { begin(m, operands).sweep(body) }}
}

// byRow makes a routine that runs body on each row of its operands.
func byRow(name string, operands int, body func(*sweeper)) routine {
	return routine{name, func(m machine) {
		s := begin(m, operands)
		m.field(rowsLeft, "operands_rows")
		repeat(m, rowsLeft, 1, func() {
			body(s)
			for i := range operands {
				m.field(column, fmt.Sprint("operands_step+", 8*i))
				m.add(firstOperand+gpr(i), column)
			}
		})
	}}
}

func begin(m machine, operands int) *sweeper {
	m.field(columnsLeft, "operands_cols")
	m.setTail(columnsLeft)
	m.constants(constantTable)
	for i := range operands {
		m.field(firstOperand+gpr(i), fmt.Sprint("operands_data+", 8*i))
	}
	return &sweeper{machine: m}
}

func (s *sweeper) take() vector {
	for v := range s.traits().registers {
		if !s.taken[v] {
			s.taken[v] = true
			return vector(v)
		}
	}
	panic("out of vector registers on " + s.traits().name)
}

func (s *sweeper) release(v vector) { s.taken[v] = s.held[v] }

func (s *sweeper) loadConstant(dst vector, bits uint64) {
	if bits == 0 {
		s.zero(dst)
		return
	}
	s.broadcast(dst, at(constantTable, s.constant(bits)))
}

func (s *sweeper) write(n int, partial bool, body func(*formula)) {
	f := &formula{sweeper: s, partial: partial}
	body(f)
	f.emit(n)
	if !partial {
		s.addImmediate(column, 8*n*s.traits().lanes)
	}
}

// sweep applies body along a row.
func (s *sweeper) sweep(body func(*formula)) { s.loops(body, func() {}, func() {}) }

// loops covers a row with unrolled vectors, then single ones, then the tail.
func (s *sweeper) loops(body func(*formula), beforeUnrolled, afterUnrolled func()) {
	lanes, unroll := s.traits().lanes, s.traits().unroll
	s.set(column, 0)
	s.field(columnsLeft, "operands_cols")
	ifAtLeast(s, columnsLeft, lanes, func() {
		ifAtLeast(s, columnsLeft, unroll*lanes, func() {
			beforeUnrolled()
			repeatAtLeastOnce(s, columnsLeft, unroll*lanes, func() { s.write(unroll, false, body) })
			afterUnrolled()
		})
		repeat(s, columnsLeft, lanes, func() { s.write(1, false, body) })
	})
	ifAtLeast(s, columnsLeft, 1, func() { s.write(1, true, body) })
}

// fold reduces a row by o. body takes the result so far and returns the next.
// The result fills all lanes, and keeps its register to the end of the routine.
func (s *sweeper) fold(o op, identity float64, body func(f *formula, sofar *value) *value) *value {
	sums := make([]vector, s.traits().unroll)
	for i := range sums {
		sums[i] = s.take()
		s.held[sums[i]] = true
	}
	total, others := sums[0], sums[1:]
	s.loadConstant(total, math.Float64bits(identity))
	s.loops(func(f *formula) {
		next := body(f, &value{held: sums, regs: sums})
		f.record(&value{inputs: []*value{next}, effect: true, write: func(_ vector, in []vector, i int) {
			if in[0] != sums[i] {
				s.copy(sums[i], in[0])
			}
		}})
	}, func() {
		for _, v := range others {
			s.copy(v, total)
		}
	}, func() {
		for _, v := range others {
			s.apply(o, total, total, v)
		}
	})
	for distance := s.traits().lanes / 2; distance > 0; distance /= 2 {
		s.swapLanes(others[0], total, distance)
		s.apply(o, total, total, others[0])
	}
	for _, v := range others {
		s.held[v] = false
		s.release(v)
	}
	return &value{uniform: true, held: sums[:1], regs: sums[:1]}
}

// storeOne writes a folded result to an operand that has one number for each row.
func (s *sweeper) storeOne(operand int, v *value) {
	s.storeFirst(v.regs[0], at(firstOperand+gpr(operand), 0))
}
