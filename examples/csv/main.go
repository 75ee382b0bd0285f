// Csv trains a model on your own CSV file, judges it on rows that it was not
// trained on, saves it, and predicts the rows of another file:
//
//	go run ./examples/csv -regress mpg -save cars.bp cars.csv
//	go run ./examples/csv -classify species -figures out birds.csv
//	go run ./examples/csv -load cars.bp new-cars.csv > predictions.csv
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/backprop/backprop"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A job is what the command line asks for.
type job struct {
	regress    []string
	classify   string
	save, load string
	figures    string
	font       []byte
	test       float64
	level      float64
	fit        backprop.FitOptions
	csv        backprop.CSVOptions

	out, log io.Writer // for results; for progress and warnings
}

func run(ctx context.Context, args []string, out, log io.Writer) error {
	j := job{out: out, log: log}
	flags := flag.NewFlagSet("csv", flag.ContinueOnError)
	flags.SetOutput(log)
	list := func(to *[]string, name, usage string) {
		flags.Func(name, usage+", separated by commas", func(s string) error {
			*to = append(*to, strings.Split(s, ",")...)
			return nil
		})
	}
	list(&j.regress, "regress", "train to predict these numeric `columns`")
	flags.StringVar(&j.classify, "classify", "", "train to predict the labels in this `column`")
	flags.StringVar(&j.save, "save", "", "save the trained model in this `file`")
	flags.StringVar(&j.load, "load", "", "predict with the model in this `file`, and print CSV")
	flags.StringVar(&j.figures, "figures", "", "write figures of the test rows into this `folder`")
	flags.Func("font", "a font `file` for figures with other letters than Latin, Greek and Cyrillic", func(path string) (err error) {
		j.font, err = os.ReadFile(path)
		return err
	})
	list(&j.fit.Ignore, "ignore", "`columns` that are not inputs")
	list(&j.fit.Categories, "categories", "numeric `columns` that are codes")
	list(&j.csv.Missing, "missing", "further `spellings` of a missing value")
	flags.Float64Var(&j.test, "test", 0.2, "the `share` of rows kept for scoring; 0 trains on all")
	flags.Float64Var(&j.level, "level", 0.9, "the `share` of rows that predicted intervals should cover")
	flags.DurationVar(&j.fit.TimeLimit, "time", 0, "a limit on training, such as 30s")
	flags.Uint64Var(&j.fit.Seed, "seed", 1, "decides the split and the first weights")
	if err := flags.Parse(args); err != nil {
		return err
	}
	training := j.regress != nil || j.classify != ""
	if flags.NArg() != 1 || training == (j.load != "") || j.regress != nil && j.classify != "" || !training && j.save != "" {
		flags.Usage()
		return errors.New("give one of -regress, -classify and -load, and last of all one CSV file; -save is for training")
	}
	if j.figures != "" && (!training || j.test == 0) {
		return errors.New("-figures draws the test rows, so it needs -regress or -classify, and a -test above 0")
	}
	table, err := j.read(flags.Arg(0))
	if err != nil {
		return err
	}
	if training {
		return j.train(ctx, table)
	}
	return j.predict(table)
}

func (j *job) read(path string) (*backprop.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := file.Stat()
	if model, absent := os.Stat(j.save); err == nil && absent == nil && os.SameFile(data, model) {
		return nil, fmt.Errorf("-save would overwrite the data in %s; name another file", path)
	}
	return backprop.ReadCSV(file, j.csv)
}
