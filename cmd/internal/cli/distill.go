package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newDistill) }

type distillFlags struct {
	table          TableFlags
	options        lamina.DistillOptions
	output         Destination
	validationFile string
	asJSON         bool
}

func newDistill(console *Console) *cobra.Command {
	var flags distillFlags
	cmd := &cobra.Command{
		Use:   "distill MODEL DATA -o FILE",
		Short: "Compress a model into one small network",
		Long: `Compress a model into one small network.

The new network learns MODEL's predictions on the rows of DATA and on rows generated near
them. DATA needs no labels; the training table serves well. Thresholds, calibration and
intervals carry over.`,
		Example: `  lamina distill houses.lamina houses.csv -o small.lamina
  lamina distill houses.lamina houses.csv --hidden 32,32 --validation-file test.csv -o tiny.lamina`,
		Args: RequireArgs("MODEL", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.distill(cmd.Context(), console, args[0], args[1])
		},
	}
	addOutputFlag(cmd, &flags.output, "model `FILE` to write")
	addFuncFlag(cmd, "hidden", "N,...", "widths of the hidden layers (default: by the size of the table)", func(text string) (err error) {
		flags.options.Hidden, err = lamina.ParseWidths(text)
		return err
	})
	addStringFlag(cmd, &flags.validationFile, "validation-file", "FILE", "compare both models on this labeled table")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print the result as JSON")
	flags.table.Add(cmd)
	return cmd
}

func (f *distillFlags) distill(ctx context.Context, console *Console, modelPath, dataPath string) error {
	if f.output.isStdout() {
		return Usagef("-o is missing: name the file for the distilled model")
	}
	start := time.Now()
	teacher, src, err := f.table.OpenWithModel(console, modelPath, dataPath)
	if err != nil {
		return err
	}
	defer src.Close()
	if err := console.CheckOutput(f.output, ModelType, append([]string{modelPath, dataPath, f.validationFile, f.table.Labels}, src.Info().Files...)...); err != nil {
		return err
	}
	options := f.options
	options.Threads, options.Progress = f.table.Threads, func(p lamina.Progress) { showTraining(console, p) }
	if f.validationFile != "" {
		if options.Validation, err = f.table.Open(console, f.validationFile, teacher.InputColumns()); err != nil {
			return err
		}
		defer options.Validation.Close()
	}
	student, err := teacher.Distill(ctx, src, options)
	if err == nil {
		err = student.Save(string(f.output))
	}
	if err != nil {
		return err
	}
	elapsed := time.Since(start)
	costs := [2]modelCost{measureCost(ctx, teacher, src), measureCost(ctx, student, src)}
	if f.asJSON {
		err = console.PrintJSON(distillResult{f.output, student.ID(), student.Settings(0).Hidden, elapsed.Seconds(), costs[0], costs[1], student.Training.Distillation.Errors})
	} else {
		showDistillation(console, student, [][]string{
			{"file size", formatFileSize(costs[0].Bytes), formatFileSize(costs[1].Bytes), formatRatio(float64(costs[1].Bytes), float64(costs[0].Bytes))},
			{"µs a row", phrase.Digits(costs[0].RowMicroseconds, 3), phrase.Digits(costs[1].RowMicroseconds, 3), formatRatio(costs[1].RowMicroseconds, costs[0].RowMicroseconds)},
		})
	}
	console.Logf("Saved %s: %s, in %.1fs.", f.output, describeSize(student), elapsed.Seconds())
	return err
}

type distillResult struct {
	Model   Destination                `json:"model"`
	ID      string                     `json:"id"`
	Hidden  []int                      `json:"hidden"`
	Seconds float64                    `json:"seconds"`
	Teacher modelCost                  `json:"teacher"`
	Student modelCost                  `json:"student"`
	Errors  []lamina.DistillationError `json:"errors"`
}

type modelCost struct {
	Members    int   `json:"members"`
	Parameters int   `json:"parameters"`
	Bytes      int64 `json:"bytes"`
	// RowMicroseconds is the time to predict a parsed row in a batch, on one thread.
	RowMicroseconds float64 `json:"microseconds_per_row"`
}

func measureCost(ctx context.Context, model *lamina.Model, src table.Source) modelCost {
	const rowCount, repeatCount = 512, 5
	cost := modelCost{Members: len(model.Members), Parameters: model.Parameters(), Bytes: measureFileSize(model)}
	var first, rows features.Block
	if parser, err := model.Schema.NewParser(src, false); err == nil { // Distill has read the table, so no error is expected.
		_ = table.Map(ctx, src, 1, func(_ int, c *table.Chunk) (struct{}, error) {
			return struct{}{}, parser.Parse(c, &first, nil)
		}, func(struct{}) error { return io.EOF })
	}
	for row := 0; row < rowCount && first.RowCount > 0; row++ {
		rows.AppendInputs(&first, row%first.RowCount)
	}
	predictor, fastest := model.NewPredictor(), time.Hour
	for range repeatCount {
		start := time.Now()
		predictor.PredictBlock(&rows)
		fastest = min(fastest, time.Since(start))
	}
	cost.RowMicroseconds = float64(fastest.Nanoseconds()) / 1000 / rowCount
	return cost
}

func measureFileSize(model *lamina.Model) int64 {
	size, _ := model.WriteTo(io.Discard) // A valid model always encodes.
	return size
}

func formatFileSize(bytes int64) string {
	if bytes < 999_500 {
		return fmt.Sprintf("%.0f KB", max(1, float64(bytes)/1e3))
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

func formatRatio(student, teacher float64) string {
	if teacher == 0 {
		return ""
	}
	return strconv.FormatFloat(student/teacher, 'f', 3, 64)
}

// showDistillation prints a student beside its teacher, with extra rows before the errors.
func showDistillation(console *Console, student *lamina.Model, extra [][]string) {
	d := student.Training.Distillation
	console.Printf("Distilled to one network (hidden %s) on %s and %d generated ones:", d.Settings.Hidden, phrase.Count(d.RowCount, "row"), d.GeneratedRowCount)
	cells := append([][]string{
		{"", "teacher", "student", "ratio"},
		{"networks", strconv.Itoa(d.TeacherMemberCount), "1"},
		{"parameters", strconv.Itoa(d.TeacherParameterCount), strconv.Itoa(student.Parameters()), formatRatio(float64(student.Parameters()), float64(d.TeacherParameterCount))},
	}, extra...)
	footnote := ""
	for _, e := range d.Errors {
		name := e.Target + " " + e.Metric
		if e.IsEstimate {
			name += " (estimate)"
			footnote = fmt.Sprintf("The estimate adds the models' disagreement on %d generated rows, which neither trained on, to the\nteacher's score from training. It is usually too high, since the student also smooths the teacher's\nnoise. To measure the change, run lamina compare on new labeled rows.", e.RowCount)
		} else if footnote == "" {
			footnote = fmt.Sprintf("The errors are on %s that neither model trained on.", phrase.Count(e.RowCount, "labeled row"))
		}
		cells = append(cells, []string{name, FormatNumber(e.Teacher), FormatNumber(e.Student), formatRatio(e.Student, e.Teacher)})
	}
	console.WriteTable(console.Out, "lr", cells)
	for line := range strings.Lines(footnote) {
		console.Printf("%s", strings.TrimSpace(line))
	}
}
