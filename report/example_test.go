package report_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/report"
	"github.com/lamina/lamina/table"
)

// A linear model cannot separate a ring from its center, and the report says so.
func Example() {
	ctx := context.Background()
	src, err := table.Open("../examples/ring.csv", table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	linear := lamina.Settings{Hidden: lamina.Widths{}, Optimizer: "lbfgs"}
	model, summary, err := lamina.Train(ctx, src, lamina.Config{Targets: []string{"inside"}, Folds: new(5), Settings: linear}, lamina.Options{})
	if err != nil {
		log.Fatal(err)
	}
	r, err := report.New(ctx, model, src, report.Options{Summary: summary})
	if err != nil {
		log.Fatal(err)
	}
	if err := r.WriteHTML(io.Discard); err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Findings[0].Title)
	// Output: The model underfits
}
