// Package split divides the rows of a table into cross-validation folds.
package split

import (
	"math"
	"math/bits"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// A Splitter returns folds. The same rows give the same folds.
type Splitter interface {
	Split(data *features.Data) ([]Fold, error)
}

// Fold has explicit training and validation rows. A row may be in neither.
type Fold struct{ Train, Validation RowSet }

// RowSet is a set of row indexes, as one bit a row.
type RowSet []uint64

// NewRowSet returns the rows below rowCount for which include is true.
func NewRowSet(rowCount int, include func(row int) bool) RowSet {
	set := newEmptyRowSet(rowCount)
	for row := range rowCount {
		if include(row) {
			set.add(row)
		}
	}
	return set
}

func newEmptyRowSet(rowCount int) RowSet { return make(RowSet, (rowCount+63)/64) }

func (s RowSet) add(row int) { s[row/64] |= 1 << (row % 64) }

// AllRows returns the set of every row below rowCount.
func AllRows(rowCount int) RowSet { return NewRowSet(rowCount, func(int) bool { return true }) }

// Contains reports whether row is in the set.
func (s RowSet) Contains(row int) bool { return s[row/64]>>(row%64)&1 != 0 }

// Count returns the number of rows in the set.
func (s RowSet) Count() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

// Intersect removes the rows that are not in other.
func (s RowSet) Intersect(other RowSet) {
	for i := range s {
		s[i] &= other[i]
	}
}

const (
	// MinRowCount is the smallest table from which rows are held out by default. Below it,
	// the lost training rows cost more than the score is worth.
	MinRowCount = 20
	// MaxStratifiedRowCount is the largest table that needs stratification. Past it, hashing is balanced enough.
	MaxStratifiedRowCount = 1 << 20
	// Equal rows that exceed this fraction of a table are a frequent case, not duplicates.
	// In one fold, they would hide that case from a whole member.
	frequentRowFraction = 0.01
	// trainOnly is the fold id of a row that no fold validates on.
	trainOnly = math.MaxUint8
)

// KeyFunc returns the key of b's row, which is tableRow in the table.
type KeyFunc func(b *features.Block, row, tableRow int) uint64

// KeyByGroup keys a row by the table's group column.
func KeyByGroup(b *features.Block, row, _ int) uint64 { return b.Groups[row] }

// KeyByInputs keeps duplicates from leaking into validation.
func KeyByInputs(b *features.Block, row, _ int) uint64 { return b.Hash(row) }

func keyByInputsAndLabel(b *features.Block, row, _ int) uint64 {
	return mixValue(b.Hash(row), b.Targets[row*(len(b.Targets)/b.RowCount)])
}

func keyByRow(_ *features.Block, _, tableRow int) uint64 { return uint64(tableRow) }

// Partition is what the Stratified and Hash splitters share: each row validates in at most
// one fold and trains in all others, and rows with the same key stay in one fold.
type Partition struct {
	// Fractions has the fraction of the rows that each fold validates on, and then the remainder.
	Fractions []float64
	Key       KeyFunc
	// ByGroup keeps a key's rows together however many they are, as scikit-learn's GroupKFold does.
	ByGroup bool
	Seed    uint64
	// Version1 reproduces the folds of a version 1 checkpoint, in which each row that lacks the first
	// label is a class of its own.
	Version1 bool
}

// forEachKey visits every row with its key and its first label.
func (p *Partition) forEachKey(data *features.Data, visit func(row int, key uint64, label float64)) error {
	return data.ForEachBlock(func(first int, b *features.Block) error {
		for i := range b.RowCount {
			visit(first+i, mathx.Mix64(p.Key(b, i, first+i)^p.Seed), b.Targets[i*(len(b.Targets)/b.RowCount)])
		}
		return nil
	})
}

func (p *Partition) isFrequentRow(duplicateCount, rowCount int) bool {
	return !p.ByGroup && float64(duplicateCount) > max(MinRowCount, frequentRowFraction*float64(rowCount))
}

// foldID maps an index in Fractions to a fold id.
func (p *Partition) foldID(index int) uint8 {
	if index == len(p.Fractions)-1 {
		return trainOnly
	}
	return uint8(index)
}

// newFolds converts the id of the fold that validates on each row.
func newFolds(foldIDs []uint8, foldCount int) []Fold {
	folds := make([]Fold, foldCount)
	for fold := range folds {
		folds[fold].Train = NewRowSet(len(foldIDs), func(row int) bool { return int(foldIDs[row]) != fold })
		folds[fold].Validation = NewRowSet(len(foldIDs), func(row int) bool { return int(foldIDs[row]) == fold })
	}
	return folds
}

// External trains on every row, and validates on all RowCount rows of another table.
type External struct{ RowCount int }

// Split returns one fold, whose Validation indexes the other table.
func (e External) Split(data *features.Data) ([]Fold, error) {
	return []Fold{{Train: AllRows(data.RowCount), Validation: AllRows(e.RowCount)}}, nil
}
