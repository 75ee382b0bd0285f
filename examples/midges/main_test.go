package main

import "testing"

func TestBothLinesSeparateTheTable(t *testing.T) {
	for _, l := range lines {
		for i, want := range species {
			if got := l.species(x.At(i, 0), x.At(i, 1)); got != want {
				t.Errorf("line %v calls specimen %d %s, want %s", l, i, got, want)
			}
		}
	}
}
