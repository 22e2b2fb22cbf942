//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// usage is what one command used.
type usage struct {
	cpuSeconds, peakMegabytes float64
	maxCheckpointBytes        int64
}

// checkpointName is the default checkpoint of the default model file.
const checkpointName = "model.lamina.checkpoint"

func (b *bench) getFileSize(name string) int64 {
	info, err := os.Stat(filepath.Join(b.directory, name))
	if err != nil {
		return 0
	}
	return info.Size()
}

// run runs lamina to its end.
func (b *bench) run(args ...string) (usage, error) {
	return b.runUntil(nil, append(args, "--threads", b.threads)...)
}

// runUntil runs lamina, and sends it SIGTERM when stop, if it is not nil, returns.
func (b *bench) runUntil(stop func(), args ...string) (u usage, err error) {
	var stderr bytes.Buffer
	cmd := exec.Command(b.lamina, args...)
	cmd.Dir, cmd.Stderr = b.directory, &stderr
	if err := cmd.Start(); err != nil {
		return u, err
	}
	if stop != nil {
		go func() {
			stop()
			_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended.
		}()
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for isRunning := true; isRunning; {
		select {
		case err = <-exited:
			isRunning = false
		case <-time.After(20 * time.Millisecond):
		}
		u.maxCheckpointBytes = max(u.maxCheckpointBytes, b.getFileSize(checkpointName))
	}
	if err != nil && (stop == nil || !bytes.Contains(stderr.Bytes(), []byte("interrupted"))) {
		return u, fmt.Errorf("lamina %v: %w\n%s", args, err, &stderr)
	}
	u.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	u.peakMegabytes = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	return u, nil
}
