package backprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/series"
	"github.com/backprop/backprop/internal/stats"
)

// A Regressor predicts numbers from a table's columns, in the units that it was
// trained in. It never changes, so it is safe for concurrent use.
type Regressor struct{ model *tableModel }

// FitRegressor learns to predict the target columns of t from its other columns.
//
// It scales numbers, encodes categories and times, fills in missing inputs, and
// chooses and trains the networks. It skips rows that lack a target (see PerTarget), and leaves
// out columns that are constant or that identify rows; [Regressor.Columns] says which.
// A value such as -999 or 9999 that lies far from all others in its column counts as
// missing, in later rows too; [Regressor.Outside] reports one that training never met.
// If ctx ends first, it returns that error and no model.
func FitRegressor(ctx context.Context, t *Table, targets []string, options FitOptions) (*Regressor, error) {
	if len(targets) == 0 {
		return nil, errors.New("backprop: there are no targets; name the columns to predict")
	}
	m, err := fitTableModel(ctx, t, targets, false, options)
	if err != nil {
		return nil, err
	}
	return &Regressor{m}, nil
}

func (r *Regressor) fitted() (*tableModel, error) {
	if r == nil || r.model == nil {
		return nil, errors.New("backprop: the Regressor is nil or empty; make one with FitRegressor or LoadRegressor")
	}
	return r.model, nil
}

// Predict returns a row for each row of t, and a column for each target. The
// inputs are found by name, and other columns are ignored. Missing values and
// new categories are allowed; [Regressor.Outside] finds those that training never met.
// It is an error to give "26%" where training had numbers such as 26, or true where
// it had others than 0 and 1.
func (r *Regressor) Predict(t *Table) (*mat.Dense, error) {
	m, err := r.fitted()
	if err != nil {
		return nil, err
	}
	return m.predict(t)
}

// Inputs returns the names of the columns that predictions need.
func (r *Regressor) Inputs() []string {
	m, err := r.fitted()
	if err != nil {
		return nil
	}
	return m.encoding.Names()
}

// Targets returns the names of the columns that are predicted, in order.
func (r *Regressor) Targets() []string {
	m, err := r.fitted()
	if err != nil {
		return nil
	}
	return slices.Clone(m.Targets)
}

// String sums the model up: its inputs, what was left out, its
// networks, and its error on the rows that were held out while fitting.
func (r *Regressor) String() string { return summarizeModel(r.fitted()) }

// A Classifier predicts a label from a table's columns. It never changes, so
// it is safe for concurrent use.
type Classifier struct{ model *tableModel }

// FitClassifier learns to predict the target column of t, whose distinct texts
// or numbers are the classes: from 2 to 1,000. In all else it is like [FitRegressor].
func FitClassifier(ctx context.Context, t *Table, target string, options FitOptions) (*Classifier, error) {
	if options.PerTarget {
		return nil, errors.New("backprop: a Classifier has one target, so PerTarget cannot apply; leave it false")
	}
	m, err := fitTableModel(ctx, t, []string{target}, true, options)
	if err != nil {
		return nil, err
	}
	return &Classifier{m}, nil
}

func (c *Classifier) fitted() (*tableModel, error) {
	if c == nil || c.model == nil {
		return nil, errors.New("backprop: the Classifier is nil or empty; " +
			"make one with FitClassifier or LoadClassifier")
	}
	return c.model, nil
}

// Predict returns the most probable class for each row of t, or after [Classifier.WithCosts]
// the one that costs least. The table is read as by [Regressor.Predict].
func (c *Classifier) Predict(t *Table) ([]string, error) {
	p, err := c.Probabilities(t)
	if err != nil {
		return nil, err
	}
	labels := make([]string, t.Len())
	for i := range labels {
		labels[i] = c.model.Classes[c.model.decide(p.RawRowView(i))]
	}
	return labels, nil
}

