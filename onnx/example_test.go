package onnx_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/onnx"
)

// A scikit-learn pipeline, converted by skl2onnx, becomes a model and is exported again.
func Example() {
	model, err := onnx.ImportFile("testdata/import/sklearn_classifier.onnx", onnx.Options{
		Columns: []string{"length", "width", "height", "weight"}, Targets: []string{"animal"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.InputColumns(), model.Columns(lamina.PredictOptions{}))

	var file bytes.Buffer
	if err := onnx.Export(&file, model); err != nil {
		log.Fatal(err)
	}
	// Output: [length width height weight] [animal_pred animal_prob_cat animal_prob_dog animal_prob_emu]
}
