package compare_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/compare"
	"github.com/lamina/lamina/table"
)

func ExampleModels() {
	generateTable := func(first int) table.Source {
		var rows [][]any
		for i := first; i < first+200; i++ {
			size, rooms := 40+float64(i)*0.37, 1+i%5
			rows = append(rows, []any{size, rooms, 3*size + 40*float64(rooms)})
		}
		src, err := table.FromRows("houses", []string{"size", "rooms", "price"}, rows)
		if err != nil {
			log.Fatal(err)
		}
		return src
	}
	trainModel := func(drop ...string) *lamina.Model {
		config := lamina.Config{Targets: []string{"price"}, Drop: drop, Preset: lamina.Plain}
		model, _, err := lamina.Train(context.Background(), generateTable(0), config, lamina.Options{})
		if err != nil {
			log.Fatal(err)
		}
		return model
	}

	result, err := compare.Models(context.Background(), trainModel(), trainModel("rooms"), generateTable(200), compare.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Targets[0].Metric, result.Targets[0].Verdict)
	// Output: rmse worse
}
