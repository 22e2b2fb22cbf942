package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// A Chunk is a run of consecutive rows. Only one goroutine may use it at a time.
type Chunk struct {
	Rows    int
	Columns []Column
	Origin  Origin
}

// An Origin locates the rows of a chunk in their file, for messages.
type Origin struct {
	Name      string
	Unit      string   // what is counted: "line", "record", "image"; "row" if empty
	Before    int      // how many units precede the chunk
	Positions []int    // each row's own position, from 1, when they are not consecutive
	Files     []string // each row's own file, when rows are files
	Errors    []string // why each row could not be read, or ""; nil if all could (see [Options.KeepRows])
}

// Where names a row's location in its file, as in "houses.csv, line 12".
func (c *Chunk) Where(row int) string {
	o := &c.Origin
	if row < len(o.Files) {
		return o.Files[row]
	}
	position, unit := o.Before+row+1, o.Unit
	if row < len(o.Positions) {
		position = o.Positions[row]
	}
	if unit == "" {
		unit = "row"
	}
	if o.Name == "" {
		return fmt.Sprintf("%s %d", unit, position)
	}
	return fmt.Sprintf("%s, %s %d", o.Name, unit, position)
}

// Clone returns a copy that stays valid after the scan has moved on.
func (c *Chunk) Clone() *Chunk {
	clone := &Chunk{Rows: c.Rows, Columns: make([]Column, len(c.Columns)), Origin: c.Origin}
	clone.Origin.Positions = slices.Clone(c.Origin.Positions)
	clone.Origin.Files = slices.Clone(c.Origin.Files)
	clone.Origin.Errors = slices.Clone(c.Origin.Errors)
	for i := range c.Columns {
		clone.Columns[i] = c.Columns[i].Clone(c.Rows)
	}
	return clone
}

// SetError records why a row could not be read. Rows must have its final value.
func (c *Chunk) SetError(row int, cause error) {
	if c.Origin.Errors == nil {
		c.Origin.Errors = make([]string, c.Rows)
	}
	c.Origin.Errors[row] = cause.Error()
}

// ClearFailedRows empties the cells of the rows in [Origin.Errors], in the columns from first on.
func (c *Chunk) ClearFailedRows(first int) {
	var failedRows []int
	for row, message := range c.Origin.Errors {
		if message != "" {
			failedRows = append(failedRows, row)
		}
	}
	for j := first; j < len(c.Columns) && c.Origin.Errors != nil; j++ {
		c.Columns[j] = c.Columns[j].WithEmptyCells(c.Rows, failedRows)
	}
}

// WithEmptyCells returns a copy of the first rowCount cells in which emptyRows are missing.
func (c *Column) WithEmptyCells(rowCount int, emptyRows []int) Column {
	column := c.Clone(rowCount)
	if column.stride == 0 && column.HoldsLists() {
		column.formatValues()
	}
	column.Native = nil
	for _, row := range emptyRows {
		if column.Numbers != nil {
			column.Numbers[row] = math.NaN()
		}
		if column.stride > 0 {
			column.cells[row] = span{}
		}
	}
	return column
}

// A Type is the way a file stores a column. In formats that type each cell, such as JSON and
// xlsx, it may differ from one chunk to the next.
type Type uint8

// The types of column.
const (
	Text Type = iota
	Number
	Time
	Image
)

// A Storage says what a Number column is like in every chunk, for formats that must declare it.
type Storage uint8

// The kinds of storage.
const (
	Floats   Storage = iota
	Integers         // within int64; Text has the exact digits
	Mixed            // other chunks may hold text
)

// A Column holds one column of a chunk.
type Column struct {
	Type    Type
	Storage Storage
	// Numbers holds a Number column's values or a Time column's Unix seconds; NaN is missing.
	// In a Text column it is nil, unless the file stored some cells as numbers: then it holds
	// those, and NaN for the rest.
	Numbers []float64
	UTC     bool   // a Time column holds instants, as opposed to readings of a local clock
	Pixels  []byte // [rows, height, width, channels]
	Shape   [3]int // height, width, channels
	// Native, if set, has the cells as their file stores them.
	Native NativeColumn

	data      []byte
	cells     []span // row r is cells[r*stride]
	stride    int    // 0 until the cells have text
	isFloat32 bool   // the numbers have only float32's precision
}

// A NativeColumn lets the writer of a format copy a column of that format with its type and
// every digit. It is immutable.
type NativeColumn interface {
	// AppendCells appends the exact text of each cell.
	AppendCells(*Builder)
	// Slice returns the cells from start to end.
	Slice(start, end int) NativeColumn
}

// A span is a cell's byte range in a buffer.
type span struct{ start, end uint32 }

// Text returns a cell without the spaces around it; an empty cell is missing. Numbers come in
// their shortest form and times as ISO 8601. The result is valid as long as the chunk.
func (c *Column) Text(row int) []byte {
	if c.stride == 0 {
		c.formatValues()
	}
	s := c.cells[row*c.stride]
	return c.data[s.start:s.end]
}

// Texts gives a column's cells as [Column.Text] does, to a loop that cannot afford a call for each.
type Texts struct {
	data   []byte
	cells  []span
	stride int
}

