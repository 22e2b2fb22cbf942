package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/onnx"
	"github.com/lamina/lamina/table"
)

func init() { commands = append(commands, newTokenize) }

func newTokenize(console *Console) *cobra.Command {
	var tableFlags TableFlags
	cmd := &cobra.Command{
		Use:   "tokenize MODEL DATA",
		Short: "Write the token ids that a text model's ONNX export takes",
		Long: `Write a line of JSON for each row, with the token ids and counts of each text column,
under the names of the ONNX export's inputs.`,
		Example: `  lamina tokenize reviews.lamina new.csv > tokens.jsonl`,
		Args:    RequireArgs("MODEL", "DATA"),
		RunE: func(cmd *cobra.Command, args []string) error {
			model, src, err := tableFlags.OpenWithModel(console, args[0], args[1])
			if err != nil {
				return err
			}
			defer src.Close()
			inputs := onnx.ListTokenInputs(model)
			if inputs == nil {
				return errors.New("the model reads no text, so its ONNX export takes no token ids")
			}
			if src, err = model.Schema.Reopen(src, true); err != nil {
				return err
			}
			if console.sharesTerminal() {
				console.isTerminal = false // A bar would be drawn through the rows.
			}
			return writeTokens(cmd.Context(), console.Out, inputs, src)
		},
	}
	tableFlags.Add(cmd)
	return cmd
}

func writeTokens(ctx context.Context, w io.Writer, inputs []onnx.TokenInput, src table.Source) error {
	indexes := make([]int, len(inputs))
	for i, in := range inputs {
		if indexes[i] = features.MatchName(in.Column, src.Columns()); indexes[i] < 0 {
			return fmt.Errorf("%s has no column %q, which the model needs", src.Name(), in.Column)
		}
	}
	encoder := json.NewEncoder(w)
	return src.Scan(ctx, func(c *table.Chunk) error {
		for row := range c.Rows {
			record := map[string]any{}
			for i, in := range inputs {
				record[in.IDs], record[in.Counts] = in.Tokenize(string(c.Columns[indexes[i]].Text(row)))
			}
			if err := encoder.Encode(record); err != nil {
				return err
			}
		}
		return nil
	})
}
