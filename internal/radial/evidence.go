package radial

import (
	"math"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
)

// An evidence computes how likely a sample's targets are under a prior, and how
// that changes with the prior's settings (Rasmussen and Williams, 2006, chapter 5).
// Below, K is the covariance of the rows, and α is K⁻¹ times the targets.
type evidence struct {
	sample
	bent, bentSlopes kernel.Matrix   // the inputs, and their derivatives by their curvatures
	parts            []kernel.Matrix // for each term, K's derivative by its sum over the inputs, but for a factor
	factors          *lsq.Whitener
	alpha            kernel.Matrix

	inverse, weighted kernel.Matrix // K⁻¹, and that times a part, number by number
	traces            []float64     // for each setting, of K⁻¹·∂K
	effects           kernel.Matrix // for each setting, ∂K·α, target after target
	left, right       kernel.Matrix // room for the operands of products
	vector            []float64
}

func newEvidence(s sample) *evidence {
	n, inputs := s.rows(), s.x.Rows
	return &evidence{
		sample: s, factors: lsq.NewWhitener(n), alpha: packed(s.y.Rows, n),
		bent: packed(inputs, n), bentSlopes: packed(inputs, n),
		inverse: packed(n, n), weighted: packed(n, n),
		left: packed(4*inputs+2, n), right: packed(4*inputs+2, n), vector: make([]float64, n),
	}
}

// packed allocates a matrix whose Data is exactly its numbers.
func packed(rows, cols int) kernel.Matrix {
	return kernel.Shaped(kernel.Aligned(rows*cols), rows, cols)
}

// cost is minus the logarithm of the evidence times the density of the settings,
// up to a constant. It is +Inf where rounding leaves K singular.
func (e *evidence) cost(p *prior) float64 {
	for j, c := range p.columns {
		c.bend(e.bent.Row(j), e.bentSlopes.Row(j), e.x.Row(j), p.curvatureOf(j), 0)
	}
	e.fillCovariance(p)
	if !e.factors.Factor() {
		return math.Inf(1)
	}
	kernel.Copy(e.alpha, e.y)
	e.factors.Solve(e.alpha)
	return (kernel.Dot(e.alpha.Data, e.y.Data)+float64(e.y.Rows)*e.factors.LogDet)/2 + p.penalty()
}

func (e *evidence) fillCovariance(p *prior) {
	n, sum := e.rows(), e.weighted
	for len(e.parts) < len(p.terms) {
		e.parts = append(e.parts, packed(n, n))
	}
	scales, scaled := make([]float64, e.bent.Rows), e.left.View(0, 0, e.bent.Rows, n)
	for i, t := range p.terms {
		for j := range scales {
			scales[j], _ = p.scale(t, j)
			kernel.Scale(scaled.Row(j), scales[j], e.bent.Row(j))
		}
		part := e.parts[i]
		switch t.shape {
		case linear: // always the first
			fill(e.vector, biasVariance)
			(&kernel.Product{C: sum, A: scaled, TransA: true, B: e.bent, D: kernel.Repeated(e.vector, n)}).Run()
		case power:
			base := e.inverse // which is not needed yet
			(&kernel.Product{C: base, A: scaled, TransA: true, B: e.bent}).Run()
			kernel.Copy(part, base)
			for range t.degree - 2 {
				kernel.Multiply(part, part, base)
			}
			kernel.MultiplyAdd(sum, part, base, sum)
		case gaussian:
			height, _ := p.height(t)
			gaussians(part, e.bent, e.bent, scales, math.Log(height), e.left, e.right)
			kernel.Combine(sum.Data, 1, sum.Data, 1, part.Data)
		}
	}
	e.addNoise(sum, p)
	kernel.Copy(e.factors.H(), sum)
}

// gaussians sets dst, which is packed, to exp(logHeight − Σ scale·(u − v)²/2) for
// each column u of a and v of b. The last arguments are room for two rows more than a and b have.
func gaussians(dst, a, b kernel.Matrix, scales []float64, logHeight float64, left, right kernel.Matrix) {
	d := len(scales)
	left, right = left.View(0, 0, d+2, a.Cols), right.View(0, 0, d+2, b.Cols)
	extend := func(extended, points kernel.Matrix, halfSquares, ones []float64) {
		for j, scale := range scales {
			kernel.Scale(extended.Row(j), math.Sqrt(scale), points.Row(j))
		}
		scaled := extended.View(0, 0, d, points.Cols)
		clear(halfSquares)
		total := kernel.Repeated(halfSquares, d)
		kernel.MultiplyAdd(total, scaled, scaled, total)
		fill(ones, 1)
		kernel.Combine(halfSquares, -0.5, halfSquares, logHeight/2, ones)
	}
	extend(left, a, left.Row(d), left.Row(d+1))
	extend(right, b, right.Row(d+1), right.Row(d))
	(&kernel.Product{C: dst, A: left, TransA: true, B: right}).Run()
	kernel.Exp(dst.Data, dst.Data)
}

