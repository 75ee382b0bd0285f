//go:build (!amd64 && !arm64) || purego

package kernel

import "unsafe"

func supported() []*instructionSet { return nil }

func run(int, unsafe.Pointer) { panic("kernel: no assembly in this build") }
