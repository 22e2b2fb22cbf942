package trace_test

import (
	"fmt"
	"log"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/trace"
)

func Example() {
	config, err := configfile.Load("../examples/worked-3-4-1.yaml")
	if err != nil {
		log.Fatal(err)
	}
	model, err := lamina.Build(config)
	if err != nil {
		log.Fatal(err)
	}
	t, err := trace.Row(model, lamina.Row{"G1": 7, "G2": 8, "G3": 10}, trace.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, layer := range t.Layers {
		for _, neuron := range layer.Neurons {
			fmt.Printf("%s = %s(%.6g)\n", neuron.Name, neuron.Activation, neuron.Sum)
		}
	}
	fmt.Printf("%.7f\n", t.Answers[0].Outputs[0])
	// Output:
	// h1 = relu(14.7)
	// h2 = relu(8.1)
	// h3 = relu(10.5)
	// h4 = relu(6.07)
	// pass = sigmoid(12.9354)
	// 0.9999976
}
