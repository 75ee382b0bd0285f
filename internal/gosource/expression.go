package gosource

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/backprop/backprop/internal/formula"
)

// expression returns the code for v. If v has a name or several uses, that is a
// variable, and the statement that sets it has been written.
func (w *writer) expression(v *formula.Value) string {
	if name, ok := w.variables[v]; ok {
		return name
	}
	outer := w.scope
	w.scope = cmp.Or(v.Name, outer, "output")
	defer func() { w.scope = outer }()
	var args []string
	for _, arg := range v.Args {
		args = append(args, w.expression(arg))
	}
	code := w.operation(v, args)
	if v.Name == "" && w.uses[v] < 2 {
		return code
	}
	w.variables[v] = w.names.Take(w.scope)
	fmt.Fprintf(&w.body, "%s := %s\n", w.variables[v], code)
	return w.variables[v]
}

func (w *writer) operation(v *formula.Value, args []string) string {
	// New vectors are made by the caller, with constant sizes, so that they stay on its stack.
	zeros := fmt.Sprintf("make(vector, %d)", v.Width)
	inPlace := func(method string, operands ...string) string {
		if w.uses[v.Args[0]] > 1 {
			args[0] = w.call(zeros, "join", args[0])
		}
		return w.call(args[0], method, operands...)
	}
	switch op := v.Op.(type) {
	case formula.Input:
		return "vector(in[:])"
	case formula.Numbers:
		for _, c := range op.Columns {
			args = append(args, "in."+w.fields[c])
		}
		return "vector{" + list(args) + "}"
	case formula.Category:
		return w.category(zeros, op)
	case formula.Fill:
		return inPlace("fill", w.floats("Fill", op.Values, v.Width))
	case formula.Dense:
		return w.call(zeros, "dense", args[0], w.floats("Weights", op.Weights, v.Width), w.floats("Biases", op.Biases, v.Width))
	case formula.Arithmetic:
		o := operators[op.Operator]
		w.methods[o.method] = method(o.method, "operands []float64", eachElement("v[i] = x "+o.symbol+" operands[i]"))
		return inPlace(o.method, w.floats(o.operands, op.Operands, v.Width))
	case formula.BatchNorm:
		return inPlace("batchNorm", w.floats("Means", op.Means, v.Width), w.floats("Variances", op.Variances, v.Width),
			fmt.Sprint(op.Epsilon), w.floats("Scales", op.Scales, v.Width), w.floats("Shifts", op.Shifts, v.Width))
	case formula.Call:
		f, body := op.Function, op.Function.Go
		if !f.Whole {
			body = eachElement(body)
		}
		if w.methods[f.Name] = method(f.Name, "", body); f.Parameter == "" {
			return inPlace(f.Name)
		}
		w.methods[f.Name] = method(f.Name, f.Parameter+" float64", body)
		return inPlace(f.Name, fmt.Sprint(op.Parameter))
	case formula.Join:
		return w.call(zeros, "join", list(args))
	case formula.Mean:
		return w.call(zeros, "mean", w.floats("Shares", op.Shares, len(args)), list(args))
	}
	panic(fmt.Sprintf("gosource: no case for %T", v.Op))
}

var operators = map[formula.Operator]struct{ method, symbol, operands string }{
	formula.Add: {"plus", "+", "Offsets"},
	formula.Sub: {"minus", "-", "Centers"},
	formula.Mul: {"times", "*", "Factors"},
	formula.Div: {"over", "/", "Scales"},
}

func (w *writer) call(receiver, method string, args ...string) string {
	if source, ok := methods[method]; ok {
		w.methods[method] = source
	}
	return receiver + "." + method + "(" + strings.Join(args, ", ") + ")"
}

func (w *writer) category(zeros string, c formula.Category) string {
	field := w.fields[c.Column]
	value, others := "in."+field, fmt.Sprint(c.Missing, ", ", c.Unseen)
	if !c.Column.Text {
		return w.call(zeros, "numberCategory", value, w.table(field+"Levels", mapLiteral(c.Numbers)), others)
	}
	missing := w.prefix + "MissingTexts"
	if w.methods["textCategory"] == "" {
		fmt.Fprintf(&w.tables, "\nvar %s = []string{%s}\n", missing, quoteAll(w.MissingTexts))
	}
	return w.call(zeros, "textCategory", value, w.table(field+"Levels", mapLiteral(c.Texts)), missing, others)
}

func mapLiteral[K string | float64](m map[K]int) string {
	var literal strings.Builder
	for _, key := range slices.Sorted(maps.Keys(m)) {
		fmt.Fprintf(&literal, "%#v: %d,\n", key, m[key])
	}
	return fmt.Sprintf("%T{\n%s}", m, &literal)
}

func (w *writer) dataName(role string) string {
	return w.names.Take(w.prefix + capitalize(w.scope) + role)
}

// table declares a variable, and returns its name.
func (w *writer) table(role, literal string) string {
	name := w.dataName(role)
	fmt.Fprintf(&w.tables, "\nvar %s = %s\n", name, literal)
	return name
}

// floats is table for numbers, in rows of the given width. Each is written in full.
func (w *writer) floats(role string, values []float64, width int) string {
	if values == nil {
		return "nil"
	}
	name := w.dataName(role)
	w.numbers = fmt.Appendf(w.numbers, "\nvar %s = []float64{\n", name)
	for row := range slices.Chunk(values, width) {
		for line := range slices.Chunk(row, 8) {
			separator := byte('\t')
			for _, v := range line {
				w.numbers = append(strconv.AppendFloat(append(w.numbers, separator), v, 'g', -1, 64), ',')
				separator = ' '
			}
			w.numbers = append(w.numbers, '\n')
		}
	}
	w.numbers = append(w.numbers, "}\n"...)
	return name
}
