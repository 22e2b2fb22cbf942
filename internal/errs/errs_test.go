package errs

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestInputErrorKeepsFieldsAndCause(t *testing.T) {
	err := fmt.Errorf("a.csv: %w", Inputf(InvalidValue, "column %q: %w; set `types`", "`lr`", io.EOF).WithColumn("x").WithRow(3))
	actual, ok := errors.AsType[*InputError](err)
	if !ok || actual.Code != InvalidValue || actual.Column != "x" || actual.Row != 3 || actual.Key != "types" || !errors.Is(err, io.EOF) {
		t.Errorf("got %#v", actual)
	}
	if _, ok := errors.AsType[*ConfigError](err); ok {
		t.Error("an InputError matched ConfigError")
	}
}

func TestReplaceSettings(t *testing.T) {
	for message, expected := range map[string]string{
		"use `task: regression` or more `epochs`": "use <task=regression> or more <epochs=>",
		"`unknown` and `not a key` are kept":      "`unknown` and `not a key` are kept",
		"column \"a \\\" `task`\": set `task`":    "column \"a \\\" `task`\": set <task=>",
	} {
		actual := ReplaceSettings(message, func(key, value string) (string, bool) {
			return "<" + key + "=" + value + ">", key != "unknown"
		})
		if actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}
