package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lamina/lamina/table"
)

// A column turns a file's raw values into cells. It has number, text or both.
type column struct {
	index   int
	kind    table.Type
	storage table.Storage
	number  func(parquet.Value) float64
	text    func(dst []byte, v parquet.Value) []byte

	list *listLayout // nil unless each row holds a list

	storedType
	timeText      func(dst []byte, v parquet.Value) []byte // the exact text of a Time column, made on demand
	isUTC         bool                                     // a Time column holds instants
	isLongDecimal bool                                     // a float64 may lose its digits
}

// A storedType is a type in a file.
type storedType struct {
	parquetType parquet.Type
	annotation
}

// A buffer keeps one column's memory from chunk to chunk.
type buffer struct {
	numbers []float64
	builder table.Builder
	text    []byte
}

func getLogicalType(t parquet.Type) any {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func newColumn(leaf *parquet.Column, element *format.SchemaElement, a annotation, isVersion1 bool) (*column, error) {
	c := &column{index: leaf.Index(), kind: table.Number, storedType: storedType{parquetType: leaf.Type()}}
	// The library fills in the logical type where old files have none.
	var logical any = element.LogicalType.Value
	if logical == nil {
		logical = getLogicalType(leaf.Type())
	}
	switch t := logical.(type) {
	case *format.DecimalType:
		c.text = func(dst []byte, v parquet.Value) []byte { return appendDecimal(dst, v, int(t.Scale)) }
		c.number = func(v parquet.Value) float64 {
			number, _ := strconv.ParseFloat(string(c.text(nil, v)), 64)
			return number
		}
	case *format.Float16Type:
		c.number = func(v parquet.Value) float64 { return decodeFloat16(binary.LittleEndian.Uint16(v.ByteArray())) }
	case *format.DateType:
		c.kind, c.number = table.Time, func(v parquet.Value) float64 { return float64(v.Int32()) * secondsPerDay }
	case *format.TimestampType:
		ticks := ticksPerSecond(t.Unit)
		c.kind, c.number = table.Time, func(v parquet.Value) float64 {
			return float64(v.Int64()/ticks) + float64(v.Int64()%ticks)/float64(ticks)
		}
	case *format.TimeType:
		c.kind, c.text = table.Text, func(dst []byte, v parquet.Value) []byte {
			return time.Unix(0, getInteger(v)*(1e9/ticksPerSecond(t.Unit))).UTC().AppendFormat(dst, "15:04:05.999999999")
		}
	case *format.UUIDType:
		c.kind, c.text = table.Text, func(dst []byte, v parquet.Value) []byte {
			b := v.ByteArray()
			return fmt.Appendf(dst, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		}
	default:
		intType, _ := t.(*format.IntType)
		c.usePhysicalType(leaf.Type().Kind(), intType != nil && !intType.IsSigned)
	}
	if isVersion1 {
		return c, nil
	}
	c.annotation = a
	return c, c.annotate(logical, element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval)
}

// usePhysicalType sets up a column whose physical type has no logical type.
func (c *column) usePhysicalType(kind parquet.Kind, unsigned bool) {
	switch {
	case kind == parquet.Int64 && unsigned:
		c.storage, c.number = table.Mixed, func(v parquet.Value) float64 { return float64(v.Uint64()) }
		c.text = func(dst []byte, v parquet.Value) []byte { return strconv.AppendUint(dst, v.Uint64(), 10) }
	case kind == parquet.Int32 && unsigned:
		c.storage, c.number = table.Integers, func(v parquet.Value) float64 { return float64(v.Uint32()) }
	case kind == parquet.Int32 || kind == parquet.Int64:
		c.storage, c.number = table.Integers, func(v parquet.Value) float64 { return float64(getInteger(v)) }
		c.text = func(dst []byte, v parquet.Value) []byte { return strconv.AppendInt(dst, getInteger(v), 10) }
	case kind == parquet.Float:
		c.number = func(v parquet.Value) float64 { return table.WidenFloat32(v.Float()) }
	case kind == parquet.Double:
		c.number = parquet.Value.Double
	case kind == parquet.Int96:
		c.kind, c.number = table.Time, func(v parquet.Value) float64 {
			day, nanoseconds := splitInt96(v)
			return float64(day)*secondsPerDay + float64(nanoseconds)/1e9
		}
	case kind == parquet.Boolean:
		c.kind, c.text = table.Text, func(dst []byte, v parquet.Value) []byte { return strconv.AppendBool(dst, v.Boolean()) }
	default:
		c.kind, c.text = table.Text, func(dst []byte, v parquet.Value) []byte {
			if !utf8.Valid(v.ByteArray()) {
				return hex.AppendEncode(append(dst, "0x"...), v.ByteArray())
			}
			return append(dst, v.ByteArray()...)
		}
	}
}

func (c *column) convert(values []parquet.Value, b *buffer) (table.Column, error) {
	needsText := c.number == nil || c.isLongDecimal
	if c.number != nil {
		b.numbers = slices.Grow(b.numbers[:0], len(values))[:len(values)]
		for i, v := range values {
			if b.numbers[i] = math.NaN(); !v.IsNull() {
				b.numbers[i] = c.number(v)
				// Beyond 2^53 a float64 loses digits, which a long identifier needs.
				needsText = needsText || c.text != nil && math.Abs(b.numbers[i]) >= 1<<53
			}
		}
	}
	if !needsText {
		return table.Column{Type: c.kind, Storage: c.storage, Numbers: b.numbers, UTC: c.isUTC}, nil
	}
	b.builder.Reset()
	size := 0
	for i, v := range values {
		if v.IsNull() {
			b.builder.AppendMissing()
			continue
		}
		if b.text = c.text(b.text[:0], v); c.isLongDecimal && bytes.IndexByte(b.text, '.') >= 0 {
			b.text = bytes.TrimSuffix(bytes.TrimRight(b.text, "0"), []byte("."))
		}
		if size += len(b.text); len(b.text) > table.MaxCellBytes || size > table.MinExpansionLimit {
			return table.Column{}, errors.New("its cells are longer than the limit")
		}
		if c.number == nil {
			b.builder.AppendText(b.text)
		} else {
			b.builder.AppendNumber(b.numbers[i], b.text)
		}
	}
	converted := b.builder.Column()
	converted.Storage = c.storage
	return converted, nil
}

func getInteger(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// appendDecimal writes an unscaled integer with its point moved scale digits to the left.
func appendDecimal(dst []byte, v parquet.Value, scale int) []byte {
	start := len(dst)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		dst = strconv.AppendInt(dst, getInteger(v), 10)
	} else { // big-endian two's complement
		raw := v.ByteArray()
		unscaled := new(big.Int).SetBytes(raw)
		if len(raw) > 0 && raw[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		dst = unscaled.Append(dst, 10)
	}
	if dst[start] == '-' {
		start++
	}
	switch {
	case scale == 0:
		return dst
	case scale > 0 && scale < len(dst)-start:
		return slices.Insert(dst, len(dst)-scale, '.')
	case scale > 0 && scale <= 76: // the largest precision of Arrow
		return slices.Insert(dst, start, []byte("0."+strings.Repeat("0", scale-(len(dst)-start)))...)
	default:
		return strconv.AppendInt(append(dst, 'e'), int64(-scale), 10)
	}
}

// decodeFloat16 decodes IEEE 754 binary16.
func decodeFloat16(bits uint16) (v float64) {
	switch exponent, fraction := int(bits>>10&31), float64(bits&1023); {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent < 31:
		v = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		v = math.Inf(1)
	default:
		v = math.NaN()
	}
	if bits >= 1<<15 {
		return -v
	}
	return v
}
