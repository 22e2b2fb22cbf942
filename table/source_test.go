package table_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

// generateRows returns a file of several blocks, in which each row takes two lines.
func generateRows(rows int) string {
	var b strings.Builder
	b.WriteString("n,text\r\n")
	for i := range rows {
		fmt.Fprintf(&b, "%d,\"%s\"\"\r\n,é\"\r\n", i, strings.Repeat("x", i%90))
	}
	return b.String()
}

func mustRead(t *testing.T, text string) table.Source {
	t.Helper()
	src, err := table.Read("f", strings.NewReader(text), table.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { src.Close() })
	return src
}

func TestBlocksKeepRowsIntactAndInOrder(t *testing.T) {
	const rows = 20_000
	r := tabletest.Read(generateRows(rows)+"Source: us\r\n"+strings.Repeat(",\r\n", 200_000), table.Options{Threads: 5})
	if r.Err != nil || len(r.Rows) != rows || len(r.Info.Notes) != 2 {
		t.Fatalf("%d rows, %q, %v", len(r.Rows), r.Info.Notes, r.Err)
	}
	for i, row := range r.Rows {
		if row[0] != fmt.Sprint(i) || row[1] != strings.Repeat("x", i%90)+"\"\r\n,é" || r.Locations[i] != fmt.Sprint("f, line ", 2+2*i) {
			t.Fatalf("row %d is %q at %s", i, row, r.Locations[i])
		}
	}
}

func TestMap(t *testing.T) {
	src := mustRead(t, generateRows(30_000))
	sizes := func(ctx context.Context, threads int, work func(*table.Chunk) error) (sizes []int, err error) {
		value := make([]int, threads) // a worker's result stays its own until it is emitted
		err = table.Map(ctx, src, threads, func(worker int, c *table.Chunk) (*int, error) {
			value[worker] = c.Rows
			return &value[worker], work(c)
		}, func(rows *int) error {
			sizes = append(sizes, *rows)
			return nil
		})
		return sizes, err
	}
	pass := func(*table.Chunk) error { return nil }
	one, _ := sizes(t.Context(), 1, pass)
	if many, err := sizes(t.Context(), 8, pass); err != nil || len(one) < 5 || !slices.Equal(one, many) {
		t.Errorf("chunks of %v on one thread and %v on eight; %v", one, many, err)
	}
	if _, err := sizes(t.Context(), 8, func(c *table.Chunk) error { return errors.New(c.Where(0)) }); fmt.Sprint(err) != "f, line 2" {
		t.Errorf("the first error is %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := sizes(ctx, 2, func(*table.Chunk) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("after canceling: %v", err)
	}
	defer func() {
		if got := recover(); got != "boom" {
			t.Errorf("recovered %v", got)
		}
	}()
	_, _ = sizes(t.Context(), 4, func(*table.Chunk) error { panic("boom") })
}

func compress(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func TestGzip(t *testing.T) {
	tabletest.Read(compress("x,y\n1,2\n")+compress("3,4\n"), table.Options{}).Expect(t, "x|y;1|2;3|4")
	complete := compress(generateRows(10_000))
	for _, length := range []int{5, 40, len(complete) / 2, len(complete) - 1} {
		tabletest.Read(complete[:length], table.Options{}).ExpectError(t, "f is a corrupt or truncated gzip file")
	}
}

func TestStandardInputLeavesNoFile(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	const rows = 100
	src, err := table.Open("-", table.Options{Stdin: strings.NewReader("x,y\n" + strings.Repeat("1,"+strings.Repeat("2", 100_000)+"\n", rows))})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	seen := 0
	for range 2 {
		if err := src.Scan(t.Context(), func(c *table.Chunk) error { seen += c.Rows; return nil }); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadDir(directory); seen != 2*rows || len(left) > 0 {
		t.Errorf("%d rows in two scans; files left: %v", seen, left)
	}
}

func TestParts(t *testing.T) {
	root := tabletest.MakeDirectory(t, map[string]string{
		"a/part-0.csv": "", "a/part-1.csv": "x,y\n1,2\n", "a/part-2.csv.gz": compress("y;x\n4;3\n"), "a/part-3.csv": "x,y\n", "a/_SUCCESS": "",
		"b/1.csv": "x,y\n1,2\n", "b/2.csv": "x,z\n3,4\n",
		"c/1.csv": "1,a\n", "c/2.csv": "?,b\n",
		"d [1].csv": "x\n1\n",
	})
	var done, total int64
	open := func(path string) tabletest.Result {
		return tabletest.Collect(table.Open(filepath.Join(root, path), table.Options{Progress: func(d, n int64) { done, total = d, n }}))
	}
	for _, path := range []string{"a/*", "a"} {
		open(path).Expect(t, "x|y;1|2;3|4", "part-0.csv is empty")
		if done != total || total == 0 {
			t.Errorf("progress ended at %d of %d", done, total)
		}
	}
	open("b/*.csv").ExpectError(t, "2.csv differs", `lacks "y"`, `adds "z"`)
	open("b").ExpectError(t, "is a directory", "*.csv")
	open("c/*.csv").Expect(t, "c1|c2;1|a;?|b")
	open("d [1].csv").Expect(t, "x;1")
	for _, path := range []string{"e*.csv", "e.csv"} {
		if err := open(path).Err; !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestLongCellIsRejected(t *testing.T) {
	tabletest.Read("x,y\n1,"+strings.Repeat("z", table.MaxCellBytes+1), table.Options{}).ExpectError(t, "line 2", "limit")
}

func TestFromRows(t *testing.T) {
	type grade uint8
	day := time.Date(2024, 1, 31, 9, 30, 0, 0, time.UTC)
	tabletest.Collect(table.FromRows("rows", []string{"a", "b", "c"}, [][]any{
		{float32(0.1), " x ", day}, {int64(1<<53 + 1), true, (*int)(nil)}, {grade(3), nil, new("p")},
	})).Expect(t, "a|b|c;0.1|x|2024-01-31T09:30:00Z;9007199254740993|true|;3||p")
	tabletest.Collect(table.FromRows("rows", []string{"a"}, [][]any{{1}, {1, 2}})).ExpectError(t, "row 2")
	tabletest.Collect(table.FromRows("rows", []string{"a"}, [][]any{{1}, {map[int]int{}}})).ExpectError(t, `row 2, column "a"`)
}

func ExampleRead() {
	src, err := table.Read("sales.csv", strings.NewReader("Sales 2024\n\ntown;price\nOslo;1,5\n"), table.Options{})
	if err != nil {
		panic(err)
	}
	defer src.Close()
	err = src.Scan(context.Background(), func(c *table.Chunk) error {
		for row := range c.Rows {
			fmt.Printf("%s: %s is %s\n", c.Where(row), src.Columns()[1], c.Columns[1].Text(row))
		}
		return nil
	})
	fmt.Println(src.Info().Notes, err)
	// Output:
	// sales.csv, line 4: price is 1,5
	// [skipped 1 line above the table, starting with "Sales 2024"] <nil>
}
