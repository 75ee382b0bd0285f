//go:build unix

// Command accuracy scores the default FitRegressor and FitClassifier on a folder of
// data sets, beside other tools, and prints a Markdown table. See ../../docs/accuracy.md.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

type settings struct {
	folder, only     string
	peers, baselines string
	python           string
	seed             uint64
}

func main() {
	var s settings
	flag.StringVar(&s.only, "run", ".*", "score the sets whose whole name matches this `regexp`")
	flag.StringVar(&s.peers, "peers", "", "run these `models` of baselines.py now, such as catboost,lightgbm")
	flag.StringVar(&s.baselines, "baselines", "", "read their results from this `file`, not the folder's baselines.tsv")
	flag.StringVar(&s.python, "python", "peers/python", "the `program` that runs baselines.py")
	flag.Uint64Var(&s.seed, "seed", 0, "the fits' Seed")
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("want one argument, the folder that holds index.tsv; see -h")
	}
	s.folder = flag.Arg(0)
	if err := run(os.Stdout, s); err != nil {
		log.Fatal(err)
	}
}

// peerResults returns what baselines.py prints, now or earlier.
func (s settings) peerResults() ([]byte, error) {
	if s.peers == "" {
		if s.baselines == "" {
			return os.ReadFile(filepath.Join(s.folder, "baselines.tsv"))
		}
		return os.ReadFile(s.baselines)
	}
	command := exec.Command(s.python, "accuracy/baselines.py", s.folder, s.peers, "--run", s.only)
	command.Stderr = os.Stderr
	return command.Output()
}

func run(w io.Writer, s settings) error {
	wanted, err := regexp.Compile("^(?:" + s.only + ")$")
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	sets, err := readSets(s.folder)
	if err != nil {
		return err
	}
	sets = slices.DeleteFunc(sets, func(s *set) bool { return !wanted.MatchString(s.name) })
	if len(sets) == 0 {
		return errors.New("no set matches -run")
	}
	results, err := s.peerResults()
	if err != nil {
		return err
	}
	peers, err := readPeers(bytes.NewReader(results), sets)
	if err != nil {
		return err
	}
	return printTable(w, sets, peers, s.seed)
}

// printTable scores each set. Times are compared with the first peer's.
func printTable(w io.Writer, sets []*set, peers []string, seed uint64) error {
	columns := append(slices.Clone(peers), "best")
	fmt.Fprintf(w, "| Set | Rows | Error | ÷ %s | In 90%% interval | CPU seconds | ÷ %s's | µs a row | Blend |\n",
		strings.Join(columns, " | ÷ "), peers[0])
	fmt.Fprintf(w, "|---|--:|--:|%s--:|--:|--:|--:|---|\n", strings.Repeat("--:|", len(columns)))
	ratios := make(map[string][]float64)
	ratio := func(column string, ours, theirs float64) string {
		if theirs == 0 {
			return "–"
		}
		ratios[column] = append(ratios[column], ours/theirs)
		return fmt.Sprintf("%.3f", ours/theirs)
	}
	for _, s := range sets {
		got, err := s.crossValidate(seed)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Fprintf(w, "| %s | %d | %.4g |", s.name, got.rows, got.error)
		for _, peer := range columns {
			fmt.Fprintf(w, " %s |", ratio(peer, max(got.error, s.floor), s.peers[peer].error))
		}
		fmt.Fprintf(w, " %s | %.2f | %s | %.1f | %s |\n", got.coverage(), got.seconds,
			ratio("", got.seconds, s.peers[peers[0]].seconds), 1e6*got.rowTime.Seconds(), got.blend)
	}
	summary := func(name string, of func([]float64) float64) {
		cell := func(column string) string {
			if len(ratios[column]) == 0 {
				return "–"
			}
			return fmt.Sprintf("**%.3f**", of(ratios[column]))
		}
		fmt.Fprintf(w, "| **%s** | | |", name)
		for _, peer := range columns {
			fmt.Fprintf(w, " %s |", cell(peer))
		}
		fmt.Fprintf(w, " | | %s | | |\n", cell(""))
	}
	summary("Geometric mean", func(ratios []float64) float64 { return math.Exp(meanLog(ratios)) })
	summary("Worst", floats.Max)
	return nil
}

func meanLog(values []float64) (mean float64) {
	for _, v := range values {
		mean += math.Log(v) / float64(len(values))
	}
	return mean
}
