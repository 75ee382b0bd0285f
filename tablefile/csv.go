package tablefile

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"

	"github.com/backprop/backprop"
)

func readCSV(in *input) (*backprop.Table, error) { return backprop.ReadCSV(in.Reader, in.CSVOptions) }

func writeCSV(w io.Writer, t *backprop.Table) error { return t.WriteCSV(w) }

// writeTSV rewrites the table's CSV, so that both guard text from a spreadsheet alike.
func writeTSV(w io.Writer, t *backprop.Table) error {
	commas, sink := io.Pipe()
	defer commas.Close()
	go func() { sink.CloseWithError(t.WriteCSV(sink)) }()
	in, out := csv.NewReader(commas), csv.NewWriter(w)
	in.ReuseRecord, out.Comma = true, '\t'
	for {
		record, err := in.Read()
		if errors.Is(err, io.EOF) {
			out.Flush()
			return out.Error()
		}
		if err := cmp.Or(err, out.Write(record)); err != nil {
			return err
		}
	}
}
