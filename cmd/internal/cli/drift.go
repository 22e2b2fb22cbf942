package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/drift"
	"github.com/lamina/lamina/internal/phrase"
)

func init() { commands = append(commands, newDrift) }

func newDrift(console *Console) *cobra.Command {
	var (
		tableFlags          TableFlags
		failIfDrift, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "drift MODEL DATA",
		Short: "Check whether a table differs from a model's training data",
		Long: `Compare the distribution of each input column, and of the predictions, with the histograms
that the model stores. It needs no labels, and allows for the number of rows and columns.`,
		Example: `  lamina drift churn.lamina this-week.csv
  lamina drift churn.lamina this-week.csv --fail-if-drift --json`,
		Args: RequireArgs("MODEL", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			model, src, err := tableFlags.OpenWithModel(console, args[0], args[1])
			if err != nil {
				return err
			}
			defer src.Close()
			result, err := drift.Check(cmd.Context(), model, src, drift.Options{Threads: tableFlags.Threads})
			if err != nil {
				return err
			}
			if asJSON {
				err = console.PrintJSON(result)
			} else {
				showDrift(console, result)
			}
			console.LogNotes(result.Notes)
			if failIfDrift && result.Drifted {
				names := listDrifted(result.Columns)
				for _, target := range listDrifted(result.Predictions) {
					names = append(names, "the predictions of "+target)
				}
				err = errors.Join(err, fmt.Errorf("drift in %s", phrase.List(names)))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&failIfDrift, "fail-if-drift", false, "exit 1 if any column or prediction has drifted")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result, with every bin, as JSON")
	tableFlags.Add(cmd)
	return cmd
}

func listDrifted(distributions []drift.Distribution) (names []string) {
	for _, d := range distributions {
		if d.Drifted {
			names = append(names, d.Name)
		}
	}
	return names
}

func showDrift(console *Console, r *drift.Result) {
	const maxShown = 30
	console.Printf("On %s, %d of %s drifted from the training data.", phrase.Count(r.RowCount, "row"), len(listDrifted(r.Columns)), phrase.Count(len(r.Columns), "column"))
	shown := r.Columns
	if len(shown) > maxShown { // Drifted columns take precedence.
		stableCount := max(0, maxShown-len(listDrifted(shown)))
		shown = slices.DeleteFunc(slices.Clone(shown), func(d drift.Distribution) bool {
			if !d.Drifted {
				stableCount--
			}
			return !d.Drifted && stableCount < 0
		})[:maxShown]
	}
	cells := [][]string{{"column", "distance", "missing", "in training", "drift"}}
	for _, d := range shown {
		cells = append(cells, []string{
			d.Name, fmt.Sprintf("%.3f", d.Distance), fmt.Sprintf("%.1f%%", 100*d.MissingRate), fmt.Sprintf("%.1f%%", 100*d.TrainingMissingRate), d.Change,
		})
	}
	console.WriteTable(console.Out, "lrrrl", cells)
	if len(shown) < len(r.Columns) {
		console.Printf("--json has the other %s.", phrase.Count(len(r.Columns)-len(shown), "column"))
	}
	console.Printf("")
	cells = [][]string{{"prediction", "distance", "drift"}}
	for _, d := range r.Predictions {
		cells = append(cells, []string{d.Name, fmt.Sprintf("%.3f", d.Distance), d.Change})
	}
	console.WriteTable(console.Out, "lrl", cells)
}
