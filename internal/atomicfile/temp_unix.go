//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// lockFile marks a file as in use until it is closed or the process ends.
func lockFile(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// removeIfUnused removes a file that is not locked. A new, empty one may be about to be locked.
func removeIfUnused(path string, info fs.FileInfo) {
	if info.Size() == 0 && time.Since(info.ModTime()) < time.Minute {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		os.Remove(path)
	}
}

// closeBeforeRename does nothing, so that the lock is held through the rename. Sync has already
// reported any write error.
func closeBeforeRename(*os.File) error { return nil }

// copyOwner gives file the owner and group of source as far as permitted, and returns the mode
// for it. A different group gets no more access than others had.
func copyOwner(file *os.File, source fs.FileInfo) fs.FileMode {
	mode := source.Mode().Perm()
	stat, ok := source.Sys().(*syscall.Stat_t)
	if !ok || file.Chown(int(stat.Uid), int(stat.Gid)) == nil || file.Chown(-1, int(stat.Gid)) == nil {
		return mode
	}
	return mode &^ (0o070 &^ (mode << 3))
}

func isTransient(error) bool { return false }
