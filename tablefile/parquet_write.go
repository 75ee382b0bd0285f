package tablefile

import (
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/backprop/backprop"
)

func writeParquet(w io.Writer, t *backprop.Table) error {
	const groupRows = 1 << 17
	columns, err := columnsOf(t)
	if err != nil {
		return err
	}
	var schema orderedGroup
	values := make([]func(row int) parquet.Value, len(columns))
	for j, c := range columns {
		var node parquet.Node
		node, values[j] = c.parquetType()
		schema.fields = append(schema.fields, parquet.Group{c.name: parquet.Optional(node)}.Fields()...)
	}
	file := parquet.NewWriter(w, parquet.NewSchema("table", schema), parquet.Compression(&parquet.Snappy))
	var chunk []parquet.Value
	for start := 0; start < t.Len(); start += groupRows {
		for j, out := range file.ColumnWriters() {
			chunk = chunk[:0]
			for i := start; i < min(start+groupRows, t.Len()); i++ {
				value := parquet.NullValue().Level(0, 0, j)
				if columns[j].texts[i] != "" {
					value = values[j](i).Level(0, 1, j)
				}
				chunk = append(chunk, value)
			}
			if _, err := out.WriteRowValues(chunk); err != nil {
				return err
			}
		}
		if err := file.Flush(); err != nil {
			return err
		}
	}
	return file.Close()
}

// An orderedGroup keeps the order of its fields, which a parquet.Group sorts.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

// parquetType returns the type of the column, and its values in that type.
func (c *column) parquetType() (parquet.Node, func(row int) parquet.Value) {
	needsDouble := func(v float64) bool { return !math.IsNaN(v) && (v != math.Trunc(v) || math.Abs(v) >= longInteger) }
	switch {
	case c.numbers != nil && slices.ContainsFunc(c.numbers, needsDouble):
		return parquet.Leaf(parquet.DoubleType), func(i int) parquet.Value { return parquet.DoubleValue(c.numbers[i]) }
	case c.numbers != nil:
		return parquet.Int(64), func(i int) parquet.Value { return parquet.Int64Value(int64(c.numbers[i])) }
	case c.truths:
		return parquet.Leaf(parquet.BooleanType), func(i int) parquet.Value {
			return parquet.BooleanValue(c.texts[i] == "true")
		}
	case c.times != nil:
		local := parquet.TimestampAdjusted(parquet.Microsecond, false)
		return local, func(i int) parquet.Value { return parquet.Int64Value(c.times[i].UnixMicro()) }
	}
	text := parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	return text, func(i int) parquet.Value { return parquet.ByteArrayValue([]byte(c.texts[i])) }
}
