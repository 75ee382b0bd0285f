package backprop

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// A savedModel is a Regressor or a Classifier as it stands in a file.
type savedModel struct {
	Model     modelDescription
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
	s := savedModel{m.modelDescription, make([]savedEnsemble, len(m.ensembles))}
	s.Model.Encoding.Columns, s.Model.Constants = withoutIndexes(m.Encoding.Columns), withoutIndexes(m.Constants)
	for i, e := range m.ensembles {
		if s.Ensembles[i], err = e.saved(); err != nil {
			return err
		}
	}
	return m.kind().save(w, s)
}

func withoutIndexes(columns []inputColumn) []inputColumn {
	columns = slices.Clone(columns)
	for j := range columns {
		columns[j].index = series.LevelIndex{}
	}
	return columns
}

func loadTableModel(r io.Reader, kind fileKind, custom []any) (*tableModel, error) {
	file, err := kind.open(r, custom)
	if err != nil {
		return nil, err
	}
	return file.tableModel()
}

func (file savedFile) tableModel() (m *tableModel, err error) {
	kind := fileKind(file.Kind)
	var s savedModel
	if err := file.decode(&s); err != nil {
		return nil, err
	}
	m = &tableModel{modelDescription: s.Model, ensembles: make([]Ensemble, len(s.Ensembles))}
	for i, e := range s.Ensembles {
		if m.ensembles[i], err = e.ensemble(); err != nil {
			return nil, err
		}
	}
	if err = m.check(); err == nil && m.kind() != kind {
		err = errors.New("its classes do not suit its kind")
	}
	if err != nil {
		return nil, kind.loadError(fmt.Errorf("%w; the file has been altered, so use the original", err))
	}
	for _, columns := range [][]inputColumn{m.Encoding.Columns, m.Constants} {
		for j := range columns {
			if c := &columns[j]; c.isCategory() {
				c.index = series.NewLevelIndex(c.Levels)
			}
		}
	}
	m.ready()
	return m, nil
}

// check refuses a model that no fit could have made. Its ensembles have been checked.
func (m *tableModel) check() error {
	if err := m.Encoding.check(); err != nil {
		return err
	}
	targets, scaled, parts := len(m.Targets), len(m.Targets), len(m.ensembles)
	if m.classifies() {
		scaled = 0
	}
	switch {
	case targets == 0, m.classifies() && (targets > 1 || len(m.Classes) < 2):
		return errors.New("its targets or classes are impossible")
	case len(m.Center) != scaled, len(m.Scale) != scaled, !kernel.Finite(m.Center), !kernel.Finite(m.Scale),
		slices.ContainsFunc(m.Scale, func(scale float64) bool { return scale < 0 }):
		return errors.New("its targets' scales are impossible")
	case parts != 1 && parts != targets, len(m.Recipes) != parts, len(m.HeldOut) != targets:
		return errors.New("its ensembles or records do not match its targets")
	}
	for _, e := range m.ensembles {
		if n := e.Networks[0]; n.Inputs() != m.Encoding.width() || n.Outputs() != m.outputs()/parts {
			return errors.New("its networks do not match its columns")
		}
	}
	for _, r := range m.HeldOut {
		if !kernel.Finite(r.Misses) || !slices.IsSorted(r.Misses) || len(r.Misses) > 0 && r.Misses[0] < 0 {
			return errors.New("its held-out errors are impossible")
		}
	}
	return nil
}

func (e *inputEncoding) check() error {
	if len(e.Columns) == 0 || e.Slots < 1 || e.Slots > maxWidth || e.Numbers < 0 || e.Numbers > e.Slots {
		return errors.New("its encoding has an impossible size")
	}
	if p := e.Projection; p != nil && (len(p.Offset) < 1 || len(p.Offset) > e.Numbers ||
		int64(len(p.Matrix)) != int64(e.Numbers)*int64(len(p.Offset)) || !kernel.Finite(p.Matrix) || !kernel.Finite(p.Offset)) {
		return errors.New("its principal components do not match its columns")
	}
	noIndicator := func(slot int) bool { return slot != noSlot && (slot < e.Numbers || slot >= e.Slots) }
	for j := range e.Columns {
		c := &e.Columns[j]
		bad := noIndicator(c.MissingSlot) || noIndicator(c.UnseenSlot) || len(c.LevelSlots) != len(c.Levels) || slices.ContainsFunc(c.LevelSlots, noIndicator)
		if !c.isCategory() {
			bad = bad || c.Slot < 0 || c.Slot >= e.Numbers || !stats.InvertibleScale(c.Center, c.Scale) || !check.IsFinite(c.Fill) || !(c.Min <= c.Max)
		}
		if bad {
			return fmt.Errorf("its encoding of column %.60q is impossible", c.Name)
		}
	}
	return nil
}
