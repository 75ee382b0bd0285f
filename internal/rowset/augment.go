package rowset

import "math/rand/v2"

// Augmented returns so many rows that are like those of m: at least a third are
// real, and the others are made up. sources has the row of m that each began as.
//
// A made-up row takes a few of its values from another row. Among few rows, which leave
// wide gaps, every other one moves part of the way to another row instead.
func (m *Matrix) Augmented(rows int, rng *rand.Rand) (augmented *Matrix, sources []int) {
	const fewRows, swappedValues = 500, 1.5
	order := rng.Perm(m.Len())
	realRows := max(min(m.Len(), rows), rows/3)
	augmented, sources = NewMatrix(rows, m.layout), make([]int, rows)
	row, other := make([]float64, m.layout.Width()), make([]float64, m.layout.Width())
	for i := range sources {
		sources[i] = order[i%len(order)]
		m.Row(row, sources[i])
		if i >= realRows {
			m.Row(other, rng.IntN(m.Len()))
			chance, moved := min(0.5, swappedValues/float64(len(row))), 0
			if m.Len() < fewRows && rng.IntN(2) == 0 {
				chance, moved = rng.Float64()/2, m.layout.Numbers()
			}
			for j := range row {
				if j < moved {
					row[j] += chance * (other[j] - row[j])
				} else if rng.Float64() < chance {
					row[j] = other[j]
				}
			}
		}
		augmented.SetRow(i, row)
	}
	return augmented, sources
}
