package e2e

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var snippetImports = strings.Fields(`bufio bytes context embed encoding/json errors fmt io log log/slog math
	math/rand/v2 net/http os slices strings testing time
	gonum.org/v1/gonum/floats gonum.org/v1/gonum/mat golang.org/x/text/encoding/charmap
	github.com/backprop/backprop github.com/backprop/backprop/chart
	github.com/backprop/backprop/forecast github.com/backprop/backprop/tablefile`)

// snippetVariables may be used in the manual without being declared.
const snippetVariables = `var (
	ctx context.Context
	x, y *mat.Dense
	net *backprop.Network
	table, other *backprop.Table
	reg *backprop.Regressor
	clf *backprop.Classifier
	r io.Reader
	w io.Writer
	err error
)`

func manualPages(t *testing.T) map[string]string {
	names, err := filepath.Glob("docs/*.md")
	if err != nil || len(names) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	pages := map[string]string{}
	for _, name := range append(names, "README.md") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	return pages
}

// TestSnippetsCompile type-checks every Go block of the manual. A block is a
// whole file, or declarations, or statements; the page's declarations are in scope for its statements.
func TestSnippetsCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	args := append([]string{"list", "-export", "-f", "{{.ImportPath}}={{.Export}}"}, snippetImports...)
	list := outputOf(t, exec.CommandContext(t.Context(), "go", args...))
	exports := map[string]string{}
	for line := range strings.Lines(string(list)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	files := token.NewFileSet()
	imports := importer.ForCompiler(
		files,
		"gc",
		func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) },
	)
	check := func(source string, strict bool) {
		file, err := parser.ParseFile(files, "snippet.go", source, 0)
		if err != nil {
			t.Error(err)
			return
		}
		config := types.Config{Importer: imports, Error: func(err error) {
			if strict || !strings.Contains(err.Error(), "and not used") {
				t.Error(err)
			}
		}}
		_, _ = config.Check("snippet", files, []*ast.File{file}, nil) // errors go to config.Error
	}

	for name, text := range manualPages(t) {
		page := "package snippet\nimport (\n\"" + strings.Join(snippetImports, "\"\n\"") + "\"\n)\n" + snippetVariables
		for _, at := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatchIndex(text, -1) {
			code := fmt.Sprintf("\n//line %s:%d\n%s", name, strings.Count(text[:at[2]], "\n")+1, text[at[2]:at[3]])
			if _, err := parser.ParseFile(token.NewFileSet(), "", code, parser.PackageClauseOnly); err == nil {
				check(code, true)
			} else if _, err := parser.ParseFile(token.NewFileSet(), "", "package p"+code, 0); err == nil {
				page += code
			} else {
				page += "\nfunc _() error {" + code + "return nil\n}"
			}
		}
		check(page, false)
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	for name, text := range manualPages(t) {
		prose := regexp.MustCompile("(?s)```.*?```|`.*?`").ReplaceAllString(text, "")
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(prose, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), link[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
