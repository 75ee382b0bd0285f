package tablefile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquetformat "github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/backprop/backprop"
	"github.com/backprop/backprop/tablefile/internal/limit"
)

var errDamagedParquet = errors.New("the file is not Parquet, or is damaged")

// catchDamage turns parquet-go's panics on a damaged file into an error.
func catchDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w (%v)", errDamagedParquet, cause)
	}
}

func readParquet(in *input) (t *backprop.Table, err error) {
	defer catchDamage(&err)
	contents, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(contents, contents.Size(),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", errDamagedParquet, err)
	}
	sources := parquetColumns(file, in.budget)
	if len(sources) > maxColumns {
		return nil, errTooWide
	}
	if err := checkPages(file, in.budget); err != nil {
		return nil, err
	}
	columns := make([]backprop.Column, len(sources))
	errs := make([]error, len(sources))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for j, source := range sources {
		workers.Go(func() error {
			defer catchDamage(&errs[j])
			if columns[j], errs[j] = source.read(); errs[j] != nil {
				errs[j] = fmt.Errorf("column %.60q: %w", source.name, errs[j])
			}
			return nil
		})
	}
	if err := cmp.Or(workers.Wait(), cmp.Or(errs...)); err != nil {
		return nil, err
	}
	return in.typedTable(columns)
}

