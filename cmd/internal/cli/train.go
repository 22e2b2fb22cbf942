package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newTrain) }

// TrainFlags are the flags of train, which tune shares.
type TrainFlags struct {
	Config  ConfigFlags
	Table   TableFlags
	Options lamina.Options

	Output, OutOfFold    Destination
	Report               Destination // of train alone
	ValidationFile, From string
	JSON                 bool

	checkpoint defaultCheckpoint
}

// Add declares the flags.
func (f *TrainFlags) Add(cmd *cobra.Command) {
	f.Output = "model.lamina"
	addOutputFlag(cmd, &f.Output, "model `FILE` to write")
	f.Config.Add(cmd)
	addStringFlag(cmd, &f.ValidationFile, "validation-file", "FILE", "score on this table instead of held-out rows")
	addStringFlag(cmd, &f.OutOfFold, "oof", "FILE", "write the held-out predictions")
	addStringFlag(cmd, &f.From, "from", "MODEL", "train this model further on the new rows")
	addFuncFlag(cmd, "time", "DURATION", "bound the training, such as 30s; the model then depends on the machine's speed", func(text string) (err error) {
		if f.Options.Time, err = time.ParseDuration(text); err != nil || f.Options.Time <= 0 {
			return errors.New("it is not a duration such as 30s or 5m")
		}
		return nil
	})
	addStringFlag(cmd, &f.Options.Checkpoint, "checkpoint", "FILE", "keep the run's state in this file (default: the model's name and .checkpoint, until the run succeeds)")
	cmd.Flags().BoolVar(&f.Options.Resume, "resume", false, "continue from the checkpoint")
	addFuncFlag(cmd, "memory", "SIZE", "memory limit of the process, such as 512MB; more goes to temporary files (default: the machine's)", func(text string) (err error) {
		f.Options.Memory, err = sysmem.ParseSize(text)
		return err
	})
	f.Table.Add(cmd)
	f.Table.addImageShape(cmd)
	cmd.Flags().BoolVar(&f.JSON, "json", false, "print the result as JSON")
}

func newTrain(console *Console) *cobra.Command {
	var flags TrainFlags
	cmd := &cobra.Command{
		Use:   "train DATA --target COL",
		Short: "Train a model on a table or a directory of images",
		Long: `Train a model on a table or a directory of images.

DATA is CSV or other delimited text, JSON, Parquet or xlsx, perhaps compressed; a quoted
pattern of parts; a directory with a subdirectory of images per class; an IDX file; or - for
standard input. Only --target is needed: the task, column types and network are chosen
from the data, and the scores come from rows that were held out.`,
		Example: `  lamina train houses.csv --target price -o houses.lamina
  lamina train churn.xlsx --target left --threshold recall=0.8 --preset best
  lamina train houses.csv --target price --hidden none       # linear regression
  lamina train photos/ --size 32 --flip
  lamina train new.csv --from houses.lamina -o houses2.lamina`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && flags.Config.File != "" {
				return nil
			}
			return RequireArgs("DATA")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return flags.saveConfigWeights(console)
			}
			return flags.train(cmd.Context(), console, args[0])
		},
	}
	flags.Add(cmd)
	addStringFlag(cmd, &flags.Report, "report", "FILE", "write an HTML report on the held-out rows")
	return cmd
}

func (f *TrainFlags) saveConfigWeights(console *Console) error {
	config, err := f.Config.Config()
	if err != nil {
		return err
	}
	if config.Epochs == nil || *config.Epochs != 0 {
		return Usagef("DATA is missing; only --epochs 0, which saves the config's own weights, needs none")
	}
	model, err := lamina.Build(config)
	if err = cmp.Or(err, f.checkOutputs(console, nil)); err != nil {
		return err
	}
	return f.SaveResult(console, model, &lamina.Summary{}, "", 0)
}

func (f *TrainFlags) train(ctx context.Context, console *Console, path string) error {
	start := time.Now()
	f.useDefaultCheckpoint(".checkpoint")
	plan, src, err := f.NewPlan(ctx, console, path)
	if err != nil {
		return err
	}
	defer src.Close()
	defer plan.Close()
	LogPlan(console, plan)
	model, summary, err := plan.Train(ctx)
	if interrupted, ok := errors.AsType[*lamina.InterruptedError](err); ok {
		return f.describeInterruption(console, err, interrupted.Partial)
	}
	if _, diverged := errors.AsType[*fit.DivergedError](err); diverged {
		f.checkpoint.remove() // A resumed run would diverge again.
	}
	if err != nil {
		return err
	}
	if err := f.SaveResult(console, model, summary, path, time.Since(start)); err != nil {
		return err
	}
	f.checkpoint.remove()
	return f.SaveReport(ctx, console, f.Report, model, summary, src)
}

