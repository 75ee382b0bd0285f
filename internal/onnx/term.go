package onnx

import (
	"go/ast"
	"go/parser"
	"strconv"
)

// A term is a function's form in ONNX: an operator with its arguments, the
// input "x", the parameter "p", or else a number.
type term struct {
	name   string
	args   []term
	number float64
}

// parseTerm reads one of this module's own forms, which use Go's syntax.
func parseTerm(form string) term {
	expr, err := parser.ParseExpr(form)
	if err != nil {
		panic(err)
	}
	return termOf(expr)
}

func termOf(expr ast.Expr) (t term) {
	switch e := expr.(type) {
	case *ast.Ident:
		t.name = e.Name
	case *ast.CallExpr:
		t = termOf(e.Fun)
		for _, arg := range e.Args {
			t.args = append(t.args, termOf(arg))
		}
	default:
		t.number, _ = strconv.ParseFloat(expr.(*ast.BasicLit).Value, 64) // the parser has checked it
	}
	return t
}
