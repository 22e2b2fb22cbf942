package parquet

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func TestListsOfNumbersAreRead(t *testing.T) {
	type record struct {
		Singles []float32 `parquet:"singles,list,optional"`
		Counts  []int64   `parquet:"counts"`
		Words   []string  `parquet:"words,list"`
		Matrix  [][]int64 `parquet:"matrix,list"`
	}
	// Small pages make chunks start inside them.
	records := slices.Repeat([]record{{Singles: []float32{0.1, -2}, Counts: []int64{3}}, {}, {Singles: []float32{}, Counts: []int64{1, 2}}}, 2000)
	path := filepath.Join(t.TempDir(), "lists.parquet")
	testutil.NoError(t, parquet.WriteFile(path, records, parquet.PageBufferSize(1000)))
	src := testutil.Must(table.Open(path, table.Options{}))
	defer src.Close()
	if !slices.Equal(src.Columns(), []string{"singles", "counts"}) {
		t.Fatalf("the columns are %q", src.Columns())
	}
	var actual []string
	testutil.NoError(t, src.Scan(t.Context(), func(c *table.Chunk) error {
		for row := range c.Rows {
			actual = append(actual, string(c.Columns[0].Text(row))+" "+string(c.Columns[1].Text(row)))
		}
		return nil
	}))
	if expected := slices.Repeat([]string{"[0.1,-2] [3]", " []", "[] [1,2]"}, 2000); !slices.Equal(actual, expected) {
		t.Errorf("%d rows that start with %q, expected %q", len(actual), actual[:3], expected[:3])
	}
}
