package onnx

import (
	"strconv"
	"strings"
)

// A term is a function's form in ONNX: an operator with its arguments, the
// input "x", the parameter "p", or else a number.
type term struct {
	name   string
	args   []term
	number float64
}

// usualAlphas has the operators whose parameter is the attribute alpha, with its default.
var usualAlphas = map[string]float64{"LeakyRelu": 0.01, "Elu": 1}

// parseTerm reads one of this module's own forms, such as "Sigmoid(Mul(x, p))".
func parseTerm(form string) term {
	t, _ := cutTerm(strings.ReplaceAll(form, " ", "") + ")")
	return t
}

// cutTerm reads the first term in form. The rest begins with the comma or bracket that follows it.
func cutTerm(form string) (t term, rest string) {
	end := strings.IndexAny(form, "(,)")
	word, rest := form[:end], form[end:]
	if number, err := strconv.ParseFloat(word, 64); err == nil {
		return term{number: number}, rest
	}
	t.name = word
	if rest[0] != '(' {
		return t, rest
	}
	for rest[0] != ')' {
		var arg term
		arg, rest = cutTerm(rest[1:])
		t.args = append(t.args, arg)
	}
	return t, rest[1:]
}
