package tune_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/tune"
)

func Example() {
	ctx := context.Background()
	src, err := table.Open("../examples/ring.csv", table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	config := lamina.Config{Targets: []string{"inside"}, Preset: lamina.Plain, Settings: lamina.Settings{Rate: new(0.03), Epochs: new(30)}}
	plan, err := lamina.NewPlan(ctx, src, config, lamina.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	space, err := tune.ReadSpace(strings.NewReader("hidden: [none, [16]]"))
	if err != nil {
		log.Fatal(err)
	}
	search, err := tune.New(plan, config, tune.Options{Space: space, Trials: 2, Keep: 1})
	if err != nil {
		log.Fatal(err)
	}
	result, err := search.Run(ctx, tune.Local{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("hidden:", result.Model.Config.Hidden)
	// Output: hidden: 16
}
