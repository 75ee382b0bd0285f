package series

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"
)

var (
	levels   = NewLevelIndex([]string{"north", "1.1", "1.10", "true", "9007199254740993"})
	dayFirst = TimeLayout{Order: "d/m/y", Date: true}
)

// readInput reads input j as a number, a level or a time, by the first letter of its name.
func readInput(row Row, j int, name string) (float64, error) {
	switch name[0] {
	case 'n':
		v, _, err := row.Number(j)
		return v, err
	case 'l':
		code, err := row.Level(j, levels)
		return float64(code), err
	}
	return row.Seconds(j, dayFirst)
}

// checkRow reads the inputs of a row, which must give what is wanted without allocating.
func checkRow[T any](t *testing.T, row T, names []string, want string) {
	t.Helper()
	binding, err := Bind[T](names)
	if err != nil {
		t.Fatal(err)
	}
	bound, got := binding.NewRow(), make([]float64, len(names))
	allocations := testing.AllocsPerRun(3, func() {
		err = bound.Set(row)
		for j := 0; j < len(names) && err == nil; j++ {
			got[j], err = readInput(bound, j, names[j])
		}
		bound.Clear()
	})
	wantResult(t, fmt.Sprintf("%T", row), got, err, want)
	if err == nil && allocations > 0 {
		t.Errorf("%T: %v allocations", row, allocations)
	}
}

func TestRowOfStructsAndMaps(t *testing.T) {
	type request struct {
		N1 sql.NullInt32
		N2 json.Number
		N3 *string
		L1 string
		L2 float64
		L3 sql.NullBool
		L4 uint64
		T1 time.Time
		T2 *time.Time
		T3 sql.NullTime
		T4 string
		T5 string
		T6 int
	}
	names := []string{"n1", "n2", "n3", "l1", "l2", "l3", "l4", "t1", "t2", "t3", "t4", "t5", "t6"}
	when := time.Date(1970, 1, 1, 1, 0, 0, 0, time.FixedZone("", 19800))
	const want = "[3 2.5 7 0 1 3 4 3600 3600 3600 86400 3600 172800]"
	checkRow(t, &request{
		N1: sql.NullInt32{Int32: 3, Valid: true}, N2: "2.5", N3: new(" 7"),
		L1: "north", L2: 1.1, L3: sql.NullBool{Bool: true, Valid: true}, L4: 9007199254740993,
		T1: when, T2: &when, T3: sql.NullTime{Time: when, Valid: true},
		T4: "2/1/1970", T5: "1970-01-01T01:00:00+05:30", T6: 19700103,
	}, names, want)
	checkRow(t, request{}, names[:12], "[NaN NaN NaN -1 -2 -1 -2 NaN NaN NaN NaN NaN]")

	type object map[string]any
	row := object{
		"N1": 3, "n2": json.Number("2.5"), "n3": "7", "l1": "north", "l2": 1.1, "l3": true,
		"l4": int64(9007199254740993),
		"t1": when, "t2": when, "t3": when, "t4": "2/1/1970", "t5": "1970-01-01 01:00", "t6": 19700103.0, "other": t,
	}
	checkRow(t, row, names, want)
	checkRow(t, map[string]any(row), names, want)
	checkRow(t, object{"n": nil, "l": nil, "t": nil}, []string{"n", "l", "t"}, "[NaN -1 NaN]")
}

func TestRowRefusals(t *testing.T) {
	for want, x := range map[string]any{
		`the value for "n" is "1,234", but the model needs a number`: "1,234",
		"is +Inf; use a finite number":                               math.Inf(1),
		"is a []int, but":                                            []int{1},
	} {
		checkRow(t, map[string]any{"n": x}, []string{"n"}, want)
	}
	checkRow(t, map[string]any{"m": 1}, []string{"n"}, `no column "n"; the columns are "m"`)
	checkRow(t, map[string]any{"nX": 1}, []string{"nX", "nx"}, "differ only in case")
	checkRow(t, struct{ T string }{"soon"}, []string{"t"}, `field T is "soon", which is not a date`)
	checkRow(t, (*struct{ T string })(nil), []string{"t"}, "nil pointer")
}

type cents struct{ n int }

func (c cents) Value() (driver.Value, error) { return float64(c.n) / 100, nil }

type loop *loop

func TestStructsOfOtherTypes(t *testing.T) {
	columns, err := OfStructs([]struct{ Price *cents }{{&cents{250}}, {}})
	if err != nil {
		t.Fatal(err)
	}
	wantResult(t, "a driver.Valuer", columns[0].Numbers, nil, "[2.5 NaN]")
	_, err = OfStructs([]struct{ Next loop }{})
	wantResult(t, "a type that contains itself", nil, err, "field Next is a series.loop")
}
