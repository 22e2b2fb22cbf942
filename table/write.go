package table

import (
	"fmt"
	"io"
	"path/filepath"
)

// A Writer writes a table chunk by chunk. It keeps no reference to a chunk. Close completes the
// file, but does not close what the Writer was given.
type Writer interface {
	Write(*Chunk) error
	Close() error
}

// An Encoder is a [Writer] whose rows can be formatted on many goroutines: call Encode from the
// work function of [Map], and WriteEncoded from its emit. The writers of CSV, TSV and JSON are Encoders.
type Encoder interface {
	Writer
	// Encode appends the rows of c to dst. It is safe for concurrent use.
	Encode(dst []byte, c *Chunk) []byte
	WriteEncoded(rows []byte) error
}

// NewWriter returns a writer for a format: "csv", "tsv", "jsonl", "json", or a registered one
// such as "parquet" or "xlsx".
func NewWriter(w io.Writer, format string, columns []string) (Writer, error) {
	f := findFormat(func(f *Format) bool { return f.Name == format && f.NewWriter != nil })
	if f == nil {
		return nil, fmt.Errorf("cannot write the format %q; use %s", format, listWritableFormats())
	}
	return f.NewWriter(w, columns)
}

// FormatForPath returns the format to write for a path's extension. With no extension it is "csv".
func FormatForPath(path string) (string, error) {
	if filepath.Ext(path) == "" {
		return "csv", nil
	}
	if f := findFormatByExtension(path); f != nil && f.NewWriter != nil {
		return f.Name, nil
	}
	return "", fmt.Errorf("cannot write %s: its extension must be one of %s", path, listWritableFormats())
}

func listWritableFormats() (list string) {
	for _, f := range formats {
		if f.NewWriter != nil {
			list += ", " + f.Extensions[0]
		}
	}
	return list[len(", "):]
}
