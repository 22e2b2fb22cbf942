package features

import (
	"database/sql/driver"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/table"
)

// SetNumber sets one cell of a block. NaN is missing, a date is in Unix seconds, and an infinity
// is rejected unless training had one. A column that is neither an input nor a target is ignored.
func (s *Schema) SetNumber(b *Block, row int, c *Column, v float64, t *ParseStats) error {
	if c.Kind == Number && c.Role == Input && v >= c.Min && v <= c.Max {
		b.Numbers[row*s.numberSlotCount+c.Slot] = v
		return nil
	}
	switch c.Kind {
	case Number:
		return s.setValue(b, row, c, v, t)
	case Date:
		return s.setValue(b, row, c, c.Reading.localize(v, 0), t)
	case Category, Image, Text, Vector, Ignore:
	}
	if math.IsNaN(v) {
		return s.SetText(b, row, c, "", t)
	}
	return s.SetText(b, row, c, formatNumber(v), t)
}

// setValue is putValue for a value that may be unusable.
func (s *Schema) setValue(b *Block, row int, c *Column, v float64, t *ParseStats) error {
	switch {
	case !c.isParsed():
	case math.IsInf(v, 0) && !c.Reading.HasInfinities(), c.Kind == Date && math.Abs(v) > 1e12:
		return newColumnError("", c.Name, "%v is not a usable %s", v, c.Kind)
	default:
		s.putValue(b, row, c, v, t)
	}
	return nil
}

// isParsed reports whether a block has a slot for the column.
func (c *Column) isParsed() bool { return c.IsInput() || c.Role == Target }

// SetText sets one cell of a block from text, parsed as in a file. Unlike a Parser, it rejects
// an invalid cell in a number or date column, unless training had such a cell. The block keeps a
// reference to the text of a column that HasText.
func (s *Schema) SetText(b *Block, row int, c *Column, text string, t *ParseStats) error {
	if !c.isParsed() {
		return nil
	}
	if c.HasText() {
		s.putText(b, row, c, text, t)
	}
	switch c.Kind {
	case Number, Date:
		return s.setValueText(b, row, c, text, t)
	case Category:
		level := c.LevelIndex(text)
		if level == UnseenLevel {
			t.addUnseen(c, text)
		}
		s.putLevel(b, row, c, level, t)
	case Vector:
		return s.setVectorText(b, row, c, text, t)
	case Image:
		return newColumnError("", c.Name, "it needs the bytes of an image file")
	case Text, Ignore:
	}
	return nil
}

// setValueText is SetText for a number or date column.
func (s *Schema) setValueText(b *Block, row int, c *Column, original string, t *ParseStats) error {
	text := cell.Normalize(original)
	converter := c.newConverter(cell.Unknown)
	v := cell.Parse(viewBytes(text), converter.syntax)
	isOrdinary := v.Flags&^cell.PlusSign == cell.AmbiguousDot && v.Unit == "" && c.Format == "" && !c.Integer && c.findTrainedFormat(v.Flags) != cell.Comma
	if v.Flags&getAmbiguityFlags(converter.class) != 0 && !isOrdinary {
		if converter.syntax.Format = (dialect{}).resolvePredictionFormat(c, v.Flags, text); converter.syntax.Format == cell.Unknown {
			var f columnProfile
			f.recordFlags(v.Flags, func(cell.Flags) cellExample { return cellExample{text: text} })
			return newAmbiguityError(c.Name, converter.class, &f, false)
		}
		v = cell.Parse(viewBytes(text), converter.syntax)
	}
	value, status := converter.convertTrained(&v, viewBytes(text))
	switch {
	case status == validCell, c.Reading.acceptsInvalid(&v, viewBytes(strings.TrimSpace(original))):
		s.putValue(b, row, c, value, t)
		return nil
	case status == mismatchCell:
		return c.newMismatchError(&v, cellExample{text: text})
	}
	return newColumnError("", c.Name, "%s is not a %s", quote(text), c.Kind)
}

// viewBytes returns the bytes of text, which must not be modified.
func viewBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// SetTime sets one cell of a block. The zero time is missing.
func (s *Schema) SetTime(b *Block, row int, c *Column, value time.Time, t *ParseStats) error {
	switch {
	case value.IsZero() && (c.Reading != nil || c.Kind != Date):
		return s.SetText(b, row, c, "", t)
	case c.Kind != Date:
		return s.setAny(b, row, c, value, t)
	}
	_, utcOffset := value.Zone()
	return s.setValue(b, row, c, c.Reading.localize(toUnixSeconds(value), utcOffset), t)
}

// SetInteger sets one cell of a block as its digits would. A category gets every digit.
func (s *Schema) SetInteger(b *Block, row int, c *Column, value int64, t *ParseStats) error {
	if c.Kind == Number {
		return s.SetNumber(b, row, c, float64(value), t)
	}
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], value, 10)
	if c.Kind == Category && c.isParsed() && !c.NGrams {
		if level, ok := c.levels.exact[string(digits)]; ok {
			s.putLevel(b, row, c, int32(level), t)
			return nil
		}
	}
	return s.SetText(b, row, c, string(digits), t)
}

