package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

// tempFile is the new content of target, under a hidden name in the same directory.
type tempFile struct {
	*os.File
	target string
	isKept bool
	// Writeback has been started for the first startedBytes of writtenBytes.
	writtenBytes, startedBytes int64
}

// Write lets the device work while the content is produced, so that commit has little to wait for.
func (t *tempFile) Write(p []byte) (int, error) {
	const writebackBytes = 1 << 20
	n, err := t.File.Write(p)
	if t.writtenBytes += int64(n); t.writtenBytes-t.startedBytes >= writebackBytes {
		end := t.writtenBytes / writebackBytes * writebackBytes // A partial page would be written twice.
		startWriteback(t.File, t.startedBytes, end-t.startedBytes)
		t.startedBytes = end
	}
	return n, err
}

// getHostTag identifies this machine in a temporary file's name, as a lock on a network file
// system may not be visible to other machines.
var getHostTag = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(name)))
})

// cleanedDirectories is the set of directories that this process has searched for stale files.
var cleanedDirectories sync.Map

// createTempFile creates and locks an empty file in the directory of path's final target, since a
// rename cannot cross file systems.
func createTempFile(path string, existing fs.FileInfo) (*tempFile, error) {
	mode := fs.FileMode(0o666)
	if existing != nil {
		// A rename would succeed over a read-only file, which its owner means to protect.
		probe, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			probe.Close()
		} else if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		mode = 0o600
	}
	target := followLinks(path)
	directory, _ := filepath.Split(target)
	if _, isCleaned := cleanedDirectories.LoadOrStore(directory, true); !isCleaned {
		removeStaleTempFiles(directory + ".")
	}
	file, err := os.OpenFile(directory+".lamina-"+getHostTag()+"-"+rand.Text()[:12]+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the directory %s does not exist", filepath.Clean(directory))
	} else if err != nil {
		return nil, err
	}
	lockFile(file)
	if existing != nil {
		_ = file.Chmod(copyOwner(file, existing)) // Some file systems have no permissions to set.
	}
	return &tempFile{File: file, target: target}, nil
}

// commit renames the file to its target, or else to a visible name next to it.
func (t *tempFile) commit() error {
	if err := t.Sync(); err != nil {
		return err
	}
	if err := closeBeforeRename(t.File); err != nil {
		return err
	}
	if err := retry(func() error { return os.Rename(t.Name(), t.target) }, isTransient); err != nil {
		return &RenameError{KeptPath: t.keep(), Err: stripPaths(err)}
	}
	// Syncing the directory makes the rename survive a power failure. Not every system allows it.
	if directory, err := os.Open(filepath.Dir(t.target)); err == nil {
		_ = directory.Sync()
		directory.Close()
	}
	return nil
}

// keep protects the file from discard and from removeStaleTempFiles, and returns its path.
func (t *tempFile) keep() string {
	t.isKept = true
	extension := filepath.Ext(t.target)
	path := strings.TrimSuffix(t.target, extension) + ".new-" + strings.ToLower(rand.Text()[:6]) + extension
	if os.Rename(t.Name(), path) == nil {
		return path
	}
	_ = os.Chmod(t.Name(), 0o400)
	return t.Name()
}

// discard removes the file, unless commit has renamed or kept it.
func (t *tempFile) discard() {
	t.Close()
	if !t.isKept {
		os.Remove(t.Name())
	}
}

// maxTempAge is how long after its last write another host's temporary file is stale.
const maxTempAge = 24 * time.Hour

// removeStaleTempFiles removes what killed processes have left. It skips read-only files, which
// keep has marked.
func removeStaleTempFiles(directory string) {
	listing, err := os.Open(directory)
	if err != nil {
		return
	}
	defer listing.Close()
	names, _ := listing.Readdirnames(0)
	for _, name := range names {
		if !strings.HasPrefix(name, ".lamina-") {
			continue
		}
		match := regexp.MustCompile(`^\.lamina-(?:([0-9a-f]{8})-)?[A-Z2-7]{12}\.tmp$`).FindStringSubmatch(name)
		path := directory + string(filepath.Separator) + name
		info, err := os.Lstat(path)
		if match == nil || err != nil || !info.Mode().IsRegular() || info.Mode().Perm() == 0o400 || info.Mode().Perm() == 0o444 {
			continue
		}
		if time.Since(info.ModTime()) > maxTempAge || match[1] == getHostTag() {
			removeIfUnused(path, info)
		}
	}
}

// retryTimeout is that of the go command, whose renames meet the same virus scanners and indexers.
const retryTimeout = 2 * time.Second

// retry repeats operation with exponential backoff while isTransient holds for its error.
func retry(operation func() error, isTransient func(error) bool) error {
	start := time.Now()
	for delay := time.Millisecond; ; delay += delay / 2 {
		err := operation()
		if err == nil || !isTransient(err) || time.Since(start)+delay > retryTimeout {
			return err
		}
		time.Sleep(delay)
	}
}
