package cli

import (
	"io"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/onnx"
)

func init() {
	exporters["onnx"] = func(w io.Writer, model *lamina.Model, _ exportOptions) error { return onnx.Export(w, model) }
}
