package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestMessagesNameFlags(t *testing.T) {
	var out strings.Builder
	console := &Console{Out: &out, Err: &out}
	console.commands = []*cobra.Command{newTrain(console)}
	note := "use `task: regression`, `types`, `types: {\"unit price\": number:comma}`, `header: false`, `weight_decay` or `waves` for \"`task`\""
	console.LogNotes([]string{note})
	if err := console.PrintJSON(map[string]any{"name": "`task`", "notes": []string{"more `epochs`"}, "x": 0.10}); err != nil {
		t.Fatal(err)
	}
	expected := "note: use --task regression, --type, --type 'unit price=number:comma', --header=false, --weight-decay or `waves` for \"`task`\"\n" +
		"{\n  \"name\": \"`task`\",\n  \"notes\": [\n    \"more --epochs\"\n  ],\n  \"x\": 0.1\n}\n"
	if out.String() != expected {
		t.Errorf("got %s\nexpected %s", out.String(), expected)
	}
}
