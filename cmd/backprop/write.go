package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/backprop/backprop"
)

// checkOutputs refuses, before any work is done, to write over an input, twice
// to one file or into a folder that is not there. Empty paths are passed over.
func (s *session) checkOutputs(inputs []string, outputs ...string) error {
	for _, input := range inputs {
		file, err := os.Stat(input)
		if input == "-" {
			file, err = stat(s.stdin)
		}
		if err != nil || !file.Mode().IsRegular() {
			continue // reading it will say what is wrong
		}
		if target, err := stat(s.stdout); err == nil && os.SameFile(file, target) {
			return usagef("standard output leads to the input %s; send it to another file", input)
		}
		for _, output := range outputs {
			if target, err := os.Stat(output); err == nil && os.SameFile(file, target) {
				return usagef("writing %s would overwrite an input; name another file", output)
			}
		}
	}
	seen := map[string]bool{}
	for _, output := range outputs {
		if output == "" {
			continue
		}
		if folder, err := os.Stat(filepath.Dir(output)); err != nil || !folder.IsDir() {
			return fmt.Errorf("cannot write %s, as there is no folder %s", output, filepath.Dir(output))
		}
		if target, err := os.Stat(output); err == nil && !target.Mode().IsRegular() {
			return usagef("%s is a folder, a device or a pipe; name a file", output)
		}
		whole, err := filepath.Abs(output)
		if err != nil {
			return err
		}
		if seen[whole] {
			return usagef("%s is named for two outputs; give each a file of its own", output)
		}
		seen[whole] = true
	}
	return nil
}

func stat(stream any) (os.FileInfo, error) {
	if file, ok := stream.(*os.File); ok {
		return file.Stat()
	}
	return nil, os.ErrInvalid
}

// write sends contents to a file or, without a path, to standard output. The file
// appears only when it is whole.
func (s *session) write(path string, contents func(io.Writer) error) error {
	if path == "" {
		return contents(s.stdout)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	// Through a pipe, an interrupt need not wait for contents to write again.
	source, sink := io.Pipe()
	defer source.Close()
	stop := context.AfterFunc(s.ctx, func() { sink.CloseWithError(s.ctx.Err()) })
	defer stop()
	go func() { sink.CloseWithError(contents(sink)) }()
	return backprop.SaveFile(path, stream{source})
}

// A stream saves what it reads.
type stream struct{ io.Reader }

func (s stream) Save(w io.Writer) error {
	_, err := io.Copy(w, s.Reader)
	return err
}
