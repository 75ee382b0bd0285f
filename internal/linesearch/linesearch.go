// Package linesearch chooses how far to go along a direction of descent, by the method of
// Moré and Thuente (1994), "Line search algorithms with guaranteed sufficient decrease".
package linesearch

import "math"

// A step is good enough if it meets the strong Wolfe conditions with these factors.
const (
	decrease  = 1e-4 // of the fall that the first slope promises, the least share to achieve
	curvature = 0.9  // of the first slope, the largest share to be left
)

const (
	shrink      = 0.66 // the most that is left of a bracket after two trials
	longestStep = 1e20
)

// A Point is a step along the line, with the function's value and slope there.
type Point struct{ Step, Value, Slope float64 }

// tilted returns the point on the function less the line through 0 of the given slope.
func (p Point) tilted(slope float64) Point {
	return Point{Step: p.Step, Value: p.Value - slope*p.Step, Slope: p.Slope - slope}
}

// A Search proposes steps, one trial at a time.
type Search struct {
	start       Point
	best, other Point // once bracketed, a good step lies between them
	bracketed   bool
	untilted    bool       // a trial has fallen enough and begun to rise again
	widths      [2]float64 // of the bracket, one and two trials ago
}

// New begins a search at step 0, where the slope must be negative.
func New(value, slope float64) Search {
	start := Point{Value: value, Slope: slope}
	return Search{start: start, best: start, other: start, widths: [2]float64{longestStep, 2 * longestStep}}
}

// Next takes the result of a trial. It returns the step to try next, or
// false if this one is good enough or rounding allows no better.
func (s *Search) Next(trial Point) (step float64, more bool) {
	leastSlope := decrease * s.start.Slope
	fellEnough := trial.Value <= s.start.Value+leastSlope*trial.Step
	if fellEnough && math.Abs(trial.Slope) <= -curvature*s.start.Slope {
		return 0, false
	}
	s.untilted = s.untilted || fellEnough && trial.Slope >= 0
	tilt := 0.0
	if !s.untilted && !fellEnough && trial.Value <= s.best.Value {
		tilt = leastSlope // so that a point that is lower, but not by enough, counts as higher
	}
	best, t := s.best.tilted(tilt), trial.tilted(tilt)
	step = s.interpolate(best, s.other.tilted(tilt), t)
	switch {
	case t.Value > best.Value:
		s.other, s.bracketed = trial, true
	case t.Slope*best.Slope < 0:
		s.other, s.best, s.bracketed = s.best, trial, true
	default:
		s.best = trial
	}
	if !s.bracketed {
		return min(step, longestStep), trial.Step < longestStep
	}
	low, high := min(s.best.Step, s.other.Step), max(s.best.Step, s.other.Step)
	if high-low >= shrink*s.widths[1] {
		step = (low + high) / 2
	}
	s.widths = [2]float64{high - low, s.widths[0]}
	return step, low < step && step < high && high-low > 1e-10*high
}

// interpolate has the paper's four cases.
func (s *Search) interpolate(best, other, trial Point) float64 {
	cubic := cubicMinimum(best, trial)
	gap := trial.Step - best.Step
	secant := trial.Step + gap*trial.Slope/(best.Slope-trial.Slope)
	farthest := trial.Step + 4*gap
	switch {
	case trial.Value > best.Value:
		chord := (trial.Value - best.Value) / gap
		quadratic := best.Step + gap/2*best.Slope/(best.Slope-chord)
		if math.Abs(cubic-best.Step) < math.Abs(quadratic-best.Step) {
			return cubic
		}
		return (cubic + quadratic) / 2
	case trial.Slope*best.Slope < 0:
		_, far := byDistance(trial.Step, cubic, secant)
		return far
	case math.Abs(trial.Slope) < math.Abs(best.Slope):
		if s.bracketed {
			farthest = other.Step
		}
		if !((cubic-trial.Step)*gap > 0) { // the cubic has no minimum ahead
			cubic = farthest
		}
		near, far := byDistance(trial.Step, cubic, secant)
		if s.bracketed {
			near, _ = byDistance(trial.Step, near, trial.Step+shrink*(other.Step-trial.Step))
			return near
		}
		if best.Step > 0 {
			far = max(far, trial.Step+1.1*gap)
		}
		return min(far, farthest)
	case s.bracketed:
		return cubicMinimum(trial, other)
	}
	return farthest
}

// cubicMinimum is that of the cubic through two points, or NaN if it has none
// (Nocedal and Wright, 2006, equation 3.59).
func cubicMinimum(a, b Point) float64 {
	gap := b.Step - a.Step
	d1 := a.Slope + b.Slope - 3*(b.Value-a.Value)/gap
	size := max(math.Abs(d1), math.Abs(a.Slope), math.Abs(b.Slope)) // keeps the squares finite
	d2 := math.Copysign(size*math.Sqrt((d1/size)*(d1/size)-(a.Slope/size)*(b.Slope/size)), gap)
	return b.Step - gap*(b.Slope+d2-d1)/(b.Slope-a.Slope+2*d2)
}

func byDistance(from, a, b float64) (near, far float64) {
	if math.Abs(a-from) < math.Abs(b-from) {
		return a, b
	}
	return b, a
}
