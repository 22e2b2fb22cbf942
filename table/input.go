package table

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/lamina/lamina/internal/errs"
)

func init() {
	Register(NewGzipFormat(func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }))
	Register(Format{
		Name: "bzip2", Extensions: []string{".bz2"},
		Match: func(head []byte) bool {
			return len(head) >= 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY"
		},
		Decompress: func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil },
	})
}

// NewGzipFormat returns the gzip format with the given reader.
func NewGzipFormat(decompress func(io.Reader) (io.ReadCloser, error)) Format {
	match := func(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b")) }
	return Format{Name: "gzip", Extensions: []string{".gz"}, Match: match, Decompress: decompress}
}

// An Input is one file, which a format may read any number of times. It hides compression.
type Input struct {
	Name string

	stored      *io.SectionReader
	compression *Format
	head        []byte // the first bytes, decompressed
	closers     []io.Closer
}

// OpenInput opens a file. Formats use it for a file that goes with their own.
func OpenInput(path string) (*Input, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, newOpenError(path, err)
	}
	stat, err := file.Stat()
	if err != nil || !stat.Mode().IsRegular() { // a pipe can be read only once
		defer file.Close()
		return readInput(path, file)
	}
	return newInput(path, io.NewSectionReader(file, 0, stat.Size()), file)
}

func newOpenError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot open %s: %w", path, err)
}

func readInput(name string, r io.Reader) (*Input, error) {
	copied := new(spool)
	if _, err := io.Copy(copied, r); err != nil {
		copied.Close()
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return newInput(name, copied.reader(), copied)
}

func newInput(name string, stored *io.SectionReader, closer io.Closer) (*Input, error) {
	in := &Input{Name: name, stored: stored, closers: []io.Closer{closer}}
	err := in.readHead()
	if err == nil {
		in.compression = findFormat(func(f *Format) bool { return f.Decompress != nil && f.Match(in.head) })
		if in.compression != nil {
			err = in.readHead()
		}
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) readHead() error {
	r, err := in.Stream(nil)
	if err != nil {
		return err
	}
	defer r.Close()
	in.head, err = io.ReadAll(io.LimitReader(r, 512))
	return err
}

// Close releases the file and any temporary copy.
func (in *Input) Close() error {
	err := closeAll(in.closers)
	in.closers = nil
	return err
}

func closeAll(closers []io.Closer) (err error) {
	for _, c := range closers {
		err = errors.Join(err, c.Close())
	}
	return err
}

// ExpansionLimit returns the most bytes that this file may decompress to.
func (in *Input) ExpansionLimit() int64 { return max(MinExpansionLimit, MaxExpansion*in.stored.Size()) }

// Stream reads the content from its start, and reports to progress if that is not nil. Its
// errors name the file.
func (in *Input) Stream(progress func(done, total int64)) (io.ReadCloser, error) {
	stored := &storedReader{name: in.Name, section: io.NewSectionReader(in.stored, 0, in.stored.Size()), progress: progress}
	if in.compression == nil {
		return io.NopCloser(stored), nil
	}
	expanded := &decompressingReader{in: in}
	var err error
	if expanded.ReadCloser, err = in.compression.Decompress(bufio.NewReaderSize(stored, 64<<10)); err != nil {
		return nil, expanded.wrapCorrupt(err)
	}
	return expanded, nil
}

// Section returns the content for random access, after decompressing it to a temporary file if need be.
func (in *Input) Section() (*io.SectionReader, error) {
	if in.compression == nil {
		return in.stored, nil
	}
	r, err := in.Stream(nil)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	copied := new(spool)
	in.closers = append(in.closers, copied)
	_, err = io.Copy(copied, r)
	return copied.reader(), err
}

type storedReader struct {
	name     string
	section  *io.SectionReader
	done     int64
	progress func(done, total int64)
}

func (r *storedReader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	r.done += int64(n)
	if r.progress != nil && n > 0 {
		r.progress(r.done, r.section.Size())
	}
	switch {
	case errors.Is(err, io.EOF) && r.done < r.section.Size():
		err = fmt.Errorf("%s became shorter while it was being read", r.name)
	case err != nil && !errors.Is(err, io.EOF):
		err = fmt.Errorf("reading %s: %w", r.name, err)
	}
	return n, err
}

type decompressingReader struct {
	io.ReadCloser
	in   *Input
	done int64
}

func (r *decompressingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if r.done += int64(n); r.done > r.in.ExpansionLimit() {
		return n, errs.Inputf(errs.LimitExceeded, "%s expands to more than %d MB, the limit for a compressed file of its size; decompress it first", r.in.Name, r.in.ExpansionLimit()>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.wrapCorrupt(err)
	}
	return n, err
}

func (r *decompressingReader) wrapCorrupt(err error) error {
	return errs.Inputf(errs.MalformedInput, "%s is a corrupt or truncated %s file (%w); copy or download it again", r.in.Name, r.in.compression.Name, err)
}

// spoolMemoryBytes is how much a spool holds before it moves to disk.
const spoolMemoryBytes = 8 << 20

// A spool buffers a stream so that it can be read again.
type spool struct {
	memory        []byte
	file          *os.File
	size          int64
	removeOnClose bool // the system would not remove the open file
}

func (s *spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.size <= spoolMemoryBytes {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	var err error
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "lamina-*"); err == nil {
			s.removeOnClose = os.Remove(s.file.Name()) != nil // at once, so that no kill leaves it behind
			_, err = s.file.Write(s.memory)
			s.memory = nil
		}
	}
	if err == nil {
		_, err = s.file.Write(p)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot keep a temporary copy (set TMPDIR to a directory with free space): %w", err)
	}
	return len(p), nil
}

func (s *spool) reader() *io.SectionReader {
	if s.file == nil {
		return io.NewSectionReader(bytes.NewReader(s.memory), 0, s.size)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

func (s *spool) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.removeOnClose {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
