package features_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

// Infer a schema, fit an encoder, and encode a new row.
func Example() {
	const houses = "area,city,price\n50,Oslo,300\n70,Bergen,350\n50,Bergen,280\n70,Oslo,420\n"
	src, err := table.Read("houses.csv", strings.NewReader(houses), table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	data, err := features.Read(context.Background(), src, features.ReadOptions{Targets: []string{"price"}})
	if err != nil {
		log.Fatal(err)
	}
	defer data.Close()
	schema := data.Schema
	for _, column := range schema.Columns {
		fmt.Println(column.Name, column.Kind, column.Role)
	}

	encoder, err := data.Fit(nil, features.EncoderOptions{Scaling: "standard"})
	if err != nil {
		log.Fatal(err)
	}
	block := schema.NewBlock(1)
	for name, value := range map[string]any{"area": 80, "city": "OSLO"} {
		if err := schema.Set(block, 0, schema.Column(name), value, nil); err != nil {
			log.Fatal(err)
		}
	}
	var batch nn.Batch
	encoder.Encode(schema, block, &batch)
	fmt.Println(batch.Numbers, batch.IDs)
	// Output:
	// area number input
	// city category input
	// price number target
	// [2] [1]
}
