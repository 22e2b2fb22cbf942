package fit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// A network with one hidden layer learns XOR.
func Example() {
	rows := fit.InMemory(&nn.Batch{
		Rows:    4,
		Numbers: []float32{0, 0, 0, 1, 1, 0, 1, 1},
		Targets: []float32{0, 1, 1, 0},
	})
	net, err := nn.New(nn.Spec{
		Numbers: 2,
		Layers:  []nn.Layer{nn.Dense(8, nn.Tanh), nn.Dense(1, nn.Sigmoid)},
		Heads:   []nn.Head{{Width: 1, Loss: nn.BinaryCrossEntropy}},
	}, nn.Start{Init: nn.Glorot})
	if err != nil {
		log.Fatal(err)
	}
	net, err = fit.Train(context.Background(), net, rows, fit.Config{Rate: 0.05, Epochs: 500}, fit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := fit.Predict(net, rows, 1)
	fmt.Printf("%.1f %v\n", outputs, err)
	// Output: [0.0 1.0 1.0 0.0] <nil>
}

// A Trainer goes a step at a time. Here L-BFGS fits a line.
func ExampleTrainer() {
	rows := fit.InMemory(&nn.Batch{Rows: 3, Numbers: []float32{1, 2, 4}, Targets: []float32{5, 8, 14}})
	line := &nn.Network{Params: []float32{0, 0}, Spec: nn.Spec{
		Numbers: 1,
		Layers:  []nn.Layer{nn.Dense(1, nn.Identity)},
		Heads:   []nn.Head{{Width: 1, Loss: nn.Squared}},
	}}
	trainer, err := fit.New(line, rows, fit.Config{Optimizer: fit.LBFGS, Epochs: 100}, fit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer trainer.Close()
	for !trainer.Done() {
		if err := trainer.Step(); err != nil {
			log.Fatal(err)
		}
	}
	line = trainer.Best()
	fmt.Printf("%v: y = %.3fx + %.3f\n", trainer.Outcome(), line.Weights(0)[0], line.Biases(0)[0])
	// Output: converged: y = 3.000x + 2.000
}
