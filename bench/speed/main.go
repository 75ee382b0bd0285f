// Command speed times backprop beside its fastest peers and prints a Markdown table.
// See ../README.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
)

var (
	only     = flag.String("run", ".*", "time the workloads whose whole name matches this `regexp`")
	random   = flag.Int("random", 0, "draw `n` workloads at random instead of reading workloads.tsv")
	seed     = flag.Uint64("seed", 1, "seed of -random")
	products = flag.Bool("gemm", false,
		"time bare matrix products instead, beside OpenBLAS or, under -tags purego, gonum")
	rounds     = flag.Int("rounds", 3, "take the best of `n` rounds")
	seconds    = flag.Float64("seconds", 0.3, "how long to sample one contender in one round")
	peak       = flag.Float64("peak", 0, "one core's float64 FMA peak in `GFLOP/s`, to show our share of two cores'")
	float32Too = flag.Bool("float32", false, "time training and prediction in float32 too")
	oursOnly   = flag.Bool("ours", false, "time no peer")
	timesFile  = flag.String("times", "", "take the peers' times from this `file`, and add those that it lacks")
	threads    = flag.Int("threads", 0, "time ours with 1 or 2 threads only")
	profileDir = flag.String("cpuprofile", "", "write a CPU profile of ours for each workload to this `directory`")
	verbose    = flag.Bool("v", false, "log every measurement")
)

// heldToAVX2 reports whether our kernels are kept from AVX-512, so that the peers' must be too.
var heldToAVX2 = strings.Contains(os.Getenv("GODEBUG"), "cpu.avx512f=off")

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	if flag.NArg() > 0 || *random < 0 || *rounds < 1 || *threads < 0 || *threads > 2 {
		return errors.New("want no arguments, -random of 0 or more, " +
			"-rounds of 1 or more and -threads of 1 or 2; see -h")
	}
	workloads, err := chooseWorkloads()
	if err != nil {
		return err
	}
	stored, err := openStore(*timesFile)
	if err != nil {
		return fmt.Errorf("-times: %w", err)
	}
	workers, err := newPool(heldToAVX2, *seconds)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, workers.close()) }()

	rows := map[int][]row{} // by precision
	var errs []error
	for _, w := range workloads {
		log.Printf("%s: %v", w.name, w)
		p := newProblem(w)
		for _, precision := range precisionsFor(w) {
			r, err := contest(p, precision, workers, stored)
			if err != nil {
				r.failed = true
				errs = append(errs, fmt.Errorf("%s in float%d: %w", w.name, precision, err))
			}
			rows[precision] = append(rows[precision], r)
		}
	}
	fmt.Printf("In float64:\n\n%s", markdown(rows[64], *peak))
	if len(rows[32]) > 0 {
		fmt.Printf("\nIn float32:\n\n%s", markdown(rows[32], 2**peak))
	}
	return errors.Join(errs...)
}

// precisionsFor leaves Levenberg-Marquardt in float64, where its users run it.
func precisionsFor(w workload) []int {
	if *float32Too && w.Task != "lm" && !portable() {
		return []int{64, 32}
	}
	return []int{64}
}

func chooseWorkloads() ([]workload, error) {
	names, err := regexp.Compile("^(?:" + *only + ")$")
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	var all []workload
	switch {
	case *products:
		all = productWorkloads()
	case *random > 0:
		all = randomWorkloads(*random, *seed)
	default:
		all, err = standardWorkloads()
		if err != nil {
			return nil, err
		}
	}
	all = slices.DeleteFunc(all, func(w workload) bool { return !names.MatchString(w.name) })
	if len(all) == 0 {
		return nil, fmt.Errorf("no workload's name matches %q", *only)
	}
	return all, nil
}

// contest times the peers and ours in turn, round after round.
func contest(p *problem, precision int, workers *pool, stored *store) (r row, err error) {
	r.workload = p.workload
	if *profileDir != "" {
		stop, err := startProfile(filepath.Join(*profileDir, fmt.Sprintf("%s-%d.prof", p.name, precision)))
		if err != nil {
			return r, err
		}
		defer stop()
	}
	ourThreads := []int{1, 2}
	if *threads > 0 {
		ourThreads = []int{*threads}
	}
	ours := goContenders("backprop", p, precision, ourTrial, ourThreads, *seconds)
	key := fmt.Sprintf("%v; float%d; avx2 %t", p.workload, precision, heldToAVX2)
	peers := stored.field(key)
	switch {
	case p.Task == "gemm" && portable():
		peers, stored = goContenders("gonum", p, precision, gonumTrial, ourThreads, *seconds), &store{}
	case peers == nil && !*oursOnly:
		peers = workers.contenders(p, precision)
	}
	for range *rounds {
		peers.round(*verbose)
		ours.round(*verbose)
	}
	r.ours, r.peer = ours.fastest(), peers.fastest()
	errs := slices.Concat(ours, peers).failures()
	return r, errors.Join(append(errs, stored.keep(key, peers))...)
}

// portable reports whether this program was built without our assembly.
func portable() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-tags" && strings.Contains(s.Value, "purego")
	})
}

func startProfile(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		if err := file.Close(); err != nil {
			log.Print(err)
		}
	}, pprof.StartCPUProfile(file)
}
