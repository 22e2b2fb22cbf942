package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/lamina/lamina/table"
)

// nativeColumn implements table.NativeColumn with the pages of one chunk.
type nativeColumn struct {
	*column
	pages    []parquet.Page
	rowCount int
	// skipCount is the number of the pages' values that precede the column.
	skipCount int
}

func (n *nativeColumn) Slice(start, end int) table.NativeColumn {
	return &nativeColumn{column: n.column, pages: n.pages, rowCount: end - start, skipCount: n.skipCount + start}
}

// readValues decodes the pages into buffer, if that is large enough.
func (n *nativeColumn) readValues(buffer []parquet.Value) ([]parquet.Value, error) {
	size := n.skipCount + n.rowCount
	if cap(buffer) < size {
		buffer = make([]parquet.Value, size)
	}
	values, count := buffer[:size], 0
	for _, page := range n.pages {
		for reader := page.Values(); count < len(values); {
			read, err := reader.ReadValues(values[count:])
			if count += read; err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			} else if err != nil || read == 0 {
				break
			}
		}
	}
	if count != len(values) {
		return nil, errors.New("it has too few values")
	}
	return values[n.skipCount:], nil
}

func (n *nativeColumn) AppendCells(b *table.Builder) {
	values, _ := n.readValues(nil) // The scan has decoded the same pages.
	var text []byte
	if n.timeText == nil {
		converted, _ := n.convert(values, new(buffer))
		for row := range values {
			b.AppendText(converted.Text(row))
		}
		return
	}
	for _, v := range values {
		if text = text[:0]; !v.IsNull() {
			text = n.timeText(text, v)
		}
		b.AppendText(text)
	}
}
