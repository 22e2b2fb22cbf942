// Package tabletest helps to test the formats of package table.
package tabletest

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina/table"
)

// A Result is the outcome of reading a table.
type Result struct {
	Columns   []string
	Rows      [][]string // an image's cell holds its pixels
	Locations []string
	Info      table.Info
	Err       error
}

// Collect reads and closes what [table.Open] or another constructor returned.
func Collect(src table.Source, err error) Result {
	if err != nil {
		return Result{Err: err}
	}
	defer src.Close()
	r := Result{Columns: src.Columns()}
	r.Err = src.Scan(context.Background(), func(c *table.Chunk) error {
		for i := range c.Rows {
			row := make([]string, len(r.Columns))
			for j := range row {
				column := &c.Columns[j]
				size := len(column.Pixels) / c.Rows
				row[j] = string(column.Text(i)) + string(column.Pixels[i*size:][:size])
			}
			r.Rows, r.Locations = append(r.Rows, row), append(r.Locations, c.Where(i))
		}
		return nil
	})
	r.Info = src.Info()
	return r
}

// Read reads a file's content under the name "f".
func Read[T string | []byte](content T, o table.Options) Result {
	return Collect(table.Read("f", bytes.NewReader([]byte(content)), o))
}

// String gives the table as "name|name;cell|cell;...".
func (r Result) String() string {
	lines := []string{strings.Join(r.Columns, "|")}
	for _, row := range r.Rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, ";")
}

// Expect checks the table's String, and that its notes hold each of the given texts and are no more in number.
func (r Result) Expect(t testing.TB, expected string, notes ...string) {
	t.Helper()
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	if got := r.String(); got != expected {
		t.Errorf("got  %.300q\nexpected %.300q", got, expected)
	}
	ok := len(r.Info.Notes) == len(notes)
	for _, note := range notes {
		ok = ok && strings.Contains(strings.Join(r.Info.Notes, "\n"), note)
	}
	if !ok {
		t.Errorf("got the notes %q, expected %q", r.Info.Notes, notes)
	}
}

// ExpectError checks that reading failed with a message that holds each of the given texts.
func (r Result) ExpectError(t testing.TB, texts ...string) {
	t.Helper()
	if r.Err == nil {
		t.Fatalf("no error; read %.300q with the notes %q", r, r.Info.Notes)
	}
	for _, text := range texts {
		if !strings.Contains(r.Err.Error(), text) {
			t.Errorf("the error %q lacks %q", r.Err, text)
		}
	}
}

// Write returns a file in a format, with one chunk for each list of columns.
func Write(t testing.TB, format string, names []string, chunks ...[]table.Column) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := table.NewWriter(&out, format, names)
	if err != nil {
		t.Fatal(err)
	}
	for _, columns := range chunks {
		if err := w.Write(&table.Chunk{Rows: len(columns[0].Numbers), Columns: columns}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// MakeDirectory makes a temporary directory with files, given by their paths within it.
func MakeDirectory(t testing.TB, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// GetTestDataPath returns a path in the directory that LAMINA_TESTDATA names, and skips the test without it.
func GetTestDataPath(t testing.TB, path string) string {
	t.Helper()
	root := os.Getenv("LAMINA_TESTDATA")
	if root == "" {
		t.Skip("LAMINA_TESTDATA is not set")
	}
	return filepath.Join(root, path)
}

// Open reads a file in the directory that LAMINA_TESTDATA names.
func Open(t testing.TB, path string, o table.Options) Result {
	t.Helper()
	return Collect(table.Open(GetTestDataPath(t, path), o))
}
