package e2e

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	. "github.com/backprop/backprop"
	"github.com/backprop/backprop/internal/rowset"
	"github.com/backprop/backprop/internal/stats"
	. "github.com/backprop/backprop/internal/testutil"
)

// These tests are of the default fit's answers and intervals, row by row.

// fifths cuts a table into five parts, by ascending keys.
func fifths(table *Table, keys []float64) (parts []*Table) {
	order := rowset.All(len(keys))
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	for rows := range slices.Chunk(order, len(order)/5) {
		parts = append(parts, table.Rows(rows))
	}
	return parts
}

func TestIntervalsFollowTheNoiseOfEachRow(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		by string
		y  func(a, b, noise float64, kind int) float64
	}{
		"with the prediction": {"a", func(a, _, noise float64, _ int) float64 { return 10*a - 5 + (0.1+2*a)*noise }},
		"with another input":  {"b", func(a, b, noise float64, _ int) float64 { return 10*a - 5 + (0.1+2*b)*noise }},
		"with a category": {"k", func(a, _, noise float64, kind int) float64 {
			return 10*a - 5 + []float64{2, 0.2, 1, 0.1, 0.5}[kind]*noise
		}},
	} {
		draw := func(_ int, r *rand.Rand) []any {
			a, b, kind := r.Float64(), r.Float64(), r.IntN(5)
			return []any{a, b, fmt.Sprint("k", kind), kind, c.y(a, b, r.NormFloat64(), kind)}
		}
		options := linearFit()
		options.Ignore = []string{"k"}
		reg, test := fitY(t, madeUp("a,b,kind,k,y", 2000, 1, draw), options), madeUp("a,b,kind,k,y", 10_000, 2, draw)
		wantBetween(t, name, coverage(reg, test), 0.88, 0.92)
		for _, part := range fifths(test, Must(test.Floats(c.by))) {
			wantBetween(t, name+", in a fifth", coverage(reg, part), 0.85, 0.95)
		}
	}
}

func TestQuantilesOfOneSidedNoise(t *testing.T) {
	reg := fitY(t, madeUp("x,y", 8000, 1, func(_ int, r *rand.Rand) []any {
		x := r.Float64()
		return []any{x, 10*x - 5 + r.ExpFloat64()}
	}), linearFit())
	middle := csvOf("x\n0.5\n")
	var got, want []float64
	for _, p := range []float64{0.05, 0.25, 0.5, 0.95} {
		got = append(got, Must(reg.Quantile(middle, p)).At(0, 0))
		want = append(want, -math.Log(1-p))
	}
	WantNear(t, "quantiles of an exponential", got, want, 0.12)
	lo, hi := intervalsOn(reg, middle, 0.9)
	WantNear(t, "the interval", []float64{lo[0], hi[0]}, []float64{got[0], got[3]}, 1e-12)
	if _, hi := intervalsOn(reg, middle, 0.1); hi[0] != predictY(reg, middle)[0] {
		t.Errorf("a narrow interval ends at %v, and not at the mean, which is above the median", hi[0])
	}
	few := fitY(t, csvOf("x,y\n1,1\n2,3\n3,2\n4,5\n"), linearFit())
	WantErrors(t, map[string]error{
		"probability is 1;":    ErrorOf(reg.Quantile(middle, 1)),
		"probability is NaN":   ErrorOf(reg.Quantile(middle, math.NaN())),
		"need 9 held-out rows": ErrorOf(few.Quantile(middle, 0.95)),
	})
}

