package boost

import (
	"encoding/binary"
	"math"
	"slices"
)

// MaxDepth is the most questions that a tree can ask, so that a leaf's number is a byte.
const MaxDepth = 8

// A packed is a residual in its upper half and a curvature in its lower, both as
// whole numbers, so that one addition sums the two.
type packed int64

// A search finds the questions of a tree, from a block of rows.
type search struct {
	from   int
	rows   []packed
	leaves []uint8

	penalty float64 // in the packed curvatures' units
	chance  float64 // the gain that one split of pure noise has on average
	cells   *[1 << 16]packed
}

// pack takes up the residuals and curvatures of the block.
func (s *search) pack(residuals, curvatures []float64, penalty float64) {
	const room = 1 << 30
	size, squares, total := 1e-300, 0.0, 1e-300
	for i, r := range residuals {
		size += math.Abs(r)
		squares += r * r
		total += curvatures[i]
	}
	byResidual, byCurvature := 1/size*room, 1/total*room
	if math.IsInf(byResidual, 0) {
		byResidual = 0
	}
	for i, r := range residuals {
		s.rows[i] = packed(r*byResidual)<<32 + packed(curvatures[i]*byCurvature)
	}
	s.penalty = penalty * byCurvature
	s.chance = squares * byResidual * byResidual / room
}

// bestSplit returns the threshold of f that lowers the loss most when it splits each
// of so many leaves, and a score for that. It looks only at every 2^coarseness-th
// threshold, and skips so many of the first group.
func (s *search) bestSplit(f *feature, leaves, coarseness, skip int) (threshold int, score float64) {
	var starts [256]uint16
	for bin := range len(f.thresholds) + 1 {
		starts[bin] = uint16((bin + skip) >> coarseness * leaves)
	}
	groups := (len(f.thresholds)+skip)>>coarseness + 1
	cells := s.cells[:groups*leaves]
	clear(cells)
	addUp(s.cells, &starts, f.bins[s.from:][:len(s.rows)], s.leaves, s.rows)
	for i := leaves; i < len(cells); i++ {
		cells[i] += cells[i-leaves]
	}
	totals := cells[len(cells)-leaves:]
	score = -1
	for group := range groups - 1 {
		sum := 0.0
		for leaf, below := range cells[group*leaves:][:len(totals)] {
			above := totals[leaf] - below
			r1, c1 := float64(below>>32), float64(int32(below))+s.penalty
			r2, c2 := float64(above>>32), float64(int32(above))+s.penalty
			sum += (r1*r1*c2 + r2*r2*c1) / (c1 * c2)
		}
		if sum > score {
			score = sum
			threshold = (group+1)<<coarseness - skip - 1
		}
	}
	return threshold, score
}

// addUp sums the rows by bin and leaf. Most of boosting's time goes here.
func addUp(cells *[1 << 16]packed, starts *[256]uint16, bins, leaves []uint8, rows []packed) {
	for len(rows) >= 4 {
		b, l, r := bins[:4], leaves[:4], rows[:4]
		cells[starts[b[0]]+uint16(l[0])] += r[0]
		cells[starts[b[1]]+uint16(l[1])] += r[1]
		cells[starts[b[2]]+uint16(l[2])] += r[2]
		cells[starts[b[3]]+uint16(l[3])] += r[3]
		bins, leaves, rows = bins[4:], leaves[4:], rows[4:]
	}
	for i, row := range rows {
		cells[starts[bins[i]]+uint16(leaves[i])] += row
	}
}

// answer sets a bit of each row's leaf if its bin is above the threshold, eight rows at a time.
func answer(leaves, bins []uint8, threshold, bit int) {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	// A byte is above the threshold if adding 255 − threshold carries out of it.
	addend := uint64(255-threshold) * ones
	for len(bins) >= 8 {
		b := binary.LittleEndian.Uint64(bins)
		carries := b&addend | (b|addend)&(b&low+addend&low)
		binary.LittleEndian.PutUint64(leaves, binary.LittleEndian.Uint64(leaves)|carries>>7&ones<<bit)
		bins, leaves = bins[8:], leaves[8:]
	}
	for i, bin := range bins {
		if int(bin) > threshold {
			leaves[i] |= 1 << bit
		}
	}
}

// chooseQuestion returns the best question among some features drawn at random. Coarse
// thresholds at random places save time, and make the sum of many trees smoother.
func (b *Booster) chooseQuestion(leaves int) (f *feature, threshold int) {
	const coarseBins = 16
	var chosen int
	best := math.Inf(-1)
	for _, k := range b.drawFeatures() {
		f := &b.features[k]
		coarseness := 0
		for (len(f.thresholds)+1)>>coarseness > coarseBins {
			coarseness++
		}
		t, score := b.search.bestSplit(f, leaves, coarseness, b.random.IntN(1<<coarseness))
		score += 0.5 * b.random.NormFloat64() * b.search.chance * math.Sqrt(float64(leaves))
		if score > best {
			best, chosen, threshold = score, k, t
		}
	}
	f = &b.features[chosen]
	if len(f.thresholds) >= coarseBins && b.random.Float64() < 0.5 {
		threshold, _ = b.search.bestSplit(f, leaves, 0, 0)
	}
	b.chosen = append(b.chosen, chosen)
	return f, threshold
}

// drawFeatures returns a few of the features. Some are drawn from earlier questions,
// so that the useful ones come up often however wide the table is.
func (b *Booster) drawFeatures() []int {
	wanted := candidates(len(b.features))
	b.drawn = b.drawn[:0]
	add := func(k int) {
		if !slices.Contains(b.drawn, k) && (!b.features[k].late || b.isLate()) {
			b.drawn = append(b.drawn, k)
		}
	}
	for range min(len(b.chosen)/20, wanted/2) {
		add(b.chosen[b.random.IntN(len(b.chosen))])
	}
	for i := 0; i < len(b.pool) && len(b.drawn) < wanted; i++ {
		j := i + b.random.IntN(len(b.pool)-i)
		b.pool[i], b.pool[j] = b.pool[j], b.pool[i]
		add(b.pool[i])
	}
	if len(b.drawn) == 0 { // all are late
		return b.pool
	}
	return b.drawn
}

// candidates is how many of the features compete for each question.
func candidates(features int) int {
	return min(features, max(3, int(1.5*math.Sqrt(float64(features)))))
}
