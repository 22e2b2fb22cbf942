package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/compare"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
)

func init() { commands = append(commands, newCompare) }

func newCompare(console *Console) *cobra.Command {
	var (
		tableFlags          TableFlags
		options             compare.Options
		failIfWorse, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "compare OLD NEW DATA",
		Short: "Compare a new model with an old one on the same rows",
		Long: `Compare a new model with an old one, on a table that has the target columns and that
neither was trained on. It prints each score's difference with a 95% interval, the
predictions that changed, and changes in the columns.`,
		Example: `  lamina compare live.lamina nightly.lamina recent.csv --fail-if-worse && mv nightly.lamina live.lamina`,
		Args:    RequireArgs("OLD", "NEW", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Metric != "" && !slices.Contains(metrics.Names(), options.Metric) {
				return Usagef("--metric is one of %s, not %q", strings.Join(metrics.Names(), ", "), options.Metric)
			}
			if args[0] == "-" && slices.Contains(args[1:], "-") {
				return Usagef("standard input can hold only one of the files")
			}
			older, err := LoadModel(args[0])
			if err != nil {
				return err
			}
			newer, src, err := tableFlags.OpenWithModel(console, args[1], args[2])
			if err != nil {
				return err
			}
			defer src.Close()
			options.Threads = tableFlags.Threads
			result, err := compare.Models(cmd.Context(), older, newer, src, options)
			if err != nil {
				return err
			}
			if asJSON {
				err = console.PrintJSON(result)
			} else {
				showComparison(console, result)
			}
			console.LogNotes(result.Notes)
			if reasons := strings.Join(result.Worse, "; "); reasons != "" && failIfWorse {
				err = errors.Join(err, fmt.Errorf("the new model is worse: %s", reasons))
			} else if reasons != "" {
				console.LogNotes([]string{"--fail-if-worse would reject the new model: " + reasons})
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&failIfWorse, "fail-if-worse", false, "exit 1 if the new model is clearly worse, would reject today's requests, or was trained on DATA")
	cmd.Flags().BoolVar(&options.AllowOverlap, "allow-overlap", false, "do not fail because the new model was trained on rows of DATA")
	cmd.Flags().BoolVar(&options.AllowIncompatible, "allow-incompatible", false, "do not fail because the new model needs other inputs")
	addChoiceFlag(cmd, &options.Metric, "metric", "score that decides the verdict (default: the one that NEW was trained for)", metrics.Names())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the comparison as JSON")
	tableFlags.Add(cmd)
	return cmd
}

func showComparison(console *Console, r *compare.Result) {
	const shownMoves = 10
	signed := func(v float64) string {
		if v > 0 {
			return "+" + FormatNumber(v)
		}
		return FormatNumber(v)
	}
	verdicts := map[compare.Verdict]string{
		compare.Better: "is better", compare.Worse: "is worse", compare.Same: "scores the same", compare.Unclear: "is not clearly better or worse",
	}
	for _, t := range r.Targets {
		console.Printf("%s, on %s: by %s, the new model %s", t.Name, phrase.Count(t.RowCount, "row"), t.Metric, verdicts[t.Verdict])
		cells := [][]string{{"", "old", "new", "change", "95% interval"}}
		for _, s := range t.Scores {
			cells = append(cells, []string{
				s.Metric, formatScore(s.Metric, s.Old), formatScore(s.Metric, s.New), signed(s.Difference), signed(s.Low) + " to " + signed(s.High), string(s.Verdict),
			})
		}
		console.WriteTable(console.Out, "lrrrrl", cells)
		if c := t.Coverage; c != nil {
			console.Printf("90%% prediction intervals cover %.1f%% of the labels (old: %.1f%%).", 100*c.New, 100*c.Old)
		}
		if s := t.Shift; s != nil && s.Largest != 0 {
			console.Printf("Predictions changed by %s on average (%s net), and most in row %d, by %s.", FormatNumber(s.MeanAbsolute), signed(s.Mean), s.Row, signed(s.Largest))
		} else if d := t.Decisions; d != nil && d.ChangedCount > 0 {
			console.Printf("%d of %s changed: %d fixed, %d broken.", d.ChangedCount, phrase.Count(r.RowCount, "decision"), d.FixedCount, d.BrokenCount)
			cells = [][]string{{"old", "new", "rows"}}
			for _, move := range d.Transitions[:min(len(d.Transitions), shownMoves)] {
				cells = append(cells, []string{move.From, move.To, strconv.Itoa(move.RowCount)})
			}
			console.WriteTable(console.Out, "llr", cells)
		} else {
			console.Printf("No prediction changed.")
		}
		console.Printf("")
	}
	if len(r.Schema) == 0 {
		console.Printf("The columns are the same.")
		return
	}
	console.Printf("Changes in the columns:")
	var cells [][]string
	for _, change := range r.Schema {
		if change.Breaking {
			change.Change += " (clients may have to change)"
		}
		cells = append(cells, []string{change.Column, change.Change})
	}
	console.WriteTable(console.Out, "l", cells)
}
