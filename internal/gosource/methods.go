package gosource

import (
	"fmt"

	"github.com/backprop/backprop/internal/formula"
)

// A method belongs to the generated vector type, which VECTOR stands for. It sets
// or changes its receiver v. One that makes a new vector starts from zeros.
type method struct{ name, parameters, body string }

func (m method) source() string {
	return fmt.Sprintf("\nfunc (v VECTOR) %s(%s) VECTOR {\n%s\nreturn v\n}\n", m.name, m.parameters, m.body)
}

func eachElement(statements string) string { return "for i, x := range v {\n" + statements + "\n}" }

func functionMethod(f *formula.Function) method {
	m := method{name: f.Name, body: f.Go}
	if f.Parameter != "" {
		m.parameters = f.Parameter + " float64"
	}
	if !f.Whole {
		m.body = eachElement(f.Go)
	}
	return m
}

// An operator sets v[i] from the element x and the operand y.
type operator struct {
	name, statements string
	operands         string // what its constants are called
}

var operators = map[formula.Operator]operator{
	formula.Add:     {name: "plus", statements: "v[i] = x + y", operands: "Offsets"},
	formula.Sub:     {name: "minus", statements: "v[i] = x - y", operands: "Centers"},
	formula.Mul:     {name: "times", statements: "v[i] = x * y", operands: "Factors"},
	formula.Div:     {name: "over", statements: "v[i] = x / y", operands: "Scales"},
	formula.Min:     {name: "atMost", statements: "v[i] = min(x, y)", operands: "Highs"},
	formula.Max:     {name: "atLeast", statements: "v[i] = max(x, y)", operands: "Lows"},
	formula.Less:    {name: "isBelow", statements: oneIf("x < y"), operands: "Limits"},
	formula.Greater: {name: "isAbove", statements: oneIf("x > y"), operands: "Limits"},
	formula.Equal:   {name: "equals", statements: oneIf("x == y"), operands: "Values"},
}

func oneIf(condition string) string { return "v[i] = 0\nif " + condition + " {\nv[i] = 1\n}" }

func (o operator) method() method {
	body := eachElement("y := operands[min(i, len(operands)-1)] // one may serve for all\n" + o.statements)
	return method{name: o.name, parameters: "operands ...float64", body: body}
}

// methodNamed returns one of those that do not follow from a function or an operator.
func methodNamed(name string) method {
	m := methods[name]
	m.name = name
	return m
}

var methods = map[string]method{
	"dense": {
		parameters: "x VECTOR, weights, biases []float64",
		body: `copy(v, biases)
			n := len(v)
			// Four inputs at a time, for speed.
			for ; len(x) >= 4; x, weights = x[4:], weights[4*n:] {
				x0, x1, x2, x3 := x[0], x[1], x[2], x[3]
				w0, w1, w2, w3 := weights[:n], weights[n:][:n], weights[2*n:][:n], weights[3*n:][:n]
				for unit := range v {
					v[unit] += x0*w0[unit] + x1*w1[unit] + x2*w2[unit] + x3*w3[unit]
				}
			}
			for i, input := range x {
				for unit, weight := range weights[i*n:][:n] {
					v[unit] += input * weight
				}
			}`,
	},
	"batchNorm": {
		parameters: "means, variances []float64, epsilon float64, scales, shifts []float64",
		body:       eachElement("v[i] = (x-means[i])/math.Sqrt(variances[i]+epsilon)*scales[i] + shifts[i]"),
	},
	"fill": {
		parameters: "values []float64",
		body:       eachElement("if math.IsNaN(x) {\nv[i] = values[i]\n}"),
	},
	"sumBlocks": {
		parameters: "blocks VECTOR",
		body: `for ; len(blocks) > 0; blocks = blocks[len(v):] {
				for i := range v {
					v[i] += blocks[i]
				}
			}`,
	},
	"minimum": {
		parameters: "x VECTOR",
		body:       "v[0] = slices.Min(x)",
	},
	"mean": {
		parameters: "shares []float64, parts ...VECTOR",
		body: `for k, part := range parts {
				for i, x := range part {
					v[i] += shares[k] * x
				}
			}`,
	},
	"squaredDistances": {
		parameters: "x VECTOR, centers []float64",
		body: `for i := range v {
				sum := 0.0
				for j, c := range centers[i*len(x):][:len(x)] {
					sum += (x[j] - c) * (x[j] - c)
				}
				v[i] = sum
			}`,
	},
	"join": {
		parameters: "parts ...VECTOR",
		body: `at := 0
			for _, part := range parts {
				at += copy(v[at:], part)
			}`,
	},
	"pick": {
		parameters: "x VECTOR, indices []int",
		body:       "for i, index := range indices {\nv[i] = x[index]\n}",
	},
	"seconds": {
		parameters: "t time.Time",
		body: `_, offset := t.Zone()
			v[0] = float64(t.Unix()+int64(offset)) + float64(t.Nanosecond())/1e9
			if t.IsZero() {
				v[0] = math.NaN()
			}`,
	},
	"textCode": {
		parameters: "text string, levels []string, codes []int, missingTexts []string, missing, unseen int",
		body: `text = strings.TrimFunc(text, func(r rune) bool {
				return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff'
			})` + "\n" + setCode("text", "slices.Contains(missingTexts, text)"),
	},
	"numberCode": {
		parameters: "levels []float64, codes []int, missing, unseen int",
		body:       setCode("v[0]", "math.IsNaN(v[0])"),
	},
	"oneHot": {
		parameters: "codes VECTOR, levels []int",
		body: `at := 0
			for j, code := range codes {
				if code >= 0 && code < float64(levels[j]) {
					v[at+int(code)] = 1
				}
				at += levels[j]
			}`,
	},
	"rows": {
		parameters: "codes VECTOR, heights []int, rows []float64",
		body: `width := len(v) / len(codes)
			for j, code := range codes {
				if code >= 0 && code < float64(heights[j]) {
					copy(v[j*width:][:width], rows[int(code)*width:])
				}
				rows = rows[heights[j]*width:]
			}`,
	},
	"interpolate": {
		parameters: "xs VECTOR, heights []int, knots, rows []float64",
		body: `width := len(v) / len(xs)
			for j, x := range xs {
				row, last := 0, heights[j]-1
				x = min(max(x, knots[0]), knots[last])
				for row < last && x >= knots[row+1] {
					row++
				}
				next, share := row, x-knots[row]
				if row < last {
					next++
					share /= knots[next] - knots[row]
				}
				for i, before := range rows[row*width:][:width] {
					v[j*width+i] = before + share*(rows[next*width+i]-before)
				}
				knots, rows = knots[heights[j]:], rows[heights[j]*width:]
			}`,
	},
}

func setCode(key, isMissing string) string {
	return fmt.Sprintf(`code := unseen
		if i, known := slices.BinarySearch(levels, %s); known {
			code = codes[i]
		} else if %s {
			code = missing
		}
		v[0] = float64(code)`, key, isMissing)
}
