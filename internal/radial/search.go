package radial

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
)

// A candidate is a prior whose settings have been fitted to a sample.
type candidate struct {
	prior *prior
	link  link
	bends []Bend

	cost    float64       // minus the logarithm of its evidence
	leftOut kernel.Matrix // what it predicts for each of the sample's groups from the others
	share   float64       // in its mixture
}

// linear reports whether the candidate is straight on its link's scale.
func (c *candidate) linear() bool { return len(c.prior.terms) == 1 }

// A search fits candidates to a sample, on one link.
type search struct {
	ctx      context.Context //nolint:containedctx // a search is one call
	link     link
	targets  kernel.Matrix // before the link
	evidence *evidence
	found    []*candidate
}

func newSearch(ctx context.Context, s sample, l link) *search {
	targets := s.y
	s.y = l.forward(targets)
	return &search{ctx: ctx, link: l, targets: targets, evidence: newEvidence(s)}
}

// Limits on the shapes that are tried.
const (
	mostQuadratic = 14  // columns: the products of all pairs are inputs of the last layer
	mostBent      = 30  // inputs
	mostSeparate  = 128 // inputs with scales of their own
	searchSteps   = 40
)

// fit adds the candidate that at most so many steps make of p, which it leaves alone.
func (s *search) fit(p *prior, steps int) *candidate {
	e, c := s.evidence, &candidate{prior: p.clone(), link: s.link}
	c.cost = e.maximise(s.ctx, c.prior, steps)
	if !math.IsInf(c.cost, 0) {
		c.cost += e.occamCost(c.prior) + s.link.cost(s.targets)
		c.cost += 2 * float64(max(0, p.degree()-2)) // few real relations are polynomials
	}
	if !check.IsFinite(c.cost) {
		c.cost = math.Inf(1)
		return c
	}
	residuals := e.residualsWithout(e.groups)
	if c.link.log {
		c.link.smear(residuals.Data, e.weights, c.prior.totalNoise())
	}
	c.leftOut = c.predictions(e.y, residuals)

	// A curve is not to be trusted far from the rows, least of all in an exponent.
	reach := 1.0
	switch {
	case c.linear() && !c.link.log:
		reach = unlimited
	case p.degree() > 2:
		reach = 0.25
	case !c.linear() && c.link.log:
		reach = 0.5
	}
	for j, column := range p.columns {
		c.bends = append(c.bends, column.bend(e.vector, nil, e.x.Row(j), c.prior.curvatureOf(j), reach))
	}
	s.found = append(s.found, c)
	return c
}

// predictions returns the means of the targets that go with residuals on the link's scale.
func (c *candidate) predictions(linked, residuals kernel.Matrix) kernel.Matrix {
	predicted := packed(linked.Rows, linked.Cols)
	floats.SubTo(predicted.Data, linked.Data, residuals.Data)
	c.link.backward(predicted)
	return predicted
}

// tryLines fits straight lines. On logarithms it also tries those of the inputs, which gives a power law.
func (s *search) tryLines(columns []column, separately bool) {
	s.tryRidge(newPrior(columns, s.evidence.grouped()), separately)
	if p := newPrior(columns, s.evidence.grouped()); s.link.log && inputCount(columns) <= mostBent && p.takeLogarithms() {
		s.tryRidge(p, separately)
	}
}

// tryRidge fits ridge regression, and then lets each input have a penalty of its own.
func (s *search) tryRidge(p *prior, separately bool) {
	ridge := s.fit(p, searchSteps)
	if inputs := inputCount(p.columns); separately && inputs > 1 && inputs <= mostSeparate {
		p := ridge.prior.clone()
		p.separate()
		s.fit(p, searchSteps)
	}
}

// A start is where the search for a Gaussian term begins; the numbers are logarithms.
type start struct {
	height, scale, quadratic float64
	alone                    bool // without polynomial terms
	bentFirst                bool // its inputs bend from the first step
}

var starts = []start{
	{height: 0, scale: 0, quadratic: -3},
	{height: 0, scale: 0.5, alone: true},
	{height: -3, scale: -1, quadratic: -1, bentFirst: true},
	{height: -1, scale: 2, quadratic: -3},
}

// tryCurve fits a Gaussian term from one start, first on straight inputs and then on bent ones.
func (s *search) tryCurve(columns []column, from start) {
	p := newPrior(columns, s.evidence.grouped())
	if from.alone {
		p.muteLinear()
	} else if len(columns) <= mostQuadratic {
		p.addPower(from.quadratic)
	}
	p.addGaussian(from.height, from.scale)
	inputs := inputCount(columns)
	if inputs > mostBent {
		p = s.fit(p, searchSteps).prior.clone()
		if inputs <= mostSeparate && !from.alone {
			p.separate()
			s.fit(p, searchSteps)
		}
		return
	}
	p.separate()
	if !from.bentFirst {
		p = s.fit(p, searchSteps).prior.clone()
	}
	if !from.alone && p.addBends() || from.bentFirst {
		s.fit(p, searchSteps)
	}
}

