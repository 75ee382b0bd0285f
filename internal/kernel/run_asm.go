//go:build (amd64 || arm64) && !purego

package kernel

// run makes a chain of calls to routines of the generated table.
//
//go:noescape
func run(first *link)
