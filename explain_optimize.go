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

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/check"
	"github.com/backprop/backprop/internal/explain"
	"github.com/backprop/backprop/internal/features"
	"github.com/backprop/backprop/internal/report"
)

// An Aim is an output that is wanted, and what may be changed to get it.
type Aim struct {
	Output string  // a target or a class; "": the only target
	Value  float64 // to hit, even if 0; math.Inf(1): as high as possible; math.Inf(-1): as low

	Fixed  map[string]any        // inputs that keep these values, as for [TableFromMaps]
	Ranges map[string][2]float64 // of numeric inputs, in place of their ranges in training
	Steps  map[string]float64    // of numeric inputs that go up from their least in steps, as counts do
	Level  float64               // of a Regressor's interval; 0: 0.9
}

// An Optimum is the best inputs that were found for an [Aim].
type Optimum struct {
	Inputs *Table  // one row
	Output string  // the name of the target or class
	Value  float64 // predicted for Inputs

	// Reached is false if the Aim's Value is out of reach. Value is then the nearest to it.
	Reached bool

	// The interval around Value, or -Inf and +Inf if there is none: for a Classifier,
	// or where the Aim has no Level and the fit held out fewer than 9 rows.
	Lower, Upper float64
}

// Optimize searches for the inputs that give a target its greatest or least value,
// or one that is wanted. Inputs that are not fixed keep within their training
// ranges, categories take each of their levels, and an input that was always 0 or 1
// stays so unless it is given a range.
//
// Of the many inputs that may hit a value, it prefers those near the middle of the
// training rows. For the greatest or least, even an input of slight effect goes to
// its best value, often an end of its range.
//
// The search is global, and the same in every call. Its answer is the model's, so
// look at the interval: it is wide where the model has seen few rows.
func (r *Regressor) Optimize(ctx context.Context, aim Aim) (Optimum, error) {
	return tableOptimum(ctx, r.fitted, aim)
}

// Optimize is as [Regressor.Optimize], for the probability of a class.
func (c *Classifier) Optimize(ctx context.Context, aim Aim) (Optimum, error) {
	return tableOptimum(ctx, c.fitted, aim)
}

func tableOptimum(ctx context.Context, source modelSource, aim Aim) (Optimum, error) {
	m, err := source()
	if err != nil {
		return Optimum{}, err
	}
	if ctx == nil {
		return Optimum{}, errNilContext
	}
	output, err := m.checkAim(aim)
	if err != nil {
		return Optimum{}, err
	}
	variables, fixed, err := m.variables(aim)
	if err != nil {
		return Optimum{}, err
	}
	best, reached, err := explain.Search(ctx, m.predictRows, output, aim.Value, variables)
	if err != nil {
		return Optimum{}, err
	}
	o := Optimum{Output: m.outputNames()[output], Reached: reached, Lower: math.Inf(-1), Upper: math.Inf(1)}
	if o.Inputs, err = m.tableOfRow(best, fixed); err != nil {
		return Optimum{}, err
	}
	predicted, err := m.predict(o.Inputs)
	if err != nil {
		return Optimum{}, err
	}
	o.Value = predicted.At(0, output)
	if level := cmp.Or(aim.Level, 0.9); !m.classifies() && m.checkLevel(level) == nil {
		lo, hi, err := m.bounds(o.Inputs, level, true)
		if err != nil {
			return Optimum{}, err
		}
		o.Lower, o.Upper = lo.At(0, output), hi.At(0, output)
	}
	return o, nil
}

// checkAim returns the number of the output that is aimed at.
func (m *tableModel) checkAim(aim Aim) (output int, err error) {
	names := m.outputNames()
	if aim.Output != "" || len(names) > 1 {
		output = findName(names, aim.Output)
	}
	switch {
	case output < 0:
		return 0, fmt.Errorf("backprop: the Aim's Output is %.60q; name one of %s", aim.Output, report.Names(names))
	case math.IsNaN(aim.Value):
		return 0, errors.New("backprop: the Aim's Value is NaN; give a number, or math.Inf(1) for the greatest")
	case aim.Level != 0 && m.classifies():
		return 0, errors.New("backprop: a Classifier has no intervals, so the Aim's Level cannot apply; leave it 0")
	case aim.Level != 0:
		err = m.checkLevel(aim.Level)
	}
	return output, err
}

