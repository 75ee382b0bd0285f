package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// A store keeps the peers' results between runs, so that tuning need not wait for them.
type store struct {
	path    string              // "": keep nothing
	results map[string][]result // by workload, precision and instruction set
}

func openStore(path string) (*store, error) {
	s := &store{path, map[string][]result{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	return s, json.Unmarshal(data, &s.results)
}

// field returns the results under key, as contenders that are not timed again.
func (s *store) field(key string) field {
	var f field
	for _, r := range s.results[key] {
		f = append(f, &contender{result: r})
	}
	return f
}

// keep saves a field that has just been timed, unless one of its peers failed.
func (s *store) keep(key string, f field) error {
	if s.path == "" || len(f) == 0 || s.results[key] != nil || f.failures() != nil {
		return nil
	}
	for _, c := range f {
		s.results[key] = append(s.results[key], c.result)
	}
	data, err := json.MarshalIndent(s.results, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(s.path, data, 0o600)
}
