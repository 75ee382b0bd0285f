package features

import (
	"cmp"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
)

// This file finds the rows that must be held out together: if one of them were
// trained on, the others would be no test.

// FindGroups finds an identifier that has a few, nearly equal rows for each of its values,
// as a patient's number has. It returns its index among the sources, or -1, and each row's group.
func (d *Draft) FindGroups() (source int, ids []int32) {
	source = -1
	most := 0.0
	for j, s := range d.columns {
		candidate := s.groupsOfAFew()
		if candidate == nil {
			continue
		}
		if evidence := d.evidenceOfGroups(s, candidate); evidence > most {
			source, ids, most = j, candidate, evidence
		}
	}
	return source, ids
}

// LeaveOutAliases leaves out the text that names the same groups in another way, as a name does beside a number.
func (d *Draft) LeaveOutAliases(groups []int32) {
	count := int(slices.Max(groups)) + 1
	for _, s := range d.used() {
		if s.Named || s.AsCategory || len(s.counts) != count || len(d.used()) == 1 {
			continue
		}
		if ids, _ := NumberGroups(s.values); slices.Equal(ids, groups) {
			s.leftOut = identifiers
		}
	}
}

// mostRowsEach is how many rows a group may have, unless it is named as a person.
const mostRowsEach = 50

// groupsOfAFew returns each row's group, if the column could identify many things of a few rows each.
func (s *surveyed) groupsOfAFew() []int32 {
	const fewestGroups, fewestRowsEach = 10, 1.1
	name := s.Column.Name
	if s.Named || placeName.MatchString(name) || s.leftOut != "" && s.leftOut != identifiers {
		return nil
	}
	fewest := fewestGroups
	if !personName.MatchString(name) {
		fewest = max(fewest, s.values.Len()/mostRowsEach)
	}
	if s.counts == nil {
		n, number := s.input.(*Number)
		if !number || n.Max-n.Min+1 < float64(fewest) || !wholeNumbers(s.sample) {
			return nil
		}
	} else if len(s.counts) < fewest {
		return nil
	}
	ids, count := NumberGroups(s.values)
	if count < fewest || float64(len(ids)) < fewestRowsEach*float64(count) {
		return nil
	}
	return ids
}

func wholeNumbers(numbers []float64) bool {
	return !slices.ContainsFunc(numbers, func(v float64) bool { return v != math.Trunc(v) })
}

// NumberGroups numbers the distinct values from 0, in order of first appearance.
// Each missing value is a group of its own.
func NumberGroups(values Values) (ids []int32, count int) {
	ids = make([]int32, values.Len())
	known := map[float64]int32{}
	for i := range ids {
		v := values.At(i)
		id, ok := known[v]
		if !ok {
			id = int32(count)
			count++
		}
		if !ok && !math.IsNaN(v) {
			known[v] = id
		}
		ids[i] = id
	}
	return ids, count
}

// A resemblance is how alike some pairs of rows are, in the columns other than one.
type resemblance struct {
	inputs        []float64 // the likeness of each, ascending
	mean, targets float64   // of those; and the greatest of the targets'
}

func (d *Draft) resemblance(pairs [][2]int, without *surveyed) (r resemblance) {
	for _, other := range d.used() {
		if _, time := other.input.(*Time); other != without && !time { // visits differ in their dates
			r.inputs = append(r.inputs, likeness(pairs, other.values.At, other.counts != nil))
		}
	}
	slices.Sort(r.inputs)
	r.mean = stats.Mean(r.inputs, nil)
	_, targets := d.y.Dims()
	for k := range min(targets, mostTargets) {
		r.targets = max(r.targets, likeness(pairs, func(row int) float64 { return d.y.At(row, k) }, false))
	}
	return r
}

// evidenceOfGroups is 0 unless the rows of each group are nearly equal, and otherwise grows with their likeness.
// The more a column's name says that it identifies, the less the rows must show.
func (d *Draft) evidenceOfGroups(s *surveyed, ids []int32) float64 {
	const constant, nearlyEqual, alike = 0.95, 0.6, 0.25
	r := d.resemblance(pairsInGroups(ids), s)
	if r.inputs == nil {
		return 0
	}
	// A shop's rows share its address and size, but something in them varies freely.
	nothingVaries := r.inputs[len(r.inputs)/7] >= nearlyEqual
	oneLabelEach := d.y.Classes && r.targets >= constant
	var enough bool
	switch name := s.Column.Name; {
	case personName.MatchString(name):
		few := len(ids) <= mostRowsEach*int(slices.Max(ids)+1)
		enough = r.mean >= alike || oneLabelEach || few && r.targets >= alike
	case identifierName.MatchString(name):
		enough = nothingVaries || oneLabelEach
	default:
		// Where rows are quite equal, Repeats holds them out together, and the column can stay.
		enough = len(r.inputs) > 1 && nothingVaries && r.mean < 1 && r.targets >= alike ||
			oneLabelEach && r.inputs[len(r.inputs)-1] >= constant
		if enough && s.counts == nil { // near values of a measurement make like rows too; those of an identifier do not
			next := d.resemblance(pairsOfNeighbours(s.values), s)
			enough = max(next.mean, next.targets) < 2*alike
		}
	}
	if !enough {
		return 0
	}
	return 1 + r.mean + r.targets
}

// pairsOfNeighbours returns some pairs of rows whose values differ, but are next to each other in order.
func pairsOfNeighbours(values Values) (pairs [][2]int) {
	rows := rowset.Sample(values.Len(), sampleSize)
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(values.At(a), values.At(b)) })
	for i, row := range rows[1:] {
		if values.At(rows[i]) < values.At(row) {
			pairs = append(pairs, [2]int{rows[i], row})
		}
	}
	return pairs
}

// mostTargets is how many targets or classes are asked for evidence.
const mostTargets = 10

// pairsInGroups returns some pairs of rows, each from one group.
func pairsInGroups(ids []int32) (pairs [][2]int) {
	previous := slices.Repeat([]int{-1}, int(slices.Max(ids))+1)
	for row, id := range ids {
		if previous[id] >= 0 {
			pairs = append(pairs, [2]int{previous[id], row})
		}
		previous[id] = row
	}
	return rowset.Pick(pairs, rowset.Sample(len(pairs), sampleSize))
}

// likeness is 1 if a value is equal within each pair of rows, and about 0 if it
// differs as much as between pairs. For a number it is the intraclass correlation.
func likeness(pairs [][2]int, value func(row int) float64, category bool) float64 {
	difference := func(a, b int) float64 {
		d := value(a) - value(b)
		switch {
		case math.IsNaN(d) || d == 0:
			return 0
		case category:
			return 1
		}
		return d * d
	}
	var within, between float64
	others := slices.Clone(pairs)
	rowset.Shuffle(rowset.Rand(0), others)
	for i, pair := range pairs {
		within += difference(pair[0], pair[1])
		between += difference(pair[0], others[i][1])
	}
	if !(within < between) {
		return 0
	}
	return 1 - within/between
}
