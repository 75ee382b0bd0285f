package explain

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A Variable is an input that a search may set. It is fixed at Start unless Min is below Max.
type Variable struct {
	Start, Min, Max float64
	Step            float64 // its values are Min and whole steps above; 0: any
	Category        bool    // its values, in steps of 1, have no order
}

func (v Variable) isFree() bool { return v.Min < v.Max }

// Typical returns the middle of values, or for a category the commonest. With
// none that are allowed, it returns the middle of the range.
func (v Variable) Typical(values []float64) float64 {
	values = slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(x float64) bool { return !(x >= v.Min) })
	switch {
	case len(values) == 0:
		v.Start = v.Min // in case there is no other value
		return v.nearest(v.Min/2 + v.Max/2)
	case v.Category:
		count := func(level float64) int { return floats.Count(func(x float64) bool { return x == level }, values) }
		return slices.MaxFunc(values, func(a, b float64) int { return count(a) - count(b) })
	}
	// The median of a design with two levels would be one of its extremes.
	below := len(values) * 2 / 5
	return values[below]/2 + values[len(values)-1-below]/2
}

// nearest returns the allowed value that is nearest to x.
func (v Variable) nearest(x float64) float64 {
	if !v.isFree() {
		return v.Start
	}
	x = min(max(x, v.Min), v.Max)
	if v.Step > 0 {
		steps := min(math.Round((x-v.Min)/v.Step), math.Floor((v.Max-v.Min)/v.Step))
		return v.Min + steps*v.Step
	}
	return x
}

func (v Variable) random(rng *rand.Rand) float64 {
	return v.nearest(v.Min - v.Step/2 + rng.Float64()*(v.Max-v.Min+v.Step))
}

// A point is a row of inputs that has been tried.
type point struct {
	x        []float64
	output   float64
	distance float64 // squared, from the start, with each range as the unit
}

type search struct {
	model     Model
	output    int
	aim       float64
	variables []Variable
	free      []int
	rng       *rand.Rand
	tolerance float64 // to miss the aim by this is as bad as to move one input across its range
}

// Search returns the inputs at which one output is nearest to aim: greatest for
// +Inf, and least for −Inf. Where many reach the aim, it prefers those near the start.
//
// It tries random points, breeds the best by differential evolution (Storn and
// Price, 1997), and then improves the winner one input at a time.
func Search(ctx context.Context, model Model, output int, aim float64, variables []Variable,
) (x []float64, reached bool, err error) {
	const samples, population = 1024, 48
	s := &search{model: model, output: output, aim: aim, variables: variables, rng: rand.New(rand.NewPCG(5, 6))}
	start := make([]float64, len(variables))
	for j, v := range variables {
		start[j] = v.nearest(v.Start)
		if v.isFree() {
			s.free = append(s.free, j)
		}
	}
	points, err := s.try(ctx, start, samples, func(i int, x []float64) {
		reach := min(1, 2*float64(i)/samples) // for a hit, half the points stay nearer the start
		if i > 0 && math.IsInf(aim, 0) {
			reach = 1
		}
		for _, j := range s.free {
			switch v := variables[j]; {
			case !v.Category:
				x[j] += reach * (v.random(s.rng) - x[j])
			case s.rng.Float64() < reach:
				x[j] = v.random(s.rng)
			}
		}
	})
	if err != nil {
		return nil, false, err
	}
	outputs := make([]float64, len(points))
	for i, p := range points {
		outputs[i] = p.output
	}
	spread := max(floats.Max(outputs)-floats.Min(outputs), 1e-100)

	if miss := aim - outputs[0]; math.Abs(miss) > 1e6*spread { // it would swamp the differences between points
		s.aim = math.Copysign(math.Inf(1), miss)
	}
	s.tolerance = 0.05 * spread
	slices.SortStableFunc(points, s.compare)
	points = points[:population]
	generations := min(150+20*len(s.free), 1000)
	for generation := range generations {
		// A tolerance that shrinks slowly lets the points slide towards the start along the aim's contour.
		s.tolerance = spread * math.Pow(10, -1.3-1.7*math.Pow(float64(generation)/float64(generations), 3))
		if err := s.breed(ctx, points); err != nil {
			return nil, false, err
		}
	}
	best := slices.MinFunc(points, s.compare)
	best, err = s.refine(ctx, best)
	hit := math.Abs(best.output-aim) <= max(1e-4*spread, 1e-12*math.Abs(aim))
	return best.x, hit || math.IsInf(aim, 0), err
}

// compare puts the better point first.
func (s *search) compare(a, b point) int {
	cost := func(p point) float64 {
		if math.IsInf(s.aim, 0) {
			return -math.Copysign(1, s.aim) * p.output
		}
		miss := (p.output - s.aim) / s.tolerance
		return miss*miss + p.distance
	}
	return cmp.Or(cmp.Compare(cost(a), cost(b)), cmp.Compare(a.distance, b.distance))
}

// try predicts n copies of a row, each as change leaves it.
func (s *search) try(ctx context.Context, row []float64, n int, change func(i int, x []float64)) ([]point, error) {
	x, points := mat.NewDense(n, len(row), slices.Repeat(row, n)), make([]point, n)
	for i := range points {
		p := &points[i]
		p.x = x.RawRowView(i)
		change(i, p.x)
		for _, j := range s.free {
			v := s.variables[j]
			p.x[j] = v.nearest(p.x[j])
			step := (p.x[j] - v.Start) / (v.Max - v.Min)
			if v.Category && step != 0 {
				step = 0.5
			}
			p.distance += step * step
		}
	}
	out, err := s.model(x)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	for i := range points {
		points[i].output = out.At(i, s.output)
	}
	return points, nil
}

// breed gives each point a child, which takes its place if it is better.
func (s *search) breed(ctx context.Context, points []point) error {
	anyPoint := func() []float64 { return points[s.rng.IntN(len(points))].x }
	children, err := s.try(ctx, points[0].x, len(points), func(i int, x []float64) {
		copy(x, points[i].x)
		a, b, c := anyPoint(), anyPoint(), anyPoint()
		factor, crossover := 0.3+0.6*s.rng.Float64(), 0.5+0.5*s.rng.Float64()
		for _, j := range s.free {
			switch v := s.variables[j]; {
			case s.rng.Float64() > crossover:
			case !v.Category:
				x[j] = a[j] + factor*(b[j]-c[j])
			case b[j] == c[j]:
				x[j] = a[j]
			default:
				x[j] = v.random(s.rng)
			}
		}
	})
	for i, child := range children {
		if s.compare(child, points[i]) < 0 {
			copy(points[i].x, child.x) // so as not to keep every generation's memory
			points[i].output, points[i].distance = child.output, child.distance
		}
	}
	return err
}

// refine sets each input in turn to the best of all its levels, or of a few values in a shrinking window.
func (s *search) refine(ctx context.Context, best point) (point, error) {
	const sweeps, sweepsOfLevels, perSide = 20, 3, 4
	for sweep := range sweeps {
		s.tolerance /= 3
		for _, j := range s.free {
			v := s.variables[j]
			step := (v.Max - v.Min) / perSide / math.Pow(3, float64(sweep))
			first, count := best.x[j]-perSide*step, 2*perSide+1
			if v.Category {
				if sweep >= sweepsOfLevels {
					continue
				}
				first, step, count = v.Min, 1, int(v.Max-v.Min)+1
			}
			points, err := s.try(ctx, best.x, count, func(i int, x []float64) { x[j] = first + float64(i)*step })
			if err != nil {
				return best, err
			}
			best = slices.MinFunc(append(points, best), s.compare)
		}
	}
	return best, nil
}