func fill(s []float64, v float64) {
	for i := range s {
		s[i] = v
	}
}

// linearize sets the gradient of the last cost, and the average information,
// which stands for its Hessian at a fraction of the work (Gilmour et al., 1995).
func (e *evidence) linearize(p *prior, gradient []float64, hessian kernel.Matrix) {
	n, settings := e.rows(), len(p.settings)
	if len(e.traces) != settings {
		e.traces, e.effects = make([]float64, settings), packed(settings, e.y.Rows*n)
	}
	clear(e.traces)
	clear(e.effects.Data)
	e.factors.Inverse(e.inverse)
	e.differentiateNoise(p)
	for i, t := range p.terms {
		if t.shape == gaussian {
			e.differentiateGaussian(p, t, e.parts[i])
		} else {
			e.differentiatePolynomial(p, t, e.parts[i])
		}
	}

	white := packed(settings*e.y.Rows, n)
	effects := kernel.Shaped(e.effects.Data, white.Rows, n)
	(&kernel.Product{C: white, A: effects, B: e.factors.W(), TransB: true}).Run()
	white = kernel.Shaped(white.Data, settings, e.effects.Cols)
	(&kernel.Product{C: hessian, A: white, B: white, TransB: true}).Run()
	for i, b := range p.beliefs {
		_, curvature := b.penalty(p.settings[i])
		gradient[i] = (float64(e.y.Rows)*e.traces[i] - kernel.Dot(e.effects.Row(i), e.alpha.Data)) / 2
		gradient[i] += curvature * (p.settings[i] - b.mean)
		kernel.Scale(hessian.Row(i), 0.5, hessian.Row(i))
		hessian.Row(i)[i] += curvature
	}
}

// effect returns ∂K·α for one setting and one target.
func (e *evidence) effect(setting, target int) []float64 {
	return e.effects.Row(setting)[target*e.rows():][:e.rows()]
}

func (e *evidence) differentiateNoise(p *prior) {
	add := func(setting, i, k int) {
		slope := p.variance(setting) * e.spread[i] * e.spread[k]
		e.traces[setting] += slope * e.inverse.Row(i)[k]
		for target := range e.y.Rows {
			e.effect(setting, target)[i] += slope * e.alpha.Row(target)[k]
		}
	}
	for _, group := range e.groups {
		for _, i := range group {
			add(p.noise, i, i)
			if p.shared == none {
				continue
			}
			for _, k := range group {
				add(p.shared, i, k)
			}
		}
	}
}

// A share is how much of a derivative of K goes to one setting.
type share struct {
	setting int
	factor  float64
}

// shares returns where the derivative by a term's scale for column j goes, and
// that by the column's curvature, which is given without its factor of twice the scale.
func (p *prior) shares(t term, j int, factor float64) (common, own, curvature share) {
	scale, slope := p.scale(t, j)
	common = share{setting: t.common, factor: factor * slope}
	own, curvature = share{setting: none}, share{setting: none}
	if t.own != nil {
		own = share{setting: t.own[j], factor: factor * slope}
	}
	if p.curvature != nil {
		curvature = share{setting: p.curvature[j], factor: 2 * factor * scale}
	}
	return common, own, curvature
}

func (e *evidence) addTrace(trace float64, shares ...share) {
	for _, s := range shares {
		if s.setting != none {
			e.traces[s.setting] += s.factor * trace
		}
	}
}

// addEffect adds e.vector to the effects on one target.
func (e *evidence) addEffect(target int, shares ...share) {
	for _, s := range shares {
		if s.setting != none {
			effect := e.effect(s.setting, target)
			kernel.Combine(effect, 1, effect, s.factor, e.vector)
		}
	}
}

// block is the i-th group of rows of m, with one row for each input.
func (e *evidence) block(m kernel.Matrix, i int) kernel.Matrix {
	return m.View(i*e.bent.Rows, 0, e.bent.Rows, m.Cols)
}

// multiply sets the first rows of e.right to those of e.left times m.
func (e *evidence) multiply(rows int, m kernel.Matrix) {
	(&kernel.Product{C: e.right.View(0, 0, rows, m.Cols), A: e.left.View(0, 0, rows, m.Cols), B: m}).Run()
}