// WithCosts returns a Classifier whose labels have the least expected cost. Each
// of costs is that of getting a row of one class wrong; a class that is not listed
// costs 1. So {"bad": 20} says that a missed bad loan costs as much as 20 false alarms.
//
// With two classes this is a threshold, here 1/(1 + 20). Another is taken only if it
// costs clearly less on the rows that were held out while fitting. The probabilities
// stay as they are. The choice is saved and exported with the model.
func (c *Classifier) WithCosts(costs map[string]float64) (*Classifier, error) {
	original, err := c.fitted()
	if err != nil {
		return nil, err
	}
	m := original.copy()
	weights, classes := slices.Repeat([]float64{1}, len(m.Classes)), series.NewLevelIndex(m.Classes)
	for _, name := range slices.Sorted(maps.Keys(costs)) {
		class := classes.Text(name)
		if class < 0 {
			return nil, fmt.Errorf("backprop: there is a cost for %.60q, but the classes are %s",
				name, report.Names(m.Classes))
		}
		weights[class] = costs[name]
		if !(costs[name] > 0 && check.IsFinite(costs[name])) {
			return nil, fmt.Errorf("backprop: the cost for %.60q is %v; it must be finite and above 0",
				name, costs[name])
		}
	}
	floats.Scale(stats.UnitFactor(floats.Max(weights)), weights)
	if rarest := m.HeldOut[0].Rarest; len(weights) == 2 {
		rare, common := rarest.Class, 1-rarest.Class
		threshold := rarest.Threshold(weights[rare], weights[common])
		weights[rare], weights[common] = 1-threshold, threshold
	}
	m.ClassWeights = weights
	m.ready()
	return &Classifier{model: m}, nil
}

// Threshold returns the probability above which Predict gives a class: 0.5, or what
// [Classifier.WithCosts] chose. There must be exactly two classes.
func (c *Classifier) Threshold(class string) (float64, error) {
	m, err := c.fitted()
	if err != nil {
		return 0, err
	}
	k := int(series.NewLevelIndex(m.Classes).Text(class))
	if k < 0 || len(m.Classes) != 2 {
		return 0, fmt.Errorf("backprop: there is no threshold for %.60q; it must be one of two classes, "+
			"and the classes are %s", class, report.Names(m.Classes))
	}
	return m.threshold(k), nil
}

func (m *modelDescription) threshold(class int) float64 {
	if len(m.ClassWeights) == 0 {
		return 0.5
	}
	return m.ClassWeights[1-class] / (m.ClassWeights[0] + m.ClassWeights[1])
}

// Probabilities returns a row for each row of t, and a column for each of the Classes.
func (c *Classifier) Probabilities(t *Table) (*mat.Dense, error) {
	m, err := c.fitted()
	if err != nil {
		return nil, err
	}
	return m.predict(t)
}

// Classes returns the labels in ascending order: by value if the target column held numbers.
func (c *Classifier) Classes() []string {
	m, err := c.fitted()
	if err != nil {
		return nil
	}
	return slices.Clone(m.Classes)
}

// Inputs returns the names of the columns that predictions need.
func (c *Classifier) Inputs() []string {
	m, err := c.fitted()
	if err != nil {
		return nil
	}
	return m.encoding.Names()
}

// Target returns the name of the column that is predicted.
func (c *Classifier) Target() string {
	m, err := c.fitted()
	if err != nil {
		return ""
	}
	return m.Targets[0]
}

// String sums the model up, as [Regressor.String] does.
func (c *Classifier) String() string { return summarizeModel(c.fitted()) }

// A Role is the part that a column played in a fit.
type Role string

// The roles of a column.
const (
	RoleInput   Role = "input"
	RoleTarget  Role = "target"
	RoleWeights Role = "weights"
	RoleGroups  Role = "groups" // named in FitOptions.Groups, or found by the fit
	RoleOrder   Role = "order"  // named in FitOptions.Order, and not an input
	RoleLeftOut Role = "left out"
)

// A ColumnUse says what a fit made of one of its table's columns.
type ColumnUse struct {
	Name   string
	Role   Role
	Detail string // how an input is treated, or why a column was left out
}

const leftOutAsAsked = "as asked"

// Columns says what the fit made of each column of its table: first the inputs, then
// the targets, and then the others.
func (r *Regressor) Columns() []ColumnUse { return columnUses(r.fitted()) }

