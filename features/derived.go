package features

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/screening"
)

// A Derivation computes a NumberInput's x in place of its Slot: from two numbers if Operator is
// set, and otherwise as column Statistic of Encoder.Tables[Table].
type Derivation struct {
	// Operator is "+", "-", "*" or "/". A result that is not finite is missing.
	Operator  string    `json:"operator,omitempty"`
	Operands  []Operand `json:"operands,omitempty"`
	Table     int       `json:"table,omitempty"`
	Statistic int       `json:"statistic,omitempty"`
}

// An Operand is a slot of Block.Numbers, clamped to its training range.
type Operand struct {
	Slot int     `json:"slot"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
}

func (o Operand) read(numbers []float64) float64 { return mathx.Clamp(numbers[o.Slot], o.Min, o.Max) }

func (d *Derivation) computeOperation(numbers []float64) float64 {
	return screening.Operator(d.Operator).Apply(d.Operands[0].read(numbers), d.Operands[1].read(numbers))
}

// computeOperations writes the operation of each row of numbers to every stride-th value of dst.
func (d *Derivation) computeOperations(dst []float64, stride int, numbers []float64, slotCount int) {
	operator, a, b := screening.Operator(d.Operator), d.Operands[0], d.Operands[1]
	for from, to := 0, 0; from < len(numbers); from, to = from+slotCount, to+stride {
		dst[to] = operator.Apply(a.read(numbers[from:]), b.read(numbers[from:]))
	}
}

// A StatisticTable holds statistics of the training rows that share the values of one or two
// columns: target encodings and counts.
type StatisticTable struct {
	// Codes index Encoder.ListCodes.
	Codes []int `json:"codes"`
	// Keys ascend. A row's key has the ids of its Codes as digits, each in the base of that code's
	// LevelCount. A row with an id of -1 has no key.
	Keys []int64 `json:"keys"`
	// Statistics each have a value for every key, and a last one for all other rows.
	Statistics [][]float32 `json:"statistics"`
}

// ListCodes returns the inputs that statistic tables may be keyed by: Categories, and then Codes.
func (e *Encoder) ListCodes() []*CategoryInput {
	var codes []*CategoryInput
	for _, inputs := range [][]CategoryInput{e.Categories, e.Codes} {
		for i := range inputs {
			codes = append(codes, &inputs[i])
		}
	}
	return codes
}

// encode returns the id of a row of a block.
func (in *CategoryInput) encode(s *Schema, b *Block, row int) int32 {
	if len(in.Values) > 0 {
		return in.encodeNumber(b.Numbers[row*s.numberSlotCount+in.Slot])
	}
	return in.encodeLevel(b.Levels[row*s.levelSlotCount+in.Slot])
}

// computeKey returns a row's key, or -1, given a function that returns its id for a code.
func (t *StatisticTable) computeKey(codes []*CategoryInput, getID func(code int) int32) (key int64) {
	for _, code := range t.Codes {
		id := getID(code)
		if id < 0 {
			return -1
		}
		key = key*int64(codes[code].LevelCount) + int64(id)
	}
	return key
}

// findIndex returns the index of a key's statistics.
func (t *StatisticTable) findIndex(key int64) int {
	if key >= 0 && key < int64(len(t.Keys)) && t.Keys[key] == key { // as in most tables of one code
		return int(key)
	}
	if len(t.Keys) > 0 {
		if index := mathx.FindLastAtMost(t.Keys, key); t.Keys[index] == key {
			return index
		}
	}
	return len(t.Keys)
}

// ReadNumber returns the x that the input at index reads from a row of a block: a cell, or a derived value.
func (e *Encoder) ReadNumber(s *Schema, b *Block, row, index int) float64 {
	in := &e.Numbers[index]
	switch d := in.Derived; {
	case d == nil:
		return b.Numbers[row*s.numberSlotCount+in.Slot]
	case d.Operator != "":
		return d.computeOperation(b.Numbers[row*s.numberSlotCount:])
	default:
		table, codes := &e.Tables[d.Table], e.ListCodes()
		key := table.computeKey(codes, func(code int) int32 { return codes[code].encode(s, b, row) })
		return float64(table.Statistics[d.Statistic][table.findIndex(key)])
	}
}

// derivedLayout lists the codes that an encoder's tables are keyed by.
type derivedLayout struct {
	codes     []*CategoryInput
	usedCodes []int
}

func (e *Encoder) newDerivedLayout() derivedLayout {
	l := derivedLayout{codes: e.ListCodes()}
	for _, table := range e.Tables {
		l.usedCodes = append(l.usedCodes, table.Codes...)
	}
	slices.Sort(l.usedCodes)
	l.usedCodes = slices.Compact(l.usedCodes)
	return l
}

// encodeCodes sets the element of ids for each used code.
func (l *derivedLayout) encodeCodes(s *Schema, b *Block, row int, ids []int32) {
	for _, code := range l.usedCodes {
		ids[code] = l.codes[code].encode(s, b, row)
	}
}

// findIndexes sets indexes to where each table has the statistics of a row of a block. It overwrites
// ids, which has an element for each code.
func (l *derivedLayout) findIndexes(tables []StatisticTable, s *Schema, b *Block, row int, ids []int32, indexes []int) {
	l.encodeCodes(s, b, row, ids)
	for i := range tables {
		indexes[i] = tables[i].findIndex(tables[i].computeKey(l.codes, func(code int) int32 { return ids[code] }))
	}
}

func (e *Encoder) validateDerived(s *Schema) error {
	if len(e.Tables) > MaxStatisticTables {
		return fmt.Errorf("there are %d statistic tables, and the limit is %d", len(e.Tables), MaxStatisticTables)
	}
	codeCount := len(e.Categories) + len(e.Codes)
	for _, table := range e.Tables {
		if len(table.Codes) < 1 || len(table.Codes) > 2 || slices.Min(table.Codes) < 0 || slices.Max(table.Codes) >= codeCount ||
			!slices.IsSorted(table.Keys) || len(slices.Compact(slices.Clone(table.Keys))) != len(table.Keys) || len(table.Keys) == 0 || table.Keys[0] < 0 ||
			slices.ContainsFunc(table.Statistics, func(values []float32) bool { return len(values) != len(table.Keys)+1 || !mathx.IsFinite(values...) }) {
			return errors.New("a statistic table has invalid codes, keys or statistics")
		}
	}
	for _, in := range e.Numbers {
		if in.Derived != nil && (in.Flag || !in.Derived.isValid(e, s)) {
			return fmt.Errorf("derived input %q has an invalid operator, operand or table", in.Name)
		}
	}
	return nil
}

func (d *Derivation) isValid(e *Encoder, s *Schema) bool {
	if d.Operator == "" {
		return d.Table >= 0 && d.Table < len(e.Tables) && d.Statistic >= 0 && d.Statistic < len(e.Tables[d.Table].Statistics)
	}
	return !math.IsNaN(screening.Operator(d.Operator).Apply(1, 1)) && len(d.Operands) == 2 && !slices.ContainsFunc(d.Operands, func(o Operand) bool {
		return o.Slot < 0 || o.Slot >= s.numberSlotCount || !(o.Min <= o.Max) || !mathx.IsFinite(o.Min, o.Max)
	})
}
