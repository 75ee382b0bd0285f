//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// supported lists the sets that both the CPU and the operating system allow, widest first.
func supported() (sets []*instructionSet) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL {
		sets = append(sets, &instructionSets[0])
	}
	return append(sets, &instructionSets[1])
}
