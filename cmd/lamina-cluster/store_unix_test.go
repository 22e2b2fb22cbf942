//go:build linux || darwin

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

// A file size limit fails a write partway, as a full disk does.
func TestFailedWriteCommitsNothing(t *testing.T) {
	directory, data := t.TempDir(), make([]byte, 4<<20)
	s := testutil.Must(openStore(t.Context(), directory, ""))
	var original syscall.Rlimit
	testutil.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	testutil.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: original.Max}))
	_, err := s.put(t.Context(), data)
	testutil.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original))
	if entries, _ := os.ReadDir(filepath.Join(directory, "blobs")); err == nil || len(entries) > 0 {
		t.Errorf("got error %v and files %v, expected an error and no file", err, entries)
	}
}
