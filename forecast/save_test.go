package forecast_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/forecast"
	. "github.com/backprop/backprop/internal/testutil"
)

// shop has weekdays with a season, both kinds of input, and three rows to forecast.
func shop() *backprop.Table {
	const rows = 63
	price := sequence(rows, func(i int) float64 { return float64(i * i % 7) })
	rain := sequence(rows, func(i int) float64 { return float64(i * i % 11) })
	y := sequence(rows, func(i int) float64 {
		return float64(100+i+9*(i%5)+i*i*i%13) - price[i] - rain[max(0, i-1)]
	})
	weekday := func(i int) time.Time { return month(0).AddDate(0, 0, i/5*7+i%5) }
	return Must(dated(hidden(y, rows-3), weekday).With(
		backprop.FloatColumn("price", price), backprop.FloatColumn("rain", rain)))
}

var shopOptions = forecast.Options{Time: "t", Ahead: []string{"price"}, Lagged: []string{"rain"}}

// The file was saved from shop(), and the numbers are what the forecaster gave before that.
func TestASavedFileStillOpens(t *testing.T) {
	f := Must(forecast.Load(bytes.NewReader(Must(os.ReadFile("testdata/shop.bp")))))
	next := Must(f.Intervals(shop(), 3, 0.9))
	WantNear(t, "y", Must(next.Floats("y")), []float64{159.4329765, 172.6875242, 180.1696673}, 1e-6)
	WantNear(t, "y_high", Must(next.Floats("y_high")), []float64{169.8807258, 183.6645286, 191.8909343}, 1e-6)
	wantSummary(t, f, "5 of the 7", "Seasons: 5 steps")
}

func TestAFileHoldsNoRows(t *testing.T) {
	size := func(rows int) int64 {
		path := filepath.Join(t.TempDir(), "f.bp")
		NoError(t, backprop.SaveFile(path, fit(t, counted(noise(rows, 1)), byTime)))
		return Must(os.Stat(path)).Size()
	}
	if small, large := size(1000), size(3000); large > small+1000 {
		t.Errorf("2,000 more rows made the file grow from %d to %d bytes", small, large)
	}
}

func TestDamagedFilesAreRefused(t *testing.T) {
	saved := string(SavedBytes(t, fit(t, shop(), shopOptions)))
	load := func(text string) error { return ErrorOf(forecast.Load(strings.NewReader(text))) }
	WantErrors(t, map[string]error{
		"EOF":                 load(""),
		"cut short":           load(saved[:len(saved)/2]),
		"not written by Save": load("time,sales\n2024-01-01,12\n"),
		"damaged":             load(strings.Replace(saved, `"Step":86400`, `"Step":43200`, 1)),
		`holds a "Network"`:   load(string(SavedBytes(t, Must(backprop.New(1, backprop.Dense{Units: 1}))))),
		"use forecast.Load":   ErrorOf(backprop.Load(strings.NewReader(saved))),
	})
}

// sealed returns a model file with checksums that agree, as docs/format.md lays it out.
func sealed(description, blocks []byte) (file []byte) {
	header := binary.LittleEndian.AppendUint32([]byte("backprop\x02\x00\x00\x00"), uint32(len(description)))
	sum := uint32(0)
	for _, part := range [][]byte{header, description, blocks} {
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), part)
		file = binary.LittleEndian.AppendUint32(append(file, part...), sum)
	}
	return file
}

// Each number, list and object is changed in turn, under a checksum that agrees.
func TestEditedFilesCauseNoPanic(t *testing.T) {
	file, table := Must(os.ReadFile("testdata/shop.bp")), shop()
	length := binary.LittleEndian.Uint32(file[12:])
	body, blocks := file[20:20+length], file[24+length:len(file)-4]
	NoError(t, ErrorOf(forecast.Load(bytes.NewReader(sealed(body, blocks)))))
	refused := 0
	for pattern, edits := range map[string][]string{
		`:-?[0-9][0-9.e+-]*`: {":0", ":-1", ":99", ":1e300"},
		`\[[^][]*\]`:         {"[]", "null", "[-1]"},
		`\{[^{}]*\}`:         {"{}", "null"},
	} {
		for _, at := range regexp.MustCompile(pattern).FindAllIndex(body, -1) {
			for _, edit := range edits {
				edited := slices.Concat(body[:at[0]], []byte(edit), body[at[1]:])
				f, err := forecast.Load(bytes.NewReader(sealed(edited, blocks)))
				if err != nil {
					refused++
					continue
				}
				wantSummary(t, f, "Forecaster")
				if next, err := f.Intervals(table, 3, 0.9); err == nil && next.Len() != 3 {
					t.Errorf("%s gave %d rows", edited, next.Len())
				}
			}
		}
	}
	if refused == 0 {
		t.Error("no edit was refused")
	}
}
