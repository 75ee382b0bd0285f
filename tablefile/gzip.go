package tablefile

import (
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/backprop/backprop/tablefile/internal/limit"
)

func (in *input) gunzip() error {
	expanded, err := gzip.NewReader(in.Reader)
	if err != nil {
		return fmt.Errorf("the file is not gzipped (%w); take .gz off its name", err)
	}
	in.Reader = expanded
	return nil
}

// probeGzip refuses a small file that expands past the limit, far sooner than
// parsing it would. It gives up once the file expands as ordinary tables do.
func (in *input) probeGzip() error {
	const step, ordinaryRatio = 1 << 20, 50
	file, ok := in.Reader.(io.ReadSeeker)
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil // a pipe
	}
	budget := limit.Budget{MaxBytes: in.budget.MaxBytes}
	expanded, err := gzip.NewReader(file)
	for total := int64(step); err == nil; total += step {
		var n int64
		n, err = io.CopyN(io.Discard, expanded, step) // the reading proper reports any error
		if err := budget.Expand(n); err != nil {
			return err
		}
		if at, _ := file.Seek(0, io.SeekCurrent); total < ordinaryRatio*(at-start) {
			break
		}
	}
	_, err = file.Seek(start, io.SeekStart)
	return err
}
