package radial

import (
	"math"
	"slices"
)

// A prior is what is believed of a target before its values are seen: it is a
// sum of terms, each a random function of the bent inputs, and noise.
type prior struct {
	columns   []column
	terms     []term
	curvature []int // for each column, the index of its setting, or none
	noise     int   // the setting that is the logarithm of a row's noise variance
	shared    int   // likewise for the noise that a group's rows share, or none

	beliefs  []belief  // about each setting
	settings []float64 // the hyperparameters
}

const none = -1

// A belief is the distribution of a setting: normal, or Student's t if it has degrees of freedom.
type belief struct{ mean, deviation, degrees float64 }

// penalty returns minus the log density at v, up to a constant, and the
// curvature of the parabola around the mean that has the same slope there.
func (b belief) penalty(v float64) (penalty, curvature float64) {
	precision := 1 / (b.deviation * b.deviation)
	squares := (v - b.mean) * (v - b.mean) * precision
	if b.degrees == 0 {
		return squares / 2, precision
	}
	return (b.degrees + 1) / 2 * math.Log1p(squares/b.degrees), precision * (b.degrees + 1) / (b.degrees + squares)
}

// A shape is the form of a term's covariance between rows u and v, for scales s.
type shape int

const (
	linear   shape = iota // Σ s·u·v
	power                 // (Σ s·u·v) to a degree of 2 or more
	gaussian              // height·exp(−Σ s·(u − v)²/2)
)

// A term's scale for a column is exp(common + own), for the settings with those indices.
type term struct {
	shape  shape
	degree int // of a linear or power term
	height int // the setting that is the logarithm of a gaussian term's variance
	common int
	own    []int // for each column; nil if all have the same scale
}

// Variances are in units of the target's.
const (
	leastNoise   = 1e-10
	biasVariance = 10
)

// add appends a setting, and returns its index.
func (p *prior) add(b belief, start float64) int {
	p.beliefs = append(p.beliefs, b)
	p.settings = append(p.settings, start)
	return len(p.settings) - 1
}

func (p *prior) clone() *prior {
	clone := *p
	clone.terms = slices.Clone(p.terms)
	clone.beliefs = slices.Clone(p.beliefs)
	clone.settings = slices.Clone(p.settings)
	return &clone
}

// variance returns the variance whose logarithm is the given setting.
func (p *prior) variance(setting int) float64 {
	if setting == none {
		return 0
	}
	return math.Exp(p.settings[setting])
}

// height returns a gaussian term's variance, and the derivative of its logarithm by its setting.
// It is limited, as very high and wide units need weights so large that their sum loses digits.
func (p *prior) height(t term) (height, slope float64) {
	const highest = 1e4
	damping := 1 / (1 + p.variance(t.height)/highest)
	return p.variance(t.height) * damping, damping
}

// scale returns a term's scale for column j, and its derivative by the settings that make it.
// A Gaussian is kept wider than the spacing of the column's values, as a
// narrower one could not be told from noise.
func (p *prior) scale(t term, j int) (scale, slope float64) {
	if p.columns[j].Trend && t.shape != linear {
		return 0, 0
	}
	logScale := p.settings[t.common]
	if t.own != nil {
		logScale += p.settings[t.own[j]]
	}
	scale = math.Exp(logScale)
	if t.shape != gaussian {
		return scale, scale
	}
	spacing := p.columns[j].spacing()
	damping := 1 / (1 + scale*spacing*spacing)
	return scale * damping, scale * damping * damping
}

func (p *prior) curvatureOf(j int) float64 {
	if p.curvature == nil || p.curvature[j] == none {
		return 0
	}
	return p.settings[p.curvature[j]]
}

func (p *prior) penalty() (sum float64) {
	for i, b := range p.beliefs {
		penalty, _ := b.penalty(p.settings[i])
		sum += penalty
	}
	return sum
}

