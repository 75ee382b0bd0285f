package features

import (
	"math"
	"slices"
)

// Version1 is an encoding as files of format version 1 have it. There the
// networks took a row of slots: the numbers, and then a 0 or 1 for each level of
// each code. That is what rowset.Layout.Expand makes of today's row.
type Version1 struct {
	Columns        []Version1Column
	Slots, Numbers int
	Projection     *Projection
}

// A Version1Column is a category if it has Levels, and otherwise a number. Slot -1 is none.
type Version1Column struct {
	Name        string
	MissingSlot int
	HadMissing  bool

	Slot                int
	Fill, Center, Scale float64
	Soft                bool
	Min, Max            float64

	Levels     []string
	LevelSlots []int
	UnseenSlot int
	Numeric    bool
}

// Upgrade returns the same encoding in today's form.
func (v Version1) Upgrade() (Saved, error) {
	saved := Saved{Projection: v.Projection}
	numbers, next := 0, v.Numbers // the slots that the next number and the next code must take
	for _, c := range v.Columns {
		input := c.upgrade(next)
		saved.Inputs = append(saved.Inputs, input)
		if input.Category != nil {
			next += input.Category.Count
			continue
		}
		if c.Slot != numbers || c.HadMissing != (c.MissingSlot == next) {
			return saved, impossibleColumn(c.Name)
		}
		numbers++
		if c.HadMissing {
			next++
		}
	}
	if numbers != v.Numbers || next != v.Slots {
		return saved, errImpossibleSize
	}
	return saved, nil
}

// UpgradeConstant returns a column that was left out as constant, in today's form.
func (c Version1Column) UpgradeConstant() SavedInput {
	c.Scale = 1
	c.LevelSlots = slices.Repeat([]int{noCode}, len(c.Levels))
	return c.upgrade(0)
}

// upgrade converts a column whose 0-or-1 slots begin at first.
func (c Version1Column) upgrade(first int) SavedInput {
	facts := Facts{Name: c.Name, HadMissing: c.HadMissing, Levels: c.Levels}
	if len(c.Levels) == 0 {
		facts.Min, facts.Max = c.Min, c.Max
		scaling := Scaling{
			Fill: c.Fill, Center: c.Center, Scale: c.Scale,
			Low: math.Inf(-1), High: math.Inf(1), Soft: c.Soft,
		}
		return SavedInput{Number: &savedNumber{Facts: facts, Scaling: scaling, Percent: true}}
	}
	category := &savedCategory{Facts: facts, Numeric: c.Numeric}
	code := func(slot int) int {
		if slot == noCode {
			return noCode
		}
		category.Count = max(category.Count, slot-first+1)
		return slot - first
	}
	for _, slot := range c.LevelSlots {
		category.Codes = append(category.Codes, code(slot))
	}
	category.Missing = code(c.MissingSlot)
	category.Unseen = code(c.UnseenSlot)
	return SavedInput{Category: category}
}
