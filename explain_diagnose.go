package backprop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/metric"
	"github.com/backprop/backprop/internal/report"
	"github.com/backprop/backprop/internal/rowset"
)

// A Diagnosis holds the figures by which the textbooks judge a model, and says
// in plain words what is wrong with them. The limits are rules of thumb.
type Diagnosis struct {
	Rows     int // trained on
	Networks int // that the model averages, or sets side by side

	Inputs int // a table's category or date counts as one

	// Of the largest network, if there are several.
	Weights int
	Units   int // in its widest hidden layer

	// Hidden units that pass little or no gradient on the training rows, in all networks.
	Saturated int // Sigmoid or Tanh within 1% of a limit on 95% of the rows
	Dead      int // any other that gives the same output for every row

	// The errors. Where there were no such rows the error is missing: NaN.
	Measure                 string // as in CrossValidation
	Train, Validation, Test float64

	// Baseline is the error of always answering with the training rows' mean,
	// on the test rows, or failing those on the validation or the training rows.
	Baseline float64

	Problems []string // a sentence or two for each, with what to try

	// Of a table's model.
	chosenLayers bool     // the fit chose the layers, so there is no advice on them
	leftOut      []string // the columns that it took for identifiers or row numbers
}

// String gives the figures and then the problems.
func (d Diagnosis) String() string {
	s := fmt.Sprintf("%s for %s; %s, %s\n", report.Count(d.Rows, "training row"), report.Count(d.Weights, "weight"),
		report.Count(d.Inputs, "input"), report.Count(d.Units, "hidden unit"))
	if d.chosenLayers {
		s = fmt.Sprintf("%s; %s, %s\n",
			report.Count(d.Rows, "training row"), report.Count(d.Inputs, "input"), report.Count(d.Networks, "network"))
	}
	s += fmt.Sprintf("%s: training %s", d.Measure, report.Number(d.Train))
	if !math.IsNaN(d.Validation) {
		s += fmt.Sprintf(", validation %s", report.Number(d.Validation))
	}
	if !math.IsNaN(d.Test) {
		s += fmt.Sprintf(", test %s", report.Number(d.Test))
	}
	s += fmt.Sprintf(", guessing the mean %s\n", report.Number(d.Baseline))
	if len(d.leftOut) > 0 {
		s += "Left out: " + report.Names(d.leftOut) + "\n"
	}
	if len(d.Problems) == 0 {
		return s + "No problems found."
	}
	for _, problem := range d.Problems {
		if end := strings.LastIndex(problem, ". "); end >= 0 { // the advice gets a line of its own
			problem = problem[:end] + ".\n  " + problem[end+2:]
		}
		s += "- " + problem + "\n"
	}
	return strings.TrimSuffix(s, "\n")
}

// Diagnose judges a trained network, by log-loss after Softmax or LogSoftmax and
// otherwise by RMSE. The split says which rows of x and y it was trained on, and
// which were held out. The zero Split says that it was trained on all.
func (n *Network) Diagnose(x, y mat.Matrix, split Split) (Diagnosis, error) {
	truth, err := n.metric(x, y, nil, nil)
	if err != nil {
		return Diagnosis{}, err
	}
	inputs, _ := check.Dense("x", x) // checked just now
	return diagnoseSplit(truth, &fittedNetwork{matrixFold: &matrixFold{x: inputs}, net: n}, split)
}

// Diagnose judges the best start on all rows, with the cross-validated error as
// that of validation. It suits data too scarce to hold rows out for good.
func (e Experiment) Diagnose(ctx context.Context) (Diagnosis, error) {
	p, err := e.plan()
	if err != nil {
		return Diagnosis{}, err
	}
	cv, err := p.crossValidate(ctx)
	if err != nil {
		return Diagnosis{}, err
	}
	rows := p.truth.Counted(rowset.All(p.truth.Rows()))
	models, err := p.fit(ctx, rows)
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Rows: len(rows), Measure: cv.Measure,
		Train: cv.TrainError, Validation: cv.Error, Test: math.NaN(), Baseline: cv.Baseline}
	return d.conclude(models[0], rows)
}

