package drift_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/drift"
	"github.com/lamina/lamina/table"
)

func ExampleCheck() {
	listCustomers := func(minAge int) table.Source {
		var rows [][]any
		for i := range 400 {
			age, visits := minAge+i%(70-minAge), i%7
			rows = append(rows, []any{age, visits, age + 10*visits})
		}
		src, err := table.FromRows("customers", []string{"age", "visits", "spending"}, rows)
		if err != nil {
			log.Fatal(err)
		}
		return src
	}
	ctx := context.Background()
	model, _, err := lamina.Train(ctx, listCustomers(20), lamina.Config{Targets: []string{"spending"}, Preset: lamina.Plain}, lamina.Options{})
	if err != nil {
		log.Fatal(err)
	}

	result, err := drift.Check(ctx, model, listCustomers(50), drift.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, column := range result.Columns {
		fmt.Println(column.Name, column.Drifted)
	}
	// Output:
	// age true
	// visits false
}
