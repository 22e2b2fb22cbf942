// Package structfield maps the fields of a struct type to columns.
package structfield

import (
	"cmp"
	"database/sql/driver"
	"reflect"
	"slices"
	"time"

	"github.com/lamina/lamina/internal/errs"
)

// Field is a field that is a column.
type Field struct {
	// Column is the name in the field's lamina tag, or else the field's own.
	Column string
	Type   reflect.Type
	index  []int
}

var (
	timeType   = reflect.TypeFor[time.Time]()
	valuerType = reflect.TypeFor[driver.Valuer]()
)

// IsCell reports whether a value of type t can be a cell.
func IsCell(t reflect.Type) bool {
	switch kind := t.Kind(); {
	case t == timeType || IsList(t) || t.Implements(valuerType) || kind == reflect.Interface:
		return true
	case kind == reflect.Pointer:
		return t.Elem() != t && IsCell(t.Elem())
	default:
		return t == reflect.TypeFor[[]byte]() || kind == reflect.String || (kind >= reflect.Bool && kind <= reflect.Float64)
	}
}

// List returns the exported fields of a struct type or a pointer to one, with those of embedded
// structs, apart from fields tagged lamina:"-".
func List(t reflect.Type) (fields []Field, err error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil, errs.Inputf(errs.InvalidValue, "a row of type %s is not a struct", t)
	}
	var skipped []int // the index of the last field whose own fields are not columns
	for _, f := range reflect.VisibleFields(t) {
		if skipped != nil && len(f.Index) > len(skipped) && slices.Equal(f.Index[:len(skipped)], skipped) {
			continue
		}
		tag := f.Tag.Get("lamina")
		if f.Anonymous && tag != "-" && !IsCell(f.Type) {
			continue
		}
		if skipped = f.Index; tag == "-" || !f.IsExported() {
			continue
		}
		field := Field{cmp.Or(tag, f.Name), f.Type, f.Index}
		if slices.ContainsFunc(fields, func(other Field) bool { return other.Column == field.Column }) {
			return nil, errs.Inputf(errs.InvalidValue, "%s has two fields for column %q", t, field.Column).WithColumn(field.Column)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

// Validate returns an error unless the field can be a cell.
func (f *Field) Validate() error {
	if IsCell(f.Type) {
		return nil
	}
	return errs.Inputf(errs.InvalidValue, "field %s of type %s cannot be a cell; tag it lamina:\"-\" to omit it", f.Column, f.Type).WithColumn(f.Column)
}

// Get returns the field of row, a struct or a pointer to one. It is the zero Value if a pointer
// on the way is nil.
func (f *Field) Get(row reflect.Value) reflect.Value {
	for _, i := range f.index {
		if row = reflect.Indirect(row); !row.IsValid() {
			break
		}
		row = row.Field(i)
	}
	return row
}
