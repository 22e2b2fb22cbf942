package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback starts to write a range of the file to its device, and does not wait. It is only a hint,
// so Sync reports any error.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
