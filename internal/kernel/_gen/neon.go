package main

import (
	"fmt"
	"math/bits"
)

// neon writes arm64 code. R16 and V31 are its own scratch registers. It keeps
// the tail's length in R19 and its mask in V30.
type neon struct {
	*output
	size int // bytes in a number
}

func (m neon) traits() traits {
	lanes := 16 / m.size
	return traits{
		name: "NEON", size: m.size, lanes: lanes, registers: 30, unroll: 4,
		block: [2]int{lanes, lanes}, dotRows: 4, panel: 4, tileRows: []int{8, 8, 8, 6, 2, 2, 2, 2},
	}
}

// lanes is the assembler's name for a vector of numbers.
func (m neon) lanes() string { return choose(m.size, "D2", "S4") }

// at folds the index into R16, as vector loads take a base and an offset only.
func (m neon) at(a address) string {
	if a.scale == 0 {
		return fmt.Sprintf("%d(R%d)", a.offset, a.base)
	}
	m.emit("ADD R%d<<%d, R%d, R16", a.index, bits.TrailingZeros(uint(a.scale)), a.base)
	return fmt.Sprintf("%d(R16)", a.offset)
}

func (m neon) dispatch() {
	m.emit("MOVD first+0(FP), R0")
	m.enter()
}

func (m neon) enter() {
	m.emit("MOVD link_routine(R0), R1")
	m.emit("MOVD $routines<>(SB), R2")
	m.emit("MOVD (R2)(R1<<3), R2")
	m.emit("JMP (R2)")
}

func (m neon) ret() {
	m.emit("MOVD link_next(R0), R0")
	m.emit("CBZ R0, last")
	m.enter()
	m.label("last")
	m.emit("RET")
}

func (m neon) field(dst gpr, name string) { m.emit("MOVD (%s)(R0), R%d", name, dst) }
func (m neon) constants(dst gpr)          { m.emit("MOVD $constants<>(SB), R%d", dst) }
func (m neon) set(dst gpr, value int)     { m.emit("MOVD $%d, R%d", value, dst) }
func (m neon) move(dst, src gpr)          { m.emit("MOVD R%d, R%d", src, dst) }
func (m neon) add(dst, src gpr)           { m.emit("ADD R%d, R%d", src, dst) }
func (m neon) multiply(dst, src gpr)      { m.emit("MUL R%d, R%d", src, dst) }

func (m neon) prefetch(from address) { m.emit("PRFM %s, PLDL1KEEP", m.at(from)) }

func (m neon) loadInteger(dst gpr, from address) { m.emit("MOVD %s, R%d", m.at(from), dst) }

func (m neon) addField(dst gpr, name string) {
	m.emit("MOVD (%s)(R0), R16", name)
	m.emit("ADD R16, R%d", dst)
}

func (m neon) countDown(counter gpr, label string) {
	m.emit("SUB $1, R%d", counter)
	m.emit("CBNZ R%d, %s", counter, label)
}

func (m neon) setTail(count gpr) {
	m.emit("AND $%d, R%d, R19", m.traits().lanes-1, count)
	m.emit("MOVD $·tailMasks+32(SB), R16")
	m.emit("SUB R19<<%d, R16, R16", choose(m.size, 3, 2))
	m.emit("FMOVQ (R16), F30")
}

func (m neon) addImmediate(dst gpr, value int) {
	if value < 0 {
		m.emit("SUB $%d, R%d", -value, dst)
		return
	}
	m.emit("ADD $%d, R%d", value, dst)
}

func (m neon) jumpIfLess(a gpr, value int, label string) {
	m.emit("CMP $%d, R%d", value, a)
	m.emit("BLT %s", label)
}

func (m neon) jumpIfAtLeast(a gpr, value int, label string) {
	m.emit("CMP $%d, R%d", value, a)
	m.emit("BGE %s", label)
}

// transfer makes a load or a store, given the format of each. With two lanes a
// tail is always one number; with four it is one, two or three.
func (m neon) transfer(format string, v vector, a address, partial bool, lane string) {
	place := m.at(a)
	move := func(mnemonic string) { m.emit(format, mnemonic, place, fmt.Sprint("F", v)) }
	if !partial {
		move("FMOVQ")
		return
	}
	move(choose(m.size, "FMOVD", "FMOVS"))
	if m.size == 8 {
		return
	}
	done := m.newLabel("moved")
	m.emit("TBZ $1, R19, %s", done)
	move("FMOVD")
	m.emit("TBZ $0, R19, %s", done)
	m.emit("MOVD $%s, R16", place)
	m.emit("ADD $8, R16")
	m.emit(format, lane, "(R16)", fmt.Sprintf("V%d.S[2]", v))
	m.label(done)
}

func (m neon) load(dst vector, from address, partial bool) {
	m.transfer("%s %s, %s", dst, from, partial, "VLD1")
}

func (m neon) store(src vector, to address, partial bool) {
	m.transfer("%[1]s %[3]s, %[2]s", src, to, partial, "VST1")
}

