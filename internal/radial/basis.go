package radial

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/lsq"
)

// A basis is a finite list of features whose sum, with weights from the standard
// normal distribution, has nearly a prior's covariance. They are mixtures of
// Gaussian units, then the terms of a polynomial, and last a constant.
type basis struct {
	bends      []Bend
	layers     []units
	degree     int
	deviations []float64 // of the coefficients of the polynomial and the constant
}

// units are the Gaussians that stand for one term.
type units struct {
	centers   kernel.Matrix // a column for each
	scales    []float64
	deviation float64
	mixer     *lsq.Whitener // of the units' values at the centers
}

// newBasis returns the basis for a candidate, with at most so many units for each
// Gaussian term, near the rows of x.
func newBasis(c *candidate, x kernel.Matrix, mostUnits int, rng *rand.Rand) *basis {
	p, b := c.prior, &basis{bends: c.bends}
	bent := b.bend(x)
	for _, t := range p.terms {
		scales := make([]float64, len(b.bends))
		for j := range scales {
			scales[j], _ = p.scale(t, j)
		}
		switch t.shape {
		case linear, power:
			b.degree = t.degree
			b.deviations = append(b.deviations, termVariances(scales, t.degree)...)
		case gaussian:
			height, _ := p.height(t)
			u := units{scales: scales, deviation: math.Sqrt(height)}
			u.place(bent, mostUnits, p.totalNoise()/height, rng)
			if u.centers.Cols > 0 {
				b.layers = append(b.layers, u)
			}
		}
	}
	b.deviations = append(b.deviations, biasVariance)
	for i, variance := range b.deviations {
		b.deviations[i] = math.Sqrt(variance)
	}
	return b
}

func (b *basis) bend(x kernel.Matrix) kernel.Matrix {
	bent := packed(x.Rows, x.Cols)
	for j, bend := range b.bends {
		row := bent.Row(j)
		for i, v := range x.Row(j) {
			row[i] = bend.At(v)
		}
	}
	return bent
}

// place chooses the centers: as few as leave, of the term's variance at the rows, a small part of the noise.
func (u *units) place(bent kernel.Matrix, most int, noise float64, rng *rand.Rand) {
	candidates := u.shiftedCopies(bent, 2*most, rng)
	u.centers = farthestFirst(candidates, u.scales, most, noise)
	count := u.centers.Cols
	u.mixer = lsq.NewWhitener(count)
	overlaps := u.at(u.centers)
	for jitter := min(max(noise/20, 1e-10), 1e-3); ; jitter *= 100 { // it also keeps the units' weights moderate
		kernel.Copy(u.mixer.H(), overlaps)
		for i := range count {
			u.mixer.H().Row(i)[i] += jitter
		}
		if u.mixer.Factor() || jitter > 1 {
			break
		}
	}

	features := packed(count, bent.Cols)
	u.mixer.Whiten(features, u.at(bent))
	explained := make([]float64, count)
	kernel.RowDots(explained, features, features)
	floats.Scale(1/float64(bent.Cols), explained)
	spare := max(noise/100, (1-kernel.Sum(explained))/10)
	for ; count > 0 && explained[count-1] < spare; count-- {
		spare -= explained[count-1]
	}
	u.centers.Cols = count
}

// shiftedCopies returns the rows, repeated until there are at least so many,
// each moved at random along every input. So no center gives away a row.
func (u *units) shiftedCopies(bent kernel.Matrix, least int, rng *rand.Rand) kernel.Matrix {
	const ofDeviation, ofWidth = 0.35, 0.2 // the longest move; the shortest is 0.3 of that
	copies := packed(bent.Rows, (least+bent.Cols-1)/bent.Cols*bent.Cols)
	for j, scale := range u.scales {
		farthest := min(ofDeviation, ofWidth/math.Sqrt(scale))
		from, to := bent.Row(j), copies.Row(j)
		for i := range to {
			random := 2*rng.Float64() - 1
			to[i] = from[i%len(from)] + farthest*(math.Copysign(0.3, random)+0.7*random)
		}
	}
	return copies
}

// farthestFirst picks at most so many columns of points, each the farthest from those before it.
// It stops when the rest are so near that half the squared distance is far below the noise.
func farthestFirst(points kernel.Matrix, scales []float64, most int, noise float64) kernel.Matrix {
	scaled, squares := packed(points.Rows, points.Cols), make([]float64, points.Cols)
	for j, scale := range scales {
		kernel.Scale(scaled.Row(j), math.Sqrt(scale), points.Row(j))
	}
	total := kernel.Repeated(squares, scaled.Rows)
	kernel.MultiplyAdd(total, scaled, scaled, total)
	nearest := slices.Repeat([]float64{math.Inf(1)}, points.Cols)
	picked, dots := packed(points.Rows, min(most, points.Cols)), packed(1, points.Cols)
	next := floats.MinIdx(squares)
	for k := range picked.Cols {
		if nearest[next] < noise/1000 {
			return picked.View(0, 0, picked.Rows, k)
		}
		for j := range scales {
			picked.Row(j)[k] = points.Row(j)[next]
		}
		(&kernel.Product{C: dots, A: scaled.View(0, next, scaled.Rows, 1), TransA: true, B: scaled}).Run()
		own, farthest := squares[next], -1.0
		for i, dot := range dots.Data {
			if distance := squares[i] + own - 2*dot; distance < nearest[i] {
				nearest[i] = distance
			}
			if nearest[i] > farthest {
				next, farthest = i, nearest[i]
			}
		}
	}
	return picked
}

