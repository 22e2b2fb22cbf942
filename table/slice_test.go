package table_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/parquet"
)

func TestMapWideSplitsChunksAndKeepsRows(t *testing.T) {
	var names []string
	var values []float64
	for row := range 300 {
		names, values = append(names, fmt.Sprintf("n%d", row)), append(values, float64(row)/4)
	}
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		// copyTable returns the file that src gives in the same format, each row's location, and the largest chunk's row count.
		copyTable := func(src table.Source, width int) (content []byte, locations []string, maxRowCount int) {
			var out bytes.Buffer
			w := testutil.Must(table.NewWriter(&out, format, src.Columns()))
			testutil.NoError(t, table.MapWide(t.Context(), src, 3, width, func(_ int, c *table.Chunk) (*table.Chunk, error) { return c, nil }, func(c *table.Chunk) error {
				for row := range c.Rows {
					locations = append(locations, c.Where(row))
				}
				maxRowCount = max(maxRowCount, c.Rows)
				return w.Write(c)
			}))
			testutil.NoError(t, w.Close())
			return out.Bytes(), locations, maxRowCount
		}
		var file bytes.Buffer
		w := testutil.Must(table.NewWriter(&file, format, []string{"name", "x"}))
		testutil.NoError(t, w.Write(&table.Chunk{Rows: len(names), Columns: []table.Column{table.TextColumn(names), table.NumberColumn(values)}}))
		testutil.NoError(t, w.Close())
		path := filepath.Join(t.TempDir(), "table."+format)
		testutil.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))
		src := testutil.Must(table.Open(path, table.Options{}))
		defer src.Close()

		expected, expectedLocations, _ := copyTable(src, 1)
		actual, locations, maxRowCount := copyTable(src, 1000)
		if !bytes.Equal(actual, expected) || !slices.Equal(locations, expectedLocations) || maxRowCount > 64 {
			t.Errorf("%s: chunks of up to %d rows gave other rows or locations", format, maxRowCount)
		}
	}
}
