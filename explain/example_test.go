package explain_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/table"
)

func Example() {
	ctx := context.Background()
	src, err := table.Open("../examples/houses.csv", table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	linear := lamina.Settings{Hidden: lamina.Widths{}, Optimizer: "lbfgs"}
	config := lamina.Config{Targets: []string{"price"}, Inputs: []string{"size", "bedrooms", "age"}, Settings: linear}
	model, _, err := lamina.Train(ctx, src, config, lamina.Options{})
	if err != nil {
		log.Fatal(err)
	}
	explainer, err := explain.New(ctx, model, src, explain.Options{Rows: []int{7}})
	if err != nil {
		log.Fatal(err)
	}
	rankings, err := explainer.Importance(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("most important:", rankings[0].Columns[0].Column)
	attributions, err := explainer.Attribute(ctx, 7)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("largest Shapley value in row 7:", attributions[0].Parts[0].Column)
	// Output:
	// most important: size
	// largest Shapley value in row 7: size
}