// checkPages charges the sizes that the pages state, before anything is allocated for them.
func checkPages(file *parquet.File, budget *limit.Budget) error {
	const valueBytes = 16 // as it is read, and in the table
	r := bufio.NewReaderSize(nil, 512)
	for _, group := range file.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			start := cmp.Or(chunk.MetaData.DictionaryPageOffset, chunk.MetaData.DataPageOffset)
			end := min(start+chunk.MetaData.TotalCompressedSize, file.Size())
			for start < end {
				rest := io.NewSectionReader(file, start, end-start)
				r.Reset(rest)
				var page parquetformat.PageHeader
				err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(&page)
				read, _ := rest.Seek(0, io.SeekCurrent) // a section can always tell
				start += read - int64(r.Buffered()) + int64(page.CompressedPageSize)
				if err != nil || page.CompressedPageSize < 0 || start > end {
					return errDamagedParquet
				}
				values := int64(page.DataPageHeader.V.NumValues) + int64(page.DataPageHeaderV2.V.NumValues)
				err = cmp.Or(
					budget.Expand(2*int64(page.UncompressedPageSize)), // a page is held as bytes, and as values
					budget.Reserve(values, valueBytes),
					budget.Reserve(int64(page.DictionaryPageHeader.V.NumValues), valueBytes),
				)
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// A parquetColumn is a leaf of a file's schema.
type parquetColumn struct {
	name   string
	leaf   *parquet.Column
	file   *parquet.File
	zone   string // of its timestamps, if pandas noted one
	budget *limit.Budget
}

// parquetColumns lists the leaves. A struct's field is named as in "address.city".
func parquetColumns(file *parquet.File, budget *limit.Budget) []*parquetColumn {
	const pandasIndex = "__index_level_0__"
	zones := pandasZones(file)
	var columns []*parquetColumn
	var visit func(parent *parquet.Column)
	visit = func(parent *parquet.Column) {
		for _, c := range parent.Columns() {
			if !c.Leaf() {
				visit(c)
				continue
			}
			name := strings.ReplaceAll(strings.Join(c.Path(), "."), ".list.element", "")
			column := &parquetColumn{name: name, leaf: c, file: file, zone: zones[name], budget: budget}
			if name == pandasIndex && file.Root().Column("column1") == nil {
				column.name = "column1" // as in a CSV file, so that a fit knows it for what it is
				columns = slices.Insert(columns, 0, column)
			} else {
				columns = append(columns, column)
			}
		}
	}
	visit(file.Root())
	return columns
}

// pandasZones returns the time zones of the columns, since a model takes the hour on the local clock.
func pandasZones(file *parquet.File) map[string]string {
	var notes struct {
		Columns []struct {
			Name     string `json:"field_name"`
			Metadata struct{ Timezone string }
		}
	}
	text, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &notes) // other programs' files have none
	zones := map[string]string{}
	for _, c := range notes.Columns {
		zones[c.Name] = c.Metadata.Timezone
	}
	return zones
}

func (c *parquetColumn) read() (backprop.Column, error) {
	d, err := decoderFor(c.leaf.Type(), c.zone)
	if err != nil {
		return backprop.Column{}, err
	}
	if d.times != nil && c.leaf.MaxRepetitionLevel() == 0 {
		times, _, err := readValues(c, d.times, time.Time{})
		return backprop.TimeColumn(c.name, times), err
	}
	if d.numbers != nil && c.leaf.MaxRepetitionLevel() == 0 {
		numbers, _, err := readValues(c, d.numbers, math.NaN())
		isLong := func(v float64) bool { return math.Abs(v) >= longInteger }
		if err != nil || !d.integers || !slices.ContainsFunc(numbers, isLong) {
			return backprop.FloatColumn(c.name, numbers), err
		}
	}
	texts, repetition, err := readValues(c, d.texts, "")
	if err != nil {
		return backprop.Column{}, err
	}
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if err := c.budget.Expand(int64(size)); err != nil {
		return backprop.Column{}, err
	}
	if c.leaf.MaxRepetitionLevel() > 0 {
		if err := c.budget.Reserve(int64(size), 1); err != nil {
			return backprop.Column{}, err
		}
		texts = joinLists(texts, repetition)
	}
	return backprop.StringColumn(c.name, texts), nil
}

// joinLists gives each row's list as one text. A repetition level of 0 starts a row.
func joinLists(items []string, repetition []byte) []string {
	var lists []string
	for start, end := 0, 1; start < len(items); end++ {
		if end == len(items) || repetition[end] == 0 {
			list := strings.Join(items[start:end], ",")
			if list != "" {
				list = "[" + list + "]"
			}
			lists = append(lists, list)
			start = end
		}
	}
	return lists
}

// readValues returns all of a column's values, and their repetition levels if it has any.
func readValues[T any](c *parquetColumn, decode pageDecoder[T], missing T) (values []T, repetition []byte, err error) {
	rows := c.file.NumRows()
	if rows < 0 || rows > c.budget.MaxBytes/32 { // checkPages would have refused so many
		return nil, nil, errDamagedParquet
	}
	values = make([]T, 0, rows)
	var dictionary parquet.Dictionary
	var entries []T
	pages := c.leaf.Pages()
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) && rows == 0 {
			return values, repetition, nil
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%w (%w)", errDamagedParquet, err)
		}
		start := len(values)
		switch {
		case page.NumNulls() == page.NumValues():
		case page.Dictionary() == nil:
			values = decode(values, page)
		default:
			if page.Dictionary() != dictionary {
				dictionary = page.Dictionary()
				entries = decode(entries[:0], dictionary.Page())
			}
			indexes := page.Data()
			for _, i := range indexes.Int32() {
				values = append(values, entries[i])
			}
		}
		if page.NumNulls() > 0 {
			values = spread(values, start, page.DefinitionLevels(), byte(c.leaf.MaxDefinitionLevel()), missing)
		}
		if int64(len(values)-start) != page.NumValues() {
			return nil, nil, errDamagedParquet
		}
		repetition = append(repetition, page.RepetitionLevels()...)
		rows -= page.NumRows()
		parquet.Release(page)
	}
}

// spread moves the values from start on to the places whose level is present, and fills the gaps.
func spread[T any](values []T, start int, levels []byte, present byte, missing T) []T {
	from := len(values)
	values = slices.Grow(values[:start], len(levels))[:start+len(levels)]
	for i, level := range slices.Backward(levels) {
		if level == present {
			from--
			values[start+i] = values[from]
		} else {
			values[start+i] = missing
		}
	}
	return values
}
