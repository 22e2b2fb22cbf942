package cli

import (
	"context"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newInspect) }

func newInspect(console *Console) *cobra.Command {
	var (
		tableFlags       TableFlags
		request          features.ReadOptions
		asJSON, asConfig bool
	)
	cmd := &cobra.Command{
		Use:   "inspect MODEL|DATA",
		Short: "Show what is in a model, or how a table is read",
		Example: `  lamina inspect houses.lamina
  lamina inspect houses.lamina --config > nightly.yaml
  lamina inspect houses.csv`,
		Args: RequireArgs("MODEL or DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !asConfig && !isModelFile(args[0]) {
				request.Threads = tableFlags.Threads
				return inspectTable(cmd.Context(), console, &tableFlags, args[0], request, asJSON)
			}
			model, err := LoadModel(args[0])
			switch {
			case err != nil:
				return err
			case asConfig:
				return configfile.Write(console.Out, model.PinnedConfig())
			}
			return inspectModel(console, model, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&asConfig, "config", false, "print YAML that pins the model's resolved config, classes and columns, for train --config")
	cmd.MarkFlagsMutuallyExclusive("json", "config")
	addListFlag(cmd, &request.Targets, "target", "COL,...", "read DATA as train would for these targets")
	addTypeFlag(cmd, &request.Types)
	tableFlags.Add(cmd)
	tableFlags.addImageShape(cmd)
	return cmd
}

// isModelFile checks the extension, or the prefix that every safetensors file has: a
// length of eight bytes, then JSON.
func isModelFile(path string) bool {
	if strings.HasSuffix(path, ".lamina") {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var prefix [10]byte
	_, err = io.ReadFull(file, prefix[:])
	return err == nil && string(prefix[4:]) == "\x00\x00\x00\x00{\""
}

func inspectTable(ctx context.Context, console *Console, flags *TableFlags, path string, request features.ReadOptions, asJSON bool) error {
	src, err := flags.Open(console, path, request.Targets)
	if err != nil {
		return err
	}
	defer src.Close()
	data, err := features.Read(ctx, src, request)
	if err != nil {
		return err
	}
	defer data.Close()
	if asJSON {
		info := src.Info()
		info.Notes = data.Notes
		return console.PrintJSON(struct {
			table.Info
			Rows int `json:"rows"`
			*features.Schema
		}{info, data.RowCount, data.Schema})
	}
	console.Printf("%s", describeSource(src, data.RowCount))
	showColumns(console, console.Out, data.Schema, math.MaxInt)
	console.LogNotes(data.Notes)
	return nil
}
