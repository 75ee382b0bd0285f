// Command accuracy cross-validates the default FitRegressor and FitClassifier on
// a folder of data sets, and prints a Markdown table. See ../../docs/accuracy.md.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"regexp"

	"gonum.org/v1/gonum/stat"
)

func main() {
	only := flag.String("run", ".*", "score the sets whose whole name matches this `regexp`")
	baselines := flag.String("baselines", "", "take the baselines from this `file`, not the folder's baselines.tsv")
	seed := flag.Uint64("seed", 0, "the fits' Seed")
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("want one argument, the folder that holds index.tsv; see -h")
	}
	folder := flag.Arg(0)
	if err := run(os.Stdout, folder, cmp.Or(*baselines, filepath.Join(folder, "baselines.tsv")), *only, *seed); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, folder, baselinesPath, only string, seed uint64) error {
	wanted, err := regexp.Compile("^(?:" + only + ")$")
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	sets, err := readSets(folder, baselinesPath)
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "| Set | Rows | Metric | Error | ÷ `mlp_adam` | ÷ best | Best baseline | In 90% interval | Seconds | Baselines' seconds |")
	fmt.Fprintln(w, "|---|--:|---|--:|--:|--:|---|--:|--:|--:|")
	var toAdam, toBest []float64
	var seconds, theirSeconds float64
	for _, s := range sets {
		if !wanted.MatchString(s.name) {
			continue
		}
		got, err := s.crossValidate(seed)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		best, covered := s.bestBaseline(), "–"
		if !math.IsNaN(got.covered) {
			covered = fmt.Sprintf("%.1f%%", 100*got.covered)
		}
		toAdam, toBest = append(toAdam, got.error/s.errors["mlp_adam"]), append(toBest, got.error/s.errors[best])
		seconds, theirSeconds = seconds+got.seconds, theirSeconds+s.seconds
		fmt.Fprintf(w, "| %s | %d | %s | %.4g | %.3f | %.3f | `%s` | %s | %.1f | %.1f |\n", s.name, got.rows, s.metric,
			got.error, toAdam[len(toAdam)-1], toBest[len(toBest)-1], best, covered, got.seconds, s.seconds)
	}
	if toBest == nil {
		return errors.New("no set matches -run")
	}
	fmt.Fprintf(w, "| **Geometric mean, total** | | | | **%.3f** | **%.3f** | | | **%.1f** | **%.1f** |\n",
		stat.GeometricMean(toAdam, nil), stat.GeometricMean(toBest, nil), seconds, theirSeconds)
	return nil
}
