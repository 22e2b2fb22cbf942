//go:build !unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"time"
)

// lockFile does nothing: Windows does not remove a file that is open.
func lockFile(*os.File) {}

// removeIfUnused spares a recent file, which may be between its close and its rename.
func removeIfUnused(path string, info fs.FileInfo) {
	if time.Since(info.ModTime()) > time.Minute {
		os.Remove(path)
	}
}

func closeBeforeRename(file *os.File) error { return file.Close() }

func copyOwner(_ *os.File, source fs.FileInfo) fs.FileMode { return source.Mode().Perm() }

// isTransient reports whether err is one that Windows returns while another process has the file
// open. The list is that of Go's cmd/internal/robustio.
func isTransient(err error) bool {
	const fileNotFound, accessDenied, sharingViolation = 2, 5, 32
	errno, _ := errors.AsType[syscall.Errno](err)
	return runtime.GOOS == "windows" && (errno == fileNotFound || errno == accessDenied || errno == sharingViolation)
}
