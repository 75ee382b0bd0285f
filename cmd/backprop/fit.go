package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/backprop/backprop"
)

type fitCommand struct {
	Table string `arg:"" help:"The rows to learn from, or - for standard input."`

	Regress  []string `xor:"task" placeholder:"COLUMN" help:"Predict the numbers in these columns."`
	Classify string   `xor:"task" placeholder:"COLUMN" help:"Predict the labels in this column."`
	Save     string   `placeholder:"FILE" help:"Save the model."`
	Report   string   `placeholder:"FILE" help:"Judge the model on held-out rows, and write an HTML page."`
	Test     string   `placeholder:"FILE" help:"Rows for the report to judge on, which saves it a second fit."`
	JSON     bool     `help:"Print JSON."`

	Costs map[string]float64 `mapsep:"," placeholder:"CLASS=COST" help:"What missing a class costs, if not 1."`

	Fitting fitFlags  `embed:"" group:"Fitting"`
	Reading readFlags `embed:"" group:"Reading the table"`
}

// fitFlags are [backprop.FitOptions], under the same names.
type fitFlags struct {
	Inputs     []string `xor:"columns" placeholder:"COLUMN" help:"Use only these columns."`
	Ignore     []string `xor:"columns" placeholder:"COLUMN" help:"Do not use these columns."`
	Categories []string `placeholder:"COLUMN" help:"Columns whose numbers are codes."`
	Weights    string   `placeholder:"COLUMN" help:"How much each row counts."`
	Groups     string   `placeholder:"COLUMN" help:"Rows of one value, such as a patient, are held out together."`
	Order      string   `placeholder:"COLUMN" help:"Times or numbers: held-out rows come after those trained on."`
	Bounds     []string `placeholder:"TARGET=MIN:MAX" help:"Limits on the answers. Either end may be left out."`
	Validation string   `placeholder:"FILE" help:"Rows that give the held-out scores and the intervals."`

	ScaleTogether []string `sep:"none" placeholder:"COLUMN,..." help:"Columns that share a scale. May be repeated."`
	Components    int      `placeholder:"N" help:"Reduce the numeric inputs to so many principal components."`

	Layers     []int         `placeholder:"UNITS" help:"Hidden tanh layers, such as 16,8; 0 for a linear model."`
	Networks   int           `placeholder:"N" help:"How many networks are averaged."`
	PerTarget  bool          `help:"Give each target networks of its own."`
	MaxWeights int           `placeholder:"N" help:"Make one network of at most so many weights."`
	TimeLimit  time.Duration `placeholder:"TIME" help:"Cut each fit short, as in 30s or 5m."`
	Seed       uint64        `placeholder:"N" help:"Decides every random choice."`
}

func (*fitCommand) Help() string {
	return `It works out how to treat each column, chooses and trains the networks, and prints a summary with
scores on held-out rows. Few tables need any of the flags for fitting or reading: where one does,
the error names it.

Examples:

  backprop fit houses.xlsx --regress price --save houses.bp
  backprop fit visits.csv --classify outcome --groups patient --report visits.html
  backprop fit loans.csv --classify status --costs bad=20 --save loans.bp
  backprop fit plant.mat --regress removal --bounds removal=0:100 --missing -999`
}

