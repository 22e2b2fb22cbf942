package cli

import (
	"io"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/diagram"
)

func init() {
	exporters["svg"] = func(w io.Writer, model *lamina.Model, o exportOptions) error {
		return diagram.SVG(w, &model.Description, diagram.Options{Member: o.member - 1})
	}
	exporters["mermaid"] = func(w io.Writer, model *lamina.Model, o exportOptions) error {
		return diagram.Mermaid(w, &model.Description, diagram.Options{Member: o.member - 1})
	}
}
