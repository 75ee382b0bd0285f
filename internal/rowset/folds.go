package rowset

import (
	"cmp"
	"slices"
)

const (
	// Round is how many folds in a row, from the first, have no held-out row in common.
	Round = 5
	// MostHeldOut is about the most rows that a fold holds out: more would tell no more.
	MostHeldOut = 20_000
)

// A Structure is how the rows of a fit depend on each other. Its zero value is not at all.
type Structure struct {
	// Groups numbers, from 0, the sets of rows that are held out together. It may be nil.
	Groups []int32
	// Times is nil unless the rows are in time order. It rises with them, and is equal at equal times.
	Times []int32
}

// Pick returns the structure of the listed rows, which must be ascending if there are Times.
func (s Structure) Pick(rows []int) Structure {
	_, groups := NumberDistinct(Pick(s.Groups, rows))
	picked := Structure{Times: Pick(s.Times, rows)}
	for _, group := range groups[0] {
		picked.Groups = append(picked.Groups, int32(group))
	}
	return picked
}

// Clusters numbers the sets of the listed rows whose errors may be alike: a few stretches
// of time, or else the groups. It is nil if there are neither.
func (s Structure) Clusters(rows []int) []int32 {
	if s.Times == nil {
		return s.Pick(rows).Groups
	}
	clusters := make([]int32, len(rows))
	for i := range clusters {
		clusters[i] = int32(Round * i / len(rows)) // held-out rows come fold after fold
	}
	return clusters
}

// A Fold is some rows to hold out, and the others that may be trained on to predict them.
type Fold struct {
	HeldOut []int // ascending

	end   int                // training rows come before this one
	apart func(row int) bool // rows before it that are not trained on either; may be nil
}

// Whole returns the fold that trains on all of so many rows.
func Whole(rows int) Fold { return Fold{end: rows} }

// Train lists the rows to train on, ascending.
func (f Fold) Train() []int { return slices.AppendSeq(make([]int, 0, f.end), f.trainingRows) }

func (f Fold) trainingRows(yield func(row int) bool) {
	heldOut := f.HeldOut
	for row := range f.end {
		if len(heldOut) > 0 && heldOut[0] == row {
			heldOut = heldOut[1:]
		} else if (f.apart == nil || !f.apart(row)) && !yield(row) {
			return
		}
	}
}

// Take returns views of x and y, and a copy of any weights, for the rows to train on:
// all, or a sample of so many. The views share one list of rows if they can.
func (f Fold) Take(x, y *Matrix, weights []float64, most int) (_, _ *Matrix, _ []float64) {
	rows := make([]int32, 0, f.end)
	for row := range f.trainingRows {
		rows = append(rows, int32(row))
	}
	if most < len(rows) {
		rows = Pick(rows, Sample(len(rows), most))
	}
	var taken []float64
	for i := 0; weights != nil && i < len(rows); i++ {
		taken = append(taken, weights[rows[i]])
	}
	return x.view(rows), y.view(rows), taken
}

// Folds returns so many folds of so many rows. They come in rounds, each of which has
// Round folds or, with fewer rows, groups or times than that, fewer; round is that number.
// If class is not nil, the classes are spread evenly over the folds.
//
// There must be two rows, groups and times at least.
func (s Structure) Folds(rows, count int, seed uint64, class func(row int) int) (folds []Fold, round int) {
	for ; len(folds) < count; seed++ {
		var more []Fold
		if s.Times != nil {
			more = s.laterFolds()
		} else {
			more = s.randomFolds(rows, seed, class)
		}
		round = len(more)
		folds = append(folds, more...)
	}
	return folds[:count], round
}

func (s Structure) randomFolds(rows int, seed uint64, class func(row int) int) []Fold {
	units := rows
	if s.Groups != nil {
		units = int(slices.Max(s.Groups)) + 1
	}
	parts := min(units, max(Round, rows/MostHeldOut))
	folds := slices.Repeat([]Fold{Whole(rows)}, min(parts, Round))
	holdOut := func(row, part int) {
		if part < len(folds) {
			folds[part].HeldOut = append(folds[part].HeldOut, row)
		}
	}
	if s.Groups == nil {
		for turn, row := range shuffledByClass(rows, seed, class) {
			holdOut(int(row), turn%parts)
		}
		for _, fold := range folds {
			slices.Sort(fold.HeldOut)
		}
		return folds
	}
	groups := make([][]int, units)
	for row, group := range s.Groups {
		groups[group] = append(groups[group], row)
	}
	Shuffle(Rand(seed), groups)
	if class != nil {
		slices.SortStableFunc(groups, func(a, b []int) int { return cmp.Compare(class(a[0]), class(b[0])) })
	}
	partOf := make([]int, rows)
	PartitionGroups(partOf, groups, parts)
	for row, part := range partOf {
		holdOut(row, part)
	}
	return folds
}

