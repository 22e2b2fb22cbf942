package features

import (
	"fmt"
	"math"
	"reflect"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/structfield"
	"github.com/lamina/lamina/table"
)

// MaxVectorLength is the maximum number of elements of a vector.
const MaxVectorLength = 8192

// minWideLength is the length from which a vector is taken for an embedding, whose elements have
// no meaning of their own. The elements of a shorter one are encoded as numbers are.
const minWideLength = 32

// IsWideVector reports whether the column's elements go to the first layer only standardized.
func (c *Column) IsWideVector() bool { return c.Kind == Vector && c.Length >= minWideLength }

// NumberSlotCount returns how many consecutive slots of Block.Numbers an input has.
func (c *Column) NumberSlotCount() int {
	var counts slotCounts
	counts.allocate(c)
	return counts.numberSlotCount
}

// Elements returns the slots of the vector input c in one row of b. All are NaN if it is missing.
func (s *Schema) Elements(b *Block, row int, c *Column) []float64 {
	return b.Numbers[row*s.numberSlotCount+c.Slot:][:c.Length:c.Length]
}

// readList appends the elements of a cell, of which a missing one has none.
func readList(dst []float64, column *table.Column, row int) ([]float64, error) {
	if list, ok := column.AppendList(dst, row); ok {
		return list, nil
	}
	return parseList(dst, column.Text(row))
}

func parseList(dst []float64, text []byte) ([]float64, error) {
	if cell.ClassifyMissing(text) != cell.Text {
		return dst, nil
	}
	return cell.AppendList(dst, text)
}

// storeVector checks list and writes it to slots, with which it may share its start. Elements are
// rounded to float32, so that a float32 gives the same value as its shortest digits do.
func storeVector(slots, list []float64) (isMissing bool, err error) {
	if len(list) == 0 {
		fill(slots, math.NaN())
		return true, nil
	}
	if len(list) != len(slots) {
		return false, fmt.Errorf("its list has %s, expected %d", phrase.Count(len(list), "number"), len(slots))
	}
	for i, value := range list {
		if slots[i] = float64(float32(value)); math.IsInf(slots[i], 0) {
			return false, fmt.Errorf("element %d of its list, %v, is outside the range of float32", i+1, value)
		}
	}
	return areAllMissing(slots), nil
}

// readVector parses a cell into slots, whose capacity must be their length.
func readVector(slots []float64, column *table.Column, row int) (isMissing bool, err error) {
	list, err := readList(slots[:0], column, row)
	if err != nil {
		return false, err
	}
	return storeVector(slots, list)
}

func (p *Parser) parseVectors(b *binding, c *table.Chunk, into *Block, t *ParseStats) error {
	for row := range c.Rows {
		isMissing, err := readVector(p.schema.Elements(into, row, b.Column), &c.Columns[b.index], row)
		if err != nil {
			return newCellError(errs.InvalidValue, locateRow(c, row), b.Name, "%w", err)
		}
		if isMissing {
			t.addMissing(b.Column)
		}
	}
	return nil
}

// SetVector sets one cell of a vector input. An empty list is missing, as is a NaN element. After
// an error the cell is missing.
func (s *Schema) SetVector(b *Block, row int, c *Column, list []float64, t *ParseStats) error {
	if c.Kind != Vector {
		return newColumnError("", c.Name, "it takes one value, not a list")
	}
	return s.putVector(b, row, c, list, nil, t)
}

// putVector stores a list, unless reading it failed with err.
func (s *Schema) putVector(b *Block, row int, c *Column, list []float64, err error, t *ParseStats) error {
	slots, isMissing := s.Elements(b, row, c), false
	if err == nil {
		isMissing, err = storeVector(slots, list)
	}
	if err != nil {
		fill(slots, math.NaN())
		return newColumnError("", c.Name, "%w", err)
	}
	if isMissing {
		t.addMissing(c)
	}
	return nil
}

func (s *Schema) setVectorText(b *Block, row int, c *Column, text string, t *ParseStats) error {
	list, err := parseList(s.Elements(b, row, c)[:0], viewBytes(cell.Normalize(text)))
	return s.putVector(b, row, c, list, err, t)
}

// SetList is Set for a slice or an array of numbers, without boxing it.
func (s *Schema) SetList(b *Block, row int, c *Column, value reflect.Value, t *ParseStats) error {
	if c.Kind != Vector {
		return s.Set(b, row, c, value.Interface(), t)
	}
	list, ok := structfield.AppendNumbers(s.Elements(b, row, c)[:0], value)
	if !ok {
		return s.putVector(b, row, c, nil, cell.ErrNotList, t)
	}
	return s.putVector(b, row, c, list, nil, t)
}
