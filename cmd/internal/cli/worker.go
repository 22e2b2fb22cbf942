package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/cmd/internal/worker"
)

func init() { commands = append(commands, newWorker) }

func newWorker(*Console) *cobra.Command {
	return &cobra.Command{
		Use:    "pipe",
		Short:  "Train and predict for the Python package, over standard input and output",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return worker.Serve(cmd.Context(), os.Stdin, os.Stdout) },
	}
}
