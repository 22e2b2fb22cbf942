package lamina_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

// interruptTraining cancels a run when shouldCancel first holds.
func interruptTraining(t *testing.T, text string, c lamina.Config, o lamina.Options, shouldCancel func(lamina.Progress) bool) error {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Threads, o.Progress = 1, func(p lamina.Progress) {
		if shouldCancel(p) {
			cancel()
		}
	}
	_, _, err := lamina.Train(ctx, openCSV(t, text), c, o)
	if _, ok := errors.AsType[*lamina.InterruptedError](err); !ok {
		t.Fatalf("got %v, expected an interruption", err)
	}
	return err
}

func TestCheckpointIsSmallAndResumesToTheSameModel(t *testing.T) {
	text := newMixedTable(300)
	for _, c := range []lamina.Config{
		{Preset: lamina.Auto, Folds: new(2)},
		{Preset: lamina.Auto, Folds: new(2), Refit: new(true)},
		{Preset: lamina.Fast},
	} {
		c.Targets, c.Epochs = []string{"k", "y"}, new(6)
		expected, _ := train(t, text, c)
		modelSize := testutil.Must(expected.WriteTo(new(bytes.Buffer)))
		o := lamina.Options{Checkpoint: filepath.Join(t.TempDir(), "checkpoint"), Resume: true, CheckpointOnCancel: true}
		for _, fraction := range []float64{0.3, 0.55, 0.8} {
			_ = interruptTraining(t, text, c, o, func(p lamina.Progress) bool { return p.Done >= fraction })
			if size := testutil.Must(os.Stat(o.Checkpoint)).Size(); size >= 4*modelSize {
				t.Errorf("%s at %v: the checkpoint has %d bytes and the model %d", c.Preset, fraction, size, modelSize)
			}
		}
		if actual, _, err := lamina.Train(t.Context(), openCSV(t, text), c, o); err != nil || actual.ID() != expected.ID() {
			t.Errorf("%s: resumed to another model, or %v", c.Preset, err)
		}
	}
}

func TestFailedCheckpointWriteIsAWarning(t *testing.T) {
	c, o := newSmallConfig(lamina.Config{}), lamina.Options{Checkpoint: filepath.Join(t.TempDir(), "absent", "checkpoint"), Resume: true}
	_, summary, err := lamina.Train(t.Context(), openCSV(t, newMixedTable(100)), c, o)
	testutil.NoError(t, err)
	for _, expected := range []string{"there is no checkpoint at", "the checkpoint was not saved"} {
		if !slices.ContainsFunc(summary.Notes, func(note string) bool { return strings.Contains(note, expected) }) {
			t.Errorf("no note has %q: %q", expected, summary.Notes)
		}
	}
	if err := interruptTraining(t, newMixedTable(100), c, o, func(lamina.Progress) bool { return true }); !strings.Contains(err.Error(), "was not saved") {
		t.Errorf("got %v", err)
	}
}

func TestCheckpointOfAnotherRunIsPreserved(t *testing.T) {
	c, o := newSmallConfig(lamina.Config{}), lamina.Options{Checkpoint: filepath.Join(t.TempDir(), "checkpoint")}
	run := func(rowCount int) []byte {
		_ = interruptTraining(t, newMixedTable(rowCount), c, o, func(lamina.Progress) bool { return true })
		return testutil.Must(os.ReadFile(o.Checkpoint))
	}
	first := run(100)
	run(101)
	run(101) // The same run replaces its own.
	o.Overwrite = true
	run(102)
	if entries := testutil.Must(os.ReadDir(filepath.Dir(o.Checkpoint))); len(entries) != 2 || !bytes.Equal(testutil.Must(os.ReadFile(o.Checkpoint+".1")), first) {
		t.Errorf("got %v, expected the last run's checkpoint and the first's", entries)
	}
}