func (c *fitCommand) Run(s *session) error {
	if c.Regress == nil && c.Classify == "" {
		return usagef("name the column to predict: in --regress if it holds numbers, or in --classify if labels")
	}
	if c.Test != "" && c.Report == "" {
		return usagef("--test is for --report; to print scores, use backprop score")
	}
	if c.Costs != nil && c.Classify == "" {
		return usagef("--costs is for --classify; leave it out")
	}
	options, err := c.Fitting.options()
	if err != nil {
		return err
	}
	if err := s.checkOutputs([]string{c.Table, c.Test, c.Fitting.Validation}, c.Save, c.Report); err != nil {
		return err
	}
	j := &job{session: s, regress: c.Regress, classify: c.Classify, options: options}
	if j.table, err = s.readTable(c.Table, &c.Reading); err != nil {
		return err
	}
	if j.options.Validation, err = c.readOptional(s, c.Fitting.Validation); err != nil {
		return err
	}
	if j.test, err = c.readOptional(s, c.Test); err != nil {
		return err
	}
	m, err := j.fit("Fitting", j.table, j.options)
	if err != nil {
		return err
	}
	if c.Costs != nil {
		if m, err = m.(*backprop.Classifier).WithCosts(c.Costs); err != nil {
			return err
		}
	}
	if c.Save != "" {
		if err := s.write(c.Save, m.Save); err != nil {
			return err
		}
		s.note("Saved the model in %s", c.Save)
	}
	if err := s.print(summarizeModel(m), c.JSON); err != nil {
		return err
	}
	if c.Report == "" {
		return nil
	}
	page, err := j.report(m, c.Table)
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	if err := s.write(c.Report, page.write); err != nil {
		return err
	}
	s.note("Wrote the report to %s", c.Report)
	return nil
}

func (c *fitCommand) readOptional(s *session, path string) (*backprop.Table, error) {
	if path == "" {
		return nil, nil
	}
	return s.readTable(path, &c.Reading)
}

func (f *fitFlags) options() (backprop.FitOptions, error) {
	o := backprop.FitOptions{
		Seed: f.Seed, Inputs: f.Inputs, Ignore: f.Ignore, Categories: f.Categories,
		Weights: f.Weights, Groups: f.Groups, Order: f.Order, Components: f.Components,
		Networks: f.Networks, PerTarget: f.PerTarget, MaxWeights: f.MaxWeights, TimeLimit: f.TimeLimit,
	}
	for _, group := range f.ScaleTogether {
		o.ScaleTogether = append(o.ScaleTogether, strings.Split(group, ","))
	}
	for _, units := range f.Layers {
		switch {
		case units == 0 && len(f.Layers) == 1:
			o.Layers = []backprop.Layer{}
		case units < 1:
			return o, usagef("--layers has a layer of %d units; give positive sizes, or 0 alone", units)
		default:
			o.Layers = append(o.Layers, backprop.Dense{Units: units, Activation: backprop.Tanh{}})
		}
	}
	for _, text := range f.Bounds {
		target, bounds, ok := parseBounds(text)
		if !ok {
			return o, usagef("--bounds has %q; write it as removal=0:100, or price=0: for one end", text)
		}
		if o.Bounds == nil {
			o.Bounds = map[string][2]float64{}
		}
		o.Bounds[target] = bounds
	}
	return o, nil
}

func parseBounds(text string) (target string, bounds [2]float64, ok bool) {
	equals := strings.LastIndex(text, "=")
	ends := strings.Split(text[equals+1:], ":")
	if equals < 1 || len(ends) != 2 {
		return "", bounds, false
	}
	bounds = [2]float64{math.Inf(-1), math.Inf(1)}
	for i, end := range ends {
		if end == "" {
			continue
		}
		var err error
		if bounds[i], err = strconv.ParseFloat(end, 64); err != nil {
			return "", bounds, false
		}
	}
	return text[:equals], bounds, true
}

// A job is a fit that the command line asks for.
type job struct {
	*session
	table, test *backprop.Table
	regress     []string
	classify    string
	options     backprop.FitOptions
}

// fit shows its progress under the given title, if there is a terminal to show it on.
func (j *job) fit(title string, t *backprop.Table, options backprop.FitOptions) (tableModel, error) {
	if isTerminal(j.stderr) {
		const steps = 1000
		bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(j.stderr),
			progressbar.OptionSetDescription(title), progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		defer func() { _ = bar.Clear() }()
		options.Progress = func(done float64) { _ = bar.Set(int(done * steps)) }
	}
	if j.regress == nil {
		return backprop.FitClassifier(j.ctx, t, j.classify, options)
	}
	return backprop.FitRegressor(j.ctx, t, j.regress, options)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
