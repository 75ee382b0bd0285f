package main

import (
	"fmt"
	"strings"
)

// avx holds what AVX2 and AVX-512 share. CX is its own scratch register.
type avx struct {
	*output
	width string // Y or Z
	size  int    // bytes in a number
}

var x86Registers = strings.Fields("AX BX DX SI DI R8 R9 R10 R11 R12 R13 R14 R15")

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

func (m avx) multiply(dst, src gpr)         { m.emit("IMULQ %s, %s", m.r(src), m.r(dst)) }
func (m avx) addField(dst gpr, name string) { m.emit("ADDQ (%s)(AX), %s", name, m.r(dst)) }

func (m avx) prefetch(from address) { m.emit("PREFETCHT0 %s", m.at(from)) }

func (m avx) loadInteger(dst gpr, from address) { m.emit("MOVQ %s, %s", m.at(from), m.r(dst)) }

func (m avx) countDown(counter gpr, label string) {
	m.emit("DECQ %s", m.r(counter))
	m.emit("JNE %s", label)
}

func (m avx) jumpIfLess(a gpr, value int, label string) {
	m.emit("CMPQ %s, $%d", m.r(a), value)
	m.emit("JLT %s", label)
}

func (m avx) jumpIfAtLeast(a gpr, value int, label string) {
	m.emit("CMPQ %s, $%d", m.r(a), value)
	m.emit("JGE %s", label)
}

// typed ends a mnemonic with the letter for the precision.
func (m avx) typed(mnemonic string) string { return mnemonic + choose(m.size, "D", "S") }

func (m avx) zero(dst vector)             { m.three("VXORPD", dst, dst, dst) }
func (m avx) copy(dst, src vector)        { m.emit("VMOVAPD %s, %s", m.v(src), m.v(dst)) }
func (m avx) addProduct(sum, a, b vector) { m.three(m.typed("VFMADD231P"), sum, a, b) }
func (m avx) scaleAndAdd(a, b, c vector)  { m.three(m.typed("VFMADD213P"), a, b, c) }

func (m avx) storeFirst(src vector, to address) {
	m.emit("%s X%d, %s", m.typed("VMOVS"), src, m.at(to))
}

func (m avx) broadcast(dst vector, from address) {
	m.emit("%s %s, %s", m.typed("VBROADCASTS"), m.at(from), m.v(dst))
}

func (m avx) broadcastField(dst vector, name string) {
	m.emit("%s (%s)(AX), %s", m.typed("VBROADCASTS"), name, m.v(dst))
}

func (m avx) three(mnemonic string, dst, a, b vector) {
	m.emit("%s %s, %s, %s", mnemonic, m.v(b), m.v(a), m.v(dst))
}

func (m avx) apply(o op, dst, a, b vector) {
	mnemonic := m.typed(map[op]string{
		opAdd: "VADDP", opSub: "VSUBP", opMul: "VMULP", opDiv: "VDIVP", opMax: "VMAXP", opMin: "VMINP",
		opAnd: "VANDP", opOr: "VORP", opSqrt: "VSQRTP", opEstimateRoot: "VRSQRT14P",
	}[o])
	switch o {
	case opAddBits:
		mnemonic = choose(m.size, "VPADDQ", "VPADDD")
	case opShiftLeft:
		mnemonic = choose(m.size, "VPSLLQ $52,", "VPSLLD $23,")
	case opShiftRight:
		mnemonic = choose(m.size, "VPSRLQ $52,", "VPSRLD $23,")
	}
	if o >= opSqrt {
		m.emit("%s %s, %s", mnemonic, m.v(a), m.v(dst))
		return
	}
	m.three(mnemonic, dst, a, b)
}

func (m avx) swapLanes(dst, src vector, distance int) {
	shuffle := map[int]string{
		32: "VSHUFF64X2 $0x4e, %[1]s,", 16: "VPERMPD $0x4e,", 8: "VPERMILPD $0x55,", 4: "VPERMILPS $0xb1,",
	}[distance*m.size]
	m.emit(shuffle+" %[1]s, %[2]s", m.v(src), m.v(dst))
}

