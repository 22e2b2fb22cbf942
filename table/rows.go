package table

import (
	"cmp"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// chunkCells is the size of a chunk in formats that are not read by the byte.
const chunkCells = 1 << 16

// ChunkRowCount returns how many rows of the given column count a format should put in one chunk.
func ChunkRowCount(columns int) int { return min(4096, max(1, chunkCells/max(1, columns))) }

// memoryChunkRowCount is ChunkRows for a table in memory. A few thousand rows reach every core, and
// a power of two leaves no vector of a network part empty.
func memoryChunkRowCount(columns int) int {
	return min(512, 1<<(bits.Len(uint(ChunkRowCount(columns)))-1))
}

// FromRows returns a table held in memory; it does not copy the rows. A cell is nil, a string, a
// bool, any number, a slice or an array of numbers, a time.Time, a pointer to one of those, or a
// []byte of text or of an image file. The zero time.Time is missing.
func FromRows(name string, columns []string, rows [][]any) (Source, error) {
	if len(columns) > MaxColumns {
		return nil, newColumnLimitError(name)
	}
	r := &rowsReader{name: name, rows: rows, images: make([]bool, len(columns))}
	r.columns, r.notes = NormalizeNames(columns)
	for i, row := range rows {
		if len(row) != len(columns) {
			return nil, errs.Inputf(errs.MalformedInput, "%s, row %d: %s for %s", name, i+1, phrase.Count(len(row), "cell"), phrase.Count(len(columns), "column"))
		}
		for j, cell := range row {
			if data, ok := cell.([]byte); ok && !r.images[j] {
				r.images[j] = IsImage(data) || !utf8.Valid(data)
			}
		}
	}
	if !slices.Contains(r.images, true) {
		return &source{name: name, reader: r}, nil
	}
	return newSource(name, Options{}, func(o Options) (Reader, error) {
		view := *r
		view.keepRows, view.getConversion = o.KeepRows, sync.OnceValue(r.fitConversion)
		if o.Conversion != nil && o.Conversion.Image.Shape != [3]int{} {
			view.SetImageConversion(o.Conversion.Image)
		}
		return &view, nil
	})
}

// fitConversion samples the first column of images.
func (r *rowsReader) fitConversion() ImageConversion {
	const sampleSize = 64
	f, column := findImageFormat(), slices.Index(r.images, true)
	if f == nil {
		return ImageConversion{}
	}
	var files [][]byte
	for i := 0; i < len(r.rows); i += 1 + len(r.rows)/sampleSize {
		if data, ok := r.rows[i][column].([]byte); ok {
			files = append(files, data)
		}
	}
	return f.FitImageConversion(slices.Values(files))
}

type rowsReader struct {
	name          string
	columns       []string
	notes         []string
	rows          [][]any
	images        []bool // by column
	keepRows      bool
	getConversion func() ImageConversion // nil without images
}

func (r *rowsReader) Columns() []string      { return r.columns }
func (r *rowsReader) Start() (Cursor, error) { return &rowsCursor{rowsReader: r}, nil }

func (r *rowsReader) SetImageConversion(c ImageConversion) {
	if r.getConversion != nil {
		r.getConversion = func() ImageConversion { return c }
	}
}

func (r *rowsReader) Info() Info {
	info := Info{Format: "rows", Header: true, Notes: r.notes}
	if r.getConversion != nil {
		info.Image = r.getConversion()
		info.Shape = info.Image.Shape
	}
	return info
}

type rowsCursor struct {
	*rowsReader
	next int
}

func (c *rowsCursor) Close() []string { return nil }

type rowsScratch struct {
	builders []Builder
	values   []float64 // of every builder, a stride apart
	stride   int
	built    []bool // whether a column has had a cell that needs its builder
	chunk    Chunk
}

func (c *rowsCursor) Next(scratch *any) (func() (*Chunk, error), error) {
	first := c.next
	if first == len(c.rows) {
		return nil, io.EOF
	}
	size := min(memoryChunkRowCount(len(c.columns)), len(c.rows))
	c.next = min(len(c.rows), first+size)
	rows, s := c.rows[first:c.next], GetScratch[rowsScratch](scratch)
	return func() (*Chunk, error) {
		if s.builders == nil {
			s.builders, s.chunk.Columns = make([]Builder, len(c.columns)), make([]Column, len(c.columns))
			s.stride = size | 8 // columns a power of two apart would map to the same cache sets
			s.values, s.built = make([]float64, s.stride*len(c.columns)), make([]bool, len(c.columns))
		}
		s.chunk.Rows, s.chunk.Origin = len(rows), Origin{Name: c.name, Before: first}
		return &s.chunk, c.fill(s, rows)
	}, nil
}

func (r *rowsReader) fill(s *rowsScratch, rows [][]any) error {
	columns := s.chunk.Columns
	clear(columns)
	copy(s.built, r.images)
	for i, row := range rows {
		if err := r.fillRow(s, i, row); err != nil {
			return err
		}
	}
	for j := range columns {
		if !r.images[j] {
			columns[j] = s.builder(j, len(rows)).Column()
		}
	}
	return nil
}

func (r *rowsReader) fillRow(s *rowsScratch, i int, row []any) (err error) {
	for j := 0; j < len(row); j++ {
		if !s.built[j] {
			if j += putFloats(s.values[j*s.stride+i:], s.stride, row[j:], s.built[j:]); j == len(row) {
				break
			}
		}
		if r.images[j] {
			err = r.appendImage(&s.chunk, i, j, row[j])
		} else {
			err = s.builder(j, i).AppendValue(row[j])
		}
		if err != nil {
			return errs.Inputf(errs.MalformedInput, "%s, column %q: %w", s.chunk.Where(i), r.columns[j], err)
		}
	}
	return nil
}

// putFloats copies cells to every stride-th element until one needs a builder, and counts them.
// Inlined, its loop would spill its registers.
//
//go:noinline
func putFloats(dst []float64, stride int, cells []any, built []bool) int {
	built, at := built[:len(cells)], 0
	for j, cell := range cells {
		v, ok := cell.(float64)
		if !ok || built[j] || math.IsNaN(v) {
			return j
		}
		dst[at] = v
		at += stride
	}
	return len(cells)
}

// builder returns a column's builder, which continues from putFloats after rows cells.
func (s *rowsScratch) builder(column, rows int) *Builder {
	b := &s.builders[column]
	if !s.built[column] {
		b.Reset()
		b.values, b.numberCount, s.built[column] = s.values[column*s.stride:][:rows:s.stride], rows, true
	}
	return b
}

func (r *rowsReader) appendImage(chunk *Chunk, row, column int, cell any) error {
	data, ok := cell.([]byte)
	if !ok {
		return errors.New("expected the bytes of an image file, as in the other rows")
	}
	c, conversion := &chunk.Columns[column], r.getConversion()
	pixels, shape, err := DecodeImage(data, conversion)
	if err != nil && r.keepRows && findImageFormat() != nil {
		chunk.SetError(row, err)
		pixels, shape, err = make([]byte, conversion.Shape[0]*conversion.Shape[1]*conversion.Shape[2]), conversion.Shape, nil
	}
	c.Type, c.Shape, c.Pixels = Image, shape, append(c.Pixels, pixels...)
	return err
}

// AppendValue adds a Go value.
func (b *Builder) AppendValue(cell any) error {
	switch v := cell.(type) {
	case float64:
		b.AppendNumber(v, nil)
		return nil
	case nil:
		b.AppendMissing()
		return nil
	case time.Time:
		if v.IsZero() {
			b.AppendMissing()
		} else {
			b.AppendText(v.AppendFormat(nil, time.RFC3339Nano))
		}
		return nil
	case []byte:
		b.AppendText(v)
		return nil
	case json.Number:
		number, err := v.Float64()
		b.AppendNumber(number, []byte(v))
		return err
	}
	var digits [32]byte
	valuer, isValuer := cell.(driver.Valuer)
	switch v := reflect.ValueOf(cell); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		b.AppendMissing()
	case isValuer:
		value, err := valuer.Value()
		if err != nil || !driver.IsValue(value) {
			return errs.Inputf(errs.InvalidValue, "a %T cannot be a cell: %w", cell, cmp.Or(err, errors.New("its value is not a driver.Value")))
		}
		return b.AppendValue(value)
	case v.Kind() == reflect.String:
		b.AppendText([]byte(v.String()))
	case v.Kind() == reflect.Bool:
		b.AppendText(strconv.AppendBool(digits[:0], v.Bool()))
	case v.CanInt() && v.Int() > -1<<53 && v.Int() < 1<<53:
		b.AppendNumber(float64(v.Int()), nil)
	case v.CanInt():
		b.AppendNumber(float64(v.Int()), strconv.AppendInt(digits[:0], v.Int(), 10))
	case v.CanUint():
		b.AppendNumber(float64(v.Uint()), strconv.AppendUint(digits[:0], v.Uint(), 10))
	case v.Kind() == reflect.Float32:
		b.AppendNumber(WidenFloat32(float32(v.Float())), nil)
	case v.CanFloat():
		b.AppendNumber(v.Float(), nil)
	case v.Kind() == reflect.Pointer:
		return b.AppendValue(v.Elem().Interface())
	case b.appendListValue(v):
	default:
		return errs.Inputf(errs.InvalidValue, "a %T cannot be a cell; use a number, slice of numbers, string, bool, time.Time, sql.Null type or nil", cell)
	}
	return nil
}
