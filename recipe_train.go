package backprop

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/blend"
	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
)

// This file trains the descent families' networks side by side, and shares out the time.

const (
	// With fewer rows than this, none can be spared and a fold is too small to stop on.
	fewRows = 60

	// Work is counted in multiplications, never timed, so that results do not depend on
	// the machine. This is a core's rough speed, for planning under a time limit only.
	workPerSecond = 3e10
)

// A member is one network of a family.
type member struct {
	family   *descentFamily
	number   int // in its family
	fold     rowset.Fold
	progress float64 // its share of the whole

	net       *Network     // nil if time ran out before its turn
	heldOut   *mat.Dense   // its predictions for the rows that it did not train on
	history   []*mat.Dense // if kept, those after each epoch
	bestEpoch int
}

func (m *member) skipped() bool { return m.net == nil }

func recipeWorkers() float64 { return float64(runtime.GOMAXPROCS(0)) }

// sideBySide is how many networks train at once. On a large table each keeps
// several cores busy by itself, and takes memory for every one of them.
func (t *recipeTask) sideBySide() int {
	const manyRows = 100_000
	if t.rows() >= manyRows {
		return min(2, runtime.GOMAXPROCS(0))
	}
	return runtime.GOMAXPROCS(0)
}

// refits reports whether the folds only judge, and the final networks are trained anew on all rows.
func (t *recipeTask) refits() bool {
	return t.validationX == nil && (t.rows() < fewRows || t.structure.Times != nil)
}

// laterNetworks is how many networks a family that wins a share trains after the judged folds.
func (r *recipeRun) laterNetworks() int {
	if r.refits() {
		return cmp.Or(r.size, min(3, len(r.folds)))
	}
	return len(r.folds) - r.judged
}

// tryDescent adds the descent families. They race: one that is far behind after the first
// folds is dropped.
func (r *recipeRun) tryDescent(ctx context.Context) error {
	const enoughToRace = 1000 // held-out rows
	families, err := r.descentFamilies()
	if err != nil {
		return err
	}
	later := float64(r.laterNetworks())
	if r.size > 0 {
		later /= float64(len(families)) // only the best goes on
	}
	for _, f := range families {
		r.waiting += f.cost * (float64(r.judged) + later)
	}
	progress := (0.9 - r.done) / r.waiting // for each unit of cost; the rest is for the smooth family
	first := r.judged
	if len(r.families) > 0 && r.judged > 2 && 2*len(r.folds[0].HeldOut) >= enoughToRace {
		first = 2
	}
	families, err = r.trainFolds(ctx, families, 0, first, progress)
	if err == nil && first < r.judged {
		families, err = r.trainFolds(ctx, r.race(families), first, r.judged, progress)
	}
	r.enter(families)
	if err != nil || !r.looksSmooth() {
		return err
	}
	smooth, err := r.embeddingFamily(smoothRegressor, r.knots(64), Training{})
	if err != nil {
		return err
	}
	r.waiting += smooth.cost * float64(r.judged)
	progress = (1 - r.done) / r.waiting
	families, err = r.trainFolds(ctx, []*descentFamily{smooth}, 0, r.judged, progress)
	r.enter(families)
	return err
}

// enter adds cross-validated families to those that compete for a share.
func (r *recipeRun) enter(families []*descentFamily) {
	for _, f := range families {
		f.finish = func(ctx context.Context) error { return r.finish(ctx, f) }
		r.families = append(r.families, &f.family)
	}
}

// trainFolds trains the families on some of the folds, and returns those that have a network.
func (r *recipeRun) trainFolds(
	ctx context.Context, families []*descentFamily, from, to int, progress float64,
) ([]*descentFamily, error) {
	var members []*member
	for i := from; i < to; i++ {
		for _, f := range families {
			members = append(members, &member{family: f, number: i, fold: r.folds[i], progress: progress * f.cost})
		}
	}
	if err := r.trainMembers(ctx, members); err != nil {
		return nil, err
	}
	for _, m := range members {
		if f := m.family; !m.skipped() && len(f.members) == m.number {
			f.members = append(f.members, m)
		}
	}
	families = slices.DeleteFunc(families, func(f *descentFamily) bool { return len(f.members) == 0 })
	for _, f := range families {
		r.gatherHeldOut(f)
	}
	return families, nil
}

