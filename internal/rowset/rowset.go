// Package rowset works with lists of row numbers: picking, shuffling, labelling and partitioning.
package rowset

import (
	"math/rand/v2"

	"github.com/backprop/backprop/internal/parallel"
)

// All returns 0, 1, ..., n − 1.
func All(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Shuffle puts s in random order.
func Shuffle[T any](rng *rand.Rand, s []T) {
	rng.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}

// Pick returns the listed values, or nil if there are no values.
func Pick[T any](values []T, indices []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(indices))
	for i, row := range indices {
		picked[i] = values[row]
	}
	return picked
}

// Spaced lists at most so many of the rows, evenly spaced.
func Spaced(rows, most int) []int {
	picked := make([]int, min(rows, most))
	for i := range picked {
		picked[i], _ = parallel.Part(i, len(picked), rows)
	}
	return picked
}

// Sample lists at most so many of the rows, ascending. It draws one from each of
// so many even stretches, so that it cannot fall into step with a cycle in the table.
func Sample(rows, most int) []int {
	picked := make([]int, min(rows, most))
	random := rand.New(rand.NewPCG(0, 0))
	for i := range picked {
		from, to := parallel.Part(i, len(picked), rows)
		picked[i] = from + random.IntN(to-from)
	}
	return picked
}

// Rand returns a stream of its own, unrelated to training's from the same seed.
func Rand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0x73706c6974)) }
