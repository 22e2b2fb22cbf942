package cli

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/onnx"
)

func init() { commands = append(commands, newExport) }

// exportOptions are the flags that some formats read.
type exportOptions struct {
	output      Destination
	packageName string
	member      int
}

// exporters holds a writer for each format; the format's file adds its own.
var exporters = map[string]func(w io.Writer, model *lamina.Model, o exportOptions) error{}

var exportTypes = map[string]FileType{"onnx": onnxType, "go": goType, "svg": svgType, "mermaid": mermaidType}

func newExport(console *Console) *cobra.Command {
	var (
		format  string
		options exportOptions
	)
	formats := slices.Sorted(maps.Keys(exporters))
	cmd := &cobra.Command{
		Use:   "export MODEL --format FORMAT",
		Short: "Write a model as ONNX or Go source, or draw it",
		Example: `  lamina export houses.lamina --format onnx -o houses.onnx
  lamina export houses.lamina --format go -o houses/model.go
  lamina export xor.lamina --format svg -o xor.svg`,
		Args: RequireArgs("MODEL"),
		RunE: func(_ *cobra.Command, args []string) error {
			write := exporters[format]
			if write == nil {
				return Usagef("--format must be one of %s", strings.Join(formats, ", "))
			}
			if err := console.CheckOutput(options.output, exportTypes[format], args[0]); err != nil {
				return err
			}
			model, err := LoadModel(args[0])
			if err != nil {
				return err
			}
			if format == "onnx" && onnx.ListTokenInputs(model) != nil {
				defer console.LogNotes([]string{"ONNX has no operators for the tokenizer, so the file takes token ids in place of text; lamina tokenize MODEL DATA writes them"})
			}
			return options.output.Write(console, func(w io.Writer) error { return write(w, model, options) })
		},
	}
	addChoiceFlag(cmd, &format, "format", "what to write", formats)
	addOutputFlag(cmd, &options.output, "`FILE` to write (default: standard output)")
	addStringFlag(cmd, &options.packageName, "package", "NAME", "of the Go source (default: the name of its directory)")
	cmd.Flags().IntVar(&options.member, "member", 1, "which network of an ensemble to draw")
	return cmd
}
