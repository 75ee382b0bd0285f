package forecast

import (
	"context"
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

const (
	mostSeasons     = 4
	longestSearched = 400 // the longest period that is looked for with no hint from a calendar
)

// A season is a pattern that repeats every Period steps, which need not be a whole number.
type season struct {
	Period  float64
	Pattern []float64 // over one period, evenly spaced
}

// phase returns which of a period's whole number of places a tick falls in.
func phase(tick int, period float64) int {
	places := math.Floor(period)
	_, place := floorDivide(int(math.Round(float64(tick)*places/period)), int(places))
	return place
}

type seasons []season

func (ss seasons) at(tick int) (sum float64) {
	for _, s := range ss {
		sum += s.Pattern[phase(tick, s.Period)]
	}
	return sum
}

// timingVariance returns the squared error that comes of seasons that are not a whole number
// of steps: Christmas may fall in the week before or after that of the other years.
func (ss seasons) timingVariance(tick int) (variance float64) {
	const chance = 1.0 / 3 // of a shift to either side; high, as such shifts have blurred the pattern
	for _, s := range ss {
		if s.Period == math.Round(s.Period) {
			continue
		}
		for _, shift := range []int{-1, 1} {
			jump := s.Pattern[phase(tick+shift, s.Period)] - s.Pattern[phase(tick, s.Period)]
			variance += chance * jump * jump
		}
	}
	return variance
}

// meanTimingVariance is over the longest period.
func (ss seasons) meanTimingVariance() float64 {
	if len(ss) == 0 {
		return 0
	}
	variances := make([]float64, len(ss[len(ss)-1].Pattern))
	for tick := range variances {
		variances[tick] = ss.timingVariance(tick)
	}
	return mean(variances)
}

// remove returns values, the first of which is at the given tick, without the
// seasons. Gaps are filled after that, so that what fills them follows the seasons.
func (ss seasons) remove(values []float64, first int) []float64 {
	rest := make([]float64, len(values))
	for i, v := range values {
		rest[i] = v - ss.at(first+i)
	}
	interpolate(rest)
	return rest
}

// fitSeasons fits each period, from the shortest, to what the others before it leave.
// It also returns how many parameters that took, in effect.
func fitSeasons(values []float64, first int, periods []float64) (ss seasons, parameters float64) {
	rounds := 1
	if slices.ContainsFunc(values, math.IsNaN) {
		rounds = 4 // each fills the gaps better
	}
	for _, period := range periods {
		if float64(len(values)) < period+2 {
			break
		}
		s := season{Period: period, Pattern: make([]float64, int(period))}
		ss = append(ss, s)
		used := 0.0
		for range rounds {
			filled := ss.remove(values, first)
			for i := range filled {
				filled[i] += s.Pattern[phase(first+i, period)]
			}
			used = s.fit(differences(filled), first+1)
		}
		parameters += used
	}
	return ss, parameters
}

// fit sets the pattern from a series' changes, in which a trend is only a constant.
// Each harmonic is shrunk by the noise at the frequencies around it, as in a Wiener
// filter. It returns the effective number of parameters.
func (s season) fit(changes []float64, first int) (parameters float64) {
	places := len(s.Pattern)
	var means, errs []float64
	periods := float64(len(changes)) / s.Period        // that each mean is in effect taken over
	for _, memory := range []float64{0.9, 0.75, 0.5} { // a shorter one suits a pattern that drifts
		m, e := phaseMeans(changes, first, s.Period, memory)
		if means == nil || meanSquare(e) < meanSquare(errs) {
			means, errs = m, e
			periods = min(periods, (1+memory)/(1-memory))
		}
	}
	noise := periodogram(errs)
	// The variance of a harmonic, if the errors have unit power.
	variance := float64(places) / (periods + 1)
	// Among many harmonics, more stand out by chance.
	caution := max(1, math.Log(float64(places))/2)

	fft := fourier.NewFFT(places)
	harmonics := fft.Coefficients(nil, means)
	harmonics[0] = 0
	for k := 1; k < len(harmonics); k++ {
		from := (2*k - 1) * (len(noise) - 1) / places
		to := min(len(noise), (2*k+1)*(len(noise)-1)/places+1)
		power := squaredSize(harmonics[k])
		kept := 0.0
		if threshold := caution * variance * mean(noise[from:to]); power > threshold {
			kept = 1 - threshold/power
			parameters += 2 * (1 + threshold/power)
		}
		differencing := 1 - cmplx.Rect(1, -2*math.Pi*float64(k)/float64(places))
		harmonics[k] *= complex(kept/float64(places), 0) / differencing
	}
	fft.Sequence(s.Pattern, harmonics)
	return min(parameters, float64(places-1))
}

// phaseMeans returns the mean of the values at each phase, in which each period counts
// memory times as much as the next. It also returns how far each value after the first
// period was from the mean until then.
func phaseMeans(values []float64, first int, period, memory float64) (means, errs []float64) {
	means = make([]float64, int(period))
	counts := make([]float64, len(means))
	errs = make([]float64, 0, len(values))
	for i, v := range values {
		place := phase(first+i, period)
		if counts[place] > 0 {
			errs = append(errs, v-means[place])
		}
		counts[place] = memory*counts[place] + 1
		means[place] += (v - means[place]) / counts[place]
	}
	return means, errs
}

// periodogram returns the power at evenly spaced frequencies from 0 to ½.
func periodogram(values []float64) []float64 {
	padded := make([]float64, 2<<bits.Len(uint(len(values))))
	copy(padded, values)
	coefficients := fourier.NewFFT(len(padded)).Coefficients(nil, padded)
	power := make([]float64, len(coefficients))
	for k, c := range coefficients {
		power[k] = squaredSize(c) / float64(len(values))
	}
	return power
}

func squaredSize(c complex128) float64 { return real(c)*real(c) + imag(c)*imag(c) }

// findPeriods keeps those of the calendar's periods that help to predict the next step. If
// none does it searches for another, and asks for more evidence, as a cycle whose length
// wanders is better left to the lags. It stops early if ctx ends.
func findPeriods(ctx context.Context, s series, calendar []float64) (periods []float64) {
	n := float64(len(known(s.columns[0])))
	criterion := func(periods []float64, lags int, penalty float64) float64 {
		_, parameters := fitSeasons(s.columns[0], s.first, periods)
		return n*math.Log(shortTermVariance(s, periods, lags)) + penalty*parameters
	}
	for _, period := range calendar {
		more := append(slices.Clone(periods), period)
		if float64(s.len()) < 1.5*period+2 || ctx.Err() != nil {
			break
		}
		if repeats(s, periods, period) || swings(s, periods, period) ||
			criterion(more, 1, 2) < criterion(periods, 1, 2) {
			periods = more
		}
	}
	if periods != nil {
		return periods
	}
	period := likeliestPeriod(latest(differences(seasons{}.remove(s.columns[0], s.first)), mostRegressionRows))
	penalty := 1 + math.Log(n)
	if period > 0 && criterion([]float64{period}, 3, penalty)+2*penalty < criterion(nil, 3, penalty) {
		return []float64{period}
	}
	return nil
}

// repeats reports whether the changes that the other seasons leave are clearly like those
// one period before. That holds of a season whose shape drifts, as no fixed pattern fits.
func repeats(s series, others []float64, period float64) bool {
	ss, _ := fitSeasons(s.columns[0], s.first, others)
	changes := differences(ss.remove(s.columns[0], s.first))
	floats.AddConst(-mean(changes), changes)
	likeness := func(lag int) float64 { return dot(changes[lag:], changes) / dot(changes, changes) }
	lag := int(math.Round(period))
	return likeness(lag)-max(0, likeness(lag-1)) > 3/math.Sqrt(float64(len(changes)))
}

// swings reports whether a sine wave of the period clearly adds to a trend, a few lags and
// the inputs. A long, smooth season changes too little in one step for the other tests to see.
func swings(s series, others []float64, period float64) bool {
	const evidence = 20 // in the criterion; a random walk rarely reaches it
	if 1.5*period > mostRegressionRows {
		return false
	}
	f := s.without(s.fitSeasons(others))
	terms := shortTerms(f, 3)
	trend, sine, cosine := make([]float64, f.len()), make([]float64, f.len()), make([]float64, f.len())
	for row := range trend {
		trend[row] = float64(row) / float64(f.len())
		sine[row], cosine[row] = math.Sincos(2 * math.Pi * float64(row) / period)
	}
	for _, column := range [][]float64{trend, sine, cosine} {
		terms = append(terms, term{Column: len(f.columns)})
		f.columns = append(f.columns, column)
	}
	r := newRegression(f, terms, false)
	return r.criterion(terms)+evidence < r.criterion(terms[:len(terms)-2])
}

// likeliestPeriod returns the whole period that best explains a series' changes, or 0.
func likeliestPeriod(changes []float64) (best float64) {
	n := float64(len(changes))
	least := math.Inf(1)
	for period := 2.0; period <= min(longestSearched, (n+1)/3); period++ {
		means, _ := phaseMeans(changes, 0, period, 1)
		variance := leastVariance
		for i, v := range changes {
			e := v - means[i%len(means)]
			variance += e * e / n
		}
		if criterion := n*math.Log(variance) + 3*period; criterion < least {
			best, least = period, criterion
		}
	}
	return best
}

// shortTermVariance returns the squared error, one step ahead, of the seasons
// together with a few lags.
func shortTermVariance(s series, periods []float64, lags int) float64 {
	f := s.without(s.fitSeasons(periods))
	terms := shortTerms(f, lags)
	_, variance := newRegression(f, terms, false).solve(terms, leastRidge)
	return variance
}

// shortTerms returns up to so many lags of the target, and the latest of each input.
func shortTerms(f frame, lags int) []term {
	terms := lagsOf(0, 1, min(lags, f.len()/8))
	for c := 1; c < len(f.columns); c++ {
		terms = append(terms, lagsOf(c, f.firstLag(c), min(2, f.len()/16))...)
	}
	return terms
}
