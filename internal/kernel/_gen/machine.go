package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type (
	gpr    int // a general register, from 1 to 12; 0 points to the routine's arguments
	vector int // a vector register
	op     int // an operation on every lane
)

const (
	opAdd op = iota
	opSub
	opMul
	opDiv
	opMax // of a bound and a value: a NaN in the value comes through
	opMin
	opAnd
	opOr
	opAddBits
	opSqrt
	opEstimateRoot // 1/√x to 14 bits, where traits.estimatesRoots
	opShiftLeft    // by the bits of the mantissa
	opShiftRight
)

// An address is base + index·scale + offset bytes; scale 0 means no index.
type address struct {
	base, index   gpr
	scale, offset int
}

func at(base gpr, offset int) address { return address{base: base, offset: offset} }

type traits struct {
	name      string
	size      int    // bytes in a number
	lanes     int    // numbers in a vector
	registers int    // vector registers free for routines
	unroll    int    // vectors in flight in an elementwise loop
	block     [2]int // rows and columns that transposeBlock writes
	dotRows   int    // the tallest tile of dot products
	panel     int    // vectors across the fastest tile
	tileRows  []int  // the tallest tile that is 1, 2, ... vectors wide

	estimatesRoots bool
}

func (t traits) suffix() string { return fmt.Sprintf("%s_%d", t.name, 8*t.size) }

// choose returns the alternative for numbers of so many bytes.
func choose[T any](size int, forFloat64, forFloat32 T) T {
	if size == 8 {
		return forFloat64
	}
	return forFloat32
}

func mantissaBits(size int) int { return choose(size, 52, 23) }

func bitsOf(size int, x float64) uint64 {
	return choose(size, math.Float64bits(x), uint64(math.Float32bits(float32(x))))
}

// A machine writes the instructions of one instruction set, in one precision.
// A field is an offset into the arguments, spelt as in go_asm.h.
type machine interface {
	traits() traits
	label(name string)
	newLabel(purpose string) string
	constant(bits uint64) (offset int)
	dispatch()
	ret() // or go on to the next call, if one is linked

	field(dst gpr, name string)
	addField(dst gpr, name string)
	loadInteger(dst gpr, from address)
	constants(dst gpr)
	set(dst gpr, value int)
	move(dst, src gpr)
	add(dst, src gpr)
	multiply(dst, src gpr)
	addImmediate(dst gpr, value int)
	countDown(counter gpr, label string) // take 1 off, and jump unless that leaves 0
	jump(label string)
	jumpIfLess(a gpr, value int, label string)
	jumpIfAtLeast(a gpr, value int, label string)

	// setTail makes partial loads and stores reach count mod lanes numbers. It overwrites count.
	setTail(count gpr)
	load(dst vector, from address, partial bool) // lanes past the tail become 0
	store(src vector, to address, partial bool)
	loadFloat32(dst vector, from address, partial bool) // into lanes of float64
	storeFloat32(src vector, to address, partial bool)  // from them; overwrites src
	fillPastTail(dst, src, filler vector)
	prefetch(from address)
	broadcast(dst vector, from address)
	broadcastField(dst vector, name string)
	storeFirst(src vector, to address)

	zero(dst vector)
	copy(dst, src vector)
	apply(o op, dst, a, b vector)              // unary operations ignore b
	addProduct(sum, a, b vector)               // sum += a·b
	scaleAndAdd(a, b, c vector)                // a = a·b + c
	chooseGreater(dst, x, y, yes, no vector)   // dst must differ from the others
	swapLanes(dst, src vector, distance int)   // lane i gets lane i xor distance
	transposeBlock(to, from func(int) address) // given the address of each row
}

// output collects an assembly file.
type output struct {
	strings.Builder
	labels    int
	constants []uint64
}

func (o *output) begin(symbol string) {
	o.labels = 0
	frame := "$0"
	if !strings.HasSuffix(symbol, "<>") {
		frame = "$0-8"
	}
	fmt.Fprintf(o, "\nTEXT %s(SB), NOSPLIT|NOFRAME, %s\n", symbol, frame)
}

func (o *output) emit(format string, a ...any) { fmt.Fprintf(o, "\t"+format+"\n", a...) }
func (o *output) label(name string)            { fmt.Fprintf(o, "%s:\n", name) }
func (o *output) jump(label string)            { o.emit("JMP %s", label) }

func (o *output) newLabel(purpose string) string {
	o.labels++
	return fmt.Sprint(purpose, o.labels)
}

func (o *output) constant(bits uint64) int {
	if !slices.Contains(o.constants, bits) {
		o.constants = append(o.constants, bits)
	}
	return 8 * slices.Index(o.constants, bits)
}

// repeat runs body as long as step can be taken from counter.
func repeat(m machine, counter gpr, step int, body func()) {
	done := m.newLabel("done")
	m.jumpIfLess(counter, step, done)
	repeatAtLeastOnce(m, counter, step, body)
	m.label(done)
}

func repeatAtLeastOnce(m machine, counter gpr, step int, body func()) {
	loop := m.newLabel("loop")
	m.label(loop)
	body()
	if step == 1 {
		m.countDown(counter, loop)
		return
	}
	m.addImmediate(counter, -step)
	m.jumpIfAtLeast(counter, step, loop)
}

// ifAtLeast runs body if a ≥ value.
func ifAtLeast(m machine, a gpr, value int, body func()) {
	skip := m.newLabel("skip")
	m.jumpIfLess(a, value, skip)
	body()
	m.label(skip)
}
