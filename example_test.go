package lamina_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

// Read a table, train, save, load and predict.
func Example() {
	src, err := table.Open("examples/houses.csv", table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer src.Close()
	config := lamina.Config{Targets: []string{"price"}, Preset: lamina.Fast}
	model, summary, err := lamina.Train(context.Background(), src, config, lamina.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("R² above 0.95:", summary.Scores["price"].Metrics["r2"] > 0.95)

	var file bytes.Buffer // or model.Save(path), and go:embed to carry it in a binary
	if _, err := model.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	if model, err = lamina.Load(&file); err != nil {
		log.Fatal(err)
	}
	predictions, err := model.PredictRow(lamina.Row{"size": 120, "bedrooms": 3, "age": nil, "zip": "02116", "income": 110})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: about %.0f00000\n", predictions[0].Target, predictions[0].Value/1e5)
	// Output:
	// R² above 0.95: true
	// price: about 500000
}

// buildAndGate is a perceptron whose weights are written out.
func buildAndGate() *lamina.Model {
	model, err := lamina.Build(lamina.Config{
		Inputs: []string{"a", "b"}, Targets: []string{"both"},
		Settings: lamina.Settings{Layers: []lamina.Layer{{Activation: nn.Step, Weights: [][]float32{{1, 1}}, Biases: []float32{-1.5}}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	return model
}

// A Predictor finds its columns once, and then allocates nothing.
func ExamplePredictor() {
	predictor := buildAndGate().NewPredictor()
	a, _ := predictor.Input("a")
	b, _ := predictor.Input("b")
	_ = a.SetNumber(1)
	for _, value := range []float64{0, 1} {
		_ = b.SetNumber(value)
		fmt.Println(predictor.Predict()[0].Label)
	}
	// Output:
	// 0
	// 1
}

func ExampleModel_WritePredictions() {
	src, err := table.FromRows("questions", []string{"b", "a"}, [][]any{{0, 1}, {1, 1}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := buildAndGate().WritePredictions(context.Background(), src, os.Stdout, "csv", lamina.PredictOptions{Keep: []string{"b"}}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// b,both_pred,both_prob_0,both_prob_1
	// 0,0,1,0
	// 1,1,0,1
}