// tryPolynomials fits a quadratic, which is all that most designed experiments can show,
// and then higher degrees while those help. Gaussians could imitate them only with vast weights.
func (s *search) tryPolynomials(columns []column) {
	if s.evidence.designed && hasMiddleLevels(columns) {
		s.tryResponseSurface(columns)
	}
	const mostTerms, patience = 130, 2
	highest := MostDegree
	for _, c := range columns {
		if c.distinct > 2 { // a degree that its values could not show would swing between them
			highest = min(highest, max(2, c.distinct-2))
		}
	}
	p, least, failures := newPrior(columns, s.evidence.grouped()), math.Inf(1), 0
	for p.degree() < highest && Terms(len(columns), p.degree()+1) <= mostTerms && failures < patience {
		p.addPower(-1)
		p.separate()
		c := s.fit(p, searchSteps)
		failures++
		if c.cost < least {
			least, failures = c.cost, 0
		}
	}
}

// tryResponseSurface fits what a design with middle levels is made for: a quadratic whose terms all
// count. It is believed in more than the other shapes, and to be about as large as the linear terms.
func (s *search) tryResponseSurface(columns []column) {
	const favour = 3
	if len(columns) > mostQuadratic {
		return
	}
	p := newPrior(columns, s.evidence.grouped())
	p.terms = append(p.terms, term{shape: power, degree: 2, common: p.addCommon(belief{mean: -1.5, deviation: 1.5}, -1)})
	s.fit(p, searchSteps).cost -= favour
}

func hasMiddleLevels(columns []column) bool {
	return slices.ContainsFunc(columns, func(c column) bool { return c.distinct > 2 })
}

// trySecondTerm adds narrower units to a candidate, for finer detail or for other inputs.
func (s *search) trySecondTerm(c *candidate, steps int) {
	if c != nil && inputCount(c.prior.columns) <= mostBent {
		p := c.prior.clone()
		p.addGaussian(max(math.Log(p.totalNoise()), -6), 2)
		p.separate()
		s.fit(p, steps)
	}
}

func byCost(a, b *candidate) int { return cmp.Compare(a.cost, b.cost) }

// cheapest returns the candidate of the least cost, or nil.
func cheapest(candidates []*candidate) *candidate {
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, byCost)
}

func leastCost(candidates []*candidate) float64 {
	if len(candidates) == 0 {
		return math.Inf(1)
	}
	return cheapest(candidates).cost
}

// mix returns at most so many of the candidates, the best first, with their shares.
// These follow the evidence, but only half as sharply, as no candidate is the whole truth.
func mix(candidates []*candidate, s sample, most int) []*candidate {
	const leastShare = 0.07
	alike := 0.5 / float64(s.rows()) // candidates that differ by this part of their squared error count as one

	// The evidence rewards a link for describing the noise, which need not give
	// better means. So each link also answers for its best candidate's errors.
	candidates = slices.SortedStableFunc(slices.Values(candidates), byCost)
	linkCosts, costs := map[bool]float64{}, make([]float64, len(candidates))
	for i, c := range candidates {
		if _, known := linkCosts[c.link.log]; !known {
			linkCosts[c.link.log] = float64(s.rows()) / 2 * math.Log(s.squaredDistance(c.leftOut, s.y))
		}
		costs[i] = (c.cost + linkCosts[c.link.log]) / 2
	}

	var mixture []*candidate
	for i, c := range candidates {
		twin := slices.IndexFunc(mixture, func(m *candidate) bool {
			return s.squaredDistance(m.leftOut, c.leftOut) < alike*s.squaredDistance(m.leftOut, s.y)
		})
		if twin < 0 {
			member := *c
			member.share = 0
			twin = len(mixture)
			mixture = append(mixture, &member)
		}
		mixture[twin].share += math.Exp(floats.Min(costs) - costs[i])
	}
	slices.SortStableFunc(mixture, func(a, b *candidate) int { return cmp.Compare(b.share, a.share) })
	mixture = normalized(mixture[:min(most, len(mixture))])
	return normalized(slices.DeleteFunc(mixture, func(c *candidate) bool { return c.share < leastShare }))
}

// normalized makes the candidates' shares sum to 1.
func normalized(candidates []*candidate) []*candidate {
	total := 0.0
	for _, c := range candidates {
		total += c.share
	}
	for _, c := range candidates {
		c.share /= total
	}
	return candidates
}
