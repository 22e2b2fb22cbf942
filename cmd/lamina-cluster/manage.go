package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/lamina/lamina/cmd/internal/cli"
	"github.com/lamina/lamina/internal/atomicfile"
	"github.com/lamina/lamina/internal/phrase"
)

func newAttachCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	var flags cli.TuneFlags
	cmd := &cobra.Command{
		Use:   "attach RUN",
		Short: "Wait for a run, and write its model or predictions",
		Args:  cli.RequireArgs("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, start := cmd.Context(), time.Now()
			if flags.Output != "" && flags.Output != "-" {
				if err := atomicfile.Check(string(flags.Output)); err != nil {
					return err
				}
			}
			c, err := connection.connect(ctx, newDiscardLogger())
			if err != nil {
				return err
			}
			defer c.close()
			end, err := waitForRun(ctx, c.client, console, args[0])
			if err != nil {
				return err
			}
			d := completedRun{elapsed: time.Since(start)}
			if d.spec, err = getJSON[runSpec](ctx, c.store, end.Spec); err != nil {
				return err
			}
			if d.last, _, err = c.store.readFinishedRound(ctx, end); err != nil {
				return err
			}
			if d.spec.Command == "predict" {
				fileType := cli.NewPredictionsType(d.spec.Data.Columns, nil)
				if err := console.CheckOutput(flags.Output, fileType, d.spec.Data.Name); err != nil {
					return err
				}
				return savePredictions(console, flags.Output, d)
			}
			if flags.Output = cmp.Or(flags.Output, "model.lamina"); flags.Output == "-" {
				return cli.Usagef("standard output is for the scores: give -o the name of a file")
			}
			if err := console.CheckOutput(flags.Output, cli.ModelType, d.spec.Data.Name); err != nil {
				return err
			}
			if d.spec.Command == "tune" {
				if err := flags.CheckConfigOut(console, d.spec.Data.Name); err != nil {
					return err
				}
			}
			return newModelWriter(console, &flags)(ctx, c.store, d)
		},
	}
	cmd.Flags().StringVarP((*string)(&flags.Output), "output", "o", "", "`FILE` to write (default: model.lamina, or CSV on standard output)")
	cmd.Flags().BoolVar(&flags.JSON, "json", false, "print a training's result as JSON")
	return cmd
}

// newRunCommand returns a command that needs only a run's status, and no store.
func newRunCommand(connection *connectionFlags, use, short string, action func(context.Context, client.Client, runStatus) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cli.RequireArgs("RUN"), RunE: func(cmd *cobra.Command, args []string) error {
		c, err := connection.dialTemporal(cmd.Context(), newDiscardLogger())
		if err != nil {
			return err
		}
		defer c.Close()
		s, err := getRunStatus(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		return action(cmd.Context(), c, s)
	}}
}

func newStatusCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	var asJSON bool
	cmd := newRunCommand(connection, "status RUN", "Show the status of a run", func(ctx context.Context, c client.Client, s runStatus) error {
		if s.State == "failed" {
			_, failure := getRunResult(ctx, c, s.Run)
			s.Failure = fmt.Sprint(failure)
		}
		if s.State == stateRunning {
			if err := s.countWorkers(ctx, c); err != nil {
				return err
			}
		}
		if asJSON {
			return console.PrintJSON(s)
		}
		console.Printf("%s: %s", s.Run, s.State)
		if s.Task != "" {
			console.Printf("  %s %.0f%%: %s", s.Task, 100*s.CompletedFraction, s.Detail)
		}
		if s.State == stateRunning {
			console.Printf("  %s running and %d waiting; %s seen recently", phrase.Count(s.RunningCount, "job"), s.WaitingCount, phrase.Count(s.WorkerCount, "worker"))
		}
		if s.Failure != "" {
			console.Printf("  %s", s.Failure)
		}
		return nil
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return cmd
}

func newCancelCommand(console *cli.Console, connection *connectionFlags) *cobra.Command {
	return newRunCommand(connection, "cancel RUN", "Stop a run; its completed jobs stay in the store", func(ctx context.Context, c client.Client, s runStatus) error {
		if s.State != stateRunning {
			console.Logf("%s has already ended: %s.", s.Run, s.State)
			return nil
		}
		// There is nothing to clean up, and unlike a cancellation this needs no worker.
		err := c.TerminateWorkflow(ctx, s.Run, "", "lamina-cluster cancel")
		if err == nil {
			console.Logf("Canceled %s.", s.Run)
		}
		return err
	})
}
