//go:build (amd64 || arm64) && !purego

package kernel

// tailMasks is where a routine reads the mask for the last, partial vector of a row.
var tailMasks = [8]int64{-1, -1, -1, -1} //nolint:unused // read by the assembly

// run makes a chain of calls to routines of the generated table.
//
//go:noescape
func run(first *link)
