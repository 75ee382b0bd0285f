package main

import "fmt"

const (
	constantTable gpr = iota + 1
	column            // in numbers
	columnsLeft
	rowsLeft
	firstOperand
	rowList   = firstOperand + 4
	listedRow = firstOperand + 5
)

// A sweeper writes the loops that carry formulas along the operands.
type sweeper struct {
	machine
	operands    int
	taken, held [32]bool

	down   bool // lines run down the columns, with a column in each lane
	inTail bool // and these are the last columns, which do not fill a vector
}

func (s *sweeper) size() int { return s.traits().size }

// flat makes a routine that applies one formula to vectors.
func flat(name string, operands int, body func(*formula)) routine {
	return routine{name, func(m machine) { begin(m, operands).sweep(body) }}
}

// byRow makes a routine that runs body on each row of its operands.
func byRow(name string, operands int, body func(*sweeper)) routine {
	return routine{name, func(m machine) {
		s := begin(m, operands)
		s.eachRow(func() { body(s) })
	}}
}

const downSuffix = "Down"

// byLine makes two routines: one runs body on each row, and the next on each column.
func byLine(name string, operands int, body func(*sweeper)) []routine {
	byColumn := func(m machine) {
		lanes := m.traits().lanes
		begin(m, operands)
		m.set(column, 0)
		m.field(columnsLeft, "operands_cols")
		repeat(m, columnsLeft, lanes, func() {
			body(&sweeper{machine: m, operands: operands, down: true})
			m.addImmediate(column, lanes)
		})
		ifAtLeast(m, columnsLeft, 1, func() {
			body(&sweeper{machine: m, operands: operands, down: true, inTail: true})
		})
	}
	return []routine{byRow(name, operands, body), {name + downSuffix, byColumn}}
}

// byListedRow makes a routine that applies a formula to each row of one operand
// and to the row of the other, the table, that a list names. It skips negative entries.
func byListedRow(name string, table int, body func(*formula)) routine {
	return routine{name, func(m machine) {
		s := begin(m, 2)
		m.field(rowList, "operands_list")
		s.eachRow(func() {
			m.loadInteger(listedRow, at(rowList, 0))
			m.addImmediate(rowList, 8)
			ifAtLeast(m, listedRow, 0, func() {
				row := firstOperand + gpr(table)
				m.field(row, fmt.Sprint("operands_step+", 8*table))
				m.multiply(row, listedRow)
				m.addField(row, fmt.Sprint("operands_data+", 8*table))
				s.sweep(body)
			})
		})
	}}
}

func begin(m machine, operands int) *sweeper {
	m.field(columnsLeft, "operands_cols")
	m.setTail(columnsLeft)
	m.constants(constantTable)
	s := &sweeper{machine: m, operands: operands}
	s.toFirstRow()
	return s
}

func (s *sweeper) toFirstRow() {
	for i := range s.operands {
		s.field(firstOperand+gpr(i), fmt.Sprint("operands_data+", 8*i))
	}
}

func (s *sweeper) eachRow(body func()) {
	s.field(rowsLeft, "operands_rows")
	repeat(s, rowsLeft, 1, func() {
		body()
		for i := range s.operands {
			s.addField(firstOperand+gpr(i), fmt.Sprint("operands_step+", 8*i))
		}
	})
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
	if !partial && !s.down {
		s.addImmediate(column, n*s.traits().lanes)
	}
}

// sweep applies body along a line.
func (s *sweeper) sweep(body func(*formula)) { s.loops(body, func() {}, func() {}) }

// loops covers a row with unrolled vectors, then single ones, then the tail; or goes down columns.
func (s *sweeper) loops(body func(*formula), beforeUnrolled, afterUnrolled func()) {
	if s.down {
		s.eachRow(func() { s.write(1, s.inTail, body) })
		s.toFirstRow()
		return
	}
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

// fold reduces a line by o. body takes the result so far and returns the next.
// A row's result fills all lanes. It keeps its register to the end of the routine.
func (s *sweeper) fold(o op, identity float64, body func(f *formula, sofar *value) *value) *value {
	sums := make([]vector, s.traits().unroll)
	for i := range sums {
		sums[i] = s.take()
		s.held[sums[i]] = true
	}
	total, others := sums[0], sums[1:]
	s.loadConstant(total, bitsOf(s.size(), identity))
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
	if !s.down {
		foldLanes(s, o, total, others[0])
	}
	for _, v := range others {
		s.held[v] = false
		s.release(v)
	}
	return &value{uniform: true, held: sums[:1], regs: sums[:1]}
}

// foldLanes fills v with the result of o over all its lanes.
func foldLanes(m machine, o op, v, spare vector) {
	for distance := m.traits().lanes / 2; distance > 0; distance /= 2 {
		m.swapLanes(spare, v, distance)
		m.apply(o, v, v, spare)
	}
}

// storeOne writes a folded result to an operand that has one number for each line.
func (s *sweeper) storeOne(operand int, v *value) {
	if s.down {
		s.store(v.regs[0], s.element(operand, 0, s.size()), s.inTail)
		return
	}
	s.storeFirst(v.regs[0], at(firstOperand+gpr(operand), 0))
}

// loadOne reads an operand that has one number for each line.
func (s *sweeper) loadOne(operand int) *value {
	v := []vector{s.take()}
	s.held[v[0]] = true
	if s.down {
		s.load(v[0], s.element(operand, 0, s.size()), s.inTail)
	} else {
		s.broadcast(v[0], at(firstOperand+gpr(operand), 0))
	}
	return &value{uniform: true, held: v, regs: v}
}
