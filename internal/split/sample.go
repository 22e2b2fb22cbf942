package split

import (
	"math"

	"github.com/lamina/lamina/features"
)

// Sample holds some rows of a table by input column, for analyses that need no encoder.
type Sample struct {
	// Rows are the indexes of the rows in the table, ascending.
	Rows    []int32
	Columns []SampleColumn
	// Labels are those of the first target.
	Labels []float64
}

// SampleColumn is one number, category or date part.
type SampleColumn struct {
	*features.Column
	// Slot is in Block.Levels for a category, and otherwise in Block.Numbers.
	Slot int
	// Values has the numbers or level indexes; NaN is missing.
	Values []float64
}

// Value returns the column's value in a row of b, as Values holds it.
func (c *SampleColumn) Value(b *features.Block, row int) float64 {
	if c.Kind != features.Category {
		return b.Numbers[row*(len(b.Numbers)/b.RowCount)+c.Slot]
	}
	if level := b.Levels[row*(len(b.Levels)/b.RowCount)+c.Slot]; level >= 0 {
		return float64(level)
	}
	return math.NaN()
}

// maxSampleColumns bounds the cost of the analyses on a very wide table.
const maxSampleColumns = 256

// listColumns returns the inputs, with every part of a date or only its first.
func listColumns(schema *features.Schema, allDateParts bool) (columns []SampleColumn) {
	for _, column := range schema.Inputs() {
		slotCount := 0
		switch column.Kind {
		case features.Number, features.Category:
			slotCount = 1
		case features.Date:
			if slotCount = len(column.Parts); !allDateParts {
				slotCount = min(slotCount, 1)
			}
		case features.Image, features.Text, features.Vector, features.Ignore:
		}
		for i := range slotCount {
			columns = append(columns, SampleColumn{Column: column, Slot: column.Slot + i})
		}
	}
	return columns[:min(len(columns), maxSampleColumns)]
}

// ReadSample returns the rows of data for which include is true.
func ReadSample(data *features.Data, allDateParts bool, include func(row int) bool) (*Sample, error) {
	s := &Sample{Columns: listColumns(data.Schema, allDateParts)}
	return s, data.ForEachBlock(func(first int, b *features.Block) error {
		for row := range b.RowCount {
			if !include(first + row) {
				continue
			}
			s.Rows, s.Labels = append(s.Rows, int32(first+row)), append(s.Labels, b.Targets[row*(len(b.Targets)/b.RowCount)])
			for i := range s.Columns {
				s.Columns[i].Values = append(s.Columns[i].Values, s.Columns[i].Value(b, row))
			}
		}
		return nil
	})
}
