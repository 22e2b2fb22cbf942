package parquet

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lamina/lamina/table"
)

// maxRowGroupCells bounds a row group, which is held in memory until it is complete.
const maxRowGroupCells = 2 << 20

// maxPageBufferBytes bounds the page buffers of all columns together.
const maxPageBufferBytes = 16 << 20

type writer struct {
	out       io.Writer
	names     []string
	file      *parquet.GenericWriter[any] // made at the first chunk, which shows the types
	types     []storedType
	values    []parquet.Value
	cellCount int // in the open row group
}

func newWriter(w io.Writer, columns []string) (table.Writer, error) {
	names, _ := table.NormalizeNames(columns)
	return &writer{out: w, names: names}, nil
}

// orderedGroup keeps the order of its columns, which parquet.Group would sort by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func chooseType(c *table.Column) storedType {
	if native, ok := c.Native.(*nativeColumn); ok {
		if _, isNull := getLogicalType(native.parquetType).(*format.NullType); !isNull {
			return native.storedType
		}
		return storedType{parquetType: parquet.String().Type()} // another part may have values
	}
	node := parquet.String()
	switch {
	case c.Type == table.Time:
		node = parquet.TimestampAdjusted(parquet.Microsecond, false)
	case c.Storage == table.Integers:
		node = parquet.Int(64)
	case c.Type == table.Number && c.Storage == table.Floats:
		node = parquet.Leaf(parquet.DoubleType)
	}
	return storedType{parquetType: node.Type()}
}

func (w *writer) start(columns []table.Column) {
	root, isAnnotated := orderedGroup{Group: parquet.Group{}}, false
	for j, name := range w.names {
		t := chooseType(&columns[j])
		node := parquet.Leaf(t.parquetType)
		if t.parquetType.Kind() == parquet.ByteArray {
			node = parquet.Encoded(node, &parquet.RLEDictionary)
		}
		node = parquet.Optional(node)
		root.Group[name], root.fields = node, append(root.fields, parquet.Group{name: node}.Fields()...)
		w.types, isAnnotated = append(w.types, t), isAnnotated || t.annotation != annotation{}
	}
	options := []parquet.WriterOption{parquet.NewSchema("table", root), parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1)}
	// Each column allocates a page buffer of its own.
	options = append(options, parquet.PageBufferSize(min(parquet.DefaultPageBufferSize, max(maxPageBufferBytes/max(len(w.names), 1), 1<<10))))
	if isAnnotated {
		options = append(options, parquet.KeyValueMetadata(arrowSchemaKey, encodeArrowSchema(w.names, w.types)))
	}
	w.file = parquet.NewGenericWriter[any](w.out, options...)
}

func (w *writer) Write(c *table.Chunk) error {
	if c.Rows == 0 {
		return nil
	}
	if w.file == nil {
		w.start(c.Columns)
	}
	for j, out := range w.file.ColumnWriters() {
		if err := w.loadValues(&c.Columns[j], j, c.Rows); err != nil {
			return err
		}
		for row, v := range w.values {
			definitionLevel := 1
			if v.IsNull() {
				definitionLevel = 0
			}
			w.values[row] = v.Level(0, definitionLevel, j)
		}
		if _, err := out.WriteRowValues(w.values); err != nil {
			return err
		}
	}
	if w.cellCount += c.Rows * len(w.names); w.cellCount < maxRowGroupCells {
		return nil
	}
	w.cellCount = 0
	return w.file.Flush()
}

// loadValues sets w.values to the cells of the j-th column, in its type in the file.
func (w *writer) loadValues(c *table.Column, j, rowCount int) (err error) {
	t := w.types[j]
	if native, ok := c.Native.(*nativeColumn); ok && native.rowCount >= rowCount && native.isSameAs(t) {
		if w.values, err = native.readValues(w.values); err == nil {
			w.values = w.values[:rowCount]
		}
		return err
	}
	w.values = w.values[:0]
	for row := range rowCount {
		v, ok := t.convertCell(c, row)
		if !ok {
			return fmt.Errorf("cannot write %q to the Parquet column %q, which began with the type %s; write CSV instead", c.Text(row), w.names[j], t.parquetType)
		}
		w.values = append(w.values, v)
	}
	return nil
}

// isSameAs reports whether raw values mean the same in both types.
func (t storedType) isSameAs(other storedType) bool {
	return parquet.EqualTypes(t.parquetType, other.parquetType) && t.durationTicks == other.durationTicks && t.periodFrequency == other.periodFrequency
}

// convertCell reports whether a cell is missing or has an exact value of the type.
func (t storedType) convertCell(c *table.Column, row int) (parquet.Value, bool) {
	kind := t.parquetType.Kind()
	if v, ok := c.Number(row); ok && kind == parquet.Double {
		return parquet.DoubleValue(v), true
	} else if ok && kind == parquet.Float {
		return parquet.FloatValue(float32(v)), table.WidenFloat32(float32(v)) == v
	}
	text := c.Text(row)
	if len(text) == 0 {
		return parquet.NullValue(), true
	}
	switch logical := getLogicalType(t.parquetType).(type) {
	case *format.StringType:
		return parquet.ByteArrayValue(text), true
	case *format.TimestampType:
		ticks := ticksPerSecond(logical.Unit)
		for _, layout := range []string{"2006-01-02T15:04:05.999999999", time.DateOnly, time.RFC3339Nano} {
			if at, err := time.Parse(layout, string(text)); err == nil {
				nanoseconds := int64(at.Nanosecond())
				isExact := nanoseconds%(1e9/ticks) == 0 && max(at.Unix(), -at.Unix()) < math.MaxInt64/ticks
				return parquet.Int64Value(at.Unix()*ticks + nanoseconds/(1e9/ticks)), isExact
			}
		}
	case *format.IntType:
		v, err := strconv.ParseInt(string(text), 10, int(logical.BitWidth))
		isExact := err == nil && (logical.IsSigned || v >= 0) && t.annotation == annotation{}
		if kind == parquet.Int32 {
			return parquet.Int32Value(int32(v)), isExact
		}
		return parquet.Int64Value(v), isExact
	}
	return parquet.Value{}, false
}

func (w *writer) Close() error {
	if w.file == nil {
		w.start(make([]table.Column, len(w.names)))
	}
	return w.file.Close()
}