func (p *prior) totalNoise() float64 { return leastNoise + p.variance(p.noise) + p.variance(p.shared) }

// The beliefs below were set on made-up tables of 12 to 200 rows. A common
// scale is believed to fall with the number of columns, so that their sum does not.

// newPrior returns a prior of noise and a linear term.
func newPrior(columns []column, grouped bool) *prior {
	p := &prior{columns: columns, shared: none}
	p.noise = p.add(belief{mean: -7, deviation: 5}, -3)
	if grouped {
		p.addSharedNoise()
	}
	p.terms = []term{{shape: linear, degree: 1, common: p.addCommon(belief{mean: -1, deviation: 3}, -1)}}
	return p
}

func (p *prior) addSharedNoise() { p.shared = p.add(belief{mean: -7, deviation: 5}, -4) }

func (p *prior) addCommon(b belief, start float64) int {
	perColumn := -math.Log(float64(len(p.columns)))
	b.mean += perColumn
	return p.add(b, start+perColumn)
}

// muteLinear leaves the straight part of the targets to the other terms.
func (p *prior) muteLinear() {
	const negligible = -14
	common := p.terms[0].common
	p.beliefs[common].mean = negligible
	p.settings[common] = negligible
}

// addPower adds the terms of the next degree.
func (p *prior) addPower(logScale float64) {
	degree := p.degree() + 1
	common := p.addCommon(belief{mean: -3, deviation: 2}, logScale)
	p.terms = append(p.terms, term{shape: power, degree: degree, common: common})
}

func (p *prior) degree() (degree int) {
	for _, t := range p.terms {
		degree = max(degree, t.degree)
	}
	return degree
}

func (p *prior) addGaussian(logHeight, logScale float64) {
	p.terms = append(p.terms, term{
		shape:  gaussian,
		height: p.add(belief{mean: 1.5, deviation: 3}, logHeight),
		common: p.addCommon(belief{mean: 0.5, deviation: 2}, logScale),
	})
}

// separate gives each input a scale of its own, in each term that has only one.
// The belief in it has heavy tails, so that a useless input can drop out.
func (p *prior) separate() {
	inputs := inputCount(p.columns)
	for i, t := range p.terms {
		if t.own != nil || inputs == 1 {
			continue
		}
		b := belief{deviation: 2, degrees: 4}
		if t.shape == gaussian {
			b.deviation = 3
		}
		first := len(p.settings)
		for range inputs {
			p.add(b, 0)
		}
		p.terms[i].own = make([]int, len(p.columns))
		for j, c := range p.columns {
			p.terms[i].own[j] = first + c.Input
		}
	}
}

// equalScales returns a prior in which each input's own scales are back where they began.
func (p *prior) equalScales() *prior {
	equal := p.clone()
	for _, t := range p.terms {
		for _, setting := range t.own {
			equal.settings[setting] = 0
		}
	}
	return equal
}

// addBends lets the inputs bend, and reports whether any can.
func (p *prior) addBends() bool {
	p.curvature = slices.Repeat([]int{none}, len(p.columns))
	for j, c := range p.columns {
		if c.bends() {
			b := belief{mean: c.curvature, deviation: 0.75 + math.Abs(c.curvature)/2}
			p.curvature[j] = p.add(b, c.curvature)
		}
	}
	return slices.ContainsFunc(p.columns, column.bends)
}

// takeLogarithms bends each positive input into its logarithm, and reports whether any is much changed by that.
func (p *prior) takeLogarithms() bool {
	const noticeable, doubt = 0.4, 0.1
	p.curvature = slices.Repeat([]int{none}, len(p.columns))
	for j, c := range p.columns {
		if k := c.logarithm; k > 0 {
			p.curvature[j] = p.add(belief{mean: k, deviation: doubt * k}, k)
		}
	}
	return slices.ContainsFunc(p.columns, func(c column) bool { return c.logarithm > noticeable })
}
