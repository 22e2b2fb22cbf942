package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/cmd/internal/cli"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/tune"
)

// submission is a command that stores its inputs, starts a run, and waits for the result.
type submission struct {
	console    *cli.Console
	connection *connectionFlags
	// buildSpec stores the inputs and fills in spec; writeResult writes the run's output.
	buildSpec   func(ctx context.Context, s *store, args []string, spec *runSpec) error
	writeResult func(ctx context.Context, s *store, d completedRun) error
}

// completedRun is the input of a submission's writeResult.
type completedRun struct {
	spec    runSpec
	last    jobs.Finished
	elapsed time.Duration
}

func (s submission) newCommand(use, short string, arguments ...string) *cobra.Command {
	r := runner{console: s.console}
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Long: short + `.

The flags and the result are those of the same command of lamina. The run continues if
this command exits: run it again, or use attach, to get the result later.`,
		Args: cli.RequireArgs(arguments...),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if r.heartbeatTimeout < time.Second {
				return cli.Usagef("--lost-after must be at least 1s")
			}
			ctx, start := cmd.Context(), time.Now()
			if r.cluster, err = s.connection.connect(ctx, newDiscardLogger()); err != nil {
				return err
			}
			defer r.close()
			r.command = cmd.Name()
			t := &task{spec: runSpec{Command: r.command, Version: getVersion()}, store: r.store}
			if err := s.buildSpec(ctx, r.store, args, &t.spec); err != nil {
				return err
			}
			defer func() { r.invalidate(ctx, t, err) }()
			last, err := jobs.Runner(r).Run(ctx, t)
			if errors.Is(err, errDetached) {
				return nil
			} else if err != nil {
				return err
			}
			return s.writeResult(ctx, r.store, completedRun{t.spec, last, time.Since(start)})
		},
	}
	cmd.Flags().BoolVar(&r.detach, "detach", false, "print the run's id and exit")
	cmd.Flags().DurationVar(&r.heartbeatTimeout, "lost-after", 30*time.Second, "reassign a worker's jobs after this `DURATION` without a heartbeat")
	return cmd
}

// newTrainingCommand hides the flags that only a local run needs: the store keeps
// every checkpoint, and a run always resumes.
func newTrainingCommand(s submission, add func(*cobra.Command), use, short string) *cobra.Command {
	cmd := s.newCommand(use, short, "DATA")
	add(cmd)
	cmd.Flag("checkpoint").Deprecated, cmd.Flag("checkpoint").Hidden = "a cluster keeps its checkpoints in the store", true
	cmd.Flag("resume").Hidden = true
	return cmd
}

func newTrainCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	var flags cli.TuneFlags
	cmd := newTrainingCommand(submission{console, connection, newTrainingSpecBuilder(console, &flags), newModelWriter(console, &flags)},
		flags.TrainFlags.Add, "train DATA --target COL", "Train an ensemble, with a job for each member")
	cmd.Flag("time").Usage = "bound the training of each member, such as 30s"
	return cmd
}

func newTuneCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	var flags cli.TuneFlags
	return newTrainingCommand(submission{console, connection, newTrainingSpecBuilder(console, &flags), newModelWriter(console, &flags)},
		flags.Add, "tune DATA --target COL", "Search for settings, with a job for each fold of each trial")
}

