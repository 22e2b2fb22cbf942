package features

import (
	"fmt"
	"slices"

	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// A labelFilter empties the target cells that must not count, before they are parsed: those in
// rows of weight 0, and those that hold one of a target's ExcludedValues. A row with no label left
// is then dropped like any other, and so adds to no range, level or class.
type labelFilter struct {
	weight  *filteredColumn // nil without row weights
	targets []filteredColumn
}

type filteredColumn struct {
	*Column
	index     int // in the source
	converter converter
}

func (f *labelFilter) add(column *Column, index int, c converter) {
	switch column.Role {
	case Weight:
		f.weight = &filteredColumn{column, index, c}
	case Target:
		f.targets = append(f.targets, filteredColumn{column, index, c})
	}
}

// apply returns c, or a copy with cells emptied. It calls onExcluded with the weight column for
// each row of weight 0, and with the target for each excluded value in another row.
func (f *labelFilter) apply(c *table.Chunk, onExcluded func(*Column)) *table.Chunk {
	var zeroWeightRows []int
	for row := 0; f.weight != nil && row < c.Rows; row++ {
		if f.weight.holds(c, row, []float64{0}) {
			zeroWeightRows = append(zeroWeightRows, row)
			onExcluded(f.weight.Column)
		}
	}
	filtered := c
	for i := range f.targets {
		target, rows := &f.targets[i], slices.Clone(zeroWeightRows)
		for row := 0; target.ExcludedValues != nil && row < c.Rows; row++ {
			if _, hasZeroWeight := slices.BinarySearch(zeroWeightRows, row); !hasZeroWeight && target.holds(c, row, target.ExcludedValues) {
				rows = append(rows, row)
				onExcluded(target.Column)
			}
		}
		if len(rows) == 0 {
			continue
		}
		if filtered == c {
			filtered = &table.Chunk{Rows: c.Rows, Columns: slices.Clone(c.Columns), Origin: c.Origin}
		}
		filtered.Columns[target.index] = c.Columns[target.index].WithEmptyCells(c.Rows, rows)
	}
	return filtered
}

// holds reports whether the column's cell in row is one of values.
func (f *filteredColumn) holds(c *table.Chunk, row int, values []float64) bool {
	converter := f.converter
	value, _ := converter.convert(new(parseCell(&c.Columns[f.index], row, converter.syntax)))
	return slices.Contains(values, value)
}

// formatExcludedNote describes count cells that a labelFilter emptied for column c.
func formatExcludedNote(c *Column, count int) string {
	if c.Role == Weight {
		return fmt.Sprintf("left out %s of weight 0", phrase.Count(count, "row"))
	}
	var values []string
	for _, value := range c.ExcludedValues {
		values = append(values, fmt.Sprintf("%.10g", value))
	}
	return fmt.Sprintf("column %q: read %s as missing, for holding a missing-value code or an impossible outlier (%s); train with `keep_outliers` if such values are real",
		c.Name, phrase.Count(count, "cell"), phrase.List(values))
}
