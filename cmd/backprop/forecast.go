package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/chart"
	"github.com/backprop/backprop/forecast"
	"github.com/backprop/backprop/tablefile"
)

type forecastCommand struct {
	Table string `arg:"" help:"The series, or - for standard input."`

	Target string  `placeholder:"COLUMN" help:"The numbers to forecast."`
	Steps  int     `required:"" placeholder:"N" help:"How many steps to forecast."`
	Level  float64 `default:"0.9" placeholder:"SHARE" help:"What intervals cover: 0.9 by default, 0 for none."`
	Output string  `short:"o" xor:"output" placeholder:"FILE" help:"A .csv, .tsv, .xlsx, .parquet or .jsonl file."`
	JSON   bool    `xor:"output" help:"Print JSON Lines, and not CSV."`
	Chart  string  `placeholder:"FILE" help:"Draw the forecast in a .png, .svg or .pdf file."`
	Save   string  `placeholder:"FILE" help:"Save the forecaster."`
	Model  string  `placeholder:"FILE" help:"Use a saved forecaster, and do not fit one."`

	Fitting forecastFlags `embed:"" group:"Fitting"`
	Reading readFlags     `embed:"" group:"Reading the table"`
}

// forecastFlags are [forecast.Options], under the same names.
type forecastFlags struct {
	Time    string    `placeholder:"COLUMN" help:"Times, or numbers such as years."`
	Ahead   []string  `placeholder:"COLUMN" help:"Inputs whose future is in rows with an empty target."`
	Lagged  []string  `placeholder:"COLUMN" help:"Inputs that are known only as far as the target."`
	Absent  string    `placeholder:"zero|unknown" help:"What the target was at a step that has no row."`
	Seasons []float64 `placeholder:"STEPS" help:"The lengths of the seasons, such as 7,365.25; 0 for none."`
	Horizon int       `placeholder:"N" help:"The steps ahead at which the fit is judged; by default, --steps."`
	Seed    uint64    `placeholder:"N" help:"Decides every random choice."`
}

func (*forecastCommand) Help() string {
	return `It finds the step, the seasons and the lags, and prints the next steps with their intervals.
A summary goes to standard error.

Examples:

  backprop forecast sales.csv --target sales --time month --steps 12 --chart sales.png
  backprop forecast load.xlsx --target load --time hour --steps 48 --ahead temperature --save load.bp
  backprop forecast newer.xlsx --model load.bp --steps 48`
}

func (c *forecastCommand) Run(s *session) error {
	if err := cmp.Or(c.check(), s.checkOutputs([]string{c.Table, c.Model}, c.Output, c.Chart, c.Save)); err != nil {
		return err
	}
	past, err := s.readTable(c.Table, &c.Reading)
	if err != nil {
		return err
	}
	f, err := c.forecaster(s, past)
	if err != nil {
		return err
	}
	var next *backprop.Table
	if c.Level == 0 {
		next, err = f.Predict(past, c.Steps)
	} else {
		next, err = f.Intervals(past, c.Steps, c.Level)
	}
	if err != nil {
		return err
	}
	s.note("%v", f)
	if c.Save != "" {
		if err := s.write(c.Save, f.Save); err != nil {
			return err
		}
		s.note("Saved the forecaster in %s", c.Save)
	}
	if c.Chart != "" {
		picture := chart.Forecast(past, next)
		if err := s.write(c.Chart, func(w io.Writer) error { return chartWriter(c.Chart)(picture, w) }); err != nil {
			return err
		}
	}
	name := cmp.Or(c.Output, ".csv")
	if c.JSON {
		name = ".jsonl"
	}
	return s.write(c.Output, func(w io.Writer) error { return tablefile.Encode(w, name, next) })
}

func (c *forecastCommand) check() error {
	fits := c.Target != "" || !reflect.ValueOf(c.Fitting).IsZero()
	switch {
	case c.Model != "" && fits:
		return usagef("--model is fitted already; leave out --target and the flags for fitting")
	case c.Model == "" && (c.Target == "" || c.Fitting.Time == ""):
		return usagef("name the columns in --target and --time, or a saved forecaster in --model")
	case c.Steps < 1:
		return usagef("--steps is %d; give 1 or more", c.Steps)
	case c.Chart != "" && chartWriter(c.Chart) == nil:
		return usagef("--chart is %s; name a .png, .svg or .pdf file", c.Chart)
	}
	return checkLevel(c.Level)
}

// chartWriter returns nil if the name tells no format.
func chartWriter(name string) func(*chart.Chart, io.Writer) error {
	return map[string]func(*chart.Chart, io.Writer) error{
		".png": (*chart.Chart).WritePNG, ".svg": (*chart.Chart).WriteSVG, ".pdf": (*chart.Chart).WritePDF,
	}[strings.ToLower(filepath.Ext(name))]
}

// forecaster fits one or loads one.
func (c *forecastCommand) forecaster(s *session, past *backprop.Table) (*forecast.Forecaster, error) {
	if c.Model == "" {
		options := forecast.Options(c.Fitting)
		options.Horizon = cmp.Or(options.Horizon, c.Steps)
		if slices.Equal(options.Seasons, []float64{0}) {
			options.Seasons = []float64{}
		}
		return forecast.Fit(s.ctx, past, c.Target, options)
	}
	return loadForecaster(c.Model)
}

func loadForecaster(path string) (*forecast.Forecaster, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f, err := forecast.Load(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}
