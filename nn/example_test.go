package nn_test

import (
	"fmt"
	"log"

	"github.com/lamina/lamina/nn"
)

// A 2-8-1 network learns XOR.
func Example() {
	network, err := nn.New(nn.Spec{
		Numbers: 2,
		Layers:  []nn.Layer{nn.Dense(8, nn.Tanh), nn.Dense(1, nn.Sigmoid)},
		Heads:   []nn.Head{{Width: 1, Loss: nn.BinaryCrossEntropy}},
	}, nn.Start{Init: nn.Glorot, Seed: 1})
	if err != nil {
		log.Fatal(err)
	}
	learner, err := nn.NewLearner(network, nn.LearnerOptions{Batch: 4})
	if err != nil {
		log.Fatal(err)
	}
	defer learner.Close()

	xor := &nn.Batch{Rows: 4, Numbers: []float32{0, 0, 0, 1, 1, 0, 1, 1}, Targets: []float32{0, 1, 1, 0}}
	for range 500 {
		learner.Step(xor, nn.Dropout{}, &nn.Update{Rule: nn.SGD, Rate: 0.5, Momentum: 0.9})
	}
	learner.Export(network.Params, false)
	fmt.Printf("%.1f\n", nn.Compile(network).NewRunner().Forward(xor))
	// Output: [0.0 1.0 1.0 0.0]
}
