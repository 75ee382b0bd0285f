package kernel

import (
	"math"
	"math/bits"
)

// RandomMask sets each number of mask to 0 with probability rate, and otherwise to 1/(1 − rate).
func RandomMask(mask []float64, seed uint64, rate float64) {
	threshold, kept := uint64(rate*(1<<32)), math.Float64bits(1/(1-rate))
	choose := func(random uint32) float64 { // without a branch, which could not be predicted
		return math.Float64frombits(kept &^ uint64(int64(uint64(random)-threshold)>>63))
	}
	for i := 0; i < len(mask); i += 2 {
		// Wang Yi's wyrand: a counter and one multiplication, which math/rand's calls would dwarf.
		seed += 0xa0761d6478bd642f
		high, low := bits.Mul64(seed, seed^0xe7037ed1a0b428db)
		mask[min(i+1, len(mask)-1)] = choose(uint32((high ^ low) >> 32))
		mask[i] = choose(uint32(high ^ low))
	}
}
