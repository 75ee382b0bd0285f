package backprop

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/kernel"
)

// A savedModel is a Regressor or a Classifier as it stands in a file.
type savedModel struct {
	Model     modelDescription
	Encoding  features.Saved
	Constants []features.SavedInput
	Ensembles []savedEnsemble
}

// Save writes the whole model, with its preprocessing and intervals, for
// [LoadRegressor] in this release or any later one. Layers of your own are
// saved as by [Network.Save]. To write a file, use [SaveFile].
func (r *Regressor) Save(w io.Writer) error {
	m, err := r.fitted()
	if err != nil {
		return err
	}
	return m.save(w)
}

// LoadRegressor reads what [Regressor.Save] wrote, in the manner of [LoadNetwork].
func LoadRegressor(r io.Reader, custom ...any) (*Regressor, error) {
	m, err := loadTableModel(r, regressorFile, custom)
	if err != nil {
		return nil, err
	}
	return &Regressor{m}, nil
}

// Save writes the whole model for [LoadClassifier], as [Regressor.Save] does.
func (c *Classifier) Save(w io.Writer) error {
	m, err := c.fitted()
	if err != nil {
		return err
	}
	return m.save(w)
}

// LoadClassifier reads what [Classifier.Save] wrote, in the manner of [LoadNetwork].
func LoadClassifier(r io.Reader, custom ...any) (*Classifier, error) {
	m, err := loadTableModel(r, classifierFile, custom)
	if err != nil {
		return nil, err
	}
	return &Classifier{m}, nil
}

func (m *tableModel) kind() fileKind {
	if m.classifies() {
		return classifierFile
	}
	return regressorFile
}

func (m *tableModel) save(w io.Writer) (err error) {
	if err := m.check(); err != nil { // write nothing that would not load
		return m.kind().saveError(err)
	}
	s := savedModel{
		Model:     m.modelDescription,
		Encoding:  m.encoding.Saved(),
		Constants: features.SaveInputs(m.constants),
		Ensembles: make([]savedEnsemble, len(m.ensembles)),
	}
	for i, e := range m.ensembles {
		if s.Ensembles[i], err = e.saved(); err != nil {
			return err
		}
	}
	return m.kind().save(w, s)
}

func loadTableModel(r io.Reader, kind fileKind, custom []any) (*tableModel, error) {
	file, err := kind.open(r, custom)
	if err != nil {
		return nil, err
	}
	return file.tableModel()
}

// tableModel decodes the file of a Regressor or a Classifier.
func (file savedFile) tableModel() (m *tableModel, err error) {
	var contents interface{ model() (*tableModel, error) } = new(savedModel)
	if file.Version == 1 {
		contents = new(savedModel1)
	}
	if err := file.decode(contents); err != nil {
		return nil, err
	}
	kind := fileKind(file.Kind)
	m, err = contents.model()
	if err == nil {
		err = m.check()
	}
	if err == nil && m.kind() != kind {
		err = errors.New("its classes do not suit its kind")
	}
	if err != nil {
		return nil, kind.loadError(fmt.Errorf("%w; the file has been altered, so use the original", err))
	}
	m.ready()
	return m, nil
}

// model returns the model, with its parts checked one by one.
func (s *savedModel) model() (m *tableModel, err error) {
	m = &tableModel{modelDescription: s.Model, ensembles: make([]Ensemble, len(s.Ensembles))}
	for i, e := range s.Ensembles {
		if m.ensembles[i], err = e.ensemble(); err != nil {
			return nil, err
		}
	}
	if m.encoding, err = s.Encoding.Open(); err != nil {
		return nil, err
	}
	m.constants, err = features.OpenInputs(s.Constants)
	return m, err
}