func diagnoseSplit(truth *metric.Metric, model fitted, split Split) (Diagnosis, error) {
	if len(split.Train)+len(split.Validation)+len(split.Test) == 0 {
		split.Train = rowset.All(truth.Rows())
	}
	parts := [][]int{split.Train, split.Validation, split.Test}
	seen := make([]bool, truth.Rows())
	for i, part := range parts {
		for _, row := range part {
			if row < 0 || row >= len(seen) || seen[row] {
				return Diagnosis{}, fmt.Errorf("backprop: the Split has row %d twice, "+
					"or it is not one of the %d rows; pass all the rows that were split", row, len(seen))
			}
			seen[row] = true
		}
		parts[i] = truth.Counted(slices.Clone(part))
	}
	train := parts[0]
	if len(train) == 0 {
		return Diagnosis{}, errors.New("backprop: the Split has no training rows with a target; " +
			"list those that the model was trained on")
	}
	d := Diagnosis{Rows: len(train), Measure: truth.Name()}
	for i, result := range []*float64{&d.Train, &d.Validation, &d.Test} {
		if len(parts[i]) == 0 {
			*result = math.NaN()
			continue
		}
		predicted, err := model.predict(parts[i])
		if err != nil {
			return Diagnosis{}, err
		}
		*result = truth.Error(truth.Sum(parts[i], predicted))
		d.Baseline = truth.Error(truth.Baseline(train, parts[i]))
	}
	return d.conclude(model, train)
}

// examine counts the weights of n, and the hidden units that are idle on the rows of x.
func (d *Diagnosis) examine(n *Network, x *mat.Dense) error {
	d.Networks++
	widest := 0
	for i, s := range n.stages {
		_, activation := withoutActivation(s.Layer)
		hidden := s.params+s.Params < len(n.params)
		if !hidden || activation == nil {
			continue
		}
		if err := d.countIdleUnits(n, i, activation, x); err != nil {
			return err
		}
		widest = max(widest, s.Outputs)
	}
	if len(n.params) >= d.Weights {
		d.Inputs, d.Weights, d.Units = n.Inputs(), len(n.params), widest
	}
	return nil
}

// countIdleUnits takes the rows a block at a time, as a layer's outputs may far outnumber its inputs.
func (d *Diagnosis) countIdleUnits(n *Network, layer int, a Activation, x *mat.Dense) error {
	lo, hi := math.Inf(-1), math.Inf(1) // beyond which the activation is flat
	switch a.(type) {
	case Sigmoid:
		lo, hi = 0.01, 0.99
	case Tanh:
		lo, hi = -0.98, 0.98
	}
	rows, cols := x.Dims()
	units := make([]struct {
		first  float64
		varies bool
		flat   int
	}, n.stages[layer].Outputs)
	front, step := n.through(n.stages[:layer+1]), max(1, 1<<20/len(units))
	for from := 0; from < rows; from += step {
		outputs, err := front(x.Slice(from, min(from+step, rows), 0, cols).(*mat.Dense))
		if err != nil {
			return err
		}
		for i := range outputs.RawMatrix().Rows {
			for j, v := range outputs.RawRowView(i) {
				u := &units[j]
				if from+i == 0 {
					u.first = v
				}
				u.varies = u.varies || v != u.first
				if v < lo || v > hi {
					u.flat++
				}
			}
		}
	}
	for _, u := range units {
		if float64(u.flat) >= 0.95*float64(rows) {
			d.Saturated++
		} else if rows > 1 && !u.varies {
			d.Dead++
		}
	}
	return nil
}

