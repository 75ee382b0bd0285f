package explain

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/parallel"
	"github.com/backprop/backprop/internal/rowset"
)

// A Cut is a model in steps, of which the first sums are cheap to correct when
// one input changes. Shuffling each input in turn then takes time in proportion
// to the inputs, where predicting afresh would take their square.
type Cut struct {
	Features Model                    // computes each of its columns from one input,
	ByInput  [][]int                  // as listed here
	Sums     Model                    // takes the features
	Activate func(y, sums *mat.Dense) // nil: y is the sums
	Rest     Model                    // takes y, and gives the outputs

	// Correct changes the sums of one row of features to those of another, which differs in one input.
	Correct func(sums []float64, input int, from, to []float64)
}

// EachSwap passes to use the outputs for x with one input taken from the rows
// of other, for each input in turn. The input after the last stands for no swap.
func (c Cut) EachSwap(x, other *mat.Dense, use func(input int, out *mat.Dense)) error {
	from, err := c.Features(x)
	if err != nil {
		return err
	}
	to, err := c.Features(other)
	if err != nil {
		return err
	}
	sums, err := c.Sums(from)
	if err != nil {
		return err
	}
	corrected := mat.DenseCopyOf(sums)
	y := corrected
	if c.Activate != nil {
		y = mat.DenseCopyOf(sums)
	}
	mixed := mat.DenseCopyOf(from)
	for input := range len(c.ByInput) + 1 {
		corrected.Copy(sums)
		if input < len(c.ByInput) {
			copyColumns(mixed, to, c.ByInput[input])
			for i := range x.RawMatrix().Rows {
				c.Correct(corrected.RawRowView(i), input, from.RawRowView(i), mixed.RawRowView(i))
			}
			copyColumns(mixed, from, c.ByInput[input])
		}
		if c.Activate != nil {
			c.Activate(y, corrected)
		}
		out, err := c.Rest(y)
		if err != nil {
			return err
		}
		use(input, out)
	}
	return nil
}

func copyColumns(dst, src *mat.Dense, columns []int) {
	for i := range dst.RawMatrix().Rows {
		to, from := dst.RawRowView(i), src.RawRowView(i)
		for _, j := range columns {
			to[j] = from[j]
		}
	}
}

// A Part is one of several models whose outputs are added up.
type Part struct {
	Cut
	Share       float64
	FirstOutput int // the column of the blend where its own begin
}

// BlendSwaps returns what EachSwap passes on, for a blend with so many outputs.
func BlendSwaps(parts []Part, x, other *mat.Dense, outputs int) ([]*mat.Dense, error) {
	rows, _ := x.Dims()
	blends := make([]*mat.Dense, len(parts[0].ByInput)+1)
	for input := range blends {
		blends[input] = mat.NewDense(rows, outputs, nil)
	}
	for _, part := range parts {
		err := part.EachSwap(x, other, func(input int, out *mat.Dense) {
			for i := range rows {
				own := out.RawRowView(i)
				floats.AddScaled(blends[input].RawRowView(i)[part.FirstOutput:][:len(own)], part.Share, own)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return blends, nil
}

// Shuffled returns how much the total loss of so many rows rises, on average,
// when each input is shuffled. The function losses gives the total for a block
// of rows in the manner of EachSwap, with one input at a time from the others.
func Shuffled(rows, blockRows int, rng *rand.Rand, losses func(rows, others []int) ([]float64, error),
) (rises []float64, err error) {
	const wanted = 10_000 // shuffled rows, which bring chance down to a percent or so
	shuffles := min(100, 1+wanted/rows)
	order := rowset.All(rows)
	own := slices.Repeat(order, shuffles)
	var others []int
	for range shuffles {
		rowset.Shuffle(rng, order)
		others = append(others, order...)
	}
	blocks := make([][]float64, (len(own)+blockRows-1)/blockRows)
	err = parallel.For(len(blocks), func(b int) (err error) {
		from, to := parallel.Part(b, len(blocks), len(own))
		blocks[b], err = losses(own[from:to], others[from:to])
		return err
	})
	if err != nil {
		return nil, err
	}
	inputs := len(blocks[0]) - 1
	rises = make([]float64, inputs)
	for _, block := range blocks {
		floats.AddConst(-block[inputs], block)
		floats.AddScaled(rises, 1/float64(shuffles), block[:inputs])
	}
	return rises, nil
}
