package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/trace"
)

func init() { commands = append(commands, newTrace) }

type traceFlags struct {
	row            []string
	member         int
	rate           *float64
	options        trace.Options
	style          trace.Style
	table          TableFlags
	json, markdown bool
}

func newTrace(console *Console) *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "trace MODEL|CONFIG [DATA] --row COL=VALUE,...",
		Short: "Show every number that one row produces in a network",
		Long: `Show every number that one row produces in a network: each neuron's products,
pre-activation and output, and the steps from the outputs to the prediction.

If the row has the target too, the trace continues with the loss, each gradient and the
weights after one step of training. The model's file is not changed.`,
		Example: `  lamina trace examples/worked-3-4-1.yaml --row G1=7,G2=8,G3=10
  lamina trace examples/worked-3-4-1.yaml --row G1=7,G2=8,G3=10,pass=0 --lr 0.01
  lamina trace houses.lamina houses.csv --row 12 --member 3
  lamina trace cats.lamina --row image=photo.jpg`,
		Args: func(cmd *cobra.Command, args []string) error {
			return RequireArgs([]string{"MODEL or CONFIG", "DATA"}[:min(max(len(args), 1), 2)]...)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := f.trace(cmd.Context(), console, args)
			if err != nil {
				return err
			}
			defer console.LogNotes(t.Notes)
			switch {
			case f.json:
				return console.PrintJSON(t)
			case f.markdown:
				return trace.Markdown(console.Out, t.Sections(f.style))
			}
			showTrace(console, t, f.style)
			return nil
		},
	}
	f.add(cmd)
	return cmd
}

func (f *traceFlags) add(cmd *cobra.Command) {
	addFuncFlag(cmd, "row", "COL=VALUE,...", "the row's inputs, and perhaps its targets; with DATA, the number of a row, from 1", func(text string) error {
		f.row = append(f.row, text)
		return nil
	})
	cmd.Flags().IntVar(&f.member, "member", 1, "which network of an ensemble to follow")
	addChoiceFlag(cmd, &f.options.Optimizer, "optimizer", "for the step, in place of the model's", fit.Optimizers)
	addFloatFlag(cmd, &f.rate, "lr", "learning rate of the step, in place of the model's")
	cmd.Flags().BoolVar(&f.style.All, "all", false, "show every neuron and link of wide layers")
	cmd.Flags().IntVar(&f.style.Digits, "digits", 6, "significant digits to show")
	cmd.Flags().BoolVar(&f.json, "json", false, "print every number as JSON")
	cmd.Flags().BoolVar(&f.markdown, "markdown", false, "print Markdown")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	f.table.Add(cmd)
}

func (f *traceFlags) trace(ctx context.Context, console *Console, args []string) (*trace.Trace, error) {
	fromTable, row := len(args) == 2, strings.Join(f.row, ",")
	number, _ := strconv.Atoi(row)
	switch {
	case fromTable && number < 1:
		return nil, Usagef("with DATA, --row takes the number of a row, from 1")
	case !fromTable && !strings.Contains(row, "="):
		return nil, Usagef("give the row's values, as in --row x=1,y=2, or DATA and the number of a row")
	case f.style.Digits < 1 || f.style.Digits > 9:
		return nil, Usagef("--digits must be from 1 to 9")
	case f.rate != nil && !(*f.rate > 0):
		return nil, Usagef("--lr must be above 0")
	case f.rate != nil:
		f.options.Rate = *f.rate
	}
	f.options.Member = f.member - 1
	model, err := loadModelOrConfig(console, args[0])
	if err != nil {
		return nil, err
	}
	if fromTable {
		src, err := f.table.Open(console, args[1], model.InputColumns())
		if err != nil {
			return nil, err
		}
		defer src.Close()
		return trace.Table(ctx, model, src, number-1, f.options)
	}
	cells, err := parseRow(model.Schema, row)
	if err != nil {
		return nil, err
	}
	return trace.Row(model, cells, f.options)
}

// parseRow reads COL=VALUE,... The columns' names resolve the ambiguity when a name or a value holds
// a comma or an equals sign, as "income=<=50K" does. An image's value is its file.
func parseRow(schema *features.Schema, text string) (lamina.Row, error) {
	var names, values []string
	for text != "" {
		name := matchColumnPrefix(schema, text)
		part, rest, _ := strings.Cut(text[len(name):], ",")
		unknown, _, isPair := strings.Cut(part, "=")
		switch {
		case name != "":
			names, values = append(names, strings.TrimSpace(name)), append(values, part[1:])
		case isPair:
			names, values = append(names, strings.TrimSpace(unknown)), append(values, "") // The trace suggests a name.
		case names == nil:
			return nil, Usagef("--row takes the form COL=VALUE,...")
		default:
			values[len(values)-1] += "," + part
		}
		text = rest
	}
	row := lamina.Row{}
	for i, name := range names {
		if _, isDuplicate := row[name]; isDuplicate {
			return nil, Usagef("--row gives %q twice", name)
		}
		row[name] = strings.TrimSpace(values[i])
		if column := schema.Column(name); column != nil && column.Kind == features.Image {
			image, err := os.ReadFile(strings.TrimSpace(values[i]))
			if err != nil {
				return nil, err
			}
			row[name] = image
		}
	}
	return row, nil
}

// matchColumnPrefix returns the start of text that names a column before an equals sign, or "".
func matchColumnPrefix(schema *features.Schema, text string) string {
	for at, r := range text {
		if r == '=' && schema.Column(strings.TrimSpace(text[:at])) != nil {
			return text[:at]
		}
	}
	return ""
}

func loadModelOrConfig(console *Console, path string) (*lamina.Model, error) {
	if path == "-" || isModelFile(path) {
		return LoadModel(path)
	}
	config, err := configfile.Load(path)
	if errors.As(err, new(*lamina.ConfigError)) && !slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) {
		return nil, fmt.Errorf("the first argument is neither a model nor a config: %w", err)
	}
	if err != nil {
		return nil, err
	}
	model, err := lamina.Build(config)
	if err == nil && !config.WritesEveryWeight() {
		console.LogNotes([]string{path + " does not write out every weight, so the rest are untrained initial weights; to see learned weights, trace a model"})
	}
	return model, err
}

func showTrace(console *Console, t *trace.Trace, style trace.Style) {
	if t.Members > 1 {
		console.Printf("Member %d of %d: %s.", t.Member, t.Members, t.Network)
	} else {
		console.Printf("%s.", t.Network)
	}
	for _, section := range t.Sections(style) {
		console.Printf("\n%s", phrase.EscapeControls(section.Title, ""))
		for _, line := range section.Text {
			console.Printf("  %s", phrase.EscapeControls(line, ""))
		}
		console.WriteTable(console.Out, section.Align, section.Table)
	}
}
