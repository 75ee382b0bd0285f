// Package kernel holds the arithmetic that networks spend their time in, in
// float64 and in float32.
//
// Each function calls generated assembly where the CPU allows, and otherwise
// the loop in plain.go that defines it. Lengths are checked first: operands that
// are too short cause a panic, not a stray read. A destination may be one of the
// sources, but not overlap it partly. Results never depend on alignment.
package kernel

import "unsafe"

//go:generate go run -C _gen .

// Float is the type of the numbers that kernels work on.
type Float interface{ float32 | float64 }

// sizeOf is the number of bytes in a T.
func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// precision is 0 for float64 and 1 for float32.
func precision[T Float]() int { return 2 - sizeOf[T]()/4 }

// An instructionSet describes two blocks of the jump table, one for each precision.
type instructionSet struct {
	name            string
	first, routines int // where its first block starts, and the length of each
	vectorBytes     int
	panel           int       // vectors across its fastest tile
	thinPanel       int       // vectors across its widest tile, for one or two rows
	tileRows        [8]int    // its tallest tile of each width
	dotRows         int       // its tallest tile of dot products
	blocks          [2][2]int // the rows and columns that its transpose writes at once
}

// active is the widest set that the CPU has, or nil for the plain loops.
var active = append(supported(), nil)[0]

// Lanes returns how many numbers the CPU works on at once.
func Lanes[T Float]() int {
	if active == nil {
		return 1
	}
	return int(uint(active.vectorBytes) / uint(sizeOf[T]()))
}

// entry is the place of a routine in the jump table.
func entry[T Float](routine int) int {
	return active.first + precision[T]()*active.routines + routine
}

// A link begins the arguments of every routine.
type link struct {
	routine int
	next    *link // the call to go on to, without returning
}

// operands are the arguments of every routine but the products.
type operands struct {
	link
	rows, cols int
	data       [4]unsafe.Pointer
	step       [4]int    // bytes from row to row
	scalar     [5]uint64 // each starts with a number of the routine's precision
	list       *int      // of rows
}

func scalar[T Float](o *operands, i int) *T { return (*T)(unsafe.Pointer(&o.scalar[i])) }

// first points to the start of s, which must hold n numbers.
func first[T Float](s []T, n int) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(s[:n:len(s)]))
}

// setMatrix makes m operand i. It must have the operands' size.
func setMatrix[T Float](o *operands, i int, m *Mat[T]) {
	o.data[i] = m.start(o.rows, o.cols)
	o.step[i] = m.step()
}
