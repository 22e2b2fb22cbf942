package table

import (
	"math"
	"reflect"
	"slices"

	"github.com/lamina/lamina/internal/structfield"
)

// A listColumn is the NativeColumn of ListColumn.
type listColumn[T float32 | float64] [][]T

// numberLists is a listColumn of any element type.
type numberLists interface {
	NativeColumn
	appendList(dst []float64, row int) []float64
}

// ListColumn returns a Text column that refers to a list of numbers for each row; a nil list is
// missing. Its text, such as [0.1,0.2], is formatted on demand.
func ListColumn[T float32 | float64](lists [][]T) Column {
	return Column{Native: listColumn[T](lists)}
}

// AppendList appends the numbers of a cell to dst, if the column stores them as numbers. If ok is
// false, the cell may still hold a list as text.
func (c *Column) AppendList(dst []float64, row int) (_ []float64, ok bool) {
	lists, ok := c.Native.(numberLists)
	if ok {
		dst = lists.appendList(dst, row)
	}
	return dst, ok
}

// HoldsLists reports whether the column comes from [ListColumn].
func (c *Column) HoldsLists() bool {
	_, ok := c.Native.(numberLists)
	return ok
}

func (l listColumn[T]) Slice(start, end int) NativeColumn { return l[start:end] }

func (l listColumn[T]) appendList(dst []float64, row int) []float64 {
	dst = slices.Grow(dst, len(l[row]))
	for _, value := range l[row] {
		dst = append(dst, float64(value))
	}
	return dst
}

func (l listColumn[T]) AppendCells(b *Builder) {
	var text []byte
	for _, list := range l {
		if text = text[:0]; list != nil {
			text = appendListText(text, list, reflect.TypeFor[T]().Bits())
		}
		b.AppendText(text)
	}
}

// appendListText writes a JSON array of numbers that have the given precision.
func appendListText[T float32 | float64](dst []byte, list []T, bits int) []byte {
	dst = append(dst, '[')
	for i, value := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		if math.IsNaN(float64(value)) {
			dst = append(dst, "null"...)
		} else {
			dst = appendNumber(dst, float64(value), bits)
		}
	}
	return append(dst, ']')
}

// appendListValue adds a slice or an array of numbers, and reports whether value is one.
func (b *Builder) appendListValue(value reflect.Value) bool {
	list, ok := structfield.AppendNumbers(nil, value)
	switch {
	case !ok:
	case value.Kind() == reflect.Slice && value.IsNil():
		b.AppendMissing()
	case value.Type().Elem().Kind() == reflect.Float32:
		b.AppendText(appendListText(nil, list, 32))
	default:
		b.AppendText(appendListText(nil, list, 64))
	}
	return ok
}
