package images_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"log"

	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/images"
)

func Example() {
	var file bytes.Buffer
	if err := png.Encode(&file, &image.Gray{Pix: []byte{0, 80, 160, 240}, Stride: 2, Rect: image.Rect(0, 0, 2, 2)}); err != nil {
		log.Fatal(err)
	}

	src, err := table.Read("digit.png", &file, table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	err = src.Scan(context.Background(), func(c *table.Chunk) error {
		fmt.Printf("%d %d\n", c.Columns[0].Shape, c.Columns[0].Pixels)
		return nil
	})
	fmt.Println(src.Columns(), err)
	// Output:
	// [2 2 1] [0 80 160 240]
	// [image file] <nil>
}
