package backprop

import (
	"cmp"
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
)

// A member is one network of a family.
type member struct {
	family *family
	number int // in its family
	fold   rowset.Fold
	net    *Network
	trail  []*mat.Dense // if kept, its predictions for those rows after each epoch
}

// skipped reports, after training, whether time ran out before the member's turn.
func (m *member) skipped() bool { return m.net == nil }

// A recipeCrew trains members side by side, shares out the time and reports progress.
type recipeCrew struct {
	*recipeTask
	deadline time.Time // if there is a timeLimit

	lock                 sync.Mutex
	total, waiting, done float64 // work, as family.cost counts it
}

func newRecipeCrew(task *recipeTask, first []*member, laterCost float64) *recipeCrew {
	c := &recipeCrew{recipeTask: task, deadline: time.Now().Add(task.timeLimit), total: laterCost}
	for _, m := range first {
		c.total += m.family.cost
	}
	c.waiting = c.total
	return c
}

func recipeWorkers() float64 { return float64(runtime.GOMAXPROCS(0)) }

// train gives each member its network. When time is up it skips all but each family's first.
func (c *recipeCrew) train(ctx context.Context, members []*member) error {
	return parallel.For(len(members), func(i int) (err error) {
		m := members[i]
		allowed := c.allowance(m.family.cost)
		if c.timeLimit == 0 || m.number == 0 || time.Now().Before(c.deadline) {
			m.net, err = c.trainMember(ctx, m, allowed)
		}
		return err
	})
}

// allowance is the share of the remaining time for a network that starts now; 0 is no limit.
func (c *recipeCrew) allowance(cost float64) time.Duration {
	if c.timeLimit == 0 {
		return 0
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	share := cost / max(cost, c.waiting/recipeWorkers())
	c.waiting -= cost
	return max(1, time.Duration(share*float64(time.Until(c.deadline))))
}

func (c *recipeCrew) trainMember(ctx context.Context, m *member, allowed time.Duration) (*Network, error) {
	f, t := m.family, m.family.training
	var seeds rand.PCG
	seedPCG(&seeds, c.seed, t.Seed, uint64(m.number))
	net := f.design.Clone()
	net.Init(seeds.Uint64())
	t.Seed = seeds.Uint64()
	x, y := c.divide(&t, m.fold, c.affordableRows(f, allowed))
	if !t.Validation.given() || !f.stopsEarly || c.refits() {
		t.Validation = Validation{}
	}
	if allowed > 0 {
		t.TimeLimit = min(allowed, cmp.Or(t.TimeLimit, allowed))
	}
	if f.anneals {
		t.Schedule = riseAndFall(t.Epochs, t.TimeLimit)
	}
	trails := m.fold.HeldOut != nil && t.Validation.given() && c.keepsTrails(t.Epochs)
	t.Progress = func(e Epoch) {
		if trails {
			if p, err := net.Predict(t.Validation.X); err == nil { // else Train tells of the divergence
				m.trail = append(m.trail, p)
			}
		}
		c.endEpoch(f, e)
	}
	if _, err := net.Train(ctx, x, y, t); err != nil {
		return nil, err
	}
	plain, err := withPlainLayers(net)
	if err != nil {
		return nil, err
	}
	return withExpansion(c.x.Layout(), plain)
}

// affordableRows is how many rows a network can pass over a few times in the time allowed.
func (c *recipeCrew) affordableRows(f *family, allowed time.Duration) int {
	const fewEpochs, fewestRows = 3, 1000
	if allowed == 0 {
		return c.rows()
	}
	epochs := allowed.Seconds() * workPerSecond / f.cost * float64(f.training.Epochs)
	return max(fewestRows, int(min(1, epochs/fewEpochs)*float64(c.rows())))
}

func (c *recipeCrew) endEpoch(f *family, e Epoch) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if f.training.Progress != nil {
		f.training.Progress(e)
	}
	epochs := 1
	if e.Stop != StopNone {
		epochs += f.training.Epochs - e.Number
	}
	c.done += f.cost * float64(epochs) / float64(f.training.Epochs)
	c.report(min(c.done/c.total, 0.99))
}

// divide returns at most so many rows to train on, and puts their weights and the rows to stop on in t.
func (c *recipeCrew) divide(t *Training, fold rowset.Fold, most int) (x, y *rowset.Matrix) {
	expanded := c.x.Expanded(c.x.Layout())
	if c.validationX != nil {
		t.Validation.X, t.Validation.Y = c.validationX.Expanded(c.x.Layout()), c.validationY
	}
	if fold.HeldOut != nil {
		t.Validation.X, t.Validation.Y = expanded.Pick(fold.HeldOut), c.y.Pick(fold.HeldOut)
		t.Validation.Weights = rowset.Pick(c.weights, fold.HeldOut)
	}
	rows := fold.Train()
	if most < len(rows) {
		rowset.Shuffle(rowset.Rand(t.Seed), rows)
		rows = rows[:most]
	}
	t.Weights = rowset.Pick(c.weights, rows)
	return expanded.Pick(rows), c.y.Pick(rows)
}

func (c *recipeCrew) report(done float64) {
	if c.progress != nil {
		c.progress(done)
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
