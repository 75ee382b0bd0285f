package kernel

import "math/bits"

// RandomMask sets each number of mask to 0 with probability rate, and otherwise to 1/(1 − rate).
func RandomMask[T Float](mask []T, seed uint64, rate float64) {
	threshold := uint64(rate * (1 << 32))
	values := [2]T{T(1 / (1 - rate)), 0} // a table, as a branch could not be predicted
	for i := 0; i < len(mask); i += 2 {
		// Wang Yi's wyrand: a counter and one multiplication, which math/rand's calls would dwarf.
		seed += 0xa0761d6478bd642f
		high, low := bits.Mul64(seed, seed^0xe7037ed1a0b428db)
		random := high ^ low
		mask[min(i+1, len(mask)-1)] = values[(random>>32-threshold)>>63]
		mask[i] = values[(uint64(uint32(random))-threshold)>>63]
	}
}
