// Package zstd lets package table read files compressed with Zstandard. Import it for that effect.
package zstd

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/lamina/lamina/table"
)

func init() {
	table.Register(table.Format{Name: "zstd", Extensions: []string{".zst"}, Match: match, Decompress: decompress})
}

func match(head []byte) bool {
	// pzstd starts its files with a skippable frame.
	return bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(head, []byte("\x50\x2a\x4d\x18"))
}

func decompress(r io.Reader) (io.ReadCloser, error) {
	const window = 128 << 20 // as much as the zstd command allows unasked
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
