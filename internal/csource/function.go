package csource

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/backprop/backprop/internal/formula"
)

// A body gathers the statements of one function. Each value is an array on the stack,
// which a later value of the same width takes over once the first is no longer needed.
type body struct {
	*writer
	statements strings.Builder
	arrays     map[*formula.Value]string
	free       map[int][]string // by width
	count      int              // of the arrays
}

// writeFunction writes the data that the results need, and then a function that leaves them in the parameters.
func (w *writer) writeFunction(signature string, parameters []string, results ...*formula.Value) {
	b := body{writer: w, arrays: map[*formula.Value]string{}, free: map[int][]string{}}
	steps, uses := formula.Steps(results...), formula.Uses(results...)
	scopes := map[*formula.Value]string{} // the named value that each is a part of
	for _, v := range slices.Backward(steps) {
		scopes[v] = cmp.Or(v.Name, scopes[v], "output")
		for _, arg := range v.Args {
			scopes[arg] = scopes[v]
		}
	}
	scope := ""
	for _, v := range steps {
		if scopes[v] != scope {
			scope = scopes[v]
			b.line("\n    /* %s */", scope)
		}
		b.arrays[v] = b.takeArray(v.Width)
		b.operation(v, owner{writer: w, value: v, scope: scope})
		for _, arg := range v.Args {
			uses[arg]--
			if uses[arg] == 0 {
				b.free[arg.Width] = append(b.free[arg.Width], b.arrays[arg])
			}
		}
	}
	b.line("")
	for i, v := range results {
		b.line("    memcpy(%s, %s, sizeof %[2]s);", parameters[i], b.arrays[v])
	}
	w.printf("\n"+signature+"\n{%s}\n", &b.statements)
}

func (b *body) takeArray(width int) (name string) {
	if free := b.free[width]; len(free) > 0 {
		b.free[width] = free[:len(free)-1]
		return free[len(free)-1]
	}
	b.count++
	name = fmt.Sprint("v", b.count)
	b.line("    REAL %s[%d];", name, width)
	return name
}

// line writes a template. In float, it calls the functions of math.h that are for that type.
func (b *body) line(template string, args ...any) {
	if b.Float32 {
		template = mathCall().ReplaceAllString(template, "${1}f(")
	}
	fmt.Fprintf(&b.statements, b.expand(template)+"\n", args...)
}

var mathCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(cos|erfc|exp|expm1|fabs|floor|log|log1p|sin|sqrt|tanh)\(`)
})

// loop writes statements for each i below n.
func (b *body) loop(n int, statements string, args ...any) {
	head := fmt.Sprintf("    for (int i = 0; i < %d; i++)", n)
	if !strings.Contains(statements, "\n") {
		b.line(head+" "+statements, args...)
		return
	}
	indented := strings.ReplaceAll(strings.ReplaceAll(statements, "\t", ""), "\n", "\n        ")
	b.line(head+" {\n        "+indented+"\n    }", args...)
}

// operators give an element from the element x and the operand y.
var operators = map[formula.Operator]string{
	formula.Add:     "%s + %s",
	formula.Sub:     "%s - %s",
	formula.Mul:     "%s * %s",
	formula.Div:     "%s / %s",
	formula.Min:     "%s < %s || isnan(%[1]s) ? %[1]s : %[2]s",
	formula.Max:     "%s > %s || isnan(%[1]s) ? %[1]s : %[2]s",
	formula.Less:    "%s < %s",
	formula.Greater: "%s > %s",
	formula.Equal:   "%s == %s",
}

// operation writes the statements that fill the array of v, called y here, from that of x.
func (b *body) operation(v *formula.Value, data owner) {
	y, n := b.arrays[v], v.Width
	var x string
	var inputs int
	if len(v.Args) > 0 {
		x, inputs = b.arrays[v.Args[0]], v.Args[0].Width
	}
	set := func(expression string, args ...any) { b.loop(n, y+"[i] = "+expression+";", args...) }

	switch op := v.Op.(type) {
	case formula.Input:
		set("in[i]")
	case formula.Numbers:
		for i, c := range op.Columns {
			b.line("    %s[%d] = in[%d];", y, i, b.inputs[c])
		}
	case formula.Time:
		b.line("    %s[0] = in[%d];", y, b.inputs[op.Column])
	case formula.Category:
		b.line("    %s[0] = isnan(in[%d]) ? %d : in[%[2]d];", y, b.inputs[op.Column], op.Missing)
	case formula.Level:
		b.line("    %s[0] = level;", y)
	case formula.Constant:
		set("%s[i]", data.numbers("values", op.Values))
	case formula.Precise:
		set("%s[i]", x)
	case formula.Fill:
		set("isnan(%s[i]) ? %s[i] : %[1]s[i]", x, data.numbers("fill", op.Values))
	case formula.Dense:
		start := "0"
		if op.Biases != nil {
			start = data.numbers("biases", op.Biases) + "[i]"
		}
		b.loop(n, `%s[i] = %s;
			for (int j = 0; j < %d; j++) %[1]s[i] += %[4]s[j] * %s[j * %d + i];`,
			y, start, inputs, x, data.numbers("weights", op.Weights), n)
	case formula.Arithmetic:
		operand := b.number(op.Operands[0])
		if len(op.Operands) > 1 {
			operand = data.numbers(strings.ToLower(string(op.Operator)), op.Operands) + "[i]"
		}
		set(operators[op.Operator], x+"[i]", operand)
	case formula.Binary:
		index := "[i]"
		if v.Args[1].Width == 1 {
			index = "[0]"
		}
		set(operators[op.Operator], x+"[i]", b.arrays[v.Args[1]]+index)
	case formula.BatchNorm:
		set("(%s[i] - %s[i]) / sqrt(%s[i] + %s) * %s[i] + %s[i]", x,
			data.numbers("means", op.Means), data.numbers("variances", op.Variances), b.number(op.Epsilon),
			data.numbers("scales", op.Scales), data.numbers("shifts", op.Shifts))
	case formula.Call:
		b.call(op, y, x, n)
	case formula.SumBlocks:
		b.loop(n, `%s[i] = 0;
			for (int j = i; j < %d; j += %d) %[1]s[i] += %[4]s[j];`, y, inputs, n, x)
	case formula.Minimum:
		b.loop(inputs, "if (i == 0 || %s[i] < %s[0]) %[2]s[0] = %[1]s[i];", x, y)
	case formula.Mean:
		set("0")
		for k, arg := range v.Args {
			b.loop(n, "%s[i] += %s * %s[i];", y, b.number(op.Shares[k]), b.arrays[arg])
		}
	case formula.SquaredDistances:
		b.loop(n, `const REAL *center = %s + i * %d;
			%s[i] = 0;
			for (int j = 0; j < %[2]d; j++) %[3]s[i] += (%[4]s[j] - center[j]) * (%[4]s[j] - center[j]);`,
			data.numbers("centers", op.Centers), inputs, y, x)
	case formula.Join:
		at := 0
		for _, arg := range v.Args {
			b.line("    memcpy(%s + %d, %s, sizeof %[3]s);", y, at, b.arrays[arg])
			at += arg.Width
		}
	case formula.Pick:
		if op.IsRun() {
			set("%s[%d + i]", x, op.Indices[0])
		} else {
			set("%s[%s[i]]", x, data.ints("indices", op.Indices))
		}
	case formula.Code:
		b.line("    %s[0] = isnan(%s[0]) ? %d : %d;", y, x, op.Missing, op.Unseen)
		if levels, codes := formula.Sorted(op.Codes); len(levels) > 0 {
			b.loop(len(levels), "if (%s[0] == %s[i]) %s[0] = (REAL)%s[i];",
				x, data.numbers("levels", levels), y, data.ints("codes", codes))
		}
	case formula.OneHot:
		set("0")
		b.loop(inputs, `const int *start = %s + i;
			if (%s[i] >= 0 && %[2]s[i] < (REAL)(start[1] - start[0])) %s[start[0] + (int)%[2]s[i]] = 1;`,
			data.ints("starts", formula.Starts(op.Levels)), x, y)
	case formula.Rows:
		b.loop(inputs, `const int *start = %s + i;
			int valid = %s[i] >= 0 && %[2]s[i] < (REAL)(start[1] - start[0]);
			const REAL *row = %s + (valid ? (start[0] + (int)%[2]s[i]) * %[4]d : 0);
			for (int j = 0; j < %[4]d; j++) %s[i * %[4]d + j] = valid ? row[j] : 0;`,
			data.ints("starts", formula.Starts(op.Heights)), x, data.numbers("rows", op.Values), op.Width, y)
	case formula.Interpolate:
		b.loop(inputs, `int at = %s[i], last = %[1]s[i + 1] - 1;
			const REAL *knots = %s;
			REAL x = %s[i] < knots[at] ? knots[at] : %[3]s[i] > knots[last] ? knots[last] : %[3]s[i];
			while (at < last && x >= knots[at + 1]) at++;
			REAL share = (x - knots[at]) / (at < last ? knots[at + 1] - knots[at] : 1);
			const REAL *row = %s + at * %d, *next = at < last ? row + %[5]d : row;
			for (int j = 0; j < %[5]d; j++) %s[i * %[5]d + j] = row[j] + share * (next[j] - row[j]);`,
			data.ints("starts", formula.Starts(op.Heights)), data.numbers("knots", op.Knots), x,
			data.numbers("rows", op.Values), op.Width, y)
	default:
		panic(fmt.Sprintf("csource: no case for %T", v.Op))
	}
}

func (b *body) call(c formula.Call, y, x string, n int) {
	f := c.Function
	if f.Whole {
		b.line("    {\n        const REAL *x = %s;\n        REAL *y = %s;\n        const int n = %d;", x, y, n)
		if f.Parameter != "" {
			b.line("        const REAL p = %s;", b.number(c.Parameter))
		}
		for statement := range strings.Lines(f.C) {
			b.line("        " + strings.TrimSpace(statement))
		}
		b.line("    }")
		return
	}
	parameter := ""
	if f.Parameter != "" {
		parameter = ", p = " + b.number(c.Parameter)
	}
	b.loop(n, "const REAL x = %s[i]%s;\n%s[i] = "+f.C+";", x, parameter, y)
}