// conclude examines the model on its training rows, and puts the figures into words.
func (d Diagnosis) conclude(model fitted, train []int) (Diagnosis, error) {
	if err := model.examine(&d, train); err != nil {
		return Diagnosis{}, err
	}
	problem := func(found bool, format string, args ...any) {
		if found {
			d.Problems = append(d.Problems, fmt.Sprintf(format, args...))
		}
	}
	// A gap counts if it is wide for the error, and not tiny for the task.
	worse := func(a, than float64) bool { return a > 1.5*than && a-than > 0.02*d.Baseline }
	part, last := "training", d.Train
	if !math.IsNaN(d.Validation) {
		part, last = "validation", d.Validation
	}
	if !math.IsNaN(d.Test) {
		part, last = "test", d.Test
	}
	ifUseless := "Check that the inputs bear on the target and are scaled, and that training ran long enough."
	ifOverfit := "Try fewer units, weight decay, early stopping or more rows."
	if d.chosenLayers {
		ifUseless = "Check that the inputs bear on the target."
		ifOverfit = "Go by the held-out error; more rows would narrow the gap."
	}
	useless, overfits := last >= 0.98*d.Baseline, worse(last, d.Train)
	problem(len(d.leftOut) > 0 && (useless || overfits), "The fit left out %s. "+
		"If such a column bears on the target, name it in FitOptions.Inputs.", report.Names(d.leftOut))
	problem(useless, "On the %s rows the model is no better than guessing the mean. %s", part, ifUseless)
	problem(overfits, "The %s error is %.2g times the training error: the model overfits. %s",
		part, last/d.Train, ifOverfit)
	problem(worse(d.Test, d.Validation), "The test error is %.2g times the validation error. "+
		"The test rows are unlike the others or too few, or too much was chosen by the validation rows.",
		d.Test/d.Validation)
	problem(part == "training", "No rows were held out, so nothing shows that the model generalises. "+
		"Hold some out, or cross-validate.")
	if d.chosenLayers || d.Networks > 1 && len(d.Problems) == 0 {
		return d, nil // the rules below are for one network; several that do well are large by design
	}
	problem(d.Rows < 2*d.Weights, "There are %.2g training rows for each weight, where 2 to 10 are advised. "+
		"Trust only errors on held-out rows; if those are poor, use fewer units or weight decay.",
		float64(d.Rows)/float64(d.Weights))
	problem(d.Units > 0 && d.Units >= d.Rows-1, "A hidden layer of %s can fit any %s exactly, noise and all. "+
		"Keep it below the number of rows less one.", report.Count(d.Units, "unit"), report.Count(d.Rows, "row"))
	problem(d.Inputs >= d.Rows-1, "With %s even a linear model can fit any %s exactly. "+
		"Drop inputs, or use principal components.", report.Count(d.Inputs, "input"), report.Count(d.Rows, "row"))
	problem(d.Saturated > 0, "Saturated on nearly every row, and so hardly learning: %s. "+
		"Scale the inputs, start from smaller weights or add weight decay.", report.Count(d.Saturated, "hidden unit"))
	problem(d.Dead > 0, "Dead, with the same output for every row: %s. "+
		"Lower the learning rate, use LeakyReLU or prune.", report.Count(d.Dead, "hidden unit"))
	return d, nil
}

// MarshalJSON is as [Scores.MarshalJSON].
func (d Diagnosis) MarshalJSON() ([]byte, error) { return report.JSON(d) }

// Diagnose is [Network.Diagnose] for the rows of t. The model should have been fitted to split.Train.
// It also finds a split that parts a group or repeated rows, or that goes against the time order.
func (r *Regressor) Diagnose(t *Table, split Split) (Diagnosis, error) {
	return tableDiagnosis(r.fitted, t, split)
}

// Diagnose is as [Regressor.Diagnose], by log-loss.
func (c *Classifier) Diagnose(t *Table, split Split) (Diagnosis, error) {
	return tableDiagnosis(c.fitted, t, split)
}

func tableDiagnosis(source modelSource, t *Table, split Split) (Diagnosis, error) {
	m, values, err := source.read(t)
	if err != nil {
		return Diagnosis{}, err
	}
	truth, err := m.metric(t, "")
	if err != nil {
		return Diagnosis{}, err
	}
	d, err := diagnoseSplit(truth, &fittedTable{model: m, values: values, names: truth.Names}, split)
	if err != nil {
		return Diagnosis{}, err
	}
	d.Problems = append(m.leaks(t, split), d.Problems...)
	return d, nil
}

// leaks says how a valid split of t makes the model look better than it is.
func (m *tableModel) leaks(t *Table, split Split) (problems []string) {
	options := FitOptions{Inputs: m.encoding.Names(), Order: m.Order}
	shared := "inputs"
	for _, use := range m.Others {
		if use.Role == RoleGroups {
			options.Groups, shared = use.Name, fmt.Sprintf("%.60q", use.Name)
		}
	}
	if m.classifies() {
		options.Categories = m.Targets // so that a class called NA raises no question
	}
	f, err := preparedFitting(context.Background(), t, nil, m.Targets, m.classifies(), options)
	if err != nil {
		return nil // without those columns there is no telling
	}
	heldOut := slices.Concat(split.Validation, split.Test)
	sharing, early := f.unmerged.Leaks(f.unmergedRows, t.Len(), split.Train, heldOut)
	if sharing > 0 {
		problems = append(problems, fmt.Sprintf("In %s a training row has the same %s, so their error is too low. "+
			"Split with Splitter.Groups.", report.Count(sharing, "held-out row"), shared))
	}
	if early > 0 {
		problems = append(problems, fmt.Sprintf("By %.60q, training rows come after %s, so their error is too low. "+
			"Sort the rows, and split with Splitter.InOrder.", m.Order, report.Count(early, "held-out row")))
	}
	return problems
}
