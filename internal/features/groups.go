package features

import (
	"math"
	"regexp"
	"slices"

	"github.com/backprop/backprop/internal/rowset"
)

// This file finds the rows that must be held out together: if one of them were
// trained on, the others would be no test.

var (
	personName = regexp.MustCompile(`(?i)customer|client|patient|subj|user|person|participant|member|student|` +
		`employee|account|respondent|kunde|proband|客户|顾客|患者|病人|用户|受试|学号`)
	placeName = regexp.MustCompile(`(?i)zip|post|plz|shop|store|branch|city|town|district|region|` +
		`neighbo|邮编|店|城市|地区`)
)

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

// groupsOfAFew returns each row's group, if the column could identify many things of a few rows each.
func (s *surveyed) groupsOfAFew() []int32 {
	const fewestGroups, fewestRowsEach, mostRowsEach = 10, 1.1, 50
	name := s.Column.Name
	if s.Named || placeName.MatchString(name) || s.leftOut != "" && s.leftOut != identifiers {
		return nil
	}
	if s.counts == nil {
		_, number := s.input.(*Number)
		named := identifierName.MatchString(name) || personName.MatchString(name) && !measureName.MatchString(name)
		if !number || !named || slices.ContainsFunc(s.sample, func(v float64) bool { return v != math.Trunc(v) }) {
			return nil
		}
	} else if len(s.counts)*mostRowsEach < s.values.Len() {
		return nil
	}
	ids, count := NumberGroups(s.values)
	each := float64(len(ids)) / float64(count)
	if count < fewestGroups || each < fewestRowsEach || each > mostRowsEach {
		return nil
	}
	return ids
}

// measureName tells "customers" and "patient_age", which are measured, from "customer" and "patient_no".
var measureName = regexp.MustCompile(`(?i)(s|age|count|length|days|years|score|rating|balance|income|数)$|^(n|num)[ _.]`)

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

// evidenceOfGroups is 0 unless the rows of each group are nearly equal, and otherwise grows with their likeness.
// The more a column's name says that it identifies, the less the rows must show.
func (d *Draft) evidenceOfGroups(s *surveyed, ids []int32) float64 {
	const nearlyEqual, alike = 0.7, 0.25
	pairs := pairsInGroups(ids)
	var inputs, numbers, sum float64
	for _, other := range d.used() {
		if other == s {
			continue
		}
		inputs++
		if other.counts == nil {
			numbers++
		}
		sum += likeness(pairs, other.values.At, other.counts != nil)
	}
	if inputs == 0 {
		return 0
	}
	ofInputs, ofTargets := sum/inputs, 0.0
	_, targets := d.y.Dims()
	for k := range min(targets, mostTargets) {
		ofTargets = max(ofTargets, likeness(pairs, func(row int) float64 { return d.y.At(row, k) }, false))
	}
	var enough bool
	switch name := s.Column.Name; {
	case personName.MatchString(name) && !measureName.MatchString(name):
		enough = max(ofInputs, ofTargets) >= alike
	case identifierName.MatchString(name):
		enough = ofInputs >= nearlyEqual || d.y.Classes && ofTargets >= 0.95
	default:
		enough = ofInputs >= nearlyEqual && numbers >= 2
	}
	if !enough {
		return 0
	}
	return 2 + ofInputs + ofTargets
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
