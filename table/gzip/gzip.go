// Package gzip gives package table a gzip reader that is several times as fast as the standard library's.
// Import it for that effect.
package gzip

import (
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/lamina/lamina/table"
)

func init() {
	table.Register(table.NewGzipFormat(func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }))
}
