package e2e

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// sourceParts returns the texts and field names in a Go file, and how many calls and declarations it has.
func sourceParts(t *testing.T, source []byte) (texts, fields []string, code [2]int) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	NoError(t, err)
	code[0] = len(file.Decls)
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.CallExpr:
			code[1]++
		case *ast.BasicLit:
			text, _ := strconv.Unquote(node.Value)
			texts = append(texts, text, reflect.StructTag(text).Get("backprop"))
		case *ast.Field:
			if node.Tag != nil {
				fields = append(fields, node.Names[0].Name)
			}
		}
	}
	return texts, fields, code
}

func TestNamesAndLabelsStayDataInExports(t *testing.T) {
	pieces := []string{
		`"`, "`", "'", `\`, "\n", "\r", "\x00", "//", "/*", "*/", "}", "%s",
		"func", "type", "_", "1", "ß", "臭", "\ufeff", "\u202e", "\xff", "<a>&", "math.", "VECTOR",
	}
	r := rand.New(rand.NewPCG(1, 2))
	var plain [2]int
	for trial := range 60 {
		var words []string // two inputs and the target, two levels, two classes
		for _, end := range ".,;:!#$" {
			word := "|"
			for range min(trial, 1+r.IntN(3)) {
				word += pieces[r.IntN(len(pieces))]
			}
			words = append(words, word+string(end))
		}
		table, err := NewTable(FloatColumn(words[0], []float64{1, 2, 3, 4, 5, 6, 7, 8}),
			StringColumn(words[1], slices.Repeat(words[3:5], 4)), StringColumn(words[2], slices.Repeat(words[5:], 4)))
		NoError(t, err)
		clf, err := FitClassifier(t.Context(), table, words[2], briefFit())
		NoError(t, err)
		valid := utf8.ValidString(strings.Join(words, ""))
		words = slices.Delete(words, 2, 3) // the source does not name the target

		var source, graph bytes.Buffer
		NoError(t, clf.WriteGo(&source, "model", "Predict"))
		texts, fields, code := sourceParts(t, source.Bytes())
		if trial == 0 {
			plain = code
		}
		if code != plain || len(fields) != 2 || fields[0] == fields[1] {
			t.Fatalf("%q changed the code:\n%s", words, &source)
		}
		err = clf.WriteONNX(&graph)
		if valid != (err == nil) {
			t.Fatalf("%q as ONNX gave the error %v", words, err)
		}
		for _, word := range words {
			if !slices.Contains(texts, word) || valid && !bytes.Contains(graph.Bytes(), []byte(word)) {
				t.Fatalf("%q is lost", word)
			}
		}
	}
}

// A halfWriter takes half of what it is given, and does not say why.
type halfWriter struct{}

func (halfWriter) Write(p []byte) (int, error) { return len(p) / 2, nil }

func TestExportNoticesAShortWrite(t *testing.T) {
	WantErrors(
		t,
		map[string]error{io.ErrShortWrite.Error(): newNet(t, 2, Dense{Units: 3}).WriteGo(halfWriter{}, "p", "F")},
	)
}
