package forecast

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	refits          = 4
	originsPerRefit = 40
)

// A trial is a forecast from an origin in the past, by a model that saw nothing after it.
type trial struct {
	origin int
	actual []float64   // NaN where missing
	paths  [][]float64 // of each member
}

// backtest forecasts from origins all over the later part of s, which ends in a known target.
func backtest(ctx context.Context, s series, periods []float64, horizon int, seed uint64) ([]trial, error) {
	var origins []int
	for row, v := range s.columns[0][:s.len()-1] {
		if isKnown(v) {
			origins = append(origins, row+1)
		}
	}
	first := len(origins) * 2 / 5
	if len(periods) > 0 { // wait until the seasons can be fitted, if that leaves enough
		seasoned, _ := slices.BinarySearch(origins, int(1.5*slices.Max(periods))+2)
		first = max(first, min(seasoned, len(origins)*3/4))
	}
	origins = origins[first:]
	var trials []trial
	for block := range slices.Chunk(origins, (len(origins)+refits-1)/refits) {
		m, err := fitModel(ctx, s.rows(0, block[0]), periods, seed)
		if err != nil {
			return nil, err
		}
		count := min(len(block), originsPerRefit)
		for i := range count {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			// Steps of the golden ratio keep the origins from falling on one phase of a season.
			_, offset := math.Modf(float64(i) * math.Phi)
			origin := block[int((float64(i)+offset)*float64(len(block))/float64(count))]
			if count == len(block) {
				origin = block[i]
			}
			seen := s.rows(0, min(s.len(), origin+horizon))
			trials = append(trials, trial{
				origin: origin, actual: seen.columns[0][origin:], paths: m.forecasts(seen, origin),
			})
		}
	}
	return trials, nil
}

// errorsByStep returns the errors of a blend at each number of steps ahead, from 1.
func errorsByStep(trials []trial, weights []float64) [][]float64 {
	errs := make([][]float64, len(trials[0].actual))
	for _, t := range trials {
		for h, predicted := range blend(t.paths, weights) {
			if isKnown(t.actual[h]) {
				errs[h] = append(errs[h], t.actual[h]-predicted)
			}
		}
	}
	return errs
}

// weigh gives the members weights that fall with their errors. With few trials they stay
// near equal, since a blend of all is then safer than whichever seemed best.
func weigh(trials []trial) []float64 {
	losses := make([]float64, len(memberNames))
	for m := range losses {
		only := make([]float64, len(losses))
		only[m] = 1
		losses[m] = max(leastVariance, meanSquare(slices.Concat(errorsByStep(trials, only)...)))
	}
	span := float64(trials[len(trials)-1].origin - trials[0].origin + 1)
	sharpness := min(8, 2*math.Sqrt(span/float64(len(trials[0].actual))))
	weights := make([]float64, len(losses))
	for m, loss := range losses {
		if w := math.Pow(slices.Min(losses)/loss, sharpness); w > 0.05 {
			weights[m] = w
		}
	}
	weights[dampedTrend] *= 2 // of them all, it goes wrong least often
	total := mean(weights) * float64(len(weights))
	for m := range weights {
		weights[m] /= total
	}
	return weights
}

// A spread tells how large the errors of the transformed target are.
type spread struct {
	Deviations []float64 // root mean square at each step ahead, never falling
	Growth     float64   // beyond those, the power of the steps by which they grow
	Span       int       // the steps over which they were measured
}

func fitSpread(trials []trial, weights []float64) spread {
	s := spread{Span: trials[len(trials)-1].origin - trials[0].origin + 1}
	errs := errorsByStep(trials, weights)
	deviation := math.Sqrt(leastVariance)
	if len(errs[0]) == 0 { // a gap follows every origin
		deviation = max(deviation, math.Sqrt(meanSquare(slices.Concat(errs...))))
	}
	for h := range errs {
		// Neighbouring steps steady the estimate, and stand in where gaps leave none.
		around := min(h/3, len(errs)-1-h)
		deviation = max(deviation, math.Sqrt(meanSquare(slices.Concat(errs[h-around:h+around+1]...))))
		s.Deviations = append(s.Deviations, deviation)
	}
	last := len(errs)
	s.Growth = 0.5 // that of a random walk
	if middle := (last + 2) / 3; middle < last {
		growth := math.Log(deviation/s.Deviations[middle-1]) / math.Log(float64(last)/float64(middle))
		s.Growth = min(1, max(0.1, growth))
	}
	return s
}

// deviation returns that of the errors so many steps ahead, from 1.
func (s spread) deviation(ahead int) float64 {
	last := len(s.Deviations)
	if ahead <= last {
		return s.Deviations[ahead-1]
	}
	return s.Deviations[last-1] * math.Pow(float64(ahead)/float64(last), s.Growth)
}

// quantiles returns the half widths of the intervals at each measured step, in deviations. Errors
// further ahead overlap more, so that fewer are independent, and Student's t allows for that.
func (s spread) quantiles(level float64) []float64 {
	quantiles := make([]float64, len(s.Deviations))
	for i := range quantiles {
		independent := max(3, float64(s.Span)/math.Pow(float64(i+1), 0.7))
		quantiles[i] = distuv.StudentsT{Sigma: 1, Nu: independent}.Quantile((1 + level) / 2)
	}
	return quantiles
}
