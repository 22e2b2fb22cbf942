package engine

import (
	"slices"
)

// operation is a sum, difference, product or ratio of two numbers.
type operation struct {
	operator    string
	left, right operand
}

// operand is a slot, clamped to its training range.
type operand struct {
	slot      int
	low, high float64
}

func (o *operand) read(numbers []float64) float64 { return min(max(numbers[o.slot], o.low), o.high) }

func (o *operation) compute(numbers []float64) float64 {
	result, right := o.left.read(numbers), o.right.read(numbers)
	switch o.operator {
	case "+":
		result += right
	case "-":
		result -= right
	case "*":
		result *= right
	default:
		result /= right
	}
	return result + (result - result) // An infinity becomes NaN, which is missing.
}

// statisticTable holds target encodings and counts. A row's key is the sum of its digits.
type statisticTable struct {
	digits     []digit
	keys       []float64
	statistics [][]float32 // for each key, and last for any other
}

// digit has a term for each code of a key.
type digit struct {
	key   int
	terms []float64
}

// appendDerived appends the slots of the model's derived inputs to a row's numbers.
func (m *model) appendDerived(numbers []float64, codes []int32) []float64 {
	for i := range m.operations {
		numbers = append(numbers, m.operations[i].compute(numbers))
	}
	for _, table := range m.tables {
		key := 0.0
		for _, d := range table.digits {
			key += d.terms[codes[d.key]]
		}
		index, found := slices.BinarySearch(table.keys, key)
		if !found {
			index = len(table.keys)
		}
		for _, values := range table.statistics {
			numbers = append(numbers, float64(values[index]))
		}
	}
	return numbers
}

func (r *reader) operation() operation { return operation{r.string(), r.operand(), r.operand()} }
func (r *reader) operand() operand     { return operand{r.int(), r.float64(), r.float64()} }
func (r *reader) digit() digit         { return digit{r.int(), list(r, r.float64)} }

func (r *reader) statisticTable() statisticTable {
	return statisticTable{list(r, r.digit), list(r, r.float64), list(r, r.floats)}
}
