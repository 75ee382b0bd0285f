//go:build !purego

package kernel

// supported gives NEON, which every arm64 CPU has.
func supported() []*instructionSet { return []*instructionSet{&instructionSets[2]} }