// gatherHeldOut sets the family's predictions from those of its members.
func (r *recipeRun) gatherHeldOut(f *descentFamily) {
	var folds []*mat.Dense
	var histories [][]*mat.Dense
	for _, m := range f.members {
		folds = append(folds, m.heldOut)
		if m.history != nil {
			histories = append(histories, m.history)
		}
	}
	if len(histories) == len(folds) {
		f.heldOut = r.targets.BestCommonEpoch(histories)
	} else {
		f.heldOut = blend.Stack(folds)
	}
	if f.calibrates {
		f.inverseTemperature = r.targets.Calibrate(f.heldOut)
	}
}

// race returns the families that may yet earn a share.
func (r *recipeRun) race(families []*descentFamily) (kept []*descentFamily) {
	earlier := len(r.families)
	r.enter(families)
	shares := r.targets.Shares(r.predictions(math.MaxInt), -1)
	r.families = r.families[:earlier]
	for i, f := range families {
		if shares[earlier+i] >= 0.06 {
			kept = append(kept, f)
		} else {
			r.waiting -= f.cost * float64(r.judged-len(f.members))
		}
	}
	return kept
}

// finish trains what cross-validation has not: the networks that see all rows, or the rest of those asked for.
func (r *recipeRun) finish(ctx context.Context, f *descentFamily) error {
	var later []*member
	progress := (1 - r.done) * f.share / float64(r.laterNetworks())
	r.waiting = f.cost * float64(r.laterNetworks()) / f.share
	for i := range r.laterNetworks() {
		m := &member{family: f, number: r.judged + i, fold: rowset.Whole(r.rows()), progress: progress}
		if !r.refits() {
			m.fold = r.folds[m.number]
		}
		later = append(later, m)
	}
	if r.refits() && r.stopsEarly(f) { // there are no rows left to stop on
		epochs := 0
		for _, m := range f.members {
			epochs += m.bestEpoch
		}
		f.training.Epochs = max(1, epochs/len(f.members))
	}
	if err := r.trainMembers(ctx, later); err != nil {
		return err
	}
	later = slices.DeleteFunc(later, (*member).skipped)
	if r.refits() && len(later) > 0 {
		f.members = nil
	}
	members := slices.Concat(f.members, later)
	// Each costs time in every prediction. A small share repays that only where few rows make them differ much.
	const manyRows = 2000
	if r.size == 0 && r.rows() > manyRows {
		members = members[:min(len(members), max(2, int(math.Round(8*f.share))))]
	}
	for _, m := range members {
		f.ensemble.Networks = append(f.ensemble.Networks, m.net)
	}
	return nil
}

func (r *recipeRun) stopsEarly(f *descentFamily) bool {
	return f.stopsEarly && (r.rows() >= fewRows || r.validationX != nil)
}

// trainMembers gives each member its network, until time is up.
func (r *recipeRun) trainMembers(ctx context.Context, members []*member) error {
	return parallel.ForAtMost(r.sideBySide(), len(members), func(i int) error {
		if r.isPast(r.deadline) {
			return nil
		}
		return r.trainMember(ctx, members[i], r.allowance(members[i].family.cost))
	})
}