func TestPricesAndCountsAreNeverNegative(t *testing.T) {
	long(t)
	poisson := func(mean float64, r *rand.Rand) (count float64) {
		for left := mean - r.ExpFloat64(); left > 0; left -= r.ExpFloat64() {
			count++
		}
		return count
	}
	lognormal := func(mean float64, r *rand.Rand) float64 { return mean * math.Exp(0.3*r.NormFloat64()-0.045) }
	for name, c := range map[string]struct {
		rows          int
		draw          func(mean float64, r *rand.Rand) float64
		relativeError float64
	}{"prices": {1000, lognormal, 0.07}, "few prices": {80, lognormal, 0.15}, "counts": {1000, poisson, 0.15}} {
		draw := func(_ int, r *rand.Rand) []any {
			a, b := r.NormFloat64(), r.NormFloat64()
			mean := 2 * math.Exp(a+0.7*b)
			return []any{a, b, mean, c.draw(mean, r)}
		}
		reg := fitY(t, madeUp("a,b,mean,y", c.rows, 1, draw), FitOptions{Ignore: []string{"mean"}})
		test := madeUp("a,b,mean,y", 3000, 2, draw)
		ratios := predictY(reg, test)
		lo, _ := intervalsOn(reg, test, 0.95)
		wantBetween(t, name+": least prediction or bound", floats.Min(slices.Concat(ratios, lo)), 0, 1)
		floats.Div(ratios, Must(test.Floats("mean")))
		slices.Sort(ratios)
		wantBetween(t, name+": median prediction ÷ mean", ratios[1500], 1-c.relativeError/2, 1+c.relativeError/2)
		wantBetween(t, name+": relative error", (ratios[2520]-ratios[480])/2, 0, c.relativeError)
		wantBetween(t, name+": coverage", coverage(reg, test), 0.84, 0.97)
	}
}

func TestRatesStayWithinTheirWhole(t *testing.T) {
	long(t)
	for _, whole := range []float64{1, 100} {
		draw := func(_ int, r *rand.Rand) []any {
			a := r.NormFloat64()
			return []any{a, whole / (1 + math.Exp(-3*a-0.3*r.NormFloat64()))}
		}
		lo, hi := intervalsOn(fitY(t, madeUp("a,y", 150, 1, draw), FitOptions{}), madeUp("a,y", 500, 2, draw), 0.95)
		WantNear(t, "the least and greatest bound", []float64{floats.Min(lo), floats.Max(hi)}, []float64{0, whole}, 0)
	}
	// These end near 0 and 100 by chance.
	line := fitY(t, madeUp("a,y", 60, 1, func(i int, r *rand.Rand) []any {
		return []any{i, 6 + 1.5*float64(i) + 2*r.NormFloat64()}
	}), FitOptions{})
	WantNear(t, "a line", predictY(line, csvOf("a\n-20\n100\n")), []float64{-24, 156}, 3)
}

// The price is in proportion to the area, and so is the noise.
func TestAFewPricesFollowAPowerLaw(t *testing.T) {
	long(t)
	const trials = 8
	var errors, widths []float64
	for seed := range uint64(trials) {
		reg := fitY(t, madeUp("area,rooms,y", 25, seed, func(_ int, r *rand.Rand) []any {
			area := 100 * math.Exp(0.8*r.NormFloat64())
			return []any{area, 1 + r.IntN(5), area * area * math.Exp(0.2*r.NormFloat64()-0.02)}
		}), FitOptions{})
		query := csvOf("area,rooms\n40,3\n250,3\n")
		lo, hi := intervalsOn(reg, query, 0.9)
		wantBetween(t, "the lower bound", lo[0], 0, 1600)
		predicted := predictY(reg, query)
		errors = append(errors, math.Abs(math.Log(predicted[0]/1600)), math.Abs(math.Log(predicted[1]/62500)))
		widths = append(widths, (hi[1]-lo[1])/(hi[0]-lo[0]))
	}
	wantBetween(t, "mean relative error", stats.Mean(errors, nil), 0, 0.05)
	wantBetween(t, "least ratio of the widths, which is truly 39", floats.Min(widths), 5, 60)
}

func TestBoundsAreKept(t *testing.T) {
	long(t)
	ozone := csvOf(string(contentsOf(t, "examples/ozone/ozone.csv")))
	names := ozone.Names()
	inputs, removal := names[len(names)-3:len(names)-1], names[len(names)-1]
	options := FitOptions{Inputs: inputs, Bounds: map[string][2]float64{removal: {0, 100}}}
	reg := Must(FitRegressor(t.Context(), ozone, []string{removal}, options))
	grid := madeUp(inputs[0]+","+inputs[1], 400, 1, func(i int, _ *rand.Rand) []any {
		return []any{float64(i/20) - 5, float64(i%20) / 25}
	})
	lo, hi := intervalsOn(reg, grid, 0.9)
	all := slices.Concat(predictY(reg, grid), lo, hi, NumbersOf(Must(reg.Quantile(grid, 0.95))))
	if floats.Min(all) < 0 || floats.Max(all) != 100 {
		t.Errorf("the answers range from %v to %v", floats.Min(all), floats.Max(all))
	}
}