// transposeBlock writes four rows of 32 bytes. Loading halves does one round of shuffles for free.
func (m avx) transposeBlock(to, from func(int) address) {
	side := 16 / m.size // of the squares in each half of a register
	for part := range 4 / side {
		for row := range side {
			upper, lower := from(row), from(row+side)
			upper.offset += 16 * part
			lower.offset += 16 * part
			m.emit("VMOVUPD %s, X%d", m.at(upper), row)
			m.emit("VINSERTF128 $1, %s, Y%[2]d, Y%[2]d", m.at(lower), row)
		}
		for i, unpack := range []string{m.typed("VUNPCKLP"), m.typed("VUNPCKHP")} {
			m.emit("%s Y1, Y0, Y4", unpack)
			if m.size == 8 {
				m.emit("VMOVUPD Y4, %s", m.at(to(2*part+i)))
				continue
			}
			m.emit("%s Y3, Y2, Y5", unpack)
			for j, pairs := range []int{0x44, 0xee} {
				m.emit("VSHUFPS $%#x, Y5, Y4, Y6", pairs)
				m.emit("VMOVUPD Y6, %s", m.at(to(2*i+j)))
			}
		}
	}
}

// sumFour leaves the totals of the four vectors in the first lanes of the first.
func (m avx) sumFour(sums []vector, spare vector) {
	a, b, c, d := sums[0], sums[1], sums[2], sums[3]
	fold := func(first, second string, x, y vector) {
		m.three(first, spare, x, y)
		m.three(second, x, x, y)
		m.apply(opAdd, x, x, spare)
	}
	fold(m.typed("VUNPCKLP"), m.typed("VUNPCKHP"), a, b)
	fold(m.typed("VUNPCKLP"), m.typed("VUNPCKHP"), c, d)
	switch {
	case m.size == 4:
		fold("VUNPCKLPD", "VUNPCKHPD", a, c)
		for distance := map[string]int{"Z": 8, "Y": 4}[m.width]; distance >= 4; distance /= 2 {
			m.swapLanes(spare, a, distance)
			m.apply(opAdd, a, a, spare)
		}
	case m.width == "Y":
		fold("VPERM2F128 $0x21,", "VBLENDPD $12,", a, c)
	default:
		fold("VSHUFF64X2 $0x88,", "VSHUFF64X2 $0xdd,", a, c)
		fold("VSHUFF64X2 $0x08,", "VSHUFF64X2 $0x0d,", a, a)
	}
}

func (m avx) storeFour(src vector, to address, add bool) {
	register := fmt.Sprint(choose(m.size, "Y", "X"), src)
	if add {
		m.emit("%s %s, %[3]s, %[3]s", m.typed("VADDP"), m.at(to), register)
	}
	m.emit("VMOVUPD %s, %s", register, m.at(to))
}

const greaterOrdered = 0x1e // VCMPPD's predicate

// avx512 keeps the tail's mask in K1.
type avx512 struct{ avx }

func (m avx512) traits() traits {
	return traits{
		name: "AVX512", size: m.size, lanes: 64 / m.size, registers: 32, unroll: 4,
		block: [2]int{4, 32 / m.size}, dotRows: 4, panel: 4, tileRows: []int{8, 8, 8, 6, 2, 2, 2, 2},
		estimatesRoots: true,
	}
}

func (m avx512) setTail(count gpr) {
	m.emit("ANDQ $%d, %s", m.traits().lanes-1, m.r(count))
	m.emit("XORL CX, CX")
	m.emit("BTSL %s, CX", m.r(count))
	m.emit("DECL CX")
	m.emit("KMOVW CX, K1")
}

func (m avx512) read(mnemonic string, dst vector, from address, partial bool) {
	if partial {
		m.emit("%s.Z %s, K1, %s", mnemonic, m.at(from), m.v(dst))
		return
	}
	m.emit("%s %s, %s", mnemonic, m.at(from), m.v(dst))
}

func (m avx512) write(mnemonic, src string, to address, partial bool) {
	if partial {
		src += ", K1"
	}
	m.emit("%s %s, %s", mnemonic, src, m.at(to))
}

func (m avx512) load(dst vector, from address, partial bool) {
	m.read(m.typed("VMOVUP"), dst, from, partial)
}

