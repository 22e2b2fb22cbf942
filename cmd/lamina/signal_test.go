//go:build unix

package main

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lamina/lamina/internal/testutil"
)

// newTrainCommand is lamina train on the example houses, writing into a directory.
func newTrainCommand(directory string, flags ...string) *exec.Cmd {
	return exec.Command("lamina", append([]string{
		"train", "../../examples/houses.csv", "--target", "price", "--preset", "auto", "--hidden", "16", "--epochs", "25", "--threads", "1",
		"-o", filepath.Join(directory, "m.lamina"),
	}, flags...)...)
}

func readFile(t *testing.T, directory, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(directory, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// signalDuringTraining starts a command and signals it a given delay after training begins.
func signalDuringTraining(t *testing.T, cmd *exec.Cmd, after time.Duration, signal os.Signal) {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Training") {
			time.Sleep(after)
			_ = cmd.Process.Signal(signal) // It may have finished.
		}
	}
	_ = cmd.Wait()
}

func TestKilledRunResumesToTheSameFile(t *testing.T) {
	uninterrupted, killed := t.TempDir(), t.TempDir()
	if out, err := newTrainCommand(uninterrupted).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	flags := []string{"--checkpoint", filepath.Join(killed, "state"), "--resume"}
	for _, after := range []time.Duration{0, 20, 45, 90} {
		signalDuringTraining(t, newTrainCommand(killed, flags...), after*time.Millisecond, os.Kill)
	}
	if out, err := newTrainCommand(killed, flags...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if !bytes.Equal(readFile(t, uninterrupted, "m.lamina"), readFile(t, killed, "m.lamina")) {
		t.Error("the resumed run wrote another model")
	}
}

func TestInterruptSavesPartialModelAndKeepsOldModel(t *testing.T) {
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "m.lamina"), []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := newTrainCommand(directory, "--epochs", "100000000")
	signalDuringTraining(t, cmd, 500*time.Millisecond, os.Interrupt)
	if code := cmd.ProcessState.ExitCode(); code != 1 || string(readFile(t, directory, "m.lamina")) != "old" || len(readFile(t, directory, "m.lamina.checkpoint")) == 0 {
		t.Errorf("exit code %d, or the old model is gone", code)
	}
	if out, err := exec.Command("lamina", "predict", filepath.Join(directory, "m.lamina.partial"), "../../examples/houses-new.csv").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestHangupWritesCheckpointAndResumeRemovesIt(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("SIGHUP is ignored, as under nohup")
	}
	directory := t.TempDir()
	cmd := newTrainCommand(directory, "--epochs", "100000000", "--patience", "0")
	signalDuringTraining(t, cmd, 100*time.Millisecond, syscall.SIGHUP)
	if code := cmd.ProcessState.ExitCode(); code != 1 || len(readFile(t, directory, "m.lamina.checkpoint")) == 0 {
		t.Fatalf("got exit code %d, expected 1 and a checkpoint", code)
	}
	// Another, short run leaves the checkpoint alone.
	if out, err := newTrainCommand(directory, "--epochs", "1").CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--resume would continue")) {
		t.Fatalf("%v: %s", err, out)
	}
	if out, err := newTrainCommand(directory, "--epochs", "100000000", "--patience", "0", "--time", "100ms", "--resume").CombinedOutput(); err != nil || bytes.Contains(out, []byte("no checkpoint")) {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(filepath.Join(directory, "m.lamina.checkpoint")); err == nil {
		t.Error("the checkpoint remains after success")
	}
}

func TestLongRunWritesCheckpointByDefault(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	cmd := newTrainCommand(directory, "--epochs", "100000000", "--patience", "0")
	testutil.NoError(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(directory, "m.lamina.checkpoint")); err == nil {
			return
		}
	}
	t.Error("no checkpoint was written")
}

func TestClosedPipeDoesNotLoseOutputs(t *testing.T) {
	reader, writer, err := os.Pipe()
	testutil.NoError(t, errors.Join(err, reader.Close()))
	defer writer.Close()
	directory := t.TempDir()
	cmd := newTrainCommand(directory, "--json", "--report", filepath.Join(directory, "report.html"))
	cmd.Stdout, cmd.Stderr = writer, writer
	testutil.NoError(t, cmd.Run())
	readFile(t, directory, "report.html")

	var stderr bytes.Buffer
	cmd = exec.Command("lamina", "predict", filepath.Join(directory, "m.lamina"), "../../examples/houses.csv")
	cmd.Stdout, cmd.Stderr = writer, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 1 || strings.Contains(stderr.String(), "error") {
		t.Errorf("predict exited with %d and logged %q, expected 1 and no error", cmd.ProcessState.ExitCode(), &stderr)
	}
}
