package xlsx

import (
	"io"

	"github.com/lamina/lamina/table"
)

// ListSheets returns the names of the sheets in a workbook of size bytes, hidden ones included.
func ListSheets(content io.ReaderAt, size int64) ([]string, error) {
	w, err := readWorkbook(io.NewSectionReader(content, 0, size), max(table.MinExpansionLimit, table.MaxExpansion*size))
	if err != nil {
		return nil, err
	}
	names := make([]string, len(w.sheets))
	for i, s := range w.sheets {
		names[i] = s.name
	}
	return names, nil
}
