// Forecast scores package forecast on a folder of series, beside the seasonal naive
// forecast and statsmodels' exponential smoothing:
//
//	python bench/forecast/smoothing.py FOLDER > smoothing.csv
//	go run -C bench ./forecast FOLDER smoothing.csv
//
// Each series is a CSV file with the columns "time" and "value", in order and with no
// gaps. Its times are months or quarters as dates, or else plain numbers.
// The script's output sets the origins and the horizons.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/forecast"
)

var levels = [...]float64{0.5, 0.8, 0.9, 0.95}

// forecasts are those of one series, under the number of rows before each.
type forecasts map[int][]float64

// A score has an entry for each value that was forecast.
type score struct {
	ours, smoothing, naive []float64 // absolute scaled errors
	covered                [len(levels)][]float64
	slowest                time.Duration // of the fits
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: forecast FOLDER smoothing.csv")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(folder, smoothingFile string) error {
	smoothing, err := readForecasts(smoothingFile)
	if err != nil {
		return err
	}
	fmt.Println("| Series | Values | MASE | Smoothing | Naive | 90% covers | Slowest fit |")
	fmt.Println("|---|---|---|---|---|---|---|")
	var ours, theirs, naive []float64
	var covered [len(levels)][]float64
	for _, name := range slices.Sorted(maps.Keys(smoothing)) {
		table, err := readTable(filepath.Join(folder, name+".csv"))
		if err != nil {
			return err
		}
		s, err := scoreSeries(table, smoothing[name])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		ours = append(ours, mean(s.ours))
		theirs = append(theirs, mean(s.smoothing))
		naive = append(naive, mean(s.naive))
		for k := range levels {
			covered[k] = append(covered[k], s.covered[k]...)
		}
		fmt.Printf("| %s | %d | %.3f | %.3f | %.3f | %.0f%% | %.2f s |\n", name, table.Len(),
			mean(s.ours), mean(s.smoothing), mean(s.naive), 100*mean(s.covered[2]), s.slowest.Seconds())
	}
	fmt.Printf("\nGeometric mean of MASE: %.3f, smoothing %.3f, naive %.3f. Coverage:",
		stat.GeometricMean(ours, nil), stat.GeometricMean(theirs, nil), stat.GeometricMean(naive, nil))
	for k, level := range levels {
		fmt.Printf(" %.1f%% at %v", 100*mean(covered[k]), level)
	}
	fmt.Println()
	return nil
}

func scoreSeries(table *backprop.Table, smoothing forecasts) (s score, err error) {
	values, err := table.Floats("value")
	if err != nil {
		return s, err
	}
	period := stepsInYear(table)
	for _, origin := range slices.Sorted(maps.Keys(smoothing)) {
		rows := make([]int, origin)
		for i := range rows {
			rows[i] = i
		}
		past := table.Rows(rows)
		start := time.Now()
		f, err := forecast.Fit(context.Background(), past, "value", forecast.Options{Time: "time"})
		if err != nil {
			return s, err
		}
		s.slowest = max(s.slowest, time.Since(start))

		actual := values[origin : origin+len(smoothing[origin])]
		var predicted []float64
		for k, level := range levels {
			next, err := f.Intervals(past, len(actual), level)
			if err != nil {
				return s, err
			}
			predicted, _ = next.Floats("value") // Intervals gives these columns
			low, _ := next.Floats("value_low")
			high, _ := next.Floats("value_high")
			for h, v := range actual {
				inside := 0.0
				if low[h] <= v && v <= high[h] {
					inside = 1
				}
				s.covered[k] = append(s.covered[k], inside)
			}
		}
		scale := naiveError(values[:origin], period)
		for h, v := range actual {
			s.ours = append(s.ours, math.Abs(v-predicted[h])/scale)
			s.smoothing = append(s.smoothing, math.Abs(v-smoothing[origin][h])/scale)
			s.naive = append(s.naive, math.Abs(v-values[origin-period+h%period])/scale)
		}
	}
	return s, nil
}

// naiveError is the scale of MASE: the mean absolute change over one season.
func naiveError(past []float64, period int) float64 {
	sum := 0.0
	for i := period; i < len(past); i++ {
		sum += math.Abs(past[i] - past[i-period])
	}
	return sum / float64(len(past)-period)
}

func stepsInYear(table *backprop.Table) int {
	times, err := table.Times("time")
	if err != nil {
		return 1
	}
	return int(math.Round(365 * 24 / times[1].Sub(times[0]).Hours()))
}

func mean(values []float64) float64 { return stat.Mean(values, nil) }

func readForecasts(path string) (map[string]forecasts, error) {
	table, err := readTable(path)
	if err != nil {
		return nil, err
	}
	names, namesErr := table.Strings("series")
	origins, originsErr := table.Floats("origin")
	values, valuesErr := table.Floats("forecast")
	if err := cmp.Or(namesErr, originsErr, valuesErr); err != nil {
		return nil, err
	}
	all := map[string]forecasts{}
	for i, name := range names {
		if all[name] == nil {
			all[name] = forecasts{}
		}
		origin := int(origins[i])
		all[name][origin] = append(all[name][origin], values[i])
	}
	return all, nil
}

func readTable(path string) (*backprop.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backprop.ReadCSV(file)
}
