// Package cli is the lamina command: it parses flags and formats results. Each command
// has a file, and none holds modeling logic.
package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/nn"

	// The command reads every format.
	_ "github.com/lamina/lamina/table/gzip"
	_ "github.com/lamina/lamina/table/images"
	_ "github.com/lamina/lamina/table/parquet"
	_ "github.com/lamina/lamina/table/xlsx"
	_ "github.com/lamina/lamina/table/zstd"
)

// version is set by the release script; other builds report their module version.
var version string

// Version names this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

// commands holds a constructor for each command; every command's file adds its own.
var commands []func(*Console) *cobra.Command

// Main runs the lamina command and returns its exit code.
func Main() int {
	tuneCollector()
	console := NewConsole()
	root := &cobra.Command{
		Use:   "lamina",
		Short: "Train, inspect and deploy feed-forward neural networks",
		Long:  "Lamina turns a table or a directory of images into a neural network that you can see inside and deploy anywhere.",
		Example: `  lamina train houses.csv --target price -o houses.lamina
  lamina predict houses.lamina new.csv
  lamina evaluate houses.lamina test.csv
  lamina inspect houses.lamina`,
	}
	for _, command := range commands {
		root.AddCommand(command(console))
	}
	return Execute(root, console)
}

// usageError is an invalid invocation of a command.
type usageError struct{ error }

// Usagef returns an error that exits with 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Execute runs a command tree until it ends or is interrupted, prints any error, and
// returns 0 for success, 2 for wrong usage and 1 for any other failure.
func Execute(root *cobra.Command, console *Console) int {
	ctx, stop := newSignalContext()
	defer stop()

	started := false
	root.Version = fmt.Sprintf("%s (%s kernels)", Version(), nn.Kernel())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		started = true
		LimitMemory(0)
		return nn.CheckKernel()
	}
	console.commands = root.Commands()
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false
		if command.Flag("output") != nil {
			command.Flags().BoolVar(&console.overwrite, "overwrite", false, "let an output replace an input, a file of another type or another run's checkpoint")
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	console.EndProgress()
	if err == nil && !isBrokenPipe(console.out.err) {
		err = console.out.err
	}
	if err == nil {
		return 0
	}
	if isBrokenPipe(console.out.err) && isBrokenPipe(err) {
		return 1 // The reader, such as head, has what it needs.
	}
	if err == context.Canceled { //nolint:errorlint // A wrapped one says more.
		err = errors.New("interrupted")
	}
	console.LogError(err)
	if !started || errors.As(err, new(usageError)) || errors.As(err, new(*lamina.ConfigError)) {
		console.Logf("Run '%s --help' for usage.", cmd.CommandPath())
		return 2
	}
	return 1
}

// RequireArgs accepts exactly the named arguments, and names any that is missing.
func RequireArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing: %s", names[len(args)], cmd.UseLine())
		}
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q: %s (put a pattern such as 'part-*.csv' in quotes)", args[len(names)], cmd.UseLine())
		}
		return nil
	}
}
