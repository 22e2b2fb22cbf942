package cli

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newPredict) }

// PredictFlags are the flags of predict.
type PredictFlags struct {
	Table   TableFlags
	Output  Destination
	options lamina.PredictOptions
}

// Add declares the flags.
func (f *PredictFlags) Add(cmd *cobra.Command) {
	addOutputFlag(cmd, &f.Output, "`FILE` to write: .csv, .tsv, .jsonl, .json, .parquet or .xlsx (default: CSV on standard output)")
	addListFlag(cmd, &f.options.Keep, "keep", "COL,...", "columns of DATA to copy in front of the predictions")
	cmd.Flags().BoolVar(&f.options.PredictionOnly, "answer-only", false, "write each prediction under its target's name, with no probabilities")
	cmd.Flags().Float64Var(&f.options.Interval, "interval", 0, "add T_low and T_high, which contain the label this `FRACTION` of the time")
	addAllowNegativeFlag(cmd, &f.options)
	f.Table.Add(cmd)
}

// Open loads the model and opens the table, and rejects an output that would replace
// either. Close the table when done.
func (f *PredictFlags) Open(console *Console, modelPath string, dataPaths ...string) (*lamina.Model, table.Source, error) {
	f.Table.KeepRows = true
	model, src, err := f.Table.OpenWithModel(console, modelPath, dataPaths...)
	if err != nil {
		return nil, nil, err
	}
	fileType := NewPredictionsType(model.InputColumns(), model.Columns(f.Options(src)))
	if err := console.CheckOutput(f.Output, fileType, slices.Concat([]string{modelPath, f.Table.Labels}, dataPaths, src.Info().Files)...); err != nil {
		src.Close()
		return nil, nil, err
	}
	return model, src, nil
}

// Options returns what the flags ask of a prediction on src. Image files are named in
// the output, as their order is not the user's own.
func (f *PredictFlags) Options(src table.Source) lamina.PredictOptions {
	o := f.options
	o.NoteDrift = true
	o.Threads = f.Table.Threads
	if src.Info().FileColumn != "" && o.Keep == nil && !o.PredictionOnly {
		o.Keep = []string{src.Info().FileColumn}
	}
	return o
}

func newPredict(console *Console) *cobra.Command {
	var flags PredictFlags
	cmd := &cobra.Command{
		Use:   "predict MODEL DATA...",
		Short: "Predict each row of a table",
		Long: `Predict each row of a table, in order. Columns are matched by name. Several files,
such as images, are read as one table.

A target T gives T_pred, in the units or labels of the training file, and for a class
T_prob_LABEL each.`,
		Example: `  lamina predict houses.lamina new.csv --interval 0.9
  lamina predict titanic.lamina test.csv --keep PassengerId --answer-only -o submission.csv
  lamina predict cats.lamina a.jpg b.jpg`,
		Args: func(cmd *cobra.Command, args []string) error {
			return RequireArgs("MODEL", "DATA")(cmd, args[:min(len(args), 2)])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := flags.Output.TableFormat()
			if err != nil {
				return err
			}
			if flags.Output.isStdout() && console.sharesTerminal() {
				console.isTerminal = false // A bar would be drawn through the rows.
			}
			model, src, err := flags.Open(console, args[0], args[1:]...)
			if err != nil {
				return err
			}
			defer src.Close()
			var notes []string
			err = flags.Output.Write(console, func(w io.Writer) (err error) {
				if src.Info().Shape != [3]int{} && src.Info().Format != "idx" {
					notes, err = writeImagePredictions(cmd.Context(), model, src, w, format, flags.Options(src))
				} else {
					notes, err = model.WritePredictions(cmd.Context(), src, w, format, flags.Options(src))
				}
				return err
			})
			console.LogNotes(notes)
			return err
		},
	}
	flags.Add(cmd)
	return cmd
}

// writeImagePredictions adds a last column, error, if any image cannot be read. That is known only
// at the end, so it holds the predictions in memory.
func writeImagePredictions(ctx context.Context, model *lamina.Model, src table.Source, w io.Writer, format string, o lamina.PredictOptions) ([]string, error) {
	var chunks []*table.Chunk
	hasErrors := false
	notes, err := model.Predict(ctx, src, func(c *table.Chunk) error {
		chunks, hasErrors = append(chunks, c.Clone()), hasErrors || c.Origin.Errors != nil
		return nil
	}, o)
	if err != nil {
		return nil, err
	}
	columns := model.Columns(o)
	if hasErrors {
		columns, _ = table.NormalizeNames(append(columns, "error"))
	}
	writer, err := table.NewWriter(w, format, columns)
	if err != nil {
		return nil, err
	}
	for _, c := range chunks {
		if hasErrors {
			messages := make([]string, c.Rows)
			copy(messages, c.Origin.Errors)
			c.Columns = append(c.Columns, table.TextColumn(messages))
		}
		if err := writer.Write(c); err != nil {
			return nil, err
		}
	}
	return notes, writer.Close()
}
