package tablefile

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/backprop/backprop"
)

// A format is one kind of file.
type format struct {
	name      string
	read      func(*input) (*backprop.Table, error)
	write     func(io.Writer, *backprop.Table) error // nil if it is only read
	options   string                                 // the fields that apply, beside the common ones
	binary    bool                                   // it has its own compression
	delimited bool
	separator rune
}

const (
	commonOptions    = "Names Missing Text DateOrder NoTotals MaxBytes"
	delimitedOptions = "Separator Decimal Header SkipLines Encoding"
	workbookOptions  = "Sheet Decimal Header SkipLines"
	lineOptions      = "Decimal SkipLines Encoding"
)

var (
	anyText = format{name: "delimited text", read: readCSV, options: delimitedOptions, delimited: true}
	csvFile = format{name: "CSV", read: readCSV, write: writeCSV, options: delimitedOptions, delimited: true}
	tsvFile = format{
		name: "TSV", read: readCSV, write: writeTSV, options: delimitedOptions, delimited: true, separator: '\t',
	}
	workbook      = format{name: "a workbook", read: readXLSX, write: writeXLSX, options: workbookOptions, binary: true}
	macroWorkbook = format{name: "a workbook", read: readXLSX, options: workbookOptions, binary: true}
	parquetFile   = format{name: "Parquet", read: readParquet, write: writeParquet, binary: true}
	jsonLines     = format{name: "JSON Lines", read: readJSONLines, write: writeJSONLines, options: lineOptions}
	jsonFile      = format{name: "JSON Lines", read: readJSONLines, options: lineOptions}
	arffFile      = format{name: "ARFF", read: readARFF, options: lineOptions}
	matFile       = format{name: "a MATLAB file", read: readMAT, options: "Variables Transpose", binary: true}
)

var formats = map[string]*format{
	".csv": &csvFile, ".tsv": &tsvFile,
	".xlsx": &workbook, ".xlsm": &macroWorkbook,
	".parquet": &parquetFile, ".pq": &parquetFile,
	".jsonl": &jsonLines, ".ndjson": &jsonLines, ".json": &jsonFile,
	".arff": &arffFile, ".mat": &matFile,
}

func formatOf(name string) (f *format, gzipped bool, err error) {
	name, gzipped = strings.CutSuffix(strings.ToLower(name), ".gz")
	extension := filepath.Ext("." + filepath.Base(name))
	switch extension {
	case ".xls", ".xlsb", ".ods", ".numbers":
		return nil, false, fmt.Errorf("%s files cannot be read; in a spreadsheet, save it as .xlsx", extension)
	case ".zip", ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz":
		return nil, false, fmt.Errorf("%s files cannot be read; unpack it first", extension)
	}
	f, known := formats[extension]
	if !known {
		f = &anyText
	}
	if gzipped && f.binary {
		return nil, false, errors.New("only formats of text can be gzipped; unpack it first")
	}
	return f, gzipped, nil
}

// check refuses the options that cannot apply.
func (f *format) check(o Options) error {
	if o.MaxBytes < 0 {
		return errors.New("CSVOptions.MaxBytes is negative; use 0 for the default")
	}
	allowed := strings.Fields(commonOptions + " " + f.options)
	for _, group := range []reflect.Value{reflect.ValueOf(o.CSVOptions), reflect.ValueOf(o)} {
		for field, value := range group.Fields() {
			if !field.Anonymous && !value.IsZero() && !slices.Contains(allowed, field.Name) {
				return fmt.Errorf("%s.%s does not apply to %s; leave it out", group.Type().Name(), field.Name, f.name)
			}
		}
	}
	return nil
}
