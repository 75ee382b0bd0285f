package csource

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/backprop/backprop/internal/formula"
)

// A datum is one of a value's constants, which all the functions of a file share.
type datum struct {
	value *formula.Value
	role  string
}

// An owner declares the arrays that hold one value's constants. Its methods return their names.
type owner struct {
	*writer
	value *formula.Value
	scope string
}

func (o owner) array(element, role string, literals []string) string {
	key := datum{value: o.value, role: role}
	if o.declared[key] == "" {
		o.declared[key] = o.names.Take(o.Name + "_" + o.scope + "_" + role)
		o.writeArray("static const "+element, o.declared[key], literals)
	}
	return o.declared[key]
}

func (o owner) numbers(role string, values []float64) string {
	return o.array("REAL", role, each(values, o.number))
}

func (o owner) ints(role string, values []int) string {
	return o.array("int", role, each(values, strconv.Itoa))
}

func (o owner) texts(role string, values []string) string {
	return o.array("char *const", role, quoteAll(values))
}

func (w *writer) writeArray(element, name string, literals []string) {
	if len(literals) == 0 {
		literals = []string{"0"} // C has no empty arrays
	}
	w.printf("\n"+element+" %s[%d] = {\n", name, len(literals))
	for line := range slices.Chunk(literals, 4) {
		fmt.Fprintf(&w.file, "    %s,\n", strings.Join(line, ", "))
	}
	w.printf("};\n")
}

func each[T any](values []T, literal func(T) string) []string {
	literals := make([]string, len(values))
	for i, v := range values {
		literals[i] = literal(v)
	}
	return literals
}

// number writes v in full.
func (w *writer) number(v float64) string {
	switch {
	case math.IsInf(v, 1):
		return "INFINITY"
	case math.IsInf(v, -1):
		return "-INFINITY"
	case v == math.Trunc(v) && math.Abs(v) < 1<<15:
		return strconv.Itoa(int(v))
	case w.Float32:
		return strconv.FormatFloat(float64(float32(v)), 'e', -1, 32) + "f"
	}
	return strconv.FormatFloat(v, 'e', -1, 64)
}

func quoteAll(texts []string) []string { return each(texts, quote) }

// quote writes in octal all but the plainest bytes, so that no compiler or encoding takes them for more.
func quote(text string) string {
	const longestLiteral = 4095 // that C99 promises
	var literal strings.Builder
	if len(text) > longestLiteral {
		for _, b := range []byte(text) {
			fmt.Fprintf(&literal, `'\%03o',`, b)
		}
		return "(const char[]){" + literal.String() + "0}"
	}
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`"\?`, b) >= 0 { // a question mark may begin a trigraph
			fmt.Fprintf(&literal, `\%03o`, b)
		} else {
			literal.WriteByte(b)
		}
	}
	return `"` + literal.String() + `"`
}
