package main

import (
	"fmt"
	"math/bits"
)

// neon writes arm64 code. R16 and V31 are its own scratch registers. With two
// lanes a tail is always one number, so it needs no mask.
type neon struct{ *output }

func (neon) traits() traits {
	return traits{name: "NEON", lanes: 2, registers: 31, unroll: 4, square: 2, panel: 4, tileRows: []int{8, 8, 8, 6, 2, 2, 2, 2}}
}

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
func (neon) setTail(gpr)                  {}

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

var neonMove = map[bool]string{false: "FMOVQ", true: "FMOVD"}

func (m neon) load(dst vector, from address, partial bool) {
	m.emit("%s %s, F%d", neonMove[partial], m.at(from), dst)
}

func (m neon) store(src vector, to address, partial bool) {
	m.emit("%s F%d, %s", neonMove[partial], src, m.at(to))
}

func (m neon) broadcast(dst vector, from address) {
	source := m.at(from)
	if from.offset != 0 {
		m.emit("MOVD $%s, R16", source)
		source = "(R16)"
	}
	m.emit("VLD1R %s, [V%d.D2]", source, dst)
}

func (m neon) broadcastField(dst vector, name string) {
	m.emit("ADD $(%s), R0, R16", name)
	m.emit("VLD1R (R16), [V%d.D2]", dst)
}

func (m neon) storeFirst(src vector, to address) { m.store(src, to, true) }
func (m neon) zero(dst vector)                   { m.emit("VEOR V%[1]d.B16, V%[1]d.B16, V%[1]d.B16", dst) }
func (m neon) copy(dst, src vector)              { m.emit("VMOV V%d.B16, V%d.B16", src, dst) }
func (m neon) addProduct(sum, a, b vector)       { m.three("VFMLA", "D2", sum, a, b) }

func (m neon) fillPastTail(dst, src, filler vector) { m.three("VZIP1", "D2", dst, src, filler) }

func (m neon) three(mnemonic, lanes string, dst, a, b vector) {
	m.emit("%[1]s V%[3]d.%[2]s, V%[4]d.%[2]s, V%[5]d.%[2]s", mnemonic, lanes, b, a, dst)
}

// word encodes an instruction on two doubles that Go's assembler has no name for.
func (m neon) word(name string, opcode uint32, dst, a, b vector) {
	m.emit("WORD $0x%08x // %s V%d, V%d, V%d", opcode|uint32(b)<<16|uint32(a)<<5|uint32(dst), name, b, a, dst)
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
		m.three("VADD", "D2", dst, a, b)
	case opShiftLeft:
		m.emit("VSHL $52, V%d.D2, V%d.D2", a, dst)
	case opShiftRight:
		m.emit("VUSHR $52, V%d.D2, V%d.D2", a, dst)
	}
}

func (m neon) chooseGreater(dst, x, y, yes, no vector) {
	m.word("FCMGT", 0x6ee0e400, dst, x, y)
	m.three("VBSL", "B16", dst, yes, no)
}

func (m neon) swapLanes(dst, src vector, _ int) { m.three("VEXT $8,", "B16", dst, src, src) }

func (m neon) transposeSquare(to, from func(int) address) {
	m.load(0, from(0), false)
	m.load(1, from(1), false)
	for row, zip := range []string{"VZIP1", "VZIP2"} {
		m.three(zip, "D2", 2, 0, 1)
		m.store(2, to(row), false)
	}
}
