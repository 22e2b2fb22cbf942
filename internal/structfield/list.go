package structfield

import (
	"encoding/json"
	"math"
	"reflect"
)

// IsList reports whether t is a slice or an array of numbers. Bytes are text or an image.
func IsList(t reflect.Type) bool {
	if t.Kind() != reflect.Slice && t.Kind() != reflect.Array {
		return false
	}
	kind := t.Elem().Kind()
	return kind >= reflect.Int && kind <= reflect.Float64 && kind != reflect.Uint8
}

// AppendNumbers appends the elements of a list, or of a []any of numbers as encoding/json decodes
// an array, in which nil is NaN. ok is false for any other value.
func AppendNumbers(dst []float64, list reflect.Value) (_ []float64, ok bool) {
	if !IsList(list.Type()) && list.Type() != reflect.TypeFor[[]any]() {
		return dst, false
	}
	for i := range list.Len() {
		element := list.Index(i)
		if element.Kind() == reflect.Interface {
			element = element.Elem()
		}
		switch {
		case element.CanFloat():
			dst = append(dst, element.Float())
		case element.CanInt():
			dst = append(dst, float64(element.Int()))
		case element.CanUint():
			dst = append(dst, float64(element.Uint()))
		case !element.IsValid():
			dst = append(dst, math.NaN())
		case element.Type() == reflect.TypeFor[json.Number]():
			number, err := json.Number(element.String()).Float64()
			if dst = append(dst, number); err != nil {
				return dst, false
			}
		default:
			return dst, false
		}
	}
	return dst, true
}
