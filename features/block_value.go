package features

import "math"

// Value returns the number, level index or first date part of an input column in one row of b.
// It returns NaN for a missing cell, and for a kind that has no such value.
func (s *Schema) Value(b *Block, row int, column *Column) float64 {
	numberCount, levelCount, _ := s.SlotCounts()
	switch column.Kind {
	case Number, Date:
		return b.Numbers[row*numberCount+column.Slot]
	case Category:
		if level := b.Levels[row*levelCount+column.Slot]; level != MissingLevel {
			return float64(level)
		}
	case Image, Text, Vector, Ignore:
	}
	return math.NaN()
}