func TestIntervalsWidenAwayFromTheData(t *testing.T) {
	long(t)
	for _, rows := range []int{60, 600} {
		reg := fitY(t, madeUp("x,z,y", rows, 1, func(i int, r *rand.Rand) []any {
			x := 3*r.Float64() + 6.5*float64(i%2) // none from 3 to 6.5
			return []any{x, r.Float64(), math.Sin(x) + 0.05*r.NormFloat64()}
		}), FitOptions{})
		queries := csvOf("x,z\n1.5,0.5\n4.7,0.5\n10.5,0.5\n13,0.5\n30,0.5\n")
		lo, widths := intervalsOn(reg, queries, 0.9)
		wantBetween(t, "the truth in the gap", math.Sin(4.7), lo[1], widths[1])
		floats.Sub(widths, lo)
		wantBetween(t, "width among the rows", widths[0], 0.1, 0.35)
		wantBetween(t, "width in the gap", widths[1], 3*widths[0], 4)
		if beyond := widths[2:]; !(2*widths[0] < beyond[0] && beyond[0] < beyond[1] && beyond[1] < beyond[2]) {
			t.Errorf("the widths beyond the data are %v", beyond)
		}
		found := Must(reg.Outside(queries))
		if len(found) != 4 || found[0].Row != 1 || !(found[0].Min < 3 && found[0].Max > 6.5) {
			t.Errorf("outside: %v", found)
		}
		wantSummary(t, found[0], "4.7 lies in a gap")
	}
}

func TestIntervalsWidenForANewCategory(t *testing.T) {
	reg := fitY(t, madeUp("site,y", 300, 1, func(i int, r *rand.Rand) []any {
		return []any{fmt.Sprint("s", i%5), float64(i%5-2) + 0.05*r.NormFloat64()}
	}), linearFit())
	lo, hi := intervalsOn(reg, csvOf("site\ns1\nnew\n"), 0.9)
	wantBetween(t, "width for a known site", hi[0]-lo[0], 0.12, 0.22)
	wantBetween(t, "width for a new one", hi[1]-lo[1], 2, 8)
}

func TestIntervalsWidenForAGapThatTrainingNeverHad(t *testing.T) {
	reg := fitY(t, madeUp("a,b,y", 200, 1, func(_ int, r *rand.Rand) []any {
		a, b := r.NormFloat64(), r.NormFloat64()
		return []any{a, b, 3*a + b + 0.1*r.NormFloat64()}
	}), linearFit())
	lo, hi := intervalsOn(reg, csvOf("a,b\n,0\n0,0\n"), 0.9)
	wantBetween(t, "half-width without a", (hi[0]-lo[0])/2, 1.645*3, 12)
	wantBetween(t, "half-width with it", (hi[1]-lo[1])/2, 0.13, 0.2)
}

func TestScorerGivesIntervalsAndOutside(t *testing.T) {
	type row struct {
		X    float64
		Site string
	}
	reg := fitY(t, madeUp("x,site,y", 500, 1, func(i int, r *rand.Rand) []any {
		x := r.Float64()
		return []any{x, fmt.Sprint("s", i%3), x * r.NormFloat64()}
	}), linearFit())
	scorer := Must(NewScorer[row](reg))
	for _, one := range []row{{0.1, "s1"}, {0.9, "s2"}, {3, "new"}, {math.NaN(), ""}} {
		table := Must(TableFromStructs([]row{one}))
		lo, hi, err := scorer.Interval(one, 0.8)
		NoError(t, err)
		wantLo, wantHi := intervalsOn(reg, table, 0.8)
		WantNear(t, fmt.Sprint(one), []float64{lo, hi}, append(wantLo, wantHi...), 1e-12)
		if got, want := Must(scorer.Outside(one)), Must(reg.Outside(table)); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%v is outside by %v; want %v", one, got, want)
		}
	}
	_, _, err := scorer.Interval(row{}, 2)
	WantError(t, err, "the level is 2")
	WantError(t, scorer.Intervals(nil, nil, row{}, 0.9), "each needs 1")
}

