// Package kernel holds the arithmetic that networks spend their time in.
//
// Each function calls generated assembly where the CPU allows, and otherwise
// runs the plain loop written beside that call, which is also its definition.
// Lengths are checked first: operands that are too short cause a panic, not a
// stray read. A destination may be one of the sources, but not overlap it partly.
package kernel

import "unsafe"

//go:generate go run -C _gen .

// An instructionSet describes one block of the jump table.
type instructionSet struct {
	name      string
	first     int    // its place in the table
	lanes     int    // numbers in a vector
	square    int    // side of the block that its transpose turns
	panel     int    // vectors across its fastest tile
	thinPanel int    // vectors across its widest tile, for one or two rows
	tileRows  [8]int // its tallest tile of each width
}

// active is the widest set that the CPU has, or nil for the plain loops.
var active = append(supported(), nil)[0]

// A link begins the arguments of every routine.
type link struct {
	routine int
	next    *link // the call to go on to, without returning
}

// operands are the arguments of every routine but the tiles.
type operands struct {
	link
	rows, cols int
	data       [4]*float64
	step       [4]int // bytes from row to row
	scalar     [5]float64
}

func (o *operands) run(routine int) {
	o.routine = active.first + routine
	run(&o.link)
}

// first points to the start of s, which must hold n numbers.
func first(s []float64, n int) *float64 { return unsafe.SliceData(s[:n:len(s)]) }
