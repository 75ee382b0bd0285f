package forecast

import (
	"math"
	"slices"
)

// dropSpikes makes missing the few values of the target that stand far from both their
// neighbours, such as a slipped digit, and returns how many. One would spoil the seasons and
// the lags. A peak that recurs after one of the periods stays, as does any that inputs
// may explain, and any of an intermittent series, whose peaks are much of its total.
func (s series) dropSpikes(periods []float64) int {
	if len(s.columns) > 1 || len(known(s.columns[0])) < 2*leastValues || intermittent(s.columns[0]) {
		return 0
	}
	y := seasons{}.remove(s.columns[0][:s.end()], s.first)
	changes := differences(y)
	for i, change := range changes {
		changes[i] = math.Abs(change)
	}
	slices.Sort(changes)
	large := changes[len(changes)*85/100]

	// height is how far a value lies beyond both its neighbours, with its sign.
	height := func(i int) float64 {
		if i < 1 || i >= len(y)-1 {
			return 0
		}
		return y[i] - min(max(y[i], min(y[i-1], y[i+1])), max(y[i-1], y[i+1]))
	}
	var spikes []int
	for i := range y {
		recurs := func(period float64) bool {
			return slices.ContainsFunc([]float64{-period, period}, func(lag float64) bool {
				return max(height(i+int(math.Floor(lag)))/height(i), height(i+int(math.Ceil(lag)))/height(i)) > 1.0/3
			})
		}
		if large > 0 && math.Abs(height(i)) > 5*large && !slices.ContainsFunc(periods, recurs) {
			spikes = append(spikes, i)
		}
	}
	if len(spikes) > 1+len(y)/100 {
		return 0 // so many are in the series' nature
	}
	for _, i := range spikes {
		s.columns[0][i] = math.NaN()
	}
	return len(spikes)
}