// check refuses a model whose parts do not fit together.
func (m *tableModel) check() error {
	targets, parts := len(m.Targets), len(m.ensembles)
	switch {
	case targets == 0, m.classifies() && (targets > 1 || len(m.Classes) < 2):
		return errors.New("its targets or classes are impossible")
	case !m.hasScales():
		return errors.New("its targets' scales are impossible")
	case parts != 1 && parts != targets, len(m.Recipes) != parts, len(m.HeldOut) != targets:
		return errors.New("its ensembles or records do not match its targets")
	case !m.hasSoundReference():
		return errors.New("its summary of the training rows is impossible")
	case !m.HeldOut[0].Rarest.Valid(len(m.Classes)), !m.hasSoundClassWeights():
		return errors.New("its record or weights of the classes are impossible")
	}
	for _, e := range m.ensembles {
		if n := e.Networks[0]; n.Inputs() != m.encoding.Width() || n.Outputs() != m.outputs()/parts {
			return errors.New("its networks do not match its columns")
		}
	}
	for _, r := range m.HeldOut {
		if err := r.Intervals.Check(m.encoding.Layout()); err != nil {
			return err
		}
	}
	return nil
}

// hasScales reports whether each of a regressor's targets has a sound scale and bounds, and a classifier none.
func (m *modelDescription) hasScales() bool {
	n := len(m.Targets)
	if m.classifies() {
		n = 0
	}
	if len(m.Center) != n || len(m.Scale) != n || len(m.Low) != n || len(m.High) != n {
		return false
	}
	for j, scale := range m.Scale {
		if !(scale >= 0 && m.Low[j] <= m.High[j]) {
			return false
		}
	}
	return kernel.Finite(m.Center) && kernel.Finite(m.Scale)
}

func (m *modelDescription) hasSoundClassWeights() bool {
	w := m.ClassWeights
	return len(w) == 0 || len(w) == len(m.Classes) && kernel.Finite(w) && slices.Min(w) >= 0 && slices.Max(w) > 0
}

// A savedModel1 is a savedModel of format version 1.
type savedModel1 struct {
	Model struct {
		Encoding         features.Version1
		Constants        []features.Version1Column
		Targets, Classes []string
		Center, Scale    []float64
		HeldOut          []struct {
			Rows                        int
			RMSE, R2, Accuracy, LogLoss float64
			Misses                      []float64 // the errors' sizes, ascending
		}
		Rows           int
		Recipes, Notes []string
	}
	Ensembles []savedEnsemble
}

// model returns a model that gives the answers and intervals that this one gave.
func (s *savedModel1) model() (m *tableModel, err error) {
	old := &s.Model
	upgraded := savedModel{Ensembles: s.Ensembles, Model: modelDescription{
		Targets: old.Targets, Classes: old.Classes, Center: old.Center, Scale: old.Scale,
		Low:  slices.Repeat([]float64{math.Inf(-1)}, len(old.Scale)),
		High: slices.Repeat([]float64{math.Inf(1)}, len(old.Scale)),
		Rows: old.Rows, Recipes: old.Recipes, Notes: old.Notes,
	}}
	for _, r := range old.HeldOut {
		record := heldOutRecord{Rows: r.Rows, RMSE: r.RMSE, R2: r.R2, Accuracy: r.Accuracy, LogLoss: r.LogLoss}
		record.Intervals.SetSizes(r.Misses)
		upgraded.Model.HeldOut = append(upgraded.Model.HeldOut, record)
	}
	for _, c := range old.Constants {
		upgraded.Constants = append(upgraded.Constants, c.UpgradeConstant())
	}
	if upgraded.Encoding, err = old.Encoding.Upgrade(); err != nil {
		return nil, err
	}
	if m, err = upgraded.model(); err != nil {
		return nil, err
	}
	for _, e := range m.ensembles {
		for k, n := range e.Networks {
			if n.Inputs() != m.encoding.Layout().ExpandedWidth() {
				return nil, errors.New("its networks do not match its columns")
			}
			if e.Networks[k], err = withExpansion(m.encoding.Layout(), n); err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

// hasSoundReference reports whether Reference is whole rows of values that the inputs can have.
func (m *tableModel) hasSoundReference() bool {
	inputs := m.encoding.Inputs
	for i, v := range m.Reference {
		levels := inputs[i%len(inputs)].About().Levels
		if math.IsInf(v, 0) || levels != nil && v >= float64(len(levels)) {
			return false
		}
	}
	return len(m.Reference)%len(inputs) == 0
}
