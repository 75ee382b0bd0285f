package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
	format "github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/tablefile"
)

type predictCommand struct {
	Model string `arg:"" help:"A model from backprop fit."`
	Table string `arg:"" help:"The rows to predict, or - for standard input."`

	Output string `short:"o" xor:"output" placeholder:"FILE" help:"A .csv, .tsv, .xlsx, .parquet or .jsonl file."`
	JSON   bool   `xor:"output" help:"Print JSON Lines, and not CSV."`
	levelFlag
	Quantiles []float64 `placeholder:"SHARE" help:"Also predict these quantiles, such as 0.5,0.95."`

	Reading readFlags `embed:"" group:"Reading the table"`
}

func (*predictCommand) Help() string {
	return `It keeps the table's columns, and adds the answers with their intervals or probabilities.
A last column, "outside", notes values unlike any in training. CSV may be larger than memory.

Examples:

  backprop predict houses.bp new.csv > answers.csv
  backprop predict houses.bp new.xlsx --level 0.95 --output answers.xlsx`
}

func (c *predictCommand) Run(s *session) error {
	if err := s.checkOutputs([]string{c.Model, c.Table}, c.Output); err != nil {
		return err
	}
	m, err := loadTableModel(c.Model)
	if err != nil {
		return err
	}
	if _, ok := m.(*backprop.Classifier); ok && c.Quantiles != nil {
		return usagef("--quantiles is for numbers, and a classifier gives probabilities instead; leave it out")
	}
	name := cmp.Or(c.Output, ".csv")
	if c.JSON {
		name = ".jsonl"
	}
	p := &predictor{predictCommand: c, session: s, model: m}
	err = s.write(c.Output, func(w io.Writer) error {
		if isText(name) {
			return p.writePieces(w, name)
		}
		return p.writeWhole(w, name)
	})
	if err == nil && p.outside > 0 {
		s.note("Outside the training data, so their answers are guesses: %d of %s. See the last column.",
			p.outside, count(p.rows, "row"))
	}
	return err
}

// isText reports whether a file of this name can be written a piece at a time.
func isText(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return slices.Contains([]string{".csv", ".tsv", ".jsonl", ".ndjson"}, extension)
}

// A predictor answers the pieces of one table.
type predictor struct {
	*predictCommand
	session *session
	model   tableModel

	level         float64
	rows, outside int // so far
}

func (p *predictor) writeWhole(w io.Writer, name string) error {
	t, err := p.session.readTable(p.Table, &p.Reading)
	if err != nil {
		return err
	}
	if t, err = p.answer(t); err != nil {
		return err
	}
	return tablefile.Encode(w, name, t)
}

func (p *predictor) writePieces(w io.Writer, name string) error {
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		buffered := bufio.NewWriter(w)
		zipped := gzip.NewWriter(buffered)
		err := p.writePieces(zipped, name[:len(name)-len(".gz")])
		return cmp.Or(err, zipped.Close(), buffered.Flush())
	}
	var text bytes.Buffer
	headerBytes := 0 // to leave off every piece but the first
	for piece, err := range p.session.readPieces(p.Table, &p.Reading) {
		if err != nil {
			return err
		}
		if piece.Len() == 0 && p.rows > 0 {
			continue
		}
		if piece, err = p.answer(piece); err != nil {
			return err
		}
		if err := tablefile.Encode(&text, name, piece); err != nil {
			return err
		}
		text.Next(headerBytes)
		if _, err := text.WriteTo(w); err != nil {
			return err
		}
		if err := tablefile.Encode(&text, name, piece.Rows(nil)); err != nil {
			return err
		}
		headerBytes = text.Len()
		text.Reset()
	}
	return nil
}

