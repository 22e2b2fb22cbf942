package images

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/table"
)

// pixelReader turns a run of a table's columns, one for each pixel and channel, into an image column.
type pixelReader struct {
	table.Reader
	first      int   // the first pixel column
	stored     shape // of a row
	conversion table.ImageConversion
	columns    []string
	keepRows   bool
}

func openPixelTable(inner table.Reader, name string, o table.Options) (table.Reader, error) {
	r := &pixelReader{Reader: inner, keepRows: o.KeepRows}
	var err error
	if r.stored, err = getRequestedShape(o); err != nil {
		return nil, err
	}
	if o.Conversion != nil {
		r.conversion = o.Conversion.Image
	}
	names := inner.Columns()
	start, end := findPixelColumns(names, o.ExpectedColumns)
	if at := slices.Index(names, r.conversion.FirstPixelColumn); at >= 0 && at+byteCount(r.stored) <= len(names) && end-start != byteCount(r.stored) {
		start, end = at, at+byteCount(r.stored)
	}
	if r.stored[2] == 0 {
		r.stored[2] = 1
		if end-start == 3*byteCount(r.stored) {
			r.stored[2] = 3
		}
	}
	if end-start != byteCount(r.stored) {
		if o.Conversion != nil {
			return inner, nil // the model reports that the image column is absent
		}
		return nil, errs.Inputf(errs.InvalidValue, "`size` is %dx%d, so %s needs %d adjacent pixel columns (or three times as many for RGB) besides the target, but it has %d, from %q",
			r.stored[1], r.stored[0], name, r.stored[0]*r.stored[1], end-start, names[min(start, len(names)-1)])
	}
	r.first, r.conversion.Shape = start, r.stored
	r.columns, _ = table.NormalizeNames(slices.Concat([]string{"image"}, names[:start], names[end:]))
	if o.Conversion == nil {
		r.conversion.FirstPixelColumn = names[start]
		err = r.fitCellLevels()
	}
	return r, err
}

// findPixelColumns returns the longest run of columns whose names differ only in their digits and
// are not expected by the caller.
func findPixelColumns(names, expected []string) (start, end int) {
	getPattern := func(name string) string { return strings.Join(strings.FieldsFunc(name, unicode.IsDigit), "") }
	from := 0
	for j, name := range names {
		if getPattern(name) != getPattern(names[from]) {
			from = j
		}
		if slices.ContainsFunc(expected, func(other string) bool { return strings.EqualFold(other, name) }) {
			from = min(j+1, len(names)-1)
		} else if j+1-from > end-start {
			start, end = from, j+1
		}
	}
	return start, end
}

// parsePixel returns NaN if the cell is not a finite number.
func parsePixel(c *table.Column, row int) float64 {
	v, ok := c.Number(row)
	if !ok {
		text := c.Text(row)
		if len(text) == 1 && text[0]-'0' <= 9 {
			return float64(text[0] - '0')
		}
		var err error
		if v, err = strconv.ParseFloat(strings.Replace(string(text), ",", ".", 1), 64); err != nil {
			return math.NaN()
		}
	}
	if math.IsInf(v, 0) {
		return math.NaN()
	}
	return v
}

func isByte(v float64) bool { return v >= 0 && v <= math.MaxUint8 && v == math.Trunc(v) }

// fitCellLevels reads the whole table, and sets CellLevels unless every pixel is a byte.
func (r *pixelReader) fitCellLevels() error {
	const maxDistinctCount = 1 << 17
	var byteCounts [256]int
	histogram, low, high := map[float64]int{}, math.Inf(1), math.Inf(-1)
	_, err := table.ScanReader(r.Reader, func(c *table.Chunk) error {
		for j := range byteCount(r.stored) {
			for row := range c.Rows {
				switch v := parsePixel(&c.Columns[r.first+j], row); {
				case isByte(v):
					byteCounts[byte(v)]++
				case !math.IsNaN(v):
					if low, high = min(low, v), max(high, v); len(histogram) < maxDistinctCount {
						histogram[v]++
					}
				}
			}
		}
		return nil
	})
	if err != nil || len(histogram) == 0 {
		return err
	}
	histogram[low]++
	histogram[high]++
	for v, count := range byteCounts {
		if count > 0 {
			histogram[float64(v)] = count
		}
	}
	if len(histogram) == 1 {
		histogram[low+max(1, math.Abs(low))] = 1
	}
	levels := fitLevels(histogram)
	if ends := []float64{levels[0], levels[len(levels)-1]}; !isNarrow(levels, ends[1]-ends[0]) {
		levels = ends
	}
	r.conversion.CellLevels = levels
	return nil
}

func (r *pixelReader) Columns() []string { return r.columns }

func (r *pixelReader) Info() table.Info {
	info := r.Reader.Info()
	info.Shape, info.Image = r.conversion.Shape, r.conversion
	describeLabel(&info, r.columns, func(int) []string { return nil })
	return info
}

func (r *pixelReader) SetImageConversion(c table.ImageConversion) {
	r.conversion.Shape, r.conversion.CellLevels = chooseShape(c.Shape, r.stored), c.CellLevels
}

func (r *pixelReader) Start() (table.Cursor, error) {
	inner, err := r.Reader.Start()
	return &pixelCursor{Cursor: inner, reader: r}, err
}

type pixelCursor struct {
	table.Cursor
	reader *pixelReader
}

func (c *pixelCursor) Next(scratch *any) (func() (*table.Chunk, error), error) {
	decode, err := c.Cursor.Next(scratch)
	if err != nil {
		return nil, err
	}
	return func() (*table.Chunk, error) {
		chunk, err := decode()
		if err != nil || chunk.Rows == 0 {
			return chunk, err
		}
		return c.reader.convert(chunk)
	}, nil
}

func (r *pixelReader) convert(in *table.Chunk) (*table.Chunk, error) {
	size, levels := byteCount(r.stored), r.conversion.CellLevels
	out, pixels := &table.Chunk{Rows: in.Rows, Origin: in.Origin}, make([]byte, in.Rows*size)
	for row := range in.Rows {
		for j := range size {
			column := &in.Columns[r.first+j]
			switch v := parsePixel(column, row); {
			case len(levels) >= 2 && !math.IsNaN(v):
				pixels[row*size+j] = applyLevels(levels, v)
			case isByte(v):
				pixels[row*size+j] = byte(v)
			default:
				name, expected := r.Reader.Columns()[r.first+j], "an integer from 0 to 255"
				if math.IsNaN(v) {
					expected = "a number"
				}
				err := errs.Inputf(errs.InvalidValue, "%s, column %q: the pixel %.40q is not %s", in.Where(row), name, column.Text(row), expected).WithColumn(name)
				if !r.keepRows {
					return nil, err
				}
				out.SetError(row, err)
			}
		}
	}
	images := table.Column{Type: table.Image, Shape: r.conversion.Shape, Pixels: resizeAll(pixels, r.stored, r.conversion.Shape)}
	out.Columns = slices.Concat([]table.Column{images}, in.Columns[:r.first], in.Columns[r.first+size:])
	return out, nil
}
