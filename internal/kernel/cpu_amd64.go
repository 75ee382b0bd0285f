//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// laneNumbers is what AVX2 compares a tail's length with to make its mask.
var laneNumbers = [4]int64{0, 1, 2, 3} //nolint:unused // read by the assembly

// supported lists the sets that both the CPU and the operating system allow, widest first.
func supported() (sets []*instructionSet) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ {
		sets = append(sets, &instructionSets[0])
	}
	return append(sets, &instructionSets[1])
}
