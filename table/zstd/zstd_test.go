package zstd

import (
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func TestRead(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	file := encoder.EncodeAll([]byte("x,y\n"+strings.Repeat("1,2\n", 500)), nil)
	tabletest.Read(file, table.Options{}).Expect(t, "x|y"+strings.Repeat(";1|2", 500))
	for length := 4; length < len(file); length++ {
		tabletest.Read(file[:length], table.Options{}).ExpectError(t, "corrupt or truncated zstd")
	}
}