// newTrainingSpecBuilder parses the table locally first, so that most errors are reported before
// submission.
func newTrainingSpecBuilder(console *cli.Console, flags *cli.TuneFlags) func(context.Context, *store, []string, *runSpec) error {
	return func(ctx context.Context, s *store, args []string, spec *runSpec) (err error) {
		if flags.ValidationFile == "-" || flags.From == "-" {
			return cli.Usagef("of a cluster's inputs, only DATA can be standard input")
		}
		if spec.Command == "tune" {
			spec.Config, spec.Search, err = flags.ResolveSearch()
		} else {
			spec.Time = flags.Options.Time
			spec.Config, err = flags.Config.Config()
		}
		if err != nil {
			return err
		}
		plan, src, err := flags.NewPlan(ctx, console, args[0])
		if err != nil {
			return err
		}
		defer src.Close()
		defer plan.Close()
		if spec.Command != "tune" {
			cli.LogPlan(console, plan)
		} else if err := flags.CheckConfigOut(console, append(slices.Clone(src.Info().Files), args[0])...); err != nil {
			return err
		} else if _, err := tune.New(plan, spec.Config, spec.Search); err != nil {
			return err
		}
		if flags.OutOfFold != "" {
			spec.OutOfFold, _ = flags.OutOfFold.TableFormat() // NewPlan has validated it.
		}
		if flags.From != "" {
			model, err := cli.LoadModel(flags.From)
			if err == nil {
				spec.Model, err = s.putModel(ctx, model)
			}
			if err != nil {
				return err
			}
		}
		if spec.Data, err = s.putTable(ctx, src, math.MaxInt); err != nil || flags.ValidationFile == "" {
			return err
		}
		other, err := flags.Table.Open(console, flags.ValidationFile, src.Columns())
		if err != nil {
			return err
		}
		defer other.Close()
		if _, err = plan.Schema.NewParser(other, true); err == nil { // It gives images the schema's shape.
			spec.Validation, err = s.putTable(ctx, other, math.MaxInt)
		}
		return err
	}
}

func newModelWriter(console *cli.Console, flags *cli.TuneFlags) func(context.Context, *store, completedRun) error {
	return func(ctx context.Context, s *store, d completedRun) error {
		var r trainingReport
		if err := json.Unmarshal(d.last.State, &r); err != nil {
			return err
		}
		model, err := s.getModel(ctx, r.Model)
		if err != nil {
			return err
		}
		if flags.OutOfFold != "" {
			file, err := s.get(ctx, r.OutOfFold)
			if err != nil {
				return err
			}
			err = flags.OutOfFold.Write(console, func(w io.Writer) error {
				_, err := io.Copy(w, bytes.NewReader(file))
				return err
			})
			if flags.OutOfFold = ""; err != nil {
				return err
			}
		}
		if d.spec.Command == "train" {
			return flags.TrainFlags.SaveResult(console, model, r.Summary, "", d.elapsed)
		}
		return flags.SaveResult(console, &tune.Result{Model: model, Summary: r.Summary, Config: r.Config, Leaderboard: r.Leaderboard}, "", d.elapsed)
	}
}

func newPredictCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	var flags cli.PredictFlags
	var rowsPerPart int
	buildSpec := func(ctx context.Context, s *store, args []string, spec *runSpec) error {
		if _, err := flags.Output.TableFormat(); err != nil {
			return err
		}
		if rowsPerPart < 1 {
			return cli.Usagef("--part-rows must be at least 1")
		}
		model, src, err := flags.Open(console, args[0], args[1])
		if err != nil {
			return err
		}
		defer src.Close()
		// Predicting no rows checks the columns and the options. A parser gives images the model's shape.
		spec.Predict = flags.Options(src)
		spec.Predict.Threads = 0
		empty := storedSource{table: &storedTable{Name: src.Name(), Columns: src.Columns(), Info: src.Info()}}
		if _, err := model.Predict(ctx, empty, nil, spec.Predict); err != nil {
			return err
		}
		if _, err := model.Schema.NewParser(src, false); err != nil {
			return err
		}
		if spec.Model, err = s.putModel(ctx, model); err == nil {
			spec.Data, err = s.putTable(ctx, src, rowsPerPart)
		}
		return err
	}
	writeResult := func(_ context.Context, _ *store, d completedRun) error {
		return savePredictions(console, flags.Output, d)
	}
	cmd := submission{console, connection, buildSpec, writeResult}.newCommand("predict MODEL DATA", "Predict each row of a table, with a job for each part", "MODEL", "DATA")
	cmd.Flags().IntVar(&rowsPerPart, "part-rows", 100_000, "about `N` rows go to each job, or 16 MB if that is less")
	flags.Add(cmd)
	return cmd
}

func savePredictions(console *cli.Console, output cli.Destination, d completedRun) error {
	format, err := output.TableFormat()
	if err != nil {
		return err
	}
	console.EndProgress()
	var notes []string
	err = output.Write(console, func(w io.Writer) (err error) {
		notes, err = writePredictions(d.spec.Data, d.last, w, format)
		return err
	})
	console.LogNotes(notes)
	return err
}
