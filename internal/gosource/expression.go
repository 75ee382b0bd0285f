package gosource

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backprop/backprop/internal/formula"
)

// A body writes the statements of one function.
type body struct {
	*writer
	uses      map[*formula.Value]int
	variables map[*formula.Value]string
	locals    formula.Names
	scope     string // the named value that is being computed, which its data are named after
}

// writeBody writes the statements that the results need, and returns an expression for each.
func (w *writer) writeBody(results ...*formula.Value) []string {
	b := body{
		writer:    w,
		uses:      formula.Uses(results...),
		variables: map[*formula.Value]string{},
		locals:    formula.Names{},
		scope:     "output",
	}
	for name := range strings.FieldsSeq("in level lower upper label probabilities best vector make math") {
		b.locals.Take(name)
	}
	w.printf("type vector = %sVector\n", w.prefix)
	return b.expressions(results)
}

func (b *body) expressions(values []*formula.Value) (code []string) {
	for _, v := range values {
		code = append(code, b.expression(v))
	}
	return code
}

// expression returns the code for v. If v has a name, several uses or long code, that
// is a variable, and the statement that sets it has been written.
func (b *body) expression(v *formula.Value) string {
	if name, ok := b.variables[v]; ok {
		return name
	}
	outer := b.scope
	b.scope = cmp.Or(v.Name, outer)
	defer func() { b.scope = outer }()
	code := b.operation(v, b.expressions(v.Args))
	isShort := len(code) <= 80 && !strings.Contains(code, "\n")
	if v.Name == "" && b.uses[v] < 2 && isShort {
		return code
	}
	b.variables[v] = b.locals.Take(cmp.Or(v.Name, b.scope+"Part"))
	b.printf("%s := %s\n", b.variables[v], code)
	return b.variables[v]
}

// operation returns the code that computes v from the code of its arguments.
func (b *body) operation(v *formula.Value, args []string) string {
	// New vectors are made by the caller, with constant sizes, so that they stay on its stack.
	zeros := fmt.Sprintf("make(vector, %d)", v.Width)
	fresh := func(method string, operands ...string) string { return b.call(zeros, methodNamed(method), operands...) }
	own := func() string { // the first argument, which may then be changed
		if b.uses[v.Args[0]] > 1 {
			return fresh("join", args[0])
		}
		return args[0]
	}
	inPlace := func(m method, operands ...string) string { return b.call(own(), m, operands...) }
	data := owner{writer: b.writer, value: v, scope: b.scope}

	switch op := v.Op.(type) {
	case formula.Input:
		return "vector(in[:])"
	case formula.Numbers:
		for _, c := range op.Columns {
			args = append(args, "in."+b.fields[c])
		}
		return "vector{" + list(args) + "}"
	case formula.Time:
		return fresh("seconds", "in."+b.fields[op.Column])
	case formula.Category:
		field := b.fields[op.Column]
		levels, codes := formula.Sorted(op.Texts)
		missingTexts := owner{writer: b.writer, scope: "missing"}.texts("Texts", b.MissingTexts)
		return fresh("textCode", "in."+field, data.texts(field+"Levels", levels), data.ints(field+"Codes", codes),
			missingTexts, fmt.Sprint(op.Missing), fmt.Sprint(op.Unseen))
	case formula.Level:
		return "vector{level}"
	case formula.Constant:
		return fresh("join", data.vector("Values", op.Values))
	case formula.Precise:
		return own()
	case formula.Fill:
		return inPlace(methodNamed("fill"), data.vector("Fill", op.Values))
	case formula.Dense:
		return fresh("dense", args[0], data.matrix("Weights", op.Weights, v.Width), data.vector("Biases", op.Biases))
	case formula.Arithmetic:
		o := operators[op.Operator]
		if len(op.Operands) == 1 {
			return inPlace(o.method(), string(b.appendNumber(nil, op.Operands[0])))
		}
		return inPlace(o.method(), data.vector(o.operands, op.Operands)+"...")
	case formula.Binary:
		return inPlace(operators[op.Operator].method(), args[1]+"...")
	case formula.BatchNorm:
		return inPlace(methodNamed("batchNorm"), data.vector("Means", op.Means), data.vector("Variances", op.Variances),
			fmt.Sprint(op.Epsilon), data.vector("Scales", op.Scales), data.vector("Shifts", op.Shifts))
	case formula.Call:
		if op.Function.Parameter == "" {
			return inPlace(functionMethod(op.Function))
		}
		return inPlace(functionMethod(op.Function), fmt.Sprint(op.Parameter))
	case formula.SumBlocks:
		return fresh("sumBlocks", args[0])
	case formula.Minimum:
		return fresh("minimum", args[0])
	case formula.Mean:
		return fresh("mean", list(slices.Insert(args, 0, data.vector("Shares", op.Shares))))
	case formula.SquaredDistances:
		return fresh("squaredDistances", args[0], data.matrix("Centers", op.Centers, v.Args[0].Width))
	case formula.Join:
		return fresh("join", list(args))
	case formula.Pick:
		if op.IsRun() {
			return fresh("join", fmt.Sprintf("%s[%d:%d]", args[0], op.Indices[0], op.Indices[0]+v.Width))
		}
		return fresh("pick", args[0], data.ints("Indices", op.Indices))
	case formula.Code:
		levels, codes := formula.Sorted(op.Codes)
		return inPlace(methodNamed("numberCode"), data.vector("Levels", levels), data.ints("Codes", codes),
			fmt.Sprint(op.Missing), fmt.Sprint(op.Unseen))
	case formula.OneHot:
		return fresh("oneHot", args[0], data.ints("Levels", op.Levels))
	case formula.Rows:
		return fresh("rows", args[0], data.ints("Heights", op.Heights), data.matrix("Rows", op.Values, op.Width))
	case formula.Interpolate:
		return fresh("interpolate", args[0], data.ints("Heights", op.Heights),
			data.vector("Knots", op.Knots), data.matrix("Rows", op.Values, op.Width))
	}
	panic(fmt.Sprintf("gosource: no case for %T", v.Op))
}

// call returns a call of m, and sees that the file has the method and its imports.
func (w *writer) call(receiver string, m method, args ...string) string {
	w.methods[m.name] = m.source()
	for _, path := range []string{"math", "slices", "strings", "unicode"} {
		if strings.Contains(m.body, path+".") {
			w.imports[path] = true
		}
	}
	return receiver + "." + m.name + "(" + strings.Join(args, ", ") + ")"
}

// list separates items by commas and, if there are several, by lines.
func list(items []string) string {
	if len(items) == 1 {
		return items[0]
	}
	return "\n" + strings.Join(items, ",\n") + ",\n"
}