// Set sets one cell of a block from nil, a string, a []byte of text or of an image file, a bool,
// any number, a slice or an array of numbers, a time.Time, a time.Duration, a driver.Valuer such as sql.NullString, or a pointer to
// one of those.
func (s *Schema) Set(b *Block, row int, c *Column, value any, t *ParseStats) error {
	switch v := value.(type) {
	case nil:
		return s.SetText(b, row, c, "", t)
	case string:
		return s.SetText(b, row, c, v, t)
	case float64:
		return s.setCell(b, row, c, v, t)
	case float32:
		return s.setCell(b, row, c, table.WidenFloat32(v), t)
	case int:
		return s.SetInteger(b, row, c, int64(v), t)
	case int64:
		return s.SetInteger(b, row, c, v, t)
	case bool:
		return s.SetText(b, row, c, strconv.FormatBool(v), t)
	case json.Number:
		if number, err := v.Float64(); err == nil && c.Kind != Category && c.Kind != Text {
			return s.setCell(b, row, c, number, t)
		}
		return s.SetText(b, row, c, string(v), t)
	case time.Time:
		return s.SetTime(b, row, c, v, t)
	case time.Duration:
		if c.Kind == Number && c.Reading != nil {
			if number, ok := cell.Convert(float64(v), "ns", c.Reading.Unit); ok {
				return s.SetNumber(b, row, c, number, t)
			}
		}
	case []byte:
		return s.setBytes(b, row, c, v, t)
	}
	return s.setAny(b, row, c, value, t)
}

func (s *Schema) setBytes(b *Block, row int, c *Column, data []byte, t *ParseStats) error {
	if c.Kind != Image {
		return s.SetText(b, row, c, string(data), t)
	}
	pixels, _, err := table.DecodeImage(data, s.getImageConversion(c))
	if err != nil {
		return newColumnError("", c.Name, "%w", err)
	}
	copy(b.Pixels[row*s.pixelCount:], pixels)
	return nil
}

// setCell is SetNumber for a number from a file: in a date column it need not be Unix seconds.
func (s *Schema) setCell(b *Block, row int, c *Column, v float64, t *ParseStats) error {
	if c.Kind == Date && !math.IsNaN(v) {
		return s.SetText(b, row, c, formatNumber(v), t)
	}
	return s.SetNumber(b, row, c, v, t)
}

// setAny unwraps pointers and driver.Valuers, and delegates other types to package table.
func (s *Schema) setAny(b *Block, row int, c *Column, value any, t *ParseStats) error {
	pointer := reflect.ValueOf(value)
	if pointer.Kind() == reflect.Pointer && pointer.IsNil() {
		return s.SetText(b, row, c, "", t)
	}
	if valuer, ok := value.(driver.Valuer); ok {
		inner, err := valuer.Value()
		if err != nil {
			return newColumnError("", c.Name, "%w", err)
		}
		if driver.IsValue(inner) {
			return s.Set(b, row, c, inner, t)
		}
	}
	if pointer.Kind() == reflect.Pointer {
		return s.Set(b, row, c, pointer.Elem().Interface(), t)
	}
	if c.Kind == Vector && c.IsInput() && (pointer.Kind() == reflect.Slice || pointer.Kind() == reflect.Array) {
		return s.SetList(b, row, c, pointer, t)
	}
	var builder table.Builder
	if err := builder.AppendValue(value); err != nil {
		return newColumnError("", c.Name, "%w", err)
	}
	column := builder.Column()
	if v, ok := column.Number(0); ok && c.Kind != Category && c.Kind != Text {
		return s.setCell(b, row, c, v, t)
	}
	return s.SetText(b, row, c, string(column.Text(0)), t)
}

// putValue stores a number, or a localized time in seconds since 1970-01-01.
func (s *Schema) putValue(b *Block, row int, c *Column, v float64, t *ParseStats) {
	if v != v {
		t.addMissing(c)
	} else if c.Role != Target && (v < c.Min || v > c.Max) {
		if c.Kind == Number {
			v = c.canonicalize(v)
		}
		if c.isOutOfRange(v) && !c.Reading.isInfinity(v) {
			t.addOutOfRange(c)
		}
	}
	switch {
	case c.Role == Target:
		*s.getTargetCell(b, row, c) = v
	case c.Kind == Date:
		c.WriteDateParts(b.Numbers[row*s.numberSlotCount+c.Slot:], v)
	default:
		b.Numbers[row*s.numberSlotCount+c.Slot] = v
	}
}

func (s *Schema) putLevel(b *Block, row int, c *Column, level int32, t *ParseStats) {
	if level == MissingLevel {
		t.addMissing(c)
	}
	switch {
	case c.Role != Target:
		b.Levels[row*s.levelSlotCount+c.Slot] = level
	case level == MissingLevel:
		*s.getTargetCell(b, row, c) = math.NaN()
	default:
		*s.getTargetCell(b, row, c) = float64(level)
	}
}

// getTargetCell returns a target's cell, allocating missing targets if the block has none.
func (s *Schema) getTargetCell(b *Block, row int, c *Column) *float64 {
	if len(b.Targets) == 0 {
		b.Targets = resizeSlice(b.Targets, b.RowCount*len(s.targets))
		fill(b.Targets, math.NaN())
	}
	return &b.Targets[row*len(s.targets)+c.Slot]
}
