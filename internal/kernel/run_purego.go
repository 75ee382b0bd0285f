//go:build (!amd64 && !arm64) || purego

package kernel

func supported() []*instructionSet { return nil }

func run(*link) { panic("kernel: no assembly in this build") }