// Texts returns the column's cells, which are valid as long as the chunk.
func (c *Column) Texts() Texts {
	if c.stride == 0 {
		c.formatValues()
	}
	return Texts{c.data, c.cells, c.stride}
}

// At returns the cell of a row.
func (t *Texts) At(row int) []byte {
	s := t.cells[row*t.stride]
	return t.data[s.start:s.end]
}

// Number returns a cell's value, if the file stored it as a number.
func (c *Column) Number(row int) (v float64, ok bool) {
	if c.Numbers == nil || c.Type == Time {
		return 0, false
	}
	if v = c.Numbers[row]; c.isFloat32 && math.Abs(v) <= math.MaxFloat32 {
		v = WidenFloat32(float32(v))
	}
	return v, !math.IsNaN(v)
}

// Floats returns what Number gives for every cell, with NaN for the missing ones, or nil unless
// the column holds just that.
func (c *Column) Floats() []float64 {
	if c.Type != Number || c.isFloat32 {
		return nil
	}
	return c.Numbers
}

// formatValues gives text to a column that has only values.
func (c *Column) formatValues() {
	if c.Type == Time && c.Native != nil || c.HoldsLists() { // Numbers has neither the zone nor nanoseconds
		var b Builder
		c.Native.AppendCells(&b)
		exact := b.Column()
		c.data, c.cells, c.stride = exact.data, exact.cells, 1
		return
	}
	rows := len(c.Numbers)
	if c.Type == Image {
		rows = len(c.Pixels) / max(1, c.Shape[0]*c.Shape[1]*c.Shape[2])
	}
	c.data, c.cells, c.stride = nil, make([]span, rows), 1
	for row := range c.Numbers {
		start := len(c.data)
		c.data = c.appendValue(c.data, row)
		c.cells[row] = span{uint32(start), uint32(len(c.data))}
	}
}

func (c *Column) appendValue(dst []byte, row int) []byte {
	switch v := c.Numbers[row]; {
	case math.IsNaN(v):
		return dst
	case c.Type == Time:
		return appendTime(dst, v)
	case c.isFloat32:
		return appendFloat32(dst, v)
	default:
		return appendNumber(dst, v, 64)
	}
}

// Clone copies the first rows of a column.
func (c *Column) Clone(rows int) Column {
	clone := Column{Type: c.Type, UTC: c.UTC, Storage: c.Storage, Numbers: slices.Clone(c.Numbers), Pixels: slices.Clone(c.Pixels), Shape: c.Shape, Native: c.Native, isFloat32: c.isFloat32}
	if c.stride > 0 {
		clone.cells, clone.stride = make([]span, rows), 1
		for row := range rows {
			start := len(clone.data)
			clone.data = append(clone.data, c.Text(row)...)
			clone.cells[row] = span{uint32(start), uint32(len(clone.data))}
		}
	}
	return clone
}

// TextColumn returns a column that holds a copy of the cells.
func TextColumn(cells []string) Column {
	c := Column{cells: make([]span, len(cells)), stride: 1}
	size := 0
	for _, cell := range cells {
		size += len(cell)
	}
	c.data = make([]byte, 0, size)
	for row, cell := range cells {
		start := len(c.data)
		c.data = append(c.data, cell...)
		c.cells[row] = trimSpan(c.data, start, len(c.data))
	}
	return c
}

// SetLabels makes c a text column of rowCount cells, each the one of labels that getIndex selects. It
// reuses the buffers that an earlier call left in c.
func (c *Column) SetLabels(labels []string, rowCount int, getIndex func(row int) int) {
	distinct := TextColumn(labels)
	*c = Column{data: distinct.data, cells: slices.Grow(c.cells[:0], rowCount)[:rowCount], stride: 1}
	for row := range c.cells {
		c.cells[row] = distinct.cells[getIndex(row)]
	}
}

// NumberColumn returns a column that refers to values.
func NumberColumn(values []float64) Column { return Column{Type: Number, Numbers: values} }

// Float32Column is like [NumberColumn], but its values are written with the fewest digits that
// identify a float32.
func Float32Column(values []float64) Column {
	return Column{Type: Number, Numbers: values, isFloat32: true}
}

// minPlainNumber is the smallest magnitude that is written with no exponent.
const minPlainNumber = 1e-6

// appendNumber writes the shortest digits that read back as v, with an exponent only for very
// large and very small values.
func appendNumber(dst []byte, v float64, bits int) []byte {
	size := math.Abs(v)
	if size > math.MaxFloat32 {
		bits = 64
	}
	if size != 0 && (size < minPlainNumber || size >= 1e21) {
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bits)
}

// appendTime writes Unix seconds as a date, with the time of day unless it is midnight.
func appendTime(dst []byte, seconds float64) []byte {
	complete := math.Floor(seconds)
	t := time.Unix(int64(complete), int64(math.Round((seconds-complete)*1e6))*1e3).UTC()
	if math.Mod(seconds, 24*60*60) == 0 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	return t.AppendFormat(dst, "2006-01-02T15:04:05.999999")
}
