package backprop

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/backprop/backprop/internal/check"
)

// FitOptions adjusts [FitRegressor] and [FitClassifier]. Its zero value works.
type FitOptions struct {
	Seed uint64

	// Which columns play which part.
	Inputs     []string // nil: all the others, but for identifiers and row numbers
	Ignore     []string // columns that are not inputs, when Inputs is nil
	Categories []string // inputs that are categories, though they look like numbers or identifiers
	Weights    string   // the column that says how much each row counts; 0 removes it; "": all equally

	// Groups names a column, such as a patient's number, whose equal values mark rows that
	// are held out together. Errors and intervals are then those for a new patient. It is
	// not an input. "": the fit looks for an identifier whose values each have a few,
	// nearly equal rows.
	Groups string
	// Order names a column of times or numbers. The model is judged on rows that come
	// after those trained on, and then trained on all. The column may be an input too.
	Order string

	// Validation is rows, counting equally, that give the held-out errors and the intervals.
	// If there are 500 or more they also decide when training stops. If it is nil,
	// the training rows take turns at being held out.
	Validation *Table

	// Bounds are the least and greatest value of some of a Regressor's targets, with ±Inf
	// for none. Predictions and intervals keep within them.
	Bounds map[string][2]float64

	// How numeric inputs are prepared.
	Scaler        Scaler     // nil: RobustScaler, and a limit on wild values
	ScaleTogether [][]string // groups of like columns, each sharing one scale
	Components    int        // replaces the scaled inputs by so many principal components; 0: no

	// The networks. What is not given is chosen from the data.
	Layers    []Layer   // the hidden layers; the output layer is added
	Training  *Training // without Weights or Validation rows, which are given above
	Networks  int       // how many are averaged
	PerTarget bool      // each of a Regressor's targets gets networks of its own, and all the rows that have it

	// MaxWeights gives one network of at most so many weights, for a device or a formula, and
	// of fewer if that does as well. It learns from the default blend, so the fit takes several
	// times as long. The errors and intervals are its own. 0: no limit.
	MaxWeights int

	// TimeLimit cuts training short, and the result then depends on the machine. 0 means none.
	TimeLimit time.Duration
	// Progress is told the share of the work that is done, from 0 to 1, one call at a time.
	Progress func(done float64)
}

// maxNetworks bounds FitOptions.Networks.
const maxNetworks = 1000

func (o *FitOptions) check() error {
	err := cmp.Or(
		check.NotNegative("Components", float64(o.Components)),
		check.NotNegative("Networks", float64(o.Networks)),
		check.NotNegative("MaxWeights", float64(o.MaxWeights)),
		check.NotNegative("TimeLimit", o.TimeLimit.Seconds()),
		check.NotNilPointer(o.Scaler),
	)
	switch t := o.Training; {
	case err != nil:
	case o.Networks > maxNetworks:
		err = fmt.Errorf("there can be at most %d Networks, not %d", maxNetworks, o.Networks)
	case o.MaxWeights > 0 && (o.Layers != nil || t != nil || o.Networks > 1 || o.PerTarget):
		err = errors.New("the one network of MaxWeights is chosen from the data; " +
			"leave out Layers, Training, Networks and PerTarget")
	case len(o.Inputs) > 0 && len(o.Ignore) > 0:
		err = errors.New("both Inputs and Ignore are set; choose one")
	case o.Validation != nil && o.Order != "":
		err = errors.New("both Validation and Order say which rows to judge on; choose one")
	case t != nil && len(t.Freeze) > 0:
		err = errors.New("the Training has Freeze, but a fit starts from random weights; fine-tune a Network instead")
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
	targets, inputs                        []string
	weightColumn, groupColumn, orderColumn string
	named, category                        map[string]bool
	together                               [][]string
	bounds                                 map[string][2]float64
}

// A columnFinder finds the columns that options name, and keeps the first error.
type columnFinder struct {
	table *Table
	err   error
}

func (f *columnFinder) fail(format string, args ...any) {
	f.err = cmp.Or(f.err, fmt.Errorf(format, args...))
}

// find returns the names as the table spells them. It notes in seen the option that
// named each, and refuses one that is there already.
func (f *columnFinder) find(option string, names []string, seen map[string]string) (found []string) {
	for _, name := range names {
		c, err := f.table.column(name)
		if err != nil {
			f.fail("%w (it is named in %s)", err, option)
			return nil
		}
		if seen[c.Name] != "" {
			f.fail("backprop: column %q is named in %s and again in %s; name it once", c.Name, seen[c.Name], option)
		}
		seen[c.Name] = option
		found = append(found, c.Name)
	}
	return found
}

// findOne is find for an option that names one column, or none.
func (f *columnFinder) findOne(option, name string, seen map[string]string) string {
	if name == "" {
		return ""
	}
	return cmp.Or(f.find(option, []string{name}, seen)...)
}

// roles finds the named columns in t, and refuses one that is given two parts.
func (o *FitOptions) roles(t *Table, targets []string, classify bool) (columnRoles, error) {
	f := columnFinder{table: t}
	taken := map[string]string{}
	r := columnRoles{named: map[string]bool{}, category: map[string]bool{}}
	r.targets = f.find("the targets", targets, taken)
	r.weightColumn = f.findOne("Weights", o.Weights, taken)
	r.groupColumn = f.findOne("Groups", o.Groups, taken)
	r.orderColumn = f.findOne("Order", o.Order, maps.Clone(taken))
	isGroups := func(name string) bool { return name != "" && name == o.Groups } // which is no input anyway
	f.find("Ignore", slices.DeleteFunc(slices.Clone(o.Ignore), isGroups), taken)
	r.inputs = f.find("Inputs", o.Inputs, taken)
	if len(o.Inputs) == 0 {
		r.inputs = slices.DeleteFunc(t.Names(), func(name string) bool { return taken[name] != "" })
	}
	for _, name := range r.inputs {
		r.named[name] = len(o.Inputs) > 0 || name == r.orderColumn
	}

	if f.err != nil {
		return r, f.err
	}

	kinds := map[string]string{}
	findInputs := func(option string, names []string) []string {
		found := f.find(option, names, kinds)
		for _, name := range found {
			_, input := r.named[name]
			if !input && (option != "Categories" || !classify || name != r.targets[0]) {
				f.fail("backprop: column %q is named in %s, but is not an input; leave it out there", name, option)
			}
			r.named[name] = true
		}
		return found
	}
	for _, name := range findInputs("Categories", o.Categories) {
		r.category[name] = true
	}
	for _, group := range o.ScaleTogether {
		r.together = append(r.together, findInputs("ScaleTogether", group))
	}
	for _, name := range slices.Concat(r.together...) {
		c, _ := t.column(name) // found just now
		if _, err := c.Floats(); err != nil && c.IsText() {
			f.fail("backprop: column %q is named in ScaleTogether, but holds text; leave it out there", name)
		}
	}
	r.bounds = f.findBounds(o.Bounds, r.targets)
	return r, f.err
}

func (f *columnFinder) findBounds(given map[string][2]float64, targets []string) map[string][2]float64 {
	bounds, seen := map[string][2]float64{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		target := cmp.Or(f.find("Bounds", []string{name}, seen)...)
		b := given[name]
		if !slices.Contains(targets, target) {
			f.fail("backprop: column %q is named in Bounds, but is not a target; leave it out there", name)
		}
		if !(b[0] < b[1]) {
			f.fail("backprop: the Bounds of %q are %v and %v; give the least value and then the greatest, "+
				"with ±Inf for none", name, b[0], b[1])
		}
		bounds[target] = b
	}
	return bounds
}
