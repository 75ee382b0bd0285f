package main

import "fmt"

// avx holds what AVX2 and AVX-512 share. CX is its own scratch register.
type avx struct {
	*output
	width string // Y or Z
}

var x86Registers = [...]string{"AX", "BX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

func (avx) r(g gpr) string      { return x86Registers[g] }
func (m avx) v(v vector) string { return fmt.Sprint(m.width, v) }

func (m avx) at(a address) string {
	if a.scale == 0 {
		return fmt.Sprintf("%d(%s)", a.offset, m.r(a.base))
	}
	return fmt.Sprintf("%d(%s)(%s*%d)", a.offset, m.r(a.base), m.r(a.index), a.scale)
}

func (m avx) dispatch() {
	m.emit("MOVQ first+0(FP), AX")
	m.enter()
}

func (m avx) enter() {
	m.emit("MOVQ link_routine(AX), BX")
	m.emit("LEAQ routines<>(SB), CX")
	m.emit("MOVQ (CX)(BX*8), CX")
	m.emit("JMP CX")
}

func (m avx) ret() {
	m.emit("MOVQ link_next(AX), AX")
	m.emit("TESTQ AX, AX")
	m.emit("JEQ last")
	m.enter()
	m.label("last")
	m.emit("VZEROUPPER")
	m.emit("RET")
}

func (m avx) field(dst gpr, name string)      { m.emit("MOVQ (%s)(AX), %s", name, m.r(dst)) }
func (m avx) constants(dst gpr)               { m.emit("LEAQ constants<>(SB), %s", m.r(dst)) }
func (m avx) set(dst gpr, value int)          { m.emit("MOVQ $%d, %s", value, m.r(dst)) }
func (m avx) move(dst, src gpr)               { m.emit("MOVQ %s, %s", m.r(src), m.r(dst)) }
func (m avx) add(dst, src gpr)                { m.emit("ADDQ %s, %s", m.r(src), m.r(dst)) }
func (m avx) addImmediate(dst gpr, value int) { m.emit("ADDQ $%d, %s", value, m.r(dst)) }

func (m avx) jumpIfLess(a gpr, value int, label string) {
	m.emit("CMPQ %s, $%d", m.r(a), value)
	m.emit("JLT %s", label)
}

func (m avx) jumpIfAtLeast(a gpr, value int, label string) {
	m.emit("CMPQ %s, $%d", m.r(a), value)
	m.emit("JGE %s", label)
}

func (m avx) broadcast(dst vector, from address) { m.emit("VBROADCASTSD %s, %s", m.at(from), m.v(dst)) }
func (m avx) storeFirst(src vector, to address)  { m.emit("VMOVSD X%d, %s", src, m.at(to)) }
func (m avx) zero(dst vector)                    { m.emit("VXORPD %[1]s, %[1]s, %[1]s", m.v(dst)) }
func (m avx) copy(dst, src vector)               { m.emit("VMOVAPD %s, %s", m.v(src), m.v(dst)) }
func (m avx) addProduct(sum, a, b vector)        { m.three("VFMADD231PD", sum, a, b) }
func (m avx) scaleAndAdd(a, b, c vector)         { m.three("VFMADD213PD", a, b, c) }

func (m avx) broadcastField(dst vector, name string) {
	m.emit("VBROADCASTSD (%s)(AX), %s", name, m.v(dst))
}

func (m avx) three(mnemonic string, dst, a, b vector) {
	m.emit("%s %s, %s, %s", mnemonic, m.v(b), m.v(a), m.v(dst))
}

func (m avx) apply(o op, dst, a, b vector) {
	mnemonic := map[op]string{
		opAdd: "VADDPD", opSub: "VSUBPD", opMul: "VMULPD", opDiv: "VDIVPD", opMax: "VMAXPD", opMin: "VMINPD",
		opAnd: "VANDPD", opOr: "VORPD", opAddBits: "VPADDQ",
		opSqrt: "VSQRTPD", opEstimateRoot: "VRSQRT14PD", opShiftLeft: "VPSLLQ $52,", opShiftRight: "VPSRLQ $52,",
	}[o]
	if o >= opSqrt {
		m.emit("%s %s, %s", mnemonic, m.v(a), m.v(dst))
		return
	}
	m.three(mnemonic, dst, a, b)
}

// transposeSquare turns 4×4 numbers. Loading halves does one of its two rounds of shuffles for free.
func (m avx) transposeSquare(to, from func(int) address) {
	for half := range 2 {
		for row := range 2 {
			upper, lower := from(row), from(row+2)
			upper.offset += 16 * half
			lower.offset += 16 * half
			m.emit("VMOVUPD %s, X%d", m.at(upper), row)
			m.emit("VINSERTF128 $1, %s, Y%[2]d, Y%[2]d", m.at(lower), row)
		}
		for i, unpack := range []string{"VUNPCKLPD", "VUNPCKHPD"} {
			m.emit("%s Y1, Y0, Y2", unpack)
			m.emit("VMOVUPD Y2, %s", m.at(to(2*half+i)))
		}
	}
}

const greaterOrdered = 0x1e // VCMPPD's predicate

// avx512 keeps the tail's mask in K1.
type avx512 struct{ avx }

func (avx512) traits() traits {
	return traits{
		name: "AVX512", lanes: 8, registers: 32, unroll: 4, square: 4, panel: 4,
		tileRows: []int{8, 8, 8, 6, 2, 2, 2, 2}, estimatesRoots: true,
	}
}

func (m avx512) setTail(count gpr) {
	m.emit("ANDQ $7, %s", m.r(count))
	m.emit("XORL CX, CX")
	m.emit("BTSL %s, CX", m.r(count))
	m.emit("DECL CX")
	m.emit("KMOVW CX, K1")
}

func (m avx512) load(dst vector, from address, partial bool) {
	if partial {
		m.emit("VMOVUPD.Z %s, K1, %s", m.at(from), m.v(dst))
		return
	}
	m.emit("VMOVUPD %s, %s", m.at(from), m.v(dst))
}

func (m avx512) store(src vector, to address, partial bool) {
	if partial {
		m.emit("VMOVUPD %s, K1, %s", m.v(src), m.at(to))
		return
	}
	m.emit("VMOVUPD %s, %s", m.v(src), m.at(to))
}

func (m avx512) fillPastTail(dst, src, filler vector) {
	m.emit("VBLENDMPD %s, %s, K1, %s", m.v(src), m.v(filler), m.v(dst))
}

func (m avx512) chooseGreater(dst, x, y, yes, no vector) {
	m.emit("VCMPPD $%d, %s, %s, K2", greaterOrdered, m.v(y), m.v(x))
	m.emit("VBLENDMPD %s, %s, K2, %s", m.v(yes), m.v(no), m.v(dst))
}

func (m avx512) swapLanes(dst, src vector, distance int) {
	shuffle := map[int]string{4: "VSHUFF64X2 $0x4e, %[1]s,", 2: "VPERMPD $0x4e,", 1: "VPERMILPD $0x55,"}[distance]
	m.emit(shuffle+" %[1]s, %[2]s", m.v(src), m.v(dst))
}

// avx2 keeps the tail's mask in Y15.
type avx2 struct{ avx }

func (avx2) traits() traits {
	return traits{name: "AVX2", lanes: 4, registers: 15, unroll: 2, square: 4, panel: 2, tileRows: []int{8, 6, 2, 2}}
}

func (m avx2) setTail(count gpr) {
	m.emit("ANDQ $3, %s", m.r(count))
	m.emit("VMOVQ %s, X15", m.r(count))
	m.emit("VPBROADCASTQ X15, Y15")
	m.emit("VPCMPGTQ ·laneNumbers(SB), Y15, Y15")
}

func (m avx2) load(dst vector, from address, partial bool) {
	if partial {
		m.emit("VMASKMOVPD %s, Y15, %s", m.at(from), m.v(dst))
		return
	}
	m.emit("VMOVUPD %s, %s", m.at(from), m.v(dst))
}

func (m avx2) store(src vector, to address, partial bool) {
	if partial {
		m.emit("VMASKMOVPD %s, Y15, %s", m.v(src), m.at(to))
		return
	}
	m.emit("VMOVUPD %s, %s", m.v(src), m.at(to))
}

func (m avx2) fillPastTail(dst, src, filler vector) {
	m.emit("VBLENDVPD Y15, %s, %s, %s", m.v(src), m.v(filler), m.v(dst))
}

func (m avx2) chooseGreater(dst, x, y, yes, no vector) {
	m.emit("VCMPPD $%d, %s, %s, %s", greaterOrdered, m.v(y), m.v(x), m.v(dst))
	m.emit("VBLENDVPD %[1]s, %[2]s, %[3]s, %[1]s", m.v(dst), m.v(yes), m.v(no))
}

func (m avx2) swapLanes(dst, src vector, distance int) {
	shuffle := map[int]string{2: "VPERMPD $0x4e,", 1: "VPERMILPD $5,"}[distance]
	m.emit(shuffle+" %s, %s", m.v(src), m.v(dst))
}
