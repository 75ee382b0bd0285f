package backprop

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// FitOptions adjusts [FitRegressor] and [FitClassifier]. Its zero value works.
type FitOptions struct {
	Seed uint64

	// Which columns play which part.
	Inputs     []string // nil: all the others, but for identifiers, dates and row numbers
	Ignore     []string // columns that are not inputs, when Inputs is nil
	Categories []string // inputs that are categories, though they look like numbers or identifiers
	Weights    string   // the column that says how much each row counts; 0 removes it; "": all equally

	// Validation is rows, counting equally, that decide when training stops and
	// how wide intervals are. If it is nil they are drawn from the training rows.
	Validation *Table

	// How numeric inputs are prepared.
	Scaler        Scaler     // nil: RobustScaler, then a soft limit at ±3 unless a target follows the input beyond it
	ScaleTogether [][]string // groups of like columns, each sharing one scale
	Components    int        // replaces the scaled inputs by so many principal components; 0: no

	// The networks. What is not given is chosen from the data.
	Layers    []Layer   // the hidden layers; the output layer is added
	Training  *Training // without Weights or Validation rows, which are given above
	Networks  int       // how many are averaged
	PerTarget bool      // each of a Regressor's targets gets networks of its own, and all the rows that have it

	// TimeLimit cuts training short, and the result then depends on the machine. 0 means none.
	TimeLimit time.Duration
	// Progress is told the share of the work that is done, from 0 to 1, one call at a time.
	Progress func(done float64)
}

// maxNetworks bounds FitOptions.Networks.
const maxNetworks = 1000

func (o *FitOptions) check() error {
	err := firstError(checkNotNegative("Components", float64(o.Components)), checkNotNegative("Networks", float64(o.Networks)),
		checkNotNegative("TimeLimit", o.TimeLimit.Seconds()), checkNotNilPointer(o.Scaler))
	switch t := o.Training; {
	case err != nil:
	case o.Networks > maxNetworks:
		err = fmt.Errorf("there can be at most %d Networks, not %d", maxNetworks, o.Networks)
	case len(o.Inputs) > 0 && len(o.Ignore) > 0:
		err = errors.New("both Inputs and Ignore are set; choose one")
	case t != nil && t.Weights != nil:
		err = errors.New("the Training has Weights; put them in a column, and name it in FitOptions.Weights")
	case t != nil && (t.Validation.given() || t.Validation.Weights != nil):
		err = errors.New("the Training has validation rows; give them as a table in FitOptions.Validation")
	}
	if err != nil {
		return fmt.Errorf("backprop: in the FitOptions, %w", err)
	}
	return nil
}

// columnRoles is the columns that a fit was told of, spelt as in its table.
type columnRoles struct {
	targets, inputs []string
	named, category map[string]bool
	groups          [][]string
}

// roles finds the named columns in t, and refuses one that is given two parts.
func (o *FitOptions) roles(t *Table, targets []string) (r columnRoles, err error) {
	// find keeps the first error, and refuses a name that is in seen.
	find := func(part string, names []string, seen map[string]string) (found []string) {
		for _, name := range names {
			c, missing := t.column(name)
			if missing != nil {
				err = firstError(err, fmt.Errorf("%w (it is named in %s)", missing, part))
				return nil
			}
			if seen[c.name] != "" {
				err = firstError(err, fmt.Errorf("backprop: column %q is named in %s and again in %s; name it once", c.name, seen[c.name], part))
			}
			seen[c.name], found = part, append(found, c.name)
		}
		return found
	}
	taken := map[string]string{}
	r.targets = find("the targets", targets, taken)
	if o.Weights != "" {
		find("Weights", []string{o.Weights}, taken)
	}
	find("Ignore", o.Ignore, taken)
	r.inputs = find("Inputs", o.Inputs, taken)
	if len(o.Inputs) == 0 {
		r.inputs = slices.DeleteFunc(t.Names(), func(name string) bool { return taken[name] != "" })
	}
	r.named, r.category = map[string]bool{}, map[string]bool{}
	for _, name := range r.inputs {
		r.named[name] = len(o.Inputs) > 0
	}
	kinds := map[string]string{}
	findInputs := func(part string, names []string) []string {
		found := find(part, names, kinds)
		for _, name := range found {
			if _, input := r.named[name]; !input {
				err = firstError(err, fmt.Errorf("backprop: column %q is named in %s, but is not an input; leave it out there", name, part))
			}
			r.named[name] = true
		}
		return found
	}
	for _, name := range findInputs("Categories", o.Categories) {
		r.category[name] = true
	}
	for _, group := range o.ScaleTogether {
		r.groups = append(r.groups, findInputs("ScaleTogether", group))
	}
	for _, name := range slices.Concat(r.groups...) {
		if c, _ := t.column(name); c.isText() {
			err = firstError(err, fmt.Errorf("backprop: column %q is named in ScaleTogether, but holds text; leave it out there", name))
		}
	}
	return r, err
}
