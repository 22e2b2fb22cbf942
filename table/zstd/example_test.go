package zstd_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/klauspost/compress/zstd"

	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/zstd"
)

func Example() {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		log.Fatal(err)
	}
	file := encoder.EncodeAll([]byte("town,price\nOslo,1.5\n"), nil)

	src, err := table.Read("sales.csv.zst", bytes.NewReader(file), table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	fmt.Println(src.Info().Format, src.Columns())
	// Output: csv [town price]
}
