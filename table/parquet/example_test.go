package parquet_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/parquet"
)

func Example() {
	var file bytes.Buffer
	writer, err := table.NewWriter(&file, "parquet", []string{"town", "price"})
	if err != nil {
		log.Fatal(err)
	}
	columns := []table.Column{table.TextColumn([]string{"Oslo", "Bergen"}), table.NumberColumn([]float64{1.5, 2})}
	if err := writer.Write(&table.Chunk{Rows: 2, Columns: columns}); err != nil {
		log.Fatal(err)
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}

	src, err := table.Read("sales.parquet", &file, table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	err = src.Scan(context.Background(), func(c *table.Chunk) error {
		for row := range c.Rows {
			fmt.Printf("%s: %s\n", c.Columns[0].Text(row), c.Columns[1].Text(row))
		}
		return nil
	})
	fmt.Println(src.Info().Format, src.Columns(), err)
	// Output:
	// Oslo: 1.5
	// Bergen: 2
	// parquet [town price] <nil>
}
