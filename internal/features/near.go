package features

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/rowset"
)

// This file finds rows that repeat one another but for small errors of measurement,
// where no column says so.

// NearCopies returns each row's group, numbered from 0, if many rows lie in small clusters that are
// far apart for their size. Otherwise it returns nil.
func (d *Draft) NearCopies() []int32 {
	const fewestRows, mostRows = 20, 50_000 // no model here learns more rows by heart
	if d.y.Len() < fewestRows || d.y.Len() > mostRows {
		return nil
	}
	c, ok := d.cloud()
	if !ok {
		return nil
	}
	radius := c.clusterRadius()
	if radius == 0 {
		return nil
	}
	return c.clusters(radius)
}

// A cloud is the rows as points. A number is replaced by the share of its column
// that lies below it, so that long tails do not make the other rows seem close.
type cloud struct {
	points kernel.Matrix // the measurements come first, and the categories last
}

// cloud needs two measurements, since rows are often close in one by chance.
func (d *Draft) cloud() (c cloud, ok bool) {
	const mostColumns = 32
	var measured, stepped, categories []*surveyed
	for _, s := range d.used() {
		switch _, number := s.input.(*Number); {
		case number && s.distinctValues() >= manyValues:
			measured = append(measured, s)
		case number:
			stepped = append(stepped, s)
		case s.counts != nil: // but no time, since visits differ in their dates
			categories = append(categories, s)
		}
	}
	if len(measured) < 2 {
		return c, false
	}
	columns := slices.Concat(measured, stepped, categories)
	columns = columns[:min(len(columns), mostColumns)]
	numbers := len(measured) + len(stepped)
	c.points = kernel.Shaped(make([]float64, d.y.Len()*len(columns)), d.y.Len(), len(columns))
	for j, s := range columns {
		for row := range d.y.Len() {
			v := s.values.At(row)
			if math.IsNaN(v) {
				v = -1
			} else if j < numbers {
				v = float64(sort.SearchFloat64s(s.sample, v)) / float64(len(s.sample))
			}
			c.points.Row(row)[j] = v
		}
	}
	return c, true
}

// distance counts another category as far as half a number's range. It may stop once it is past the limit.
func (c cloud) distance(a, b int, limit float64) float64 {
	const farthest = 0.5
	sum, other := 0.0, c.points.Row(b)
	for j, v := range c.points.Row(a) {
		sum += min((v-other[j])*(v-other[j]), farthest*farthest)
		if sum > limit*limit {
			break
		}
	}
	return math.Sqrt(sum)
}

// neighbours returns the distances from a row to those nearest to it, ascending.
func (c cloud) neighbours(row, count int) []float64 {
	nearest := slices.Repeat([]float64{math.Inf(1)}, count)
	for other := range c.points.Rows {
		if d := c.distance(row, other, nearest[count-1]); d < nearest[count-1] && other != row {
			at := sort.SearchFloat64s(nearest, d)
			copy(nearest[at+1:], nearest[at:])
			nearest[at] = d
		}
	}
	return nearest
}

// clusterRadius returns a distance within which many rows have a neighbour, while few have
// another until it is doubled; or 0. Among scattered points, even along a line, that would bring as many again.
func (c cloud) clusterRadius() float64 {
	const probes, leastShare, mostBeyond = 100, 0.4, 0.2
	var first, last, all []float64
	for _, row := range rowset.Sample(c.points.Rows, probes) {
		nearest := c.neighbours(row, min(mostRowsEach, c.points.Rows/5))
		last = append(last, nearest[len(nearest)-1])
		nearest = slices.DeleteFunc(nearest, func(d float64) bool { return d == 0 }) // exact copies prove nothing
		if len(nearest) > 0 {
			first = append(first, nearest[0])
		}
		all = append(all, nearest...)
	}
	slices.Sort(first)
	slices.Sort(last)
	slices.Sort(all)
	seen := last[len(last)/4] // up to here most of the rows' lists are whole
	radius, least := 0.0, mostBeyond
	for within, d := range all {
		if 2*d > seen {
			break
		}
		beyond := float64(sort.SearchFloat64s(all, 2*d)-within-1) / float64(within+1)
		if beyond < least && float64(sort.SearchFloat64s(first, d)) >= leastShare*float64(len(last)) {
			radius, least = 1.5*d, beyond
		}
	}
	return radius
}

// clusters gives each row the group of the first row within the radius that has begun one.
func (c cloud) clusters(radius float64) []int32 {
	order := rowset.All(c.points.Rows)
	position := func(row int) float64 { return c.points.Row(row)[0] }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(position(a), position(b)) })
	groups := make([]int32, len(order))
	var leaders []int // those that are near enough in the first column
	count := int32(0)
	for _, row := range order {
		for len(leaders) > 0 && position(leaders[0]) < position(row)-radius {
			leaders = leaders[1:]
		}
		i := slices.IndexFunc(leaders, func(leader int) bool { return c.distance(row, leader, radius) <= radius })
		if i >= 0 {
			groups[row] = groups[leaders[i]]
			continue
		}
		groups[row] = count
		count++
		leaders = append(leaders, row)
	}
	return groups
}