// at returns the value of each unit at each column of bent.
func (u *units) at(bent kernel.Matrix) kernel.Matrix {
	values := packed(u.centers.Cols, bent.Cols)
	gaussians(values, u.centers, bent, u.scales, 0, packed(bent.Rows+2, u.centers.Cols), packed(bent.Rows+2, bent.Cols))
	return values
}

func (b *basis) size() int {
	size := len(b.deviations)
	for _, u := range b.layers {
		size += u.centers.Cols
	}
	return size
}

// features returns the value of each feature at each column of x.
func (b *basis) features(x kernel.Matrix) kernel.Matrix {
	bent, features, next := b.bend(x), kernel.NewMatrix(b.size(), x.Cols), 0
	for _, u := range b.layers {
		u.mixer.Whiten(features.View(next, 0, u.centers.Cols, x.Cols), u.at(bent))
		for range u.centers.Cols {
			kernel.Scale(features.Row(next), u.deviation, features.Row(next))
			next++
		}
	}
	polynomial := features.View(next, 0, len(b.deviations), x.Cols)
	kernel.Copy(polynomial.View(0, 0, x.Rows, x.Cols), bent)
	for degree := 2; degree <= b.degree; degree++ {
		for run := range Runs(x.Rows, degree) {
			factors := polynomial.View(run.From, 0, run.Count, x.Cols)
			products := polynomial.View(run.To, 0, run.Count, x.Cols)
			kernel.Multiply(products, factors, kernel.Repeated(bent.Row(run.Input), run.Count))
		}
	}
	fill(polynomial.Row(polynomial.Rows-1), 1)
	for i, deviation := range b.deviations {
		kernel.Scale(polynomial.Row(i), deviation, polynomial.Row(i))
	}
	return features
}

// model returns the Model that has the given weights on the features, a row for each target.
func (b *basis) model(weights kernel.Matrix) *Model {
	count := b.size() - len(b.deviations)
	next := 0
	if count == 0 && b.degree >= 2 { // the products come from a layer of units, so there is an idle one
		count, next = 1, 1
	}
	size := count + len(b.deviations)
	m := &Model{Bends: b.bends, Units: count, Degree: b.degree, Weights: make([]float64, size*weights.Rows)}
	m.Centers, m.Sharpness = make([]float64, len(b.bends)*count), make([]float64, len(b.bends)*count)
	plain := kernel.Shaped(m.Weights, size, weights.Rows)
	for _, u := range b.layers {
		n := u.centers.Cols
		for j, scale := range u.scales {
			copy(m.Centers[j*count+next:], u.centers.Row(j))
			fill(m.Sharpness[j*count+next:][:n], math.Sqrt(scale/2))
		}
		unmixed := kernel.Product{
			C: plain.View(next, 0, n, weights.Rows),
			A: u.mixer.W().View(0, 0, n, n), TransA: true,
			B: weights.View(0, next, weights.Rows, n), TransB: true,
		}
		unmixed.Run()
		floats.Scale(u.deviation, m.Weights[next*weights.Rows:][:n*weights.Rows])
		next += n
	}
	for i, deviation := range b.deviations {
		for target := range weights.Rows {
			plain.Row(next + i)[target] = deviation * weights.Row(target)[weights.Cols-len(b.deviations)+i]
		}
	}
	return m
}

// model returns the network that has the given weights on a basis, with the link folded in.
func (c *candidate) model(b *basis, weights kernel.Matrix) *Model {
	m, l := b.model(weights), c.link
	m.Share = c.share
	floats.Scale(l.deviation, m.Weights)
	biases := m.Weights[len(m.Weights)-weights.Rows:]
	floats.Add(biases, l.means)
	switch {
	case l.log:
		m.Link = &Bend{Gain: 1, Offset: l.smearing, Low: -unlimited, High: l.ceiling, ExpSlope: 1, Shift: l.zero}
	case c.linear():
		for j, bend := range m.Bends {
			own := m.Weights[j*len(biases):][:len(biases)]
			floats.AddScaled(biases, bend.At(0), own)
			floats.Scale(bend.SlopeAt(0), own)
		}
		m.Bends = nil
	}
	return m
}
