package features

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

func tryOpenCSV(text string) (table.Source, error) {
	header := true
	return table.Read("t.csv", strings.NewReader(text), table.Options{Header: &header})
}

func openCSV(t testing.TB, text string) table.Source {
	t.Helper()
	src, err := tryOpenCSV(text)
	testutil.NoError(t, err)
	t.Cleanup(func() { src.Close() })
	return src
}

// tryReadCSV reads text with the target y.
func tryReadCSV(t testing.TB, text string, r ReadOptions) (*Data, error) {
	r.Targets = []string{"y"}
	src, err := tryOpenCSV(text)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	d, err := Read(t.Context(), src, r)
	if err == nil {
		t.Cleanup(func() { d.Close() })
	}
	return d, err
}

func readCSV(t testing.TB, text string, r ReadOptions) *Data {
	t.Helper()
	d, err := tryReadCSV(t, text, r)
	testutil.NoError(t, err)
	return d
}

func assertContains(t *testing.T, actual any, expected string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(actual), expected) {
		t.Errorf("got %v, expected it to contain %s", actual, expected)
	}
}

func generateCSV(header string, rows int, line func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range rows {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func encodeAllRows(t testing.TB, v *View) *nn.Batch {
	testutil.NoError(t, v.Stage([][2]int{{0, v.RowCount()}}))
	b := new(nn.Batch)
	v.Fill(b, makeIndexes(nil, v.RowCount()), 0)
	return b
}

func parseCSV(t *testing.T, s *Schema, text string, withTargets bool) (*Block, *ParseStats, error) {
	src, b, stats := openCSV(t, text), new(Block), s.NewParseStats()
	p, err := s.NewParser(src, withTargets)
	if err == nil {
		err = src.Scan(t.Context(), func(c *table.Chunk) error { return p.Parse(c, b, stats) })
	}
	return b, stats, err
}

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if a, e := fmt.Sprintf("%+v", actual), fmt.Sprintf("%+v", expected); a != e { // as text, so that NaN equals NaN
		t.Errorf("got %s, expected %s", a, e)
	}
}

// generateColumnCSV returns a table whose column x cycles through cells, with a numeric input z
// and a target y.
func generateColumnCSV(rowCount int, cells ...string) string {
	random := rand.New(rand.NewPCG(3, 4))
	return generateCSV("x,z,y", rowCount, func(i int) string {
		return fmt.Sprintf(`"%s",%.4f,%.4f`, strings.ReplaceAll(cells[i%len(cells)], `"`, `""`), random.Float64(), random.Float64())
	})
}

// collectNumbers returns the first number slot of a column in every row.
func collectNumbers(t *testing.T, d *Data, name string) (values []float64) {
	testutil.NoError(t, d.ForEachBlock(func(_ int, b *Block) error {
		for row := range b.RowCount {
			values = append(values, sliceRow(b.Numbers, row, b.RowCount)[d.Schema.Column(name).Slot])
		}
		return nil
	}))
	return values
}