var moveFloat32 = map[bool]string{false: "FMOVD", true: "FMOVS"} // by whether it is partial

func (m neon) loadFloat32(dst vector, from address, partial bool) {
	m.emit("%s %s, F%d", moveFloat32[partial], m.at(from), dst)
	m.word("FCVTL", 0x0e617800, dst, dst, 0)
}

func (m neon) storeFloat32(src vector, to address, partial bool) {
	m.word("FCVTN", 0x0e616800, src, src, 0)
	m.emit("%s F%d, %s", moveFloat32[partial], src, m.at(to))
}

func (m neon) storeFirst(src vector, to address) {
	m.emit("%s F%d, %s", choose(m.size, "FMOVD", "FMOVS"), src, m.at(to))
}

func (m neon) broadcast(dst vector, from address) {
	source := m.at(from)
	if from.offset != 0 {
		m.emit("MOVD $%s, R16", source)
		source = "(R16)"
	}
	m.emit("VLD1R %s, [V%d.%s]", source, dst, m.lanes())
}

func (m neon) broadcastField(dst vector, name string) {
	m.emit("ADD $(%s), R0, R16", name)
	m.emit("VLD1R (R16), [V%d.%s]", dst, m.lanes())
}

func (m neon) zero(dst vector)             { m.three("VEOR", "B16", dst, dst, dst) }
func (m neon) copy(dst, src vector)        { m.emit("VMOV V%d.B16, V%d.B16", src, dst) }
func (m neon) addProduct(sum, a, b vector) { m.three("VFMLA", m.lanes(), sum, a, b) }

func (m neon) fillPastTail(dst, src, filler vector) {
	m.copy(31, 30)
	m.three("VBSL", "B16", 31, src, filler)
	m.copy(dst, 31)
}

func (m neon) three(mnemonic, lanes string, dst, a, b vector) {
	m.emit("%[1]s V%[3]d.%[2]s, V%[4]d.%[2]s, V%[5]d.%[2]s", mnemonic, lanes, b, a, dst)
}

// word encodes an instruction that Go's assembler has no name for, given its opcode for float64.
func (m neon) word(name string, opcode uint32, dst, a, b vector) {
	if m.size == 4 {
		opcode &^= 1 << 22
	}
	opcode |= uint32(b)<<16 | uint32(a)<<5 | uint32(dst)
	m.emit("WORD $0x%08x // %s V%d, V%d, V%d", opcode, name, b, a, dst)
}

func (m neon) scaleAndAdd(a, b, c vector) {
	m.copy(31, c)
	m.addProduct(31, a, b)
	m.copy(a, 31)
}

func (m neon) apply(o op, dst, a, b vector) {
	switch o {
	case opAdd:
		m.word("FADD", 0x4e60d400, dst, a, b)
	case opSub:
		m.word("FSUB", 0x4ee0d400, dst, a, b)
	case opMul:
		m.word("FMUL", 0x6e60dc00, dst, a, b)
	case opDiv:
		m.word("FDIV", 0x6e60fc00, dst, a, b)
	case opMax:
		m.word("FMAX", 0x4e60f400, dst, a, b)
	case opMin:
		m.word("FMIN", 0x4ee0f400, dst, a, b)
	case opSqrt:
		m.word("FSQRT", 0x6ee1f800, dst, a, 0)
	case opAnd:
		m.three("VAND", "B16", dst, a, b)
	case opOr:
		m.three("VORR", "B16", dst, a, b)
	case opAddBits:
		m.three("VADD", m.lanes(), dst, a, b)
	case opShiftLeft:
		m.emit("VSHL $%d, V%d.%s, V%d.%[3]s", mantissaBits(m.size), a, m.lanes(), dst)
	case opShiftRight:
		m.emit("VUSHR $%d, V%d.%s, V%d.%[3]s", mantissaBits(m.size), a, m.lanes(), dst)
	}
}

func (m neon) chooseGreater(dst, x, y, yes, no vector) {
	m.word("FCMGT", 0x6ee0e400, dst, x, y)
	m.three("VBSL", "B16", dst, yes, no)
}

func (m neon) swapLanes(dst, src vector, distance int) {
	if distance*m.size == 4 {
		m.emit("VREV64 V%d.S4, V%d.S4", src, dst)
		return
	}
	m.three("VEXT $8,", "B16", dst, src, src)
}

// transposeBlock interleaves the upper half of the rows with the lower, once for each halving.
func (m neon) transposeBlock(to, from func(int) address) {
	side := vector(m.traits().lanes)
	for row := range side {
		m.load(row, from(int(row)), false)
	}
	first := vector(0)
	for n := side; n > 1; n /= 2 {
		for row := range side {
			upper := first + row/2
			m.three(fmt.Sprint("VZIP", 1+row%2), m.lanes(), first+side+row, upper, upper+side/2)
		}
		first += side
	}
	for row := range side {
		m.store(first+row, to(int(row)), false)
	}
}
