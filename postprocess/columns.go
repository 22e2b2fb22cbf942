package postprocess

import (
	"math"
	"slices"

	"github.com/lamina/lamina/table"
)

// ColumnKind is what an output column holds.
type ColumnKind int

// The kinds of output column.
const (
	ValueColumn       ColumnKind = iota // T_pred of a regression head
	LabelColumn                         // T_pred of a classification head; the only text column
	ProbabilityColumn                   // T_prob_LABEL
	LowColumn                           // T_low
	HighColumn                          // T_high
)

// Column is one output column of a model.
type Column struct {
	Name string
	Kind ColumnKind
	// Head is the element HeadIndex of the Heads.
	Head      *Head
	HeadIndex int
	// Class is the index in Head.Classes of a ProbabilityColumn.
	Class int
	// Offset is the index of the head's first value in a row of predictions.
	Offset int

	coverage    float64
	scaleOffset int // of the head's interval scale in a row
}

// ColumnOptions select output columns.
type ColumnOptions struct {
	// Interval is the coverage of T_low and T_high; 0 omits them.
	Interval float64
	// PredictionOnly names each prediction after its target, and omits probabilities.
	PredictionOnly bool
}

// Columns returns, for each target T, T_pred and then either T_prob_LABEL for each class or
// any T_low and T_high. The command, the server and the exports all use these names.
func (hs Heads) Columns(o ColumnOptions) []Column {
	var columns []Column
	offset, width := 0, hs.Width()
	for i := range hs {
		head := &hs[i]
		add := func(suffix string, kind ColumnKind, class int) {
			columns = append(columns, Column{head.Target + suffix, kind, head, i, class, offset, o.Interval, width + i})
		}
		kind := LabelColumn
		if head.Task() == Regression {
			kind = ValueColumn
		}
		if o.PredictionOnly {
			add("", kind, 0)
		} else {
			add("_pred", kind, 0)
			for class, label := range head.Classes {
				add("_prob_"+label, ProbabilityColumn, class)
			}
		}
		if o.Interval > 0 && head.Conformal != nil {
			add("_low", LowColumn, 0)
			add("_high", HighColumn, 0)
		}
		offset += head.Width()
	}
	return columns
}

// ColumnNames returns the name of each column.
func ColumnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i := range columns {
		names[i] = columns[i].Name
	}
	return names
}

// Number reads any column but a LabelColumn from one row of predictions. For a LowColumn or a
// HighColumn the row must have interval scales; see Heads.RowWidth.
func (c *Column) Number(row []float64) float64 {
	if c.Kind != LowColumn && c.Kind != HighColumn {
		return row[c.Offset+c.Class]
	}
	low, high := c.Head.Interval(row[c.Offset], row[c.scaleOffset], c.coverage)
	if c.Kind == LowColumn {
		return low
	}
	return high
}

// Label reads a LabelColumn from one row of predictions.
func (c *Column) Label(row []float64) string { return c.Head.Classes[c.predictClass(row)] }

func (c *Column) predictClass(row []float64) int {
	return c.Head.PredictClass(row[c.Offset:][:c.Head.Width()])
}

// IsFloat64 reports whether the column has more significant digits than a float32, as a
// target far from zero such as a timestamp does.
func (c *Column) IsFloat64() bool { return c.Head.Precise && c.Head.Classes == nil }

// Extract sets into to the column's cells for predictions, which is [rows, width]. It reuses the
// buffers that an earlier call left in into.
func (c *Column) Extract(into *table.Column, predictions []float64, width int) {
	rowCount := len(predictions) / width
	if c.Kind == LabelColumn {
		into.SetLabels(c.Head.Classes, rowCount, func(row int) int { return c.predictClass(predictions[row*width:]) })
		return
	}
	values := slices.Grow(into.Numbers[:0], rowCount)[:rowCount]
	if c.Kind == LowColumn || c.Kind == HighColumn {
		for row := range values {
			values[row] = c.Number(predictions[row*width:])
		}
	} else {
		for row, index := 0, c.Offset+c.Class; row < rowCount; row, index = row+1, index+width {
			values[row] = predictions[index]
		}
	}
	if c.IsFloat64() || c.Kind != ProbabilityColumn && slices.ContainsFunc(values, func(v float64) bool { return math.Abs(v) > math.MaxFloat32 }) {
		*into = table.NumberColumn(values)
	} else {
		*into = table.Float32Column(values)
	}
}