// NewPlan checks the outputs, reads the table and shows what was read. Close both results when done.
func (f *TrainFlags) NewPlan(ctx context.Context, console *Console, path string) (plan *lamina.Plan, src table.Source, err error) {
	config, err := f.Config.Config()
	if err != nil {
		return nil, nil, err
	}
	if f.OutOfFold != "" && config.ValidateAll == nil {
		config.ValidateAll = new(true)
	}
	options, expectedColumns := f.Options, []string(config.Targets)
	options.Threads, options.Progress = f.Table.Threads, func(p lamina.Progress) { showTraining(console, p) }
	options.Overwrite, options.Warn = console.overwrite, console.LogWarning
	LimitMemory(options.Memory)
	if f.From != "" {
		if options.From, err = LoadModel(f.From); err != nil {
			return nil, nil, err
		}
		expectedColumns = options.From.InputColumns()
	}
	opened, err := f.Table.Open(console, path, expectedColumns)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			opened.Close()
		}
	}()
	if len(expectedColumns) == 0 && opened.Info().Shape == [3]int{} && !slices.Contains(opened.Columns(), "image") {
		return nil, nil, Usagef("--target is missing: name the column to predict, one of %s", phrase.List(opened.Columns()))
	}
	if err = f.checkOutputs(console, opened.Columns(), append(slices.Clone(opened.Info().Files), path)...); err != nil {
		return nil, nil, err
	}
	if f.ValidationFile != "" {
		if options.Validation, err = f.Table.Open(console, f.ValidationFile, opened.Columns()); err != nil {
			return nil, nil, err
		}
		defer options.Validation.Close()
	}
	if plan, err = lamina.NewPlan(ctx, opened, config, options); err != nil {
		return nil, nil, err
	}
	if f.OutOfFold != "" && plan.FoldCount() == 0 {
		plan.Close()
		return nil, nil, Usagef("--oof writes held-out predictions, and no rows are held out")
	}
	console.Logf("%s", describeSource(opened, plan.RowCount))
	showColumns(console, console.Err, plan.Schema, maxListedInputs)
	console.LogNotes(plan.Notes)
	return plan, opened, nil
}

func (f *TrainFlags) checkOutputs(console *Console, dataColumns []string, inputs ...string) error {
	if f.Output.isStdout() || f.OutOfFold == "-" || f.Report == "-" {
		return Usagef("standard output is for the scores: give -o, --oof and --report the name of a file")
	}
	if _, err := f.OutOfFold.TableFormat(); err != nil {
		return err
	}
	inputs = append(inputs, f.ValidationFile, f.Config.File, f.Table.Labels)
	outputs := []Destination{f.Output, f.OutOfFold, f.Report}
	fileTypes := []FileType{ModelType, NewPredictionsType(dataColumns, nil), htmlType, checkpointType}
	if f.checkpoint.path == "" {
		outputs = append(outputs, Destination(f.Options.Checkpoint))
	}
	var usedNames []string
	for i, output := range outputs {
		if output == "" {
			continue
		}
		full, _ := filepath.Abs(string(output))
		if slices.Contains(usedNames, full) {
			return Usagef("two outputs are both called %s", output)
		}
		if usedNames = append(usedNames, full); i > 0 {
			inputs = append(inputs, f.From) // Only the model may replace the one it came from.
		}
		if err := console.CheckOutput(output, fileTypes[i], inputs...); err != nil {
			return err
		}
	}
	return nil
}

// SaveResult saves a trained model, and shows its scores and the next command.
func (f *TrainFlags) SaveResult(console *Console, model *lamina.Model, summary *lamina.Summary, dataPath string, elapsed time.Duration) error {
	if err := f.saveModel(model); err != nil {
		return err
	}
	if f.OutOfFold != "" {
		format, _ := f.OutOfFold.TableFormat() // NewPlan has checked it.
		if err := f.OutOfFold.Write(console, func(w io.Writer) error { return summary.WriteOutOfFold(w, format) }); err != nil {
			return err
		}
	}
	console.LogNotes(summary.Remarks)
	if f.JSON {
		if err := console.PrintJSON(newTrainResult(f.Output, model, summary, elapsed)); err != nil {
			return err
		}
	} else {
		showTrainingScores(console, model)
	}
	for _, finding := range summary.Findings {
		console.LogWarning(finding.Message)
	}
	console.Logf("Saved %s: %s, in %.1fs.", f.Output, describeSize(model), elapsed.Seconds())
	if dataPath == "" || dataPath == "-" {
		dataPath = "DATA"
	}
	console.Logf("Next: lamina predict %s %s", quoteShellArg(string(f.Output)), quoteShellArg(dataPath))
	return nil
}

type trainResult struct {
	Model        Destination                `json:"model"`
	ID           string                     `json:"id"`
	Rows         int                        `json:"rows"`
	HeldOut      int                        `json:"held_out"`
	Folds        int                        `json:"folds"`
	Members      int                        `json:"members"`
	Parameters   int                        `json:"parameters"`
	Bytes        int64                      `json:"bytes"`
	Seconds      float64                    `json:"seconds"`
	Targets      map[string]*metrics.Scores `json:"targets"`
	Curves       []metrics.LearningCurve    `json:"curves"`
	Findings     []lamina.Finding           `json:"findings"`
	Distillation *lamina.Distillation       `json:"distillation,omitempty"`
	Notes        []string                   `json:"notes,omitempty"`
}

func newTrainResult(path Destination, model *lamina.Model, s *lamina.Summary, elapsed time.Duration) trainResult {
	return trainResult{path, model.ID(), s.RowCount, s.ValidationRowCount, s.FoldCount, len(model.Members), model.Parameters(), measureFileSize(model), elapsed.Seconds(), s.Scores, s.Curves, append([]lamina.Finding{}, s.Findings...), s.Distillation, slices.Concat(s.Notes, s.Remarks)}
}
