package diagram_test

import (
	"log"
	"os"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/diagram"
)

func ExampleMermaid() {
	layer := lamina.Layer{Weights: [][]float32{{2, -1}}, Biases: []float32{0.5}}
	model, err := lamina.Build(lamina.Config{Inputs: []string{"a", "b"}, Targets: []string{"y"}, Settings: lamina.Settings{Layers: []lamina.Layer{layer}}})
	if err != nil {
		log.Fatal(err)
	}
	if err := diagram.Mermaid(os.Stdout, &model.Description, diagram.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ---
	// title: 2-1, a 1-layer network
	// ---
	// flowchart LR
	//   subgraph layer0 ["inputs: 2 values"]
	//     n0_0["a"]
	//     n0_1["b"]
	//   end
	//   style layer0 fill:none,stroke:#8888
	//   subgraph layer1 ["output: 1 identity"]
	//     n1_0(["y<br>bias 0.5"])
	//   end
	//   style layer1 fill:none,stroke:#8888
	//   n0_0 -->|"2"| n1_0
	//   n0_1 -.->|"-1"| n1_0
	//   linkStyle 0 stroke:#2b83ce,stroke-width:3.5px
	//   linkStyle 1 stroke:#d9730d,stroke-width:2.1px
}