// allowance is the share of the remaining time for a network that starts now; 0 is no limit.
func (r *recipeRun) allowance(cost float64) time.Duration {
	if r.timeLimit == 0 {
		return 0
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	share := 0.9 * cost / max(cost, r.waiting/float64(r.sideBySide())) // the rest is for its predictions
	r.waiting -= cost
	return max(1, time.Duration(share*float64(time.Until(r.deadline))))
}

// memberSeed returns the seed of a family's member of the given number.
func (t *recipeTask) memberSeed(number int) uint64 {
	var own uint64
	if t.training != nil {
		own = t.training.Seed
	}
	var seeds rand.PCG
	seedPCG(&seeds, t.seed, own, uint64(number))
	return seeds.Uint64()
}

// heldOutInputs returns the rows that a fold is judged on.
func (t *recipeTask) heldOutInputs(fold rowset.Fold) *rowset.Matrix {
	if t.validationX != nil {
		return t.validationX
	}
	return t.x.Pick(fold.HeldOut)
}

// inputs returns rows in the form that the family's networks are trained on.
func (f *descentFamily) inputs(x *rowset.Matrix) *rowset.Matrix {
	if f.embeds {
		return x
	}
	return x.Expanded(x.Layout())
}

func (r *recipeRun) trainMember(ctx context.Context, m *member, allowed time.Duration) error {
	f, t := m.family, m.family.training
	t.Seed = r.memberSeed(m.number)
	net := f.design.Clone()
	net.Init(t.Seed)

	x, y, weights := m.fold.Take(r.x, r.y, r.weights, r.affordableRows(f, allowed))
	t.Weights = weights
	t.Validation = r.validation(m)
	if allowed > 0 {
		t.TimeLimit = min(allowed, cmp.Or(t.TimeLimit, allowed))
	}
	if f.anneals {
		t.Schedule = riseAndFall(t.Epochs, t.TimeLimit)
	}
	keepsHistory := t.Validation.given() && r.keepsHistories(t.Epochs)
	t.Progress = func(e Epoch) {
		if keepsHistory {
			if p, err := net.Predict(t.Validation.X); err == nil { // else Train tells of the divergence
				m.history = append(m.history, p)
			}
		}
		r.endEpoch(m, e)
	}
	result, err := net.Train(ctx, f.inputs(x), y, t)
	if err != nil {
		return err
	}
	m.bestEpoch = result.BestEpoch
	if f.embeds {
		m.net, err = plainNetwork(net, f.links)
	} else {
		m.net, err = withExpansion(r.x.Layout(), net)
	}
	if err != nil {
		return err
	}
	m.net.fitResult = result
	if m.number < r.judged {
		m.heldOut, err = m.net.Predict(r.heldOutInputs(m.fold))
	}
	return err
}

// validation returns the rows that a member stops on, if any.
func (r *recipeRun) validation(m *member) Validation {
	f, rows := m.family, m.fold.HeldOut
	if !r.stopsEarly(f) || rows == nil && r.validationX == nil {
		return Validation{}
	}
	v := Validation{X: f.inputs(r.heldOutInputs(m.fold)), Patience: f.training.Validation.Patience}
	if r.validationX != nil {
		v.Y = r.validationY
	} else {
		v.Y, v.Weights = r.y.Pick(rows), rowset.Pick(r.weights, rows)
	}
	return v
}

// keepsHistories reports whether folds are so small that the epoch which suits one
// best flatters it: on 70 rows, 90% intervals would cover about 82%.
func (t *recipeTask) keepsHistories(epochs int) bool {
	const enoughRows, mostNumbers = 500, 1 << 22
	return t.validationX == nil && t.rows() < enoughRows && epochs <= mostNumbers/(t.rows()*t.outputs())
}

// affordableRows is how many rows a network can pass over a few times in the time allowed.
func (t *recipeTask) affordableRows(f *descentFamily, allowed time.Duration) int {
	const fewEpochs, fewestRows = 3, 1000
	if allowed == 0 {
		return t.rows()
	}
	epochs := allowed.Seconds() * workPerSecond / f.cost * float64(f.training.Epochs)
	return max(fewestRows, int(min(1, epochs/fewEpochs)*float64(t.rows())))
}

func (r *recipeRun) endEpoch(m *member, e Epoch) {
	training := &m.family.training
	epochs := 1
	if e.Stop != StopNone {
		epochs += training.Epochs - e.Number
	}
	r.advance(m.progress * float64(epochs) / float64(training.Epochs))

	r.lock.Lock()
	defer r.lock.Unlock()
	r.cutShort = r.cutShort || r.timeLimit > 0 && e.Stop == StopTime
	if training.Progress != nil {
		training.Progress(e)
	}
}

// riseAndFall raises the rate over the first tenth of a run and then lowers it
// to nothing. If the time allowed will run out first, it keeps pace with the clock.
func riseAndFall(epochs int, allowed time.Duration) Schedule {
	const rise, least = 0.1, 1e-3
	start := time.Now()
	return func(epoch float64) float64 {
		done := epoch / float64(epochs)
		if allowed > 0 {
			done = max(done, (float64(time.Since(start))/float64(allowed)-rise)/(1-rise))
		}
		return least + max(0, min(done/rise, (1-done)/(1-rise)))
	}
}
