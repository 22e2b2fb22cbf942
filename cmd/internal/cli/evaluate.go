package cli

import (
	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/phrase"
)

func init() { commands = append(commands, newEvaluate) }

func newEvaluate(console *Console) *cobra.Command {
	var (
		tableFlags TableFlags
		options    lamina.PredictOptions
		asJSON     bool
	)
	cmd := &cobra.Command{
		Use:   "evaluate MODEL DATA",
		Short: "Score a model on a table that has the target columns",
		Example: `  lamina evaluate houses.lamina test.csv
  lamina evaluate churn.lamina test.parquet --json`,
		Args: RequireArgs("MODEL", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			model, src, err := tableFlags.OpenWithModel(console, args[0], args[1])
			if err != nil {
				return err
			}
			defer src.Close()
			options.Threads, options.NoteDrift = tableFlags.Threads, true
			evaluation, err := model.Evaluate(cmd.Context(), src, options)
			if err != nil {
				return err
			}
			defer console.LogNotes(evaluation.Notes)
			if asJSON {
				return console.PrintJSON(evaluation)
			}
			for i := range model.Heads {
				scores := evaluation.Targets[model.Heads[i].Target]
				if i > 0 {
					console.Printf("")
				}
				showScores(console, &model.Heads[i], scores, nil, phrase.Count(scores.RowCount, "row"))
				showConfusion(console, scores)
				showThresholds(console, scores)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the scores as JSON")
	addAllowNegativeFlag(cmd, &options)
	tableFlags.Add(cmd)
	return cmd
}
