package explain

import (
	"context"
	"iter"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
)

const (
	alwaysExact = 6    // inputs
	mixedRows   = 4096 // about so many are predicted to explain one row
	batchCells  = 1 << 18
)

// Shapley splits the difference between each row's outputs and the base, which
// is the mean output on the reference rows, among the inputs. It returns a
// matrix of rows × inputs for each output.
//
// An input's share is the mean change that it makes when the inputs of a
// reference row are replaced by the row's own, one at a time in any order.
func Shapley(ctx context.Context, model Model, x, reference *mat.Dense) (base []float64, all []*mat.Dense, err error) {
	from, err := model(reference)
	if err != nil {
		return nil, nil, err
	}
	to, err := model(x)
	if err != nil {
		return nil, nil, err
	}
	base = Mean(from)
	rows, inputs := x.Dims()
	for range base {
		all = append(all, mat.NewDense(rows, inputs, nil))
	}
	references, _ := reference.Dims()
	err = parallel.For(rows, func(i int) error {
		rng := rand.New(rand.NewPCG(1, 2)) // the same for every row, wherever it stands in x
		games := make([]game, references)
		for r := range games {
			games[r] = newGame(reference.RawRowView(r), x.RawRowView(i), mixedRows/references, rng)
		}
		mixed, err := predictMixed(ctx, model, games, len(base))
		if err != nil {
			return err
		}
		for k, contributions := range all {
			values := mixed[k]
			for r, g := range games {
				values = g.addShares(contributions.RawRowView(i), from.At(r, k), to.At(i, k), values)
			}
			floats.Scale(1/float64(references), contributions.RawRowView(i))
		}
		return nil
	})
	return base, all, err
}

// A game is the way from one reference row to the row that is explained.
type game struct {
	from, to []float64
	players  []int   // the inputs in which the two differ
	orders   [][]int // a sample of the players' orders; nil: all count
}

// newGame samples orders if there are too many subsets to predict. Each order
// is paired with its reverse, which makes interactions of two inputs exact.
func newGame(from, to []float64, budget int, rng *rand.Rand) game {
	g := game{from: from, to: to}
	for j, v := range from {
		if math.Float64bits(v) != math.Float64bits(to[j]) {
			g.players = append(g.players, j)
		}
	}
	if len(g.players) <= max(alwaysExact, bits.Len(uint(budget))-1) {
		return g
	}
	for range max(1, budget/(2*len(g.players))) {
		order := slices.Clone(g.players)
		rowset.Shuffle(rng, order)
		reverse := slices.Clone(order)
		slices.Reverse(reverse)
		g.orders = append(g.orders, order, reverse)
	}
	return g
}

// mixed yields the rows that take some players from each end. It reuses their memory.
func (g game) mixed() iter.Seq[[]float64] {
	return func(yield func([]float64) bool) {
		row := slices.Clone(g.from)
		for subset := 1; g.orders == nil && subset < 1<<len(g.players)-1; subset++ {
			for bit, j := range g.players {
				row[j] = g.from[j]
				if subset>>bit&1 == 1 {
					row[j] = g.to[j]
				}
			}
			if !yield(row) {
				return
			}
		}
		for _, order := range g.orders {
			copy(row, g.from)
			for _, j := range order[:len(order)-1] {
				row[j] = g.to[j]
				if !yield(row) {
					return
				}
			}
		}
	}
}

// predictMixed returns, for each output, its values on the mixed rows of one game after another.
func predictMixed(ctx context.Context, model Model, games []game, outputs int) ([][]float64, error) {
	values, inputs := make([][]float64, outputs), len(games[0].from)
	var batch []float64
	flush := func() error {
		if len(batch) == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		out, err := model(mat.NewDense(len(batch)/inputs, inputs, batch))
		if err != nil {
			return err
		}
		for k := range values {
			values[k] = append(values[k], mat.Col(nil, k, out)...)
		}
		batch = batch[:0]
		return nil
	}
	for _, g := range games {
		for row := range g.mixed() {
			if len(batch) >= batchCells {
				if err := flush(); err != nil {
					return nil, err
				}
			}
			batch = append(batch, row...)
		}
	}
	err := flush()
	return values, err
}

// addShares adds the players' Shapley values to shares, given one output at both
// ends and on the mixed rows. It returns the values that belong to later games.
func (g game) addShares(shares []float64, from, to float64, mixed []float64) (rest []float64) {
	n := len(g.players)
	for _, order := range g.orders {
		before := from
		for i, j := range order {
			after := to
			if i < n-1 {
				after = mixed[i]
			}
			shares[j] += (after - before) / float64(len(g.orders))
			before = after
		}
		mixed = mixed[n-1:]
	}
	if g.orders != nil || n == 0 {
		return mixed
	}
	bySubset := slices.Concat([]float64{from}, mixed[:1<<n-2], []float64{to})
	for subset, before := range bySubset[:1<<n-1] {
		// This is the share of all orders in which a player comes just after the subset.
		weight := 1 / float64(n*combin.Binomial(n-1, bits.OnesCount(uint(subset))))
		for bit, j := range g.players {
			shares[j] += weight * (bySubset[subset|1<<bit] - before)
		}
	}
	return mixed[1<<n-2:]
}