func TestStraightWhereTheDataIsStraight(t *testing.T) {
	long(t)
	for _, c := range []struct {
		rows             int
		noise, tolerance float64
	}{{11, 0, 0.01}, {100, 0.2, 0.5}, {3000, 0.5, 0.5}} {
		reg := fitY(t, madeUp("x,z,y", c.rows, 1, func(i int, r *rand.Rand) []any {
			x := 10 * float64(i) / float64(c.rows-1)
			return []any{x, r.NormFloat64(), 2*x + 1 + c.noise*r.NormFloat64()}
		}), FitOptions{})
		got := predictY(reg, csvOf("x,z\n20,0\n-5,0\n5,1e9\n"))
		WantNear(t, fmt.Sprint(c), got, []float64{41, -9, 11}, c.tolerance)
		// A lost decimal point looks like a far point on the line, so the interval allows for both.
		slip := csvOf("x,z\n5123,0\n")
		lo, _ := intervalsOn(reg, slip, 0.9)
		wantBetween(t, "the answer for a slip", predictY(reg, slip)[0], 21, 300)
		wantBetween(t, "its lower bound", lo[0], math.Inf(-1), 11)
	}
}

func TestANoisyTrendOnFewRowsGoesOn(t *testing.T) {
	long(t)
	for _, seed := range []uint64{13, 50} { // on these a network happens to do best on the held-out rows
		reg := fitY(t, madeUp("x,b,c,d,y", 30, seed, func(_ int, r *rand.Rand) []any {
			x, b := 10*r.Float64(), r.NormFloat64()
			return []any{x, b, r.NormFloat64(), r.NormFloat64(), 2*x + 1 + 2*b + 2*r.NormFloat64()}
		}), FitOptions{})
		got := predictY(reg, csvOf("x,b,c,d\n0,0,0,0\n10,0,0,0\n20,0,0,0\n"))
		wantBetween(t, "the bend", got[0]-2*got[1]+got[2], -0.5, 0.5)
	}
}

func TestOneWildTrainingInputDoesLittleHarm(t *testing.T) {
	long(t)
	for name, f := range map[string]func(float64) float64{"line": func(x float64) float64 { return x }, "wave": math.Sin} {
		draw := func(wild float64) func(i int, r *rand.Rand) []any {
			return func(i int, r *rand.Rand) []any {
				x, z := 6*r.Float64(), r.NormFloat64()
				y := f(x) + z + 0.1*r.NormFloat64()
				if i == 3 && wild != 0 {
					x = wild
				}
				return []any{x, z, y}
			}
		}
		for _, wild := range []float64{60, 1e7} {
			reg := fitY(t, madeUp("x,z,y", 100, 1, draw(wild)), FitOptions{})
			wantBetween(t, fmt.Sprint(name, " with ", wild), rmseOn(reg, madeUp("x,z,y", 500, 2, draw(0))), 0.09, 0.14)
		}
	}
}

// Three peaks of random heights make each spectrum, and the target is one height.
func TestCollinearInputsAreNotBent(t *testing.T) {
	long(t)
	header := "y"
	for j := range 40 {
		header += fmt.Sprint(",band", j)
	}
	draw := func(_ int, r *rand.Rand) []any {
		heights := []float64{r.ExpFloat64(), r.ExpFloat64(), r.ExpFloat64()}
		cells := []any{heights[1]}
		for j := range 40 {
			band := 0.01 * r.NormFloat64()
			for k, height := range heights {
				band += height * math.Exp(-math.Pow(float64(j-10*(k+1))/8, 2))
			}
			cells = append(cells, band)
		}
		return cells
	}
	// With the peaks' shapes known, the error would be about 0.005.
	reg := fitY(t, madeUp(header, 120, 1, draw), FitOptions{})
	wantBetween(t, "error", rmseOn(reg, madeUp(header, 500, 2, draw)), 0, 0.01)
}
