// Package sqlitetest tests TableFromSQL against SQLite. It is a module of its
// own, so that users of backprop do not depend on the driver.
package sqlitetest

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/backprop/backprop"
)

const schema = `
	CREATE TABLE orders (id INTEGER, price REAL, shop TEXT, placed DATETIME, due TEXT, weight, raw BLOB, empty REAL);
	INSERT INTO orders VALUES
		(9007199254740993, 2.5, '007', '2024-03-01 23:30:00+05:30', '13/03/2024', 1, CAST('1.50' AS BLOB), NULL),
		(2, NULL, NULL, NULL, NULL, 'NA', NULL, NULL),
		(3, 4, 'north', '2024-03-02 08:00:00', '01/04/2024', 0.5, CAST('2' AS BLOB), NULL)`

func query(t *testing.T, statement string) (*backprop.Table, error) {
	t.Helper()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection has a database of its own
	if _, err := db.ExecContext(t.Context(), schema); err != nil {
		t.Fatal(err)
	}
	rows, err := db.QueryContext(t.Context(), statement)
	if err != nil {
		t.Fatal(err)
	}
	table, err := backprop.TableFromSQL(rows)
	if db.Stats().InUse != 0 {
		t.Error("the rows were left open")
	}
	return table, err
}

func TestKindsAndValues(t *testing.T) {
	table, err := query(t, "SELECT * FROM orders ORDER BY rowid")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"id":     "numbers 9007199254740993|2|3",
		"price":  "numbers 2.5||4",
		"shop":   "text 007||north",
		"placed": "times 2024-03-01T23:30:00+05:30||2024-03-02T08:00:00Z",
		"due":    "times 13/03/2024||01/04/2024",
		"weight": "numbers 1||0.5",
		"raw":    "numbers 1.50||2",
		"empty":  "numbers ||",
	} {
		kind, _ := table.Kind(name)
		texts, err := table.Strings(name)
		if got := fmt.Sprint(kind, " ", strings.Join(texts, "|")); got != want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
	due, err := table.Times("due")
	if err != nil || due[2].Month() != time.April {
		t.Errorf("got %v, %v", due, err)
	}
}

func TestNoRows(t *testing.T) {
	table, err := query(t, "SELECT id, shop FROM orders WHERE id < 0")
	if err != nil || table.Len() != 0 || fmt.Sprint(table.Names()) != "[id shop]" {
		t.Errorf("got %v, %v", table, err)
	}
}

func TestErrors(t *testing.T) {
	for statement, want := range map[string]string{
		"SELECT id, id FROM orders": `both named "id"`,
		// This fails at the third row, which must not pass for the end.
		"SELECT json(iif(id = 3, '{', '1')) AS j FROM orders": "malformed JSON",
	} {
		if _, err := query(t, statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}
