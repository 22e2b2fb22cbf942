//go:build unix

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestKilledSearchResumesToTheSameFiles(t *testing.T) {
	search := func(directory string) *exec.Cmd {
		return exec.Command("lamina", "tune", "../../examples/ring.csv", "--target", "inside", "--hidden", "16", "--epochs", "12",
			"--folds", "3", "--trials", "10", "--keep", "2", "--threads", "1", "--resume", "-o", filepath.Join(directory, "m.lamina"))
	}
	uninterrupted, killed := t.TempDir(), t.TempDir()
	cmd := search(killed)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(filepath.Join(killed, "m.lamina.search")); err == nil {
			break
		}
	}
	_ = cmd.Process.Kill() // It may have finished.
	_ = cmd.Wait()
	for _, directory := range []string{uninterrupted, killed} {
		if out, err := search(directory).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	for _, name := range []string{"m.lamina", "m.tuned.yaml"} {
		if !bytes.Equal(readFile(t, uninterrupted, name), readFile(t, killed, name)) {
			t.Errorf("the resumed search wrote another %s", name)
		}
	}
}
