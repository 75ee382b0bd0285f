package lookup

import (
	"crypto/subtle"
	"maps"
	"slices"
)

// GroveSize is the most trees in a Grove.
const GroveSize = 256

// A Grove finds a row's leaf in many oblivious trees at once. One search of an input's
// thresholds answers every question about that input, and the answers are kept ready
// as bits of the leaves' numbers (after QuickScorer: Lucchese et al., 2015).
type Grove struct {
	trees     int
	questions []questions
}

// questions are all that a Grove's trees ask of one input.
type questions struct {
	input      int
	thresholds []float64 // rising
	answers    []byte    // a byte for each tree, if the input is above none of them, one, two and so on
}

// NewGrove takes the input and the threshold of each question, tree after tree. The depth is at most 8.
func NewGrove(depth int, inputs []int, thresholds []float64) Grove {
	g := Grove{trees: len(inputs) / depth}
	asked := map[int][]int{}
	for q, input := range inputs {
		asked[input] = append(asked[input], q)
	}
	for _, input := range slices.Sorted(maps.Keys(asked)) {
		var distinct []float64
		for _, q := range asked[input] {
			distinct = append(distinct, thresholds[q])
		}
		slices.Sort(distinct)
		distinct = slices.Compact(distinct)

		answers := make([]byte, (len(distinct)+1)*g.trees)
		for _, q := range asked[input] {
			above := CountBelow(distinct, thresholds[q]) + 1
			answers[above*g.trees+q/depth] |= 1 << (q % depth)
		}
		for i := g.trees; i < len(answers); i++ {
			answers[i] |= answers[i-g.trees]
		}
		g.questions = append(g.questions, questions{input: input, thresholds: distinct, answers: answers})
	}
	return g
}

// Leaves returns the number of the row's leaf in each tree, in the room given.
func (g *Grove) Leaves(room *[GroveSize]byte, row []float64) []byte {
	leaves := room[:g.trees]
	clear(leaves)
	for i := range g.questions {
		q := &g.questions[i]
		above := CountBelow(q.thresholds, row[q.input])
		subtle.XORBytes(leaves, leaves, q.answers[above*g.trees:][:g.trees]) // a quick OR, as no bit is set twice
	}
	return leaves
}