// Columns is as [Regressor.Columns].
func (c *Classifier) Columns() []ColumnUse { return columnUses(c.fitted()) }

func columnUses(m *tableModel, err error) (uses []ColumnUse) {
	if err != nil {
		return nil
	}
	for _, input := range m.encoding.Inputs {
		uses = append(uses, ColumnUse{Name: input.About().Name, Role: RoleInput, Detail: input.Summary()})
	}
	for _, name := range m.Targets {
		uses = append(uses, ColumnUse{Name: name, Role: RoleTarget})
	}
	return append(uses, m.Others...)
}

// A ModelNetwork is a copy of one of the networks inside a [Regressor] or a [Classifier].
// The model's answer is the sum of their outputs times their shares, kept within the
// bounds that its summary gives.
type ModelNetwork struct {
	// Network takes the rows that the model's Encode gives. It gives probabilities,
	// or through a last [Rescale] layer the targets in their own units.
	Network *Network
	Inputs  []string // what the encoded columns come from
	Outputs []string // the classes, the targets, or with PerTarget one of those
	Share   float64  // of the answer for its Outputs

	// Result tells how it was trained, with losses on the scaled targets. It is empty
	// for trees, for networks that were solved in closed form, and in a loaded model.
	Result Result
}

// Networks returns the model's networks, to read, draw, trace or train further.
// Changing them does not change the model.
func (r *Regressor) Networks() ([]ModelNetwork, error) { return modelNetworks(r.fitted()) }

// Networks is as [Regressor.Networks].
func (c *Classifier) Networks() ([]ModelNetwork, error) { return modelNetworks(c.fitted()) }

func modelNetworks(m *tableModel, err error) (networks []ModelNetwork, _ error) {
	if err != nil {
		return nil, err
	}
	inputs, width := m.encodedNames(), m.outputs()/len(m.ensembles)
	for i, e := range m.ensembles {
		outputs, scaling := m.Classes, Scaling{}
		if !m.classifies() {
			outputs, scaling = m.Targets[i*width:][:width], m.targetScaling(i*width, width)
		}
		for k, n := range e.Networks {
			net, err := n.Clone().withScalings(Scaling{}, scaling)
			if err != nil {
				return nil, err
			}
			result := n.fitResult
			result.History = slices.Clone(result.History)
			networks = append(networks, ModelNetwork{
				Network: net, Inputs: slices.Clone(inputs), Outputs: slices.Clone(outputs),
				Share: m.shares[i][k], Result: result,
			})
		}
	}
	return networks, nil
}

// targetScaling returns that of so many targets. A constant's scale of 0, which
// no Scaling can have, becomes one that is lost in rounding.
func (m *tableModel) targetScaling(first, count int) Scaling {
	s := Scaling{Center: m.Center[first:][:count]}
	for j, center := range s.Center {
		s.Scale = append(s.Scale, cmp.Or(m.Scale[first+j], 0x1p-80*cmp.Or(math.Abs(center), 1)))
	}
	return s
}

// encodedNames names each encoded column after its input, with a number if that gives several.
func (m *tableModel) encodedNames() (names []string) {
	inputs, sources := m.encoding.Names(), m.encoding.Sources()
	if p := m.encoding.Projection; p != nil {
		numbers, components := p.Size()
		sources = sources[numbers:]
		for k := range components {
			names = append(names, fmt.Sprint("component ", k+1))
		}
	}
	counts := make([]int, len(inputs))
	for _, j := range sources {
		counts[j]++
		name := inputs[j]
		if counts[j] > 1 {
			name = fmt.Sprintf("%s (%d)", name, counts[j])
		}
		names = append(names, name)
	}
	return names
}

// Encode returns the rows of t as the networks of [Regressor.Networks] take them: first
// the numbers, scaled and with gaps filled, and then codes. A code is a category's level
// from 0, a part of a date, or 0 for "this value is missing"; −1 is none.
func (r *Regressor) Encode(t *Table) (*mat.Dense, error) {
	m, err := r.fitted()
	if err != nil {
		return nil, err
	}
	return m.encode(t)
}

// Encode is as [Regressor.Encode].
func (c *Classifier) Encode(t *Table) (*mat.Dense, error) {
	m, err := c.fitted()
	if err != nil {
		return nil, err
	}
	return m.encode(t)
}