// differentiatePolynomial uses ∂K = degree·part∘(a·bᵀ + b·aᵀ)/2, where a is a
// bent input, and b is the same or its slope. A linear term's part is all ones.
func (e *evidence) differentiatePolynomial(p *prior, t term, part kernel.Matrix) {
	d, factor, weighted := e.bent.Rows, float64(t.degree), e.inverse
	if t.shape == power {
		weighted = e.weighted
		kernel.Multiply(weighted, e.inverse, part)
	}
	(&kernel.Product{C: e.block(e.right, 0), A: e.bent, B: weighted}).Run()
	for j := range d {
		common, own, curvature := p.shares(t, j, factor)
		e.addTrace(kernel.Dot(e.right.Row(j), e.bent.Row(j)), common, own)
		e.addTrace(kernel.Dot(e.right.Row(j), e.bentSlopes.Row(j)), curvature)
	}
	for target := range e.y.Rows {
		alpha := kernel.Repeated(e.alpha.Row(target), d)
		kernel.Multiply(e.block(e.left, 0), e.bent, alpha)
		kernel.Multiply(e.block(e.left, 1), e.bentSlopes, alpha)
		if t.shape == power {
			e.multiply(2*d, part)
		} else {
			for j := range 2 * d {
				fill(e.right.Row(j), kernel.Sum(e.left.Row(j)))
			}
		}
		for j := range d {
			common, own, curvature := p.shares(t, j, factor)
			u, du, byU, byDU := e.bent.Row(j), e.bentSlopes.Row(j), e.right.Row(j), e.right.Row(d+j)
			for i := range e.vector {
				e.vector[i] = u[i] * byU[i]
			}
			e.addEffect(target, common, own)
			for i := range e.vector {
				e.vector[i] = (u[i]*byDU[i] + du[i]*byU[i]) / 2
			}
			e.addEffect(target, curvature)
		}
	}
}

// differentiateGaussian uses ∂K = −part∘(aᵢ − aₖ)(bᵢ − bₖ)/2, with a and b as above.
func (e *evidence) differentiateGaussian(p *prior, t term, part kernel.Matrix) {
	d := e.bent.Rows
	kernel.Multiply(e.weighted, e.inverse, part)
	fill(e.left.Row(d), 1)
	kernel.Copy(e.block(e.left, 0), e.bent)
	e.multiply(d+1, e.weighted)
	sums := e.right.Row(d)
	_, heightSlope := p.height(t)
	e.traces[t.height] += heightSlope * kernel.Sum(sums)
	for j := range d {
		common, own, curvature := p.shares(t, j, -0.5)
		u, byU := e.bent.Row(j), e.right.Row(j)
		for i := range e.vector {
			e.vector[i] = 2 * (u[i]*sums[i] - byU[i])
		}
		e.addTrace(kernel.Dot(e.vector, u), common, own)
		e.addTrace(kernel.Dot(e.vector, e.bentSlopes.Row(j)), curvature)
	}

	// The rows of left are α, and then blocks of α times u, u², du and u·du.
	left, right := e.left.View(1, 0, 4*d, e.rows()), e.right.View(1, 0, 4*d, e.rows())
	blocks := 2
	if p.curvature != nil {
		blocks = 4
	}
	for target := range e.y.Rows {
		alpha := kernel.Repeated(e.alpha.Row(target), d)
		copy(e.left.Row(0), e.alpha.Row(target))
		kernel.Multiply(e.block(left, 0), e.bent, alpha)
		kernel.Multiply(e.block(left, 1), e.bent, e.block(left, 0))
		kernel.Multiply(e.block(left, 2), e.bentSlopes, alpha)
		kernel.Multiply(e.block(left, 3), e.bent, e.block(left, 2))
		e.multiply(1+blocks*d, part)
		byOne := e.right.Row(0)
		kernel.Scale(e.effect(t.height, target), heightSlope, byOne)
		for j := range d {
			common, own, curvature := p.shares(t, j, -0.5)
			u, byU, bySquare := e.bent.Row(j), right.Row(j), right.Row(d+j)
			for i := range e.vector {
				e.vector[i] = u[i]*(u[i]*byOne[i]-2*byU[i]) + bySquare[i]
			}
			e.addEffect(target, common, own)
			if curvature.setting == none {
				continue
			}
			du, byDU, byBoth := e.bentSlopes.Row(j), right.Row(2*d+j), right.Row(3*d+j)
			for i := range e.vector {
				e.vector[i] = u[i]*(du[i]*byOne[i]-byDU[i]) - du[i]*byU[i] + byBoth[i]
			}
			e.addEffect(target, curvature)
		}
	}
}
