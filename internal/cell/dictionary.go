package cell

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
)

// A Dictionary numbers distinct words in order of appearance. Its zero value
// is empty.
//
// It is a hash table of its own because a map takes three times the memory,
// and its cache misses were most of the time spent on a column of identifiers.
type Dictionary struct {
	Words []string
	slots []slot // a power of two of them, at most three quarters in use
}

type slot struct {
	hash  uint32
	place int32 // in Words, from 1; 0 if the slot is free
}

var hashSeed = maphash.MakeSeed() // no code depends on it

// Grow makes room for n words in all.
func (d *Dictionary) Grow(n int) {
	d.Words = slices.Grow(d.Words, max(0, n-len(d.Words)))
	if 4*n <= 3*len(d.slots) {
		return
	}
	old := d.slots
	d.slots = make([]slot, 1<<bits.Len(uint(n+n/3)))
	mask := uint32(len(d.slots) - 1)
	for _, s := range old {
		if s.place > 0 {
			i := s.hash & mask
			for d.slots[i].place > 0 {
				i = (i + 1) & mask
			}
			d.slots[i] = s
		}
	}
}

// Code returns the index of word in Words, adding a copy of it if it is new.
func (d *Dictionary) Code(word string) int32 {
	code, added := d.Add(word)
	if added {
		d.Words[code] = strings.Clone(word)
	}
	return code
}

// Add is Code without the copy, and also reports whether the word is new.
func (d *Dictionary) Add(word string) (code int32, added bool) {
	d.Grow(len(d.Words) + 1)
	hash := uint32(maphash.String(hashSeed, word))
	mask := uint32(len(d.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		switch s := &d.slots[i]; {
		case s.place == 0:
			d.Words = append(d.Words, word)
			*s = slot{hash: hash, place: int32(len(d.Words))}
			return s.place - 1, true
		case s.hash == hash && d.Words[s.place-1] == word:
			return s.place - 1, false
		}
	}
}
