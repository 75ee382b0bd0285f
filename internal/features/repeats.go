package features

import (
	"math"
	"math/bits"
	"slices"

	"github.com/backprop/backprop/internal/rowset"
)

// Repeats are the rows whose inputs are equal.
type Repeats struct {
	Groups []int32 // for each row, numbered from 0; rows with equal inputs share one
	// Original is, for each row, the first row that also has equal targets: often the row itself.
	Original []int32
}

// Repeats finds the rows whose inputs are equal, and their groups and times, if they
// have any. It returns nil where they are too few to matter, and
// where new rows will repeat these too, since the inputs can take only few values.
func (d *Draft) Repeats(within rowset.Structure) *Repeats {
	const fewestDistinct, fewestRepeated, fewCopies = 10, 0.01, 5
	variety := d.variety()
	hashes := d.hashRows(within, variety.continuous)
	rows := len(hashes)
	distinct := countDistinct(slices.Clone(hashes))
	if distinct < fewestDistinct || float64(rows-distinct) <= fewestRepeated*float64(rows) {
		return nil
	}
	wholeRows := d.hashRows(within, false)
	for row, hash := range wholeRows {
		targets, _ := d.y.Stored(row)
		for _, v := range targets {
			hash = mix(hash, float64(v))
		}
		wholeRows[row] = hash
	}
	few := rows <= fewCopies*distinct
	exact := 2*countDistinct(slices.Clone(wholeRows)) <= 3*distinct
	newRowsDiffer := variety.possible >= 2*float64(distinct) && (few || exact) ||
		variety.ordered && few || variety.continuous && exact
	if !newRowsDiffer {
		return nil
	}

	sizes := make(map[uint64]int, distinct)
	for _, hash := range hashes {
		sizes[hash]++
	}
	// Inputs that come far more often than others are common cases. Measurements are not equal by chance.
	common := max(10, 3*rows/distinct)
	if variety.continuous {
		common = max(common, rows/5)
	}
	r := &Repeats{Groups: make([]int32, rows), Original: make([]int32, rows)}
	groups, originals := map[uint64]int32{}, map[uint64]int32{}
	for row, hash := range hashes {
		whole := wholeRows[row]
		if sizes[hash] > common {
			hash, whole = mix(hash, float64(row)), mix(whole, float64(row))
		}
		r.Groups[row] = remember(groups, hash, int32(len(groups)))
		r.Original[row] = remember(originals, whole, int32(row))
	}
	return r
}

// countDistinct reorders the hashes.
func countDistinct(hashes []uint64) int {
	slices.Sort(hashes)
	return len(slices.Compact(hashes))
}

// remember returns the value that known has for a key, after giving it v if it had none.
func remember(known map[uint64]int32, key uint64, v int32) int32 {
	if old, ok := known[key]; ok {
		return old
	}
	known[key] = v
	return v
}

// hashRows hashes the inputs of each row. Measurements that are loaded again are repeats, whatever their dates.
func (d *Draft) hashRows(within rowset.Structure, withoutTimes bool) []uint64 {
	hashes := make([]uint64, d.y.Len())
	for _, ids := range [][]int32{within.Groups, within.Times} {
		for row, id := range ids {
			hashes[row] = mix(hashes[row], float64(id))
		}
	}
	for _, s := range d.used() {
		if _, time := s.input.(*Time); time && withoutTimes {
			continue
		}
		for row, hash := range hashes {
			hashes[row] = mix(hash, s.values.At(row))
		}
	}
	return hashes
}

// mix adds v to a hash. Two of a million rows share one by chance in one table of 30 million.
func mix(hash uint64, v float64) uint64 {
	const odd1, odd2 = 0x9e3779b97f4a7c15, 0xd1b54a32d192ed03
	word := math.Float64bits(v + 0) // -0 + 0 is 0
	if math.IsNaN(v) {
		word = odd2
	}
	high, low := bits.Mul64((hash+odd1)^word, odd2)
	high, low = bits.Mul64(high^low, odd1)
	return high ^ low
}

// A variety is how many ways the inputs have to differ.
type variety struct {
	possible   float64 // how many rows their values could make
	ordered    bool    // some number has values between others, so that a row can be told from its neighbours
	continuous bool    // some number has many values with decimals, as a measurement has
}

func (d *Draft) variety() variety {
	v := variety{possible: 1}
	for _, s := range d.used() {
		values := len(s.counts)
		if s.counts == nil {
			values = s.distinctValues()
			_, number := s.input.(*Number)
			v.ordered = v.ordered || values > 2
			v.continuous = v.continuous || number && values >= manyValues && !wholeNumbers(s.sample)
		}
		v.possible *= float64(values)
	}
	return v
}

// A number with manyValues is measured, not set.
const manyValues = 20

func (s *surveyed) distinctValues() int { return len(slices.Compact(slices.Clone(s.sample))) }
