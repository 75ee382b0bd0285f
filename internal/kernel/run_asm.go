//go:build (amd64 || arm64) && !purego

package kernel

import "unsafe"

// run jumps to a routine of the generated table.
//
//go:noescape
func run(routine int, arguments unsafe.Pointer)