func (m avx512) store(src vector, to address, partial bool) {
	m.write(m.typed("VMOVUP"), m.v(src), to, partial)
}

func (m avx512) loadFloat32(dst vector, from address, partial bool) {
	m.read("VCVTPS2PD", dst, from, partial)
}

func (m avx512) storeFloat32(src vector, to address, partial bool) {
	m.emit("VCVTPD2PS Z%[1]d, Y%[1]d", src)
	m.write("VMOVUPS", fmt.Sprint("Y", src), to, partial)
}

func (m avx512) fillPastTail(dst, src, filler vector) {
	m.emit("%s %s, %s, K1, %s", m.typed("VBLENDMP"), m.v(src), m.v(filler), m.v(dst))
}

func (m avx512) chooseGreater(dst, x, y, yes, no vector) {
	m.emit("%s $%d, %s, %s, K2", m.typed("VCMPP"), greaterOrdered, m.v(y), m.v(x))
	m.emit("%s %s, %s, K2, %s", m.typed("VBLENDMP"), m.v(yes), m.v(no), m.v(dst))
}

// avx2 keeps the tail's mask in Y15.
type avx2 struct{ avx }

func (m avx2) traits() traits {
	return traits{
		name: "AVX2", size: m.size, lanes: 32 / m.size, registers: 15, unroll: 2,
		block: [2]int{4, 32 / m.size}, dotRows: 2, panel: 2, tileRows: []int{8, 6, 2, 2},
	}
}

func (m avx2) setTail(count gpr) {
	m.emit("ANDQ $%d, %s", m.traits().lanes-1, m.r(count))
	m.emit("NEGQ %s", m.r(count))
	m.emit("LEAQ ·tailMasks(SB), CX")
	m.emit("VMOVUPD 32(CX)(%s*%d), Y15", m.r(count), m.size)
}

func (m avx2) load(dst vector, from address, partial bool) {
	if partial {
		m.emit("%s %s, Y15, %s", m.typed("VMASKMOVP"), m.at(from), m.v(dst))
		return
	}
	m.emit("%s %s, %s", m.typed("VMOVUP"), m.at(from), m.v(dst))
}

func (m avx2) store(src vector, to address, partial bool) {
	if partial {
		m.emit("%s %s, Y15, %s", m.typed("VMASKMOVP"), m.v(src), m.at(to))
		return
	}
	m.emit("%s %s, %s", m.typed("VMOVUP"), m.v(src), m.at(to))
}

// narrowMask puts the tail's mask for float32 in X14, which conversions do not otherwise use.
func (m avx2) narrowMask() {
	m.emit("VEXTRACTF128 $1, Y15, X14")
	m.emit("VSHUFPS $0x88, X14, X15, X14")
}

func (m avx2) loadFloat32(dst vector, from address, partial bool) {
	if !partial {
		m.emit("VCVTPS2PD %s, Y%d", m.at(from), dst)
		return
	}
	m.narrowMask()
	m.emit("VMASKMOVPS %s, X14, X%d", m.at(from), dst)
	m.emit("VCVTPS2PD X%[1]d, Y%[1]d", dst)
}

func (m avx2) storeFloat32(src vector, to address, partial bool) {
	m.emit("VCVTPD2PSY Y%[1]d, X%[1]d", src)
	if !partial {
		m.emit("VMOVUPS X%d, %s", src, m.at(to))
		return
	}
	m.narrowMask()
	m.emit("VMASKMOVPS X%d, X14, %s", src, m.at(to))
}

func (m avx2) fillPastTail(dst, src, filler vector) {
	m.emit("%s Y15, %s, %s, %s", m.typed("VBLENDVP"), m.v(src), m.v(filler), m.v(dst))
}

func (m avx2) chooseGreater(dst, x, y, yes, no vector) {
	m.emit("%s $%d, %s, %s, %s", m.typed("VCMPP"), greaterOrdered, m.v(y), m.v(x), m.v(dst))
	m.emit("%s %[2]s, %[3]s, %[4]s, %[2]s", m.typed("VBLENDVP"), m.v(dst), m.v(yes), m.v(no))
}
