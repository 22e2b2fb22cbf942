package cli

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/onnx"
	"github.com/lamina/lamina/postprocess"
)

func init() { commands = append(commands, newImport) }

func newImport(console *Console) *cobra.Command {
	var options onnx.Options
	output := Destination("model.lamina")
	cmd := &cobra.Command{
		Use:   "import FILE.onnx",
		Short: "Make a model of a dense network from PyTorch, Keras or scikit-learn",
		Long:  "Read a chain of dense layers from an ONNX file. The model predicts, traces, serves and trains further like any other.",
		Example: `  lamina import net.onnx -o net.lamina
  lamina import iris.onnx --columns length,width --target species --classes setosa,versicolor,virginica
  lamina import mnist.onnx --task classification --pixel-mean 0.1307 --pixel-std 0.3081`,
		Args: RequireArgs("FILE.onnx"),
		RunE: func(_ *cobra.Command, args []string) error {
			if options.Task != "" && options.Task != "classification" && options.Task != "regression" {
				return Usagef("--task must be classification or regression")
			}
			if err := console.CheckOutput(output, ModelType, args[0]); err != nil {
				return err
			}
			var notes []string
			options.Note = func(note string) { notes = append(notes, note) }
			model, err := importModel(args[0], options)
			if err != nil {
				return err
			}
			err = output.Write(console, func(w io.Writer) error {
				_, err := model.WriteTo(w)
				return err
			})
			if err == nil {
				describeImport(console, model, options)
				console.LogNotes(notes)
			}
			return err
		},
	}
	addOutputFlag(cmd, &output, "`FILE` to write the model to")
	addListFlag(cmd, &options.Columns, "columns", "COL,...", "names of the inputs, in order (default: c1, c2, ...)")
	addListFlag(cmd, &options.Targets, "target", "COL,...", "names of what it predicts (default: y, or y1, y2, ...)")
	addListFlag(cmd, &options.Classes, "classes", "LABEL,...", "labels of a classifier's outputs, in order; outputs that are logits become probabilities")
	addChoiceFlag(cmd, &options.Task, "task", "what the outputs are (default: detected)", []string{"classification", "regression"})
	addImageFlags(cmd, &options.Image)
	return cmd
}

func addImageFlags(cmd *cobra.Command, o *onnx.ImageOptions) {
	addFuncFlag(cmd, "image", "HxW[xC]", "size of the image that a flattened input holds, or none for a column per pixel (default: detected)", func(text string) (err error) {
		if o.Disabled = text == "none"; o.Disabled {
			return nil
		}
		sizes := strings.Split(text, "x")
		if len(sizes) != 2 && len(sizes) != 3 {
			return errors.New("expected a size such as 28x28 or 32x32x3, or none")
		}
		o.Shape[2] = 1
		for i := 0; i < len(sizes) && err == nil; i++ {
			o.Shape[i], err = parseInt(sizes[i])
		}
		return err
	})
	addFuncFlag(cmd, "pixel-range", "1|255", "the network's input for a white pixel, before normalization (default: detected)", func(text string) (err error) {
		o.Range, err = parseFloat(text)
		return err
	})
	for name, destination := range map[string]*[]float64{"mean": &o.Mean, "std": &o.Std} {
		addFuncFlag(cmd, "pixel-"+name, "X,...", "the "+name+" that training images were normalized with: one, or one for each channel", func(text string) error {
			for field := range strings.SplitSeq(text, ",") {
				value, err := parseFloat(field)
				if err != nil {
					return err
				}
				*destination = append(*destination, value)
			}
			return nil
		})
	}
}

func importModel(path string, o onnx.Options) (*lamina.Model, error) {
	if path == "-" {
		return onnx.Import(os.Stdin, o)
	}
	return onnx.ImportFile(path, o)
}

func describeImport(console *Console, model *lamina.Model, o onnx.Options) {
	console.Logf("Imported %s with %s.", phrase.Count(len(model.Members[0].Network.Spec.Layers), "layer"), phrase.Count(model.Parameters(), "weight"))
	console.Logf("It reads %s and writes %s.", phrase.List(model.InputColumns()), phrase.List(model.Columns(lamina.PredictOptions{})))
	if len(model.Heads) > 1 && model.Heads[0].Task() == postprocess.Regression && o.Task == "" && o.Targets == nil {
		console.LogNotes([]string{"each output is treated as a number; if they are the scores of classes, add --classes or --task classification"})
	}
}