// shuffledByClass lists the rows class after class, in random order within each.
func shuffledByClass(rows int, seed uint64, class func(row int) int) []int32 {
	byClass := [][]int32{nil}
	if class == nil {
		byClass[0] = make([]int32, 0, rows)
	}
	for row := range rows {
		k := 0
		if class != nil {
			k = class(row)
		}
		for k >= len(byClass) {
			byClass = append(byClass, nil)
		}
		byClass[k] = append(byClass[k], int32(row))
	}
	random := Rand(seed)
	for _, members := range byClass {
		Shuffle(random, members)
	}
	if len(byClass) == 1 {
		return byClass[0]
	}
	return slices.Concat(byClass...)
}

// laterFolds cuts the later half of the rows into stretches, the latest first, and
// trains for each on earlier rows. Every other fold stops a stretch sooner, since
// a model is used for a while, and its errors grow with its age.
func (s Structure) laterFolds() (folds []Fold) {
	rows := len(s.Times)
	second, _ := slices.BinarySearch(s.Times, s.Times[0]+1)
	// edge is where the i-th stretch from the end begins. Rows of one time stay together.
	edge := func(i int) int {
		if i == 0 {
			return rows
		}
		first, _ := slices.BinarySearch(s.Times, s.Times[rows*(2*Round-i)/(2*Round)])
		return max(first, second)
	}
	for i := range Round {
		from, to := edge(i+1), edge(i)
		if from == to {
			continue
		}
		fold := Fold{HeldOut: Sample(to-from, MostHeldOut), end: edge(i + 1 + i%2)}
		for k := range fold.HeldOut {
			fold.HeldOut[k] += from
		}
		folds = append(folds, s.withNewGroups(fold, i))
	}
	return folds
}

// withNewGroups makes a later fold's held-out rows those of a third of the groups, and keeps
// these groups from its training rows. If that would leave it no rows, it stays as it is.
func (s Structure) withNewGroups(fold Fold, turn int) Fold {
	if s.Groups == nil {
		return fold
	}
	narrowed := fold
	narrowed.apart = func(row int) bool { return (int(s.Groups[row])+turn)%3 == 0 }
	narrowed.HeldOut = slices.DeleteFunc(slices.Clone(fold.HeldOut), func(row int) bool { return !narrowed.apart(row) })
	if len(narrowed.HeldOut) == 0 || len(narrowed.Train()) == 0 {
		return fold
	}
	return narrowed
}

// RandomFold puts a row in one of so many folds at random, together with the rest of its group.
func (s Structure) RandomFold(row, folds int) int {
	if s.Groups != nil {
		row = int(s.Groups[row])
	}
	hash := uint64(row+1) * 0x9e3779b97f4a7c15
	hash = (hash ^ hash>>31) * 0xd1b54a32d192ed03
	return int(hash >> 32 % uint64(folds))
}

// Leaks counts the held-out rows that share a group with a training row, and those that
// come before one. All are among so many rows, and s is about those listed, or all if that is nil.
func (s Structure) Leaks(listed []int, rows int, train, heldOut []int) (sharing, early int) {
	places := All(rows)
	if listed != nil {
		places = slices.Repeat([]int{-1}, rows)
		for place, row := range listed {
			places[row] = place
		}
	}
	of := func(rows []int) Structure {
		known := slices.DeleteFunc(Pick(places, rows), func(place int) bool { return place < 0 })
		return Structure{Groups: Pick(s.Groups, known), Times: Pick(s.Times, known)}
	}
	trained, tested := of(train), of(heldOut)
	slices.Sort(trained.Groups)
	for _, group := range tested.Groups {
		if _, found := slices.BinarySearch(trained.Groups, group); found {
			sharing++
		}
	}
	latest := slices.Max(append(trained.Times, 0))
	for _, time := range tested.Times {
		if time < latest {
			early++
		}
	}
	return sharing, early
}
