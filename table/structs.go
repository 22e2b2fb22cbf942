package table

import (
	"iter"
	"reflect"
	"slices"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/structfield"
)

// FromStructs returns a table with a column for each exported field of T, which is a struct or a
// pointer to one. The tag lamina:"name" renames a column, and lamina:"-" omits it. The fields of
// embedded structs are columns too. A field holds any cell that [FromRows] takes.
func FromStructs[T any](name string, rows []T) (Source, error) {
	return FromSeq(name, slices.Values(rows))
}

// FromSeq is [FromStructs] for a sequence, which it reads once and holds in memory.
func FromSeq[T any](name string, rows iter.Seq[T]) (Source, error) {
	fields, err := structfield.List(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	columns := make([]string, len(fields))
	for i := range fields {
		if err := fields[i].Validate(); err != nil {
			return nil, err
		}
		columns[i] = fields[i].Column
	}
	var cellRows [][]any
	for row := range rows {
		cells, value := make([]any, len(fields)), reflect.ValueOf(row)
		for i := range fields {
			cells[i] = copyCell(fields[i].Get(value))
		}
		cellRows = append(cellRows, cells)
	}
	return FromRows(name, columns, cellRows)
}

// copyCell follows pointers and clones slices, which a sequence may reuse for its next row.
func copyCell(value reflect.Value) any {
	for value.Kind() == reflect.Pointer && (value.IsNil() || structfield.IsCell(value.Type().Elem())) {
		value = value.Elem()
	}
	if !value.IsValid() {
		return nil
	}
	cell := value.Interface()
	if list := reflect.ValueOf(cell); list.Kind() == reflect.Slice && !list.IsNil() {
		return reflect.AppendSlice(reflect.MakeSlice(list.Type(), 0, list.Len()), list).Interface()
	}
	return cell
}

// SQLRows is the part of *sql.Rows that [FromSQL] uses.
type SQLRows interface {
	Columns() ([]string, error)
	Next() bool
	Scan(destinations ...any) error
	Err() error
	Close() error
}

// FromSQL reads the result of a query into memory, and closes it. NULL is missing.
func FromSQL(name string, rows SQLRows) (Source, error) {
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var cellRows [][]any
	destinations := make([]any, len(columns))
	for rows.Next() {
		cells := make([]any, len(columns))
		for i := range cells {
			destinations[i] = &cells[i]
		}
		if err := rows.Scan(destinations...); err != nil {
			return nil, errs.Inputf(errs.InvalidValue, "%s, row %d: %w", name, len(cellRows)+1, err).WithRow(len(cellRows) + 1)
		}
		cellRows = append(cellRows, cells)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return FromRows(name, columns, cellRows)
}
