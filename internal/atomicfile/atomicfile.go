// Package atomicfile writes a file so that it is either complete or untouched.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what write produces. If anything fails, an existing file keeps
// its content and no new one appears. The file keeps its owner and mode, and a symbolic link stays a link.
// If only the final rename fails, the error is a [RenameError].
// Devices, pipes and the process's own output cannot be replaced, so they are written directly.
//
// The writer is buffered. An error from write itself is returned as it is.
func Write(path string, write func(io.Writer) error) error {
	existing, err := statTarget(path)
	if err != nil {
		return wrapError(path, err)
	}
	if stream := findStandardStream(existing); stream != nil {
		return writeBuffered(path, stream, write)
	}
	if existing != nil && !existing.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return wrapError(path, err)
		}
		return errors.Join(writeBuffered(path, device, write), wrapError(path, device.Close()))
	}

	temp, err := createTempFile(path, existing)
	if err != nil {
		return wrapError(path, err)
	}
	defer temp.discard()
	if err := writeBuffered(path, temp, write); err != nil {
		return err
	}
	return wrapError(path, temp.commit())
}

// RenameError reports that the new content is complete, but could not replace the target.
type RenameError struct {
	// KeptPath is the file that holds the new content.
	KeptPath string
	Err      error
}

func (e *RenameError) Error() string {
	return fmt.Sprintf("%v; the finished file is kept as %s", e.Err, e.KeptPath)
}

func (e *RenameError) Unwrap() error { return e.Err }

// WriteDisposable is Write for content that can be produced again, such as a checkpoint or a
// cache entry: it keeps nothing after a failed rename.
func WriteDisposable(path string, write func(io.Writer) error) error {
	err := Write(path, write)
	if renameErr, ok := errors.AsType[*RenameError](err); ok {
		os.Remove(renameErr.KeptPath)
		return wrapError(path, renameErr.Err)
	}
	return err
}

// Check reports, before any long work, why Write could not write path.
func Check(path string) error {
	existing, err := statTarget(path)
	if err != nil || IsStream(path) {
		return wrapError(path, err)
	}
	temp, err := createTempFile(path, existing)
	if err != nil {
		return wrapError(path, err)
	}
	temp.discard()
	return nil
}

// IsStream reports whether Write would write path directly instead of replacing it.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || findStandardStream(info) != nil)
}

// statTarget returns the FileInfo of path, or nil if it does not exist.
func statTarget(path string) (fs.FileInfo, error) {
	if path == "" {
		return nil, errors.New("the file name is empty")
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir(), os.IsPathSeparator(path[len(path)-1]):
		return nil, errors.New("it is a directory; give a file name")
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	}
	return info, err
}

// findStandardStream recognizes /dev/stdout and /dev/stderr even when the shell has sent them to a file,
// where a rename would drop what `>>` was meant to keep.
func findStandardStream(info fs.FileInfo) *os.File {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if open, err := stream.Stat(); err == nil && info != nil && os.SameFile(open, info) {
			return stream
		}
	}
	return nil
}

// followLinks differs from filepath.EvalSymlinks in that the last link may point at a file yet to be made.
// Paths are not cleaned, because ".." after a linked directory is not lexical.
func followLinks(path string) string {
	const maxLinks = 255
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(next) {
			directory, _ := filepath.Split(path)
			next = directory + next
		}
		path = next
	}
	return path
}

func writeBuffered(path string, file io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(namedWriter{path, file}, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// namedWriter reports errors under the name that the user gave, not the temporary one.
type namedWriter struct {
	path string
	file io.Writer
}

func (w namedWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, wrapError(w.path, err)
}

func wrapError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, stripPaths(err))
}

// stripPaths removes the name of the temporary file from an error of package os.
func stripPaths(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}