// answer returns t with the model's answers added.
func (p *predictor) answer(t *backprop.Table) (_ *backprop.Table, err error) {
	if p.rows == 0 {
		if p.level, err = p.session.levelFor(p.levelFlag, p.model, t); err != nil {
			return nil, err
		}
	}
	added := &newColumns{taken: map[string]bool{}}
	for _, name := range t.Names() {
		added.taken[strings.ToLower(name)] = true
	}
	switch m := p.model.(type) {
	case *backprop.Regressor:
		err = p.addNumbers(added, m, t)
	case *backprop.Classifier:
		err = addClasses(added, m, t)
	}
	if err == nil {
		err = p.addOutside(added, t)
	}
	if err != nil && p.rows > 0 {
		return nil, fmt.Errorf("in the rows after the first %d: %w", p.rows, err)
	}
	if err != nil {
		return nil, err
	}
	p.rows += t.Len()
	return t.With(added.columns...)
}

func (p *predictor) addNumbers(added *newColumns, reg *backprop.Regressor, t *backprop.Table) error {
	predicted, err := reg.Predict(t)
	if err != nil {
		return err
	}
	suffixes, answers := []string{"_predicted"}, []*mat.Dense{predicted}
	if p.level > 0 {
		low, high, err := reg.Intervals(t, p.level)
		if err != nil {
			return err
		}
		suffixes, answers = append(suffixes, "_low", "_high"), append(answers, low, high)
	}
	for _, share := range p.Quantiles {
		quantile, err := reg.Quantile(t, share)
		if err != nil {
			return err
		}
		suffixes, answers = append(suffixes, fmt.Sprint("_q", share)), append(answers, quantile)
	}
	for k, target := range reg.Targets() {
		for i, suffix := range suffixes {
			added.addNumbers(target+suffix, mat.Col(nil, k, answers[i]))
		}
	}
	return nil
}

func addClasses(added *newColumns, clf *backprop.Classifier, t *backprop.Table) error {
	probabilities, err := clf.Probabilities(t)
	if err != nil {
		return err
	}
	labels, err := clf.Predict(t) // which may weigh costs
	if err != nil {
		return err
	}
	added.addTexts(clf.Target()+"_predicted", labels)
	for k, class := range clf.Classes() {
		added.addNumbers("P("+class+")", mat.Col(nil, k, probabilities))
	}
	return nil
}

func (p *predictor) addOutside(added *newColumns, t *backprop.Table) error {
	const mostBytes = 200 // of a row's notes
	novelties, err := p.model.Outside(t)
	if err != nil {
		return err
	}
	notes := make([]string, t.Len())
	for _, n := range novelties {
		switch note := notes[n.Row]; {
		case note == "":
			notes[n.Row] = describeNovelty(n)
			p.outside++
		case len(note) < mostBytes:
			notes[n.Row] += "; " + describeNovelty(n)
		case !strings.HasSuffix(note, "; ..."):
			notes[n.Row] += "; ..."
		}
	}
	added.addTexts("outside", notes)
	return nil
}

func describeNovelty(n backprop.Novelty) string {
	switch {
	case n.Category != "":
		return n.Column + " is new"
	case math.IsNaN(n.Value):
		return n.Column + " is missing"
	case n.AsMissing:
		return fmt.Sprintf("%s of %v counts as missing", n.Column, n.Value)
	case n.Value < n.Min:
		return n.Column + " is below " + format.Digits(n.Min, 6)
	case n.Value > n.Max:
		return n.Column + " is above " + format.Digits(n.Max, 6)
	}
	return n.Column + " is in a gap"
}

// newColumns are added to a table, under names that replace none of its own.
type newColumns struct {
	columns []backprop.Column
	taken   map[string]bool // the table's names, in lower case
}

func (c *newColumns) addNumbers(name string, values []float64) {
	c.columns = append(c.columns, backprop.FloatColumn(c.free(name), values))
}

func (c *newColumns) addTexts(name string, values []string) {
	c.columns = append(c.columns, backprop.StringColumn(c.free(name), values))
}

func (c *newColumns) free(name string) string {
	for c.taken[strings.ToLower(name)] {
		name += "_"
	}
	return name
}