func (m *tableModel) encode(t *Table) (*mat.Dense, error) {
	values, err := m.readInputs(t)
	if err != nil {
		return nil, err
	}
	x := m.encoding.Dense(values)
	if err := check.Finite("the encoded table", x); err != nil {
		return nil, err
	}
	return x, nil
}

// summarizeModel is the String of a Regressor or a Classifier.
func summarizeModel(m *tableModel, err error) string {
	if err != nil {
		return err.Error()
	}
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if m.classifies() {
		add("Classifier of %s, fitted on %d rows", report.Names(m.Targets), m.Rows)
		add("Classes: %s", report.Names(m.Classes))
	} else {
		add("Regressor of %s, fitted on %d rows", report.Names(m.Targets), m.Rows)
	}
	add("Inputs:")
	for _, input := range m.encoding.Inputs {
		add("  %.60s: %s", input.About().Name, input.Summary())
	}
	if p := m.encoding.Projection; p != nil {
		numbers, components := p.Size()
		add("The %d numeric inputs are reduced to %s", numbers, report.Count(components, "principal component"))
	}
	lines = append(lines, m.Notes...)
	for j, low := range m.Low {
		if check.IsFinite(low) || check.IsFinite(m.High[j]) {
			add("Predictions of %.60q keep from %s to %s",
				m.Targets[j], report.Digits(low, -1), report.Digits(m.High[j], -1))
		}
	}
	add("Networks:")
	for j, recipe := range m.Recipes {
		if len(m.Recipes) > 1 {
			recipe = fmt.Sprintf("%.60s: %s", m.Targets[j], recipe)
		}
		add("  %s", recipe)
	}
	if len(m.ClassWeights) > 0 && len(m.Classes) > 2 {
		add("Labels go by the costs of the classes, which are in the ratio %.3g", m.ClassWeights)
	} else if len(m.ClassWeights) > 0 {
		rare := m.HeldOut[0].Rarest.Class
		add("The label is %.60q where its probability is above %.3g", m.Classes[rare], m.threshold(rare))
	}
	add("Held out while fitting:")
	for j := range m.Targets {
		add("  %s", m.heldOutSummary(j))
	}
	return strings.Join(lines, "\n")
}

func (m *tableModel) heldOutSummary(j int) string {
	r := m.HeldOut[j]
	rows := report.Count(r.Rows, "row")
	switch {
	case r.Rows == 0:
		return fmt.Sprintf("%.60s: no rows", m.Targets[j])
	case m.classifies():
		return fmt.Sprintf("%s, log-loss %.3g on %s", m.classSummary(), r.LogLoss, rows)
	}
	return fmt.Sprintf("%.60s: RMSE %s, R² %.4f on %s", m.Targets[j], report.Number(r.RMSE*m.Scale[j]), r.R2, rows)
}

// classSummary leads with the rarest class where accuracy would hide it.
func (m *tableModel) classSummary() string {
	r, accuracy := m.HeldOut[0].Rarest, m.HeldOut[0].Accuracy
	if r.Share == 0 || len(m.ClassWeights) == 0 && !metric.Uneven(r.Share, len(m.Classes)) {
		return fmt.Sprintf("accuracy %.1f%%", 100*accuracy)
	}
	text := fmt.Sprintf("%.60q, %.2g%% of the rows: average precision %.3f",
		m.Classes[r.Class], 100*r.Share, r.AveragePrecision())
	if len(m.Classes) > 2 {
		return text + fmt.Sprintf("\n  accuracy %.1f%% for the most probable class", 100*accuracy)
	}
	recall, precision, accuracy := r.At(m.threshold(r.Class))
	text += fmt.Sprintf(", recall %.1f%%, precision %.1f%%", 100*recall, 100*precision)
	if len(m.ClassWeights) == 0 {
		text += "; WithCosts trades one for the other"
	}
	return text + fmt.Sprintf("\n  accuracy %.1f%% (always %.60q: %.1f%%)",
		100*accuracy, m.Classes[1-r.Class], 100*(1-r.Share))
}
