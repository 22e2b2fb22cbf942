package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lamina/lamina/internal/testutil"
)

func writeString(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// assertFile checks a file's content and that its directory holds no leftovers.
func assertFile(t *testing.T, path, content string, files int) {
	t.Helper()
	actual, err := os.ReadFile(path)
	testutil.NoError(t, err)
	entries, err := os.ReadDir(filepath.Dir(path))
	testutil.NoError(t, err)
	if string(actual) != content || len(entries) != files {
		t.Errorf("got %q among %v, expected %q among %d files", actual, entries, content, files)
	}
}

func TestFailureLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 250))
	testutil.NoError(t, Write(path, writeString("old")))
	writeErr := errors.New("broken")
	err := Write(path, func(w io.Writer) error {
		return errors.Join(writeString(strings.Repeat("new", 1<<16))(w), writeErr)
	})
	if !errors.Is(err, writeErr) {
		t.Errorf("got %v, expected the callback's error", err)
	}
	assertFile(t, path, "old", 1)
	testutil.NoError(t, Write(path, writeString("new")))
	assertFile(t, path, "new", 1)
}

func TestLinksAndModeSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links and permissions")
	}
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	testutil.NoError(t, os.Symlink("target", link))
	testutil.NoError(t, Write(link, writeString("through a dangling link")))
	testutil.NoError(t, os.Chmod(target, 0o660))
	testutil.NoError(t, Write(link, writeString("again")))
	assertFile(t, target, "again", 2)
	info, err := os.Lstat(target)
	testutil.NoError(t, err)
	if info.Mode() != 0o660 {
		t.Errorf("mode is %v, expected 0660", info.Mode())
	}
}

func TestRedirectedOutputIsAppendedTo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	testutil.NoError(t, Write(path, writeString("first ")))
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	testutil.NoError(t, err)
	defer log.Close()
	defer func(old *os.File) { os.Stdout = old }(os.Stdout)
	os.Stdout = log
	testutil.NoError(t, Write(path, writeString("second")))
	assertFile(t, path, "first second", 1)
}

func TestCheckNamesTheCause(t *testing.T) {
	dir := t.TempDir()
	input := filepath.Join(dir, "in.csv")
	testutil.NoError(t, Write(input, writeString("data")))
	for path, expected := range map[string]string{
		"":                               "empty",
		dir:                              "is a directory",
		dir + "/new/":                    "is a directory",
		filepath.Join(dir, "no", "file"): "does not exist",
	} {
		if err := Check(path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Check(%q) = %v, expected %q", path, err, expected)
		}
	}
	testutil.NoError(t, Check(filepath.Join(dir, "out.csv")))
	assertFile(t, input, "data", 1)
}

func TestFailedRenameKeepsTheFinishedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.lamina")
	writeThenBlock := func(w io.Writer) error { return errors.Join(writeString("new")(w), os.Mkdir(path, 0o700)) }
	err := Write(path, writeThenBlock)
	renameErr, ok := errors.AsType[*RenameError](err)
	if !ok || !strings.Contains(err.Error(), renameErr.KeptPath) || filepath.Ext(renameErr.KeptPath) != ".lamina" {
		t.Fatalf("got %v", err)
	}
	assertFile(t, renameErr.KeptPath, "new", 2)

	testutil.NoError(t, os.Remove(path))
	if err := WriteDisposable(path, writeThenBlock); err == nil || strings.Contains(err.Error(), "kept") {
		t.Errorf("got %v", err)
	}
	assertFile(t, renameErr.KeptPath, "new", 2)
}

func TestStaleTempFilesAreRemoved(t *testing.T) {
	directory := t.TempDir()
	live := testutil.Must(createTempFile(filepath.Join(directory, "live"), nil))
	defer live.discard()
	create := func(name string, age time.Duration) string {
		path := filepath.Join(directory, name)
		testutil.NoError(t, errors.Join(os.WriteFile(path, []byte("x"), 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-age))))
		return path
	}
	expected := map[string]bool{
		live.Name(): true,
		create(".lamina-"+getHostTag()+"-AAAAAAAAAAAA.tmp", 2*time.Minute): false,
		create(".lamina-00000000-AAAAAAAAAAAA.tmp", time.Hour):             true, // Another host may be writing it.
		create(".lamina-BBBBBBBBBBBB.tmp", 2*maxTempAge):                   false,
		create(".lamina-notes.tmp", 2*maxTempAge):                          true,
	}
	removeStaleTempFiles(directory)
	for path, survives := range expected {
		if _, err := os.Stat(path); (err == nil) != survives {
			t.Errorf("%s: survives is %v, expected %v", path, err == nil, survives)
		}
	}
}

func TestRetryEndsOnSuccessOrTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errBusy, start := errors.New("busy"), time.Now()
		isBusy := func(err error) bool { return errors.Is(err, errBusy) }
		err := retry(func() error {
			if time.Since(start) < retryTimeout/4 {
				return errBusy
			}
			return nil
		}, isBusy)
		testutil.NoError(t, err)
		start = time.Now()
		if err := retry(func() error { return errBusy }, isBusy); !isBusy(err) || time.Since(start) > retryTimeout {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
