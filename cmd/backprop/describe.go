package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/backprop/backprop"
)

type describeCommand struct {
	File string `arg:"" help:"A table or a model."`
	JSON bool   `help:"Print JSON."`

	Reading readFlags `embed:"" group:"Reading the table"`
}

func (*describeCommand) Help() string {
	return `Of a table it shows how each column was read. Of a model it shows the columns that it needs,
its networks and its held-out scores.

Examples:

  backprop describe houses.xlsx --sheet 2024
  backprop describe houses.bp --json`
}

func (c *describeCommand) Run(s *session) error {
	if isModelFile(c.File) {
		if f, err := loadForecaster(c.File); err == nil {
			return s.print(summarizeModel(f), c.JSON)
		}
		m, err := loadModel(c.File)
		if err != nil {
			return err
		}
		return s.print(summarizeModel(m), c.JSON)
	}
	t, err := s.readTable(c.File, &c.Reading)
	if doubtsLastRows(err) && isRegularFile(c.File) {
		s.note("Counted as data here, but other commands will ask: %s", explain(err))
		c.Reading.NoTotals = true
		t, err = s.readTable(c.File, &c.Reading)
	}
	if err != nil {
		return err
	}
	summary, err := summarizeTable(t)
	if err != nil {
		return err
	}
	return s.print(summary, c.JSON)
}

func doubtsLastRows(err error) bool {
	return err != nil && strings.Contains(err.Error(), "CSVOptions.NoTotals")
}

// isRegularFile reports whether path can be read twice, which a pipe cannot.
func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// isModelFile goes by the first bytes, which docs/format.md fixes.
func isModelFile(path string) bool {
	const magic = "backprop"
	if !isRegularFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(magic))+4)) // and the version, in binary
	return strings.HasPrefix(string(start), magic) && strings.HasSuffix(string(start), "\x00\x00")
}

type modelSummary struct {
	Kind    string
	Targets []string             `json:",omitempty"`
	Classes []string             `json:",omitempty"`
	Inputs  []string             `json:",omitempty"`
	Columns []backprop.ColumnUse `json:",omitempty"`
	Summary string
}

func summarizeModel(model any) modelSummary {
	summary := modelSummary{Kind: kindOf(model), Summary: withFlags(fmt.Sprint(model))}
	if e, ok := model.(backprop.Ensemble); ok {
		size := count(len(e.Networks), "network")
		summary.Summary = fmt.Sprintf("Ensemble of %s. The first:\n%v", size, e.Networks[0])
	}
	if m, ok := model.(tableModel); ok {
		summary.Targets, summary.Inputs, summary.Columns = targetsOf(m), m.Inputs(), m.Columns()
	}
	for j := range summary.Columns {
		summary.Columns[j].Detail = withFlags(summary.Columns[j].Detail)
	}
	if clf, ok := model.(*backprop.Classifier); ok {
		summary.Classes = clf.Classes()
	}
	return summary
}

func (m modelSummary) String() string { return m.Summary }

type tableSummary struct {
	Rows    int
	Columns []columnSummary
	Summary string
}

type columnSummary struct {
	Name           string
	Kind           backprop.ColumnKind
	Missing        int
	Distinct       int
	Min, Mean, Max *float64 `json:",omitempty"`
}

func summarizeTable(t *backprop.Table) (tableSummary, error) {
	summary := tableSummary{Rows: t.Len(), Summary: withFlags(t.String())}
	for _, name := range t.Names() {
		c := columnSummary{Name: name}
		texts, err := t.Strings(name)
		if err != nil {
			return summary, err
		}
		if c.Kind, err = t.Kind(name); err != nil {
			return summary, err
		}
		texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
		c.Missing = t.Len() - len(texts)
		slices.Sort(texts)
		c.Distinct = len(slices.Compact(texts))
		numbers, _ := t.Floats(name) // the summary's text tells of a stray word
		numbers = slices.DeleteFunc(numbers, math.IsNaN)
		if c.Kind == backprop.KindNumber && len(numbers) > 0 {
			c.Min, c.Max = new(floats.Min(numbers)), new(floats.Max(numbers))
			c.Mean = new(mean(numbers))
		}
		summary.Columns = append(summary.Columns, c)
	}
	return summary, nil
}

// mean keeps a running mean, as a sum could overflow.
func mean(numbers []float64) (m float64) {
	for i, v := range numbers {
		n := float64(i + 1)
		m += v/n - m/n
	}
	return m
}

func (t tableSummary) String() string { return strings.TrimSpace(t.Summary) }
