package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/report"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newReport) }

func newReport(console *Console) *cobra.Command {
	var (
		tableFlags TableFlags
		options    report.Options
		output     = Destination("report.html")
	)
	cmd := &cobra.Command{
		Use:   "report MODEL DATA",
		Short: "Write a page that shows how good a model is, and what looks wrong",
		Long: `Write a page that shows how good a model is, and what looks wrong.

DATA needs the target columns, and is best made of rows that the model never trained on.
The page is one HTML file that runs no script and fetches nothing.`,
		Example: `  lamina report houses.lamina test.csv -o houses.html
  lamina train houses.csv --target price --report houses.html`,
		Args: RequireArgs("MODEL", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			model, src, err := tableFlags.OpenWithModel(console, args[0], args[1])
			if err != nil {
				return err
			}
			defer src.Close()
			if err := console.CheckOutput(output, htmlType, slices.Concat(src.Info().Files, args, []string{tableFlags.Labels})...); err != nil {
				return err
			}
			options.Threads = tableFlags.Threads
			return writeReport(cmd.Context(), console, output, model, src, options)
		},
	}
	addOutputFlag(cmd, &output, "HTML `FILE` to write, or - for standard output")
	addSamplingFlags(cmd, &options.Options)
	tableFlags.Add(cmd)
	return cmd
}

// SaveReport reports on a model that has just been trained on src, unless destination is empty.
// The plots show held-out rows: those of src, or of the validation table if there was one.
func (f *TrainFlags) SaveReport(ctx context.Context, console *Console, destination Destination, model *lamina.Model, summary *lamina.Summary, src table.Source) (err error) {
	if destination == "" {
		return nil
	}
	if f.ValidationFile != "" && f.ValidationFile != "-" { // Standard input cannot be read again.
		if src, err = f.Table.Open(console, f.ValidationFile, model.InputColumns()); err != nil {
			return err
		}
		defer src.Close()
	}
	return writeReport(ctx, console, destination, model, src, report.Options{Options: explain.Options{Threads: f.Table.Threads}, Summary: summary})
}

// writeReport saves the page and lists its warnings.
func writeReport(ctx context.Context, console *Console, destination Destination, model *lamina.Model, src table.Source, options report.Options) error {
	r, err := report.New(ctx, model, src, options)
	if err != nil {
		return err
	}
	if err := destination.Write(console, r.WriteHTML); err != nil {
		return err
	}
	if options.Summary == nil { // Training has already logged how the table was read.
		console.LogNotes(r.Notes)
	}
	for _, finding := range r.Findings {
		if finding.Warning {
			console.LogNotes([]string{finding.Title + ". " + finding.Text})
		}
	}
	if !destination.isStdout() {
		console.Logf("Saved %s.", destination)
	}
	return nil
}