// variables returns what a search may do with each input, and the values of those that are fixed.
func (m *tableModel) variables(aim Aim) (variables []explain.Variable, fixed map[int]any, err error) {
	typical, _ := m.referenceRows(nil) // there need be none
	flags := map[int]bool{}
	for j, input := range m.encoding.Inputs {
		v := explain.Variable{Min: input.About().Min, Max: input.About().Max}
		switch input := input.(type) {
		case *features.Category:
			v = explain.Variable{Max: float64(len(input.Levels) - 1), Step: 1, Category: true}
		case *features.Time:
			v.Step = input.Step()
		}
		var values []float64
		if typical != nil {
			values = mat.Col(nil, j, typical)
		}
		if isFlag(v, values) {
			v.Step, flags[j] = 1, true
		}
		v.Start = v.Typical(values)
		variables = append(variables, v)
	}
	fixed = map[int]any{}
	for _, name := range slices.Sorted(maps.Keys(aim.Fixed)) {
		j, err := m.findInput(name)
		if err != nil {
			return nil, nil, err
		}
		t, err := TableFromMaps([]map[string]any{aim.Fixed}, name)
		if err != nil {
			return nil, nil, err
		}
		values, err := m.encoding.Inputs[j].Read(&t.columns[0])
		if err != nil {
			return nil, nil, err
		}
		variables[j], fixed[j] = explain.Variable{Start: values.At(0)}, aim.Fixed[name]
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(aim.Ranges)), slices.Sorted(maps.Keys(aim.Steps))) {
		j, err := m.findInput(name)
		if err != nil {
			return nil, nil, err
		}
		v := &variables[j]
		if span, ok := aim.Ranges[name]; ok {
			v.Min, v.Max = span[0], span[1]
			if flags[j] {
				v.Step = 0
			}
		}
		v.Step = cmp.Or(aim.Steps[name], v.Step)
		_, isNumber := m.encoding.Inputs[j].(*features.Number)
		if _, isFixed := fixed[j]; isFixed || !isNumber {
			return nil, nil, fmt.Errorf("backprop: input %q is Fixed or is no number, "+
				"so Ranges and Steps cannot apply", name)
		}
		if !(v.Min < v.Max && v.Step >= 0 && check.IsFinite(v.Max-v.Min+v.Step)) {
			return nil, nil, fmt.Errorf("backprop: input %q cannot go from %v to %v in steps of %v; "+
				"give a finite range that rises", name, v.Min, v.Max, v.Step)
		}
	}
	return variables, fixed, nil
}

// isFlag reports whether an input is always 0 or 1, so that a value between would mean nothing.
func isFlag(v explain.Variable, values []float64) bool {
	isBetween := func(x float64) bool { return 0 < x && x < 1 }
	return v.Min == 0 && v.Max == 1 && values != nil && !slices.ContainsFunc(values, isBetween)
}

// tableOfRow returns a table with the given value of each input, or with the caller's own if it is fixed.
func (m *tableModel) tableOfRow(values []float64, fixed map[int]any) (*Table, error) {
	row := map[string]any{}
	for j, input := range m.encoding.Inputs {
		value, isFixed := fixed[j]
		if !isFixed {
			switch input := input.(type) {
			case *features.Category:
				value = input.Levels[int(values[j])]
			case *features.Time:
				value = input.Text(values[j])
			default:
				value = values[j]
			}
		}
		row[input.About().Name] = value
	}
	return TableFromMaps([]map[string]any{row}, m.encoding.Names()...)
}

// String gives the prediction, and then a line for each input.
func (o Optimum) String() string {
	var text strings.Builder
	if o.Inputs.Len() == 0 {
		return "no optimum"
	}
	if !o.Reached {
		text.WriteString("out of reach; the nearest is ")
	}
	fmt.Fprintf(&text, "%s %s", o.Output, report.Number(o.Value))
	if check.IsFinite(o.Upper - o.Lower) {
		fmt.Fprintf(&text, " (%s to %s)", report.Number(o.Lower), report.Number(o.Upper))
	}
	inputs := o.inputs()
	for _, name := range o.Inputs.Names() {
		if v, ok := inputs[name].(float64); ok {
			inputs[name] = report.Digits(v, 6)
		}
		fmt.Fprintf(&text, "\n  %s: %s", name, inputs[name])
	}
	return text.String()
}

// MarshalJSON writes the Inputs as an object, and an infinite bound as null.
func (o Optimum) MarshalJSON() ([]byte, error) {
	return report.JSON(struct {
		Inputs              map[string]any
		Output              string
		Value, Lower, Upper float64
		Reached             bool
	}{Inputs: o.inputs(), Output: o.Output, Value: o.Value, Lower: o.Lower, Upper: o.Upper, Reached: o.Reached})
}

// inputs returns each input's number, or else its text.
func (o Optimum) inputs() map[string]any {
	values := map[string]any{}
	for _, name := range o.Inputs.Names() {
		texts, _ := o.Inputs.Strings(name)
		values[name] = strings.Join(texts, ", ")
		numbers, _ := o.Inputs.Floats(name)
		if kind, _ := o.Inputs.Kind(name); kind == KindNumber && len(numbers) == 1 && check.IsFinite(numbers[0]) {
			values[name] = numbers[0]
		}
	}
	return values
}
