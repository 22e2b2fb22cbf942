package table

import (
	"io"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// FromColumns returns a table held in memory, and is faster than [FromRows]. It does not copy the
// columns. Each is a []float64, in which NaN is missing, a []string, or a [][]float32 or [][]float64 of
// vectors.
func FromColumns(name string, names []string, columns ...any) (Source, error) {
	if len(names) > MaxColumns {
		return nil, newColumnLimitError(name)
	}
	if len(names) != len(columns) {
		return nil, errs.Inputf(errs.MalformedInput, "%s: %s for %s", name, phrase.Count(len(names), "name"), phrase.Count(len(columns), "column"))
	}
	r := &columnsReader{name: name, columns: columns}
	r.names, r.notes = NormalizeNames(names)
	for i, column := range columns {
		var rows int
		switch cells := column.(type) {
		case []float64:
			rows = len(cells)
		case []string:
			rows = len(cells)
		case [][]float32:
			rows = len(cells)
		case [][]float64:
			rows = len(cells)
		default:
			return nil, errs.Inputf(errs.InvalidValue, "%s, column %q: a %T cannot be a column; use a []float64, a []string or a [][]float32", name, r.names[i], column)
		}
		if i > 0 && rows != r.rowCount {
			return nil, errs.Inputf(errs.MalformedInput, "%s: column %q has %s, but %q has %d", name, r.names[i], phrase.Count(rows, "row"), r.names[0], r.rowCount)
		}
		r.rowCount = rows
	}
	return &source{name: name, reader: r}, nil
}

type columnsReader struct {
	name         string
	names, notes []string
	columns      []any
	rowCount     int
}

func (r *columnsReader) Columns() []string      { return r.names }
func (r *columnsReader) Info() Info             { return Info{Format: "rows", Header: true, Notes: r.notes} }
func (r *columnsReader) Start() (Cursor, error) { return &columnsCursor{columnsReader: r}, nil }

type columnsCursor struct {
	*columnsReader
	next int
}

func (c *columnsCursor) Close() []string { return nil }

func (c *columnsCursor) Next(scratch *any) (func() (*Chunk, error), error) {
	first := c.next
	if first == c.rowCount {
		return nil, io.EOF
	}
	// These chunks copy no numbers, and a wide table is fetched faster in longer runs of each column.
	c.next = min(c.rowCount, first+memoryChunkRowCount(len(c.columns)/2))
	end, chunk := c.next, GetScratch[Chunk](scratch)
	return func() (*Chunk, error) {
		if chunk.Columns == nil {
			chunk.Columns = make([]Column, len(c.columns))
		}
		chunk.Rows, chunk.Origin = end-first, Origin{Name: c.name, Before: first}
		for i, column := range c.columns {
			switch cells := column.(type) {
			case []float64:
				chunk.Columns[i] = NumberColumn(cells[first:end:end])
			case []string:
				chunk.Columns[i] = TextColumn(cells[first:end])
			case [][]float32:
				chunk.Columns[i] = ListColumn(cells[first:end])
			case [][]float64:
				chunk.Columns[i] = ListColumn(cells[first:end])
			}
		}
		return chunk, nil
	}, nil
}
