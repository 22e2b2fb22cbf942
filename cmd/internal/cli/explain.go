package cli

import (
	"context"
	"fmt"
	"image/png"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newExplain) }

type explainFlags struct {
	table       TableFlags
	options     explain.Options
	row         *int
	columns     []string
	top         int
	saliencyPNG Destination
	json        bool
}

// explanation is what --json prints; the lists that the flags do not ask for are absent.
type explanation struct {
	Rows         int                   `json:"rows"`
	Row          int                   `json:"row,omitempty"`
	TrainingData bool                  `json:"training_data,omitempty"`
	Importance   []explain.Ranking     `json:"importance,omitempty"`
	Attribution  []explain.Attribution `json:"attribution,omitempty"`
	Dependence   []explain.Dependence  `json:"dependence,omitempty"`
	Words        []explain.WordRanking `json:"words,omitempty"`
	Saliency     []explain.Saliency    `json:"saliency,omitempty"`
	Notes        []string              `json:"notes,omitempty"`
}

func newExplain(console *Console) *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain MODEL DATA",
		Short: "Show which columns a model relies on, and why it made one prediction",
		Long: `Show which columns a model relies on, and why it made one prediction.

By default the columns are ranked by how much worse the model does when each is shuffled.
--row splits one prediction among its columns and words, or the patches of its image.
--column shows how the mean prediction follows a column's value, or ranks a text's words.`,
		Example: `  lamina explain houses.lamina test.csv
  lamina explain houses.lamina test.csv --row 7
  lamina explain houses.lamina test.csv --column size,zip
  lamina explain pets.lamina photos/ --row 3 -o why.png`,
		Args: RequireArgs("MODEL", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), console, args[0], args[1]) },
	}
	addIntFlag(cmd, &f.row, "row", "explain the prediction for this row, counted from 1")
	addListFlag(cmd, &f.columns, "column", "COL,...", "show the partial dependence on these columns")
	cmd.MarkFlagsMutuallyExclusive("row", "column")
	addOutputFlag(cmd, &f.saliencyPNG, "write an image's saliency to this PNG `FILE`")
	cmd.Flags().IntVar(&f.top, "top", 20, "list `N` columns; 0 for all")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON, with every column")
	addSamplingFlags(cmd, &f.options)
	f.table.Add(cmd)
	return cmd
}

func addSamplingFlags(cmd *cobra.Command, o *explain.Options) {
	addFuncFlag(cmd, "effort", "X", "make this many times as many predictions, for lower variance (default 1)", func(text string) (err error) {
		if o.Effort, err = parseFloat(text); err == nil && !(o.Effort > 0 && o.Effort <= explain.MaxEffort) {
			err = fmt.Errorf("it must be above 0 and at most %d", explain.MaxEffort)
		}
		return err
	})
	cmd.Flags().Uint64Var(&o.Seed, "seed", 0, "seed `N` for the sample and the shuffles")
}

func (f *explainFlags) run(ctx context.Context, console *Console, modelPath, dataPath string) error {
	switch {
	case f.row != nil && *f.row < 1:
		return Usagef("--row counts from 1")
	case f.top < 0:
		return Usagef("--top must be 0 or more")
	case f.saliencyPNG != "" && (f.row == nil || !strings.EqualFold(filepath.Ext(string(f.saliencyPNG)), ".png")):
		return Usagef("-o writes one image's saliency, so it needs --row and a name that ends in .png")
	}
	model, src, err := f.table.OpenWithModel(console, modelPath, dataPath)
	if err != nil {
		return err
	}
	defer src.Close()
	if f.saliencyPNG != "" && explain.ImageColumn(model) == nil {
		return Usagef("-o writes an image's saliency, and this model reads no images")
	}
	if err := console.CheckOutput(f.saliencyPNG, pngType, slices.Concat(src.Info().Files, []string{modelPath, dataPath, f.table.Labels})...); err != nil {
		return err
	}
	result, err := f.explain(ctx, model, src)
	if err != nil {
		return err
	}
	if f.saliencyPNG != "" {
		if err := f.saliencyPNG.Write(console, func(w io.Writer) error { return png.Encode(w, result.Saliency[0].DrawHeatmap(384)) }); err != nil {
			return err
		}
		defer console.Logf("Saved %s: orange raises the prediction, and blue lowers it.", f.saliencyPNG)
	}
	defer console.LogNotes(result.Notes)
	if f.json {
		return console.PrintJSON(result)
	}
	if f.top == 0 {
		f.top = math.MaxInt
	}
	showExplanation(console, model, result, f.top)
	return nil
}

func (f *explainFlags) explain(ctx context.Context, model *lamina.Model, src table.Source) (*explanation, error) {
	result, images := &explanation{}, explain.ImageColumn(model) != nil
	if f.options.Threads = f.table.Threads; f.row != nil {
		result.Row, f.options.Rows = *f.row, []int{*f.row}
	}
	e, err := explain.New(ctx, model, src, f.options)
	if err != nil {
		return nil, err
	}
	result.Rows, result.Notes = e.RowCount, e.Notes
	switch {
	case f.row != nil && images:
		result.Saliency, err = e.Saliency(ctx, *f.row)
	case f.row != nil && e.RowCount == 1:
		err = fmt.Errorf("a row is explained by comparing it with the table's others, and %s has no other; add some typical rows", src.Name())
	case f.row != nil:
		result.Attribution, err = e.Attribute(ctx, *f.row)
	case f.columns != nil:
		for _, column := range f.columns {
			if c := model.Schema.Column(column); slices.Contains(explain.TextColumns(model), c) {
				rankings, err := e.RankWords(ctx, column)
				if err != nil {
					return nil, err
				}
				if result.Words = append(result.Words, rankings...); c.Kind == features.Text {
					continue
				}
			}
			found, err := e.Dependence(ctx, column)
			if err != nil {
				return nil, err
			}
			if found == nil {
				return nil, fmt.Errorf("%s has no value of %q that the model knows", src.Name(), column)
			}
			result.Dependence = append(result.Dependence, found...)
		}
	default:
		if result.Importance, err = e.Importance(ctx); err == nil {
			result.TrainingData, err = e.OnTrainingRows(ctx, src)
		}
		if result.TrainingData {
			result.Notes = append(result.Notes, "this is the training data, so a column that only helped the model to memorize rows can look important; new rows give a fairer ranking")
		}
		if explain.TextColumns(model) != nil {
			result.Notes = append(result.Notes, "--column NAME ranks the words of a text column, and --row N shows those behind one prediction")
		}
		if images {
			result.Notes = append(result.Notes, "--row N shows which parts of one image the model relies on")
		}
	}
	return result, err
}
