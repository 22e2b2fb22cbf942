//go:build unix

package atomicfile

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

func TestPipeIsWrittenDirectly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	testutil.NoError(t, syscall.Mkfifo(path, 0o600))
	testutil.NoError(t, Check(path))
	received := make(chan []byte)
	go func() {
		content, _ := os.ReadFile(path)
		received <- content
	}()
	testutil.NoError(t, Write(path, writeString("streamed")))
	if actual := <-received; string(actual) != "streamed" {
		t.Errorf("the reader got %q", actual)
	}
}

func TestOwnerSurvives(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	testutil.NoError(t, Write(path, writeString("old")))
	if os.Chown(path, 1234, 4321) != nil {
		t.Skip("changing a file's owner needs root")
	}
	testutil.NoError(t, os.Chmod(path, 0o640))
	testutil.NoError(t, Write(path, writeString("new")))
	info := testutil.Must(os.Stat(path))
	if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 1234 || stat.Gid != 4321 || info.Mode() != 0o640 {
		t.Errorf("got owner %d:%d and mode %v", stat.Uid, stat.Gid, info.Mode())
	}
}
