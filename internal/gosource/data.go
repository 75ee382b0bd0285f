package gosource

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/backprop/backprop/internal/formula"
)

const literalsPerLine = 8

// A datum is one of a value's constants, which all the functions of a file share.
type datum struct {
	value *formula.Value
	role  string
}

// An owner declares the variables that hold one value's constants. Its methods return their names.
type owner struct {
	*writer
	value *formula.Value
	scope string
}

// variable returns the name for a role, and whether it is yet to be declared.
func (o owner) variable(role string) (name string, isNew bool) {
	key := datum{value: o.value, role: role}
	name, declared := o.declared[key]
	if !declared {
		name = o.names.Take(o.prefix + withFirst(unicode.ToUpper, o.scope) + role)
		o.declared[key] = name
	}
	return name, !declared
}

func (o owner) table(role, literal string) string {
	name, isNew := o.variable(role)
	if isNew {
		o.data = append(o.data, indent("\nvar "+name+" = "+literal+"\n")...)
	}
	return name
}

func (o owner) ints(role string, values []int) string {
	return o.table(role, "[]int{"+literals(values)+"}")
}

func (o owner) texts(role string, values []string) string {
	return o.table(role, "[]string{"+literals(values)+"}")
}

func (o owner) vector(role string, values []float64) string {
	return o.matrix(role, values, len(values))
}

// matrix writes each number in full, in rows of the given width.
func (o owner) matrix(role string, values []float64, width int) string {
	if len(values) == 0 {
		return "nil"
	}
	name, isNew := o.variable(role)
	if !isNew {
		return name
	}
	if width == 1 {
		width = len(values)
	}
	text := fmt.Appendf(o.data, "\nvar %s = []float64{\n", name)
	for row := range slices.Chunk(values, width) {
		for line := range slices.Chunk(row, literalsPerLine) {
			separator := byte('\t')
			for _, v := range line {
				text = append(o.appendNumber(append(text, separator), v), ',')
				separator = ' '
			}
			text = append(text, '\n')
		}
	}
	o.data = append(text, "}\n"...)
	return name
}

func (w *writer) appendNumber(text []byte, v float64) []byte {
	if math.IsInf(v, 0) {
		w.imports["math"] = true
		return fmt.Appendf(text, "math.Inf(%v)", math.Copysign(1, v))
	}
	return strconv.AppendFloat(text, v, 'g', -1, 64)
}

// literals lists values, on lines of their own if they are many.
func literals[T string | int](values []T) string {
	if len(values) == 0 {
		return ""
	}
	var lines []string
	for some := range slices.Chunk(values, literalsPerLine) {
		line := make([]string, len(some))
		for i, v := range some {
			line[i] = fmt.Sprintf("%#v", v)
		}
		lines = append(lines, strings.Join(line, ", "))
	}
	return list(lines)
}
