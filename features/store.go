package features

import (
	"fmt"
	"os"
	"unsafe"
)

// pageBytes is the approximate size of one allocation of a store.
const pageBytes = 1 << 20

// A store holds fixed-width rows in memory, and spills them to a temporary file past a limit.
// After the last append it is safe for concurrent reads.
type store[T byte | float64] struct {
	width, pageRows int
	limit           int64
	rowCount        int
	pages           [][]T
	file            *os.File
	needsRemoval    bool // the open file could not be unlinked, as on Windows
}

func newStore[T byte | float64](width int, limit int64) *store[T] {
	s := &store[T]{width: width, limit: limit}
	s.pageRows = max(1, pageBytes/max(1, s.rowBytes()))
	return s
}

func (s *store[T]) rowBytes() int { return s.width * int(unsafe.Sizeof(T(0))) }

// asBytes reinterprets values in native byte order; the file never outlives the process.
func asBytes[T byte | float64](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// append adds complete rows.
func (s *store[T]) append(values []T) error {
	if len(values) == 0 {
		return nil
	}
	s.rowCount += len(values) / s.width
	if s.file != nil || int64(s.rowCount)*int64(s.rowBytes()) > s.limit {
		if err := s.spill(values); err != nil {
			return fmt.Errorf("cannot keep the rows in a temporary file (set TMPDIR to a directory with free space, or raise `memory`): %w", err)
		}
		return nil
	}
	size := s.pageRows * s.width
	for len(values) > 0 {
		if len(s.pages) == 0 {
			s.pages = append(s.pages, nil) // grown as needed, since most tables are small
		} else if len(s.pages[len(s.pages)-1]) == size {
			s.pages = append(s.pages, make([]T, 0, size))
		}
		page := &s.pages[len(s.pages)-1]
		n := min(len(values), size-len(*page))
		*page, values = append(*page, values[:n]...), values[n:]
	}
	return nil
}

// spill writes what is in memory, and then values, to the file.
func (s *store[T]) spill(values []T) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "lamina-*"); err != nil {
			return err
		}
		s.needsRemoval = os.Remove(s.file.Name()) != nil
	}
	pages := append(s.pages, values)
	s.pages = nil
	for _, page := range pages {
		if _, err := s.file.Write(asBytes(page)); err != nil {
			return err
		}
	}
	return nil
}

// row returns one row of a store that is in memory.
func (s *store[T]) row(row int) []T {
	return s.pages[row/s.pageRows][row%s.pageRows*s.width:][:s.width]
}

// read returns n rows starting at first. The result is read-only and may alias buffer.
func (s *store[T]) read(first, n int, buffer *[]T) ([]T, error) {
	if s.width == 0 || n == 0 {
		return nil, nil
	}
	if within := first % s.pageRows; s.file == nil && within+n <= s.pageRows {
		return s.pages[first/s.pageRows][within*s.width:][:n*s.width], nil
	}
	*buffer = resizeSlice(*buffer, n*s.width)
	return *buffer, s.readInto(*buffer, first)
}

// readInto fills dst with the rows from first on.
func (s *store[T]) readInto(dst []T, first int) error {
	if s.file != nil {
		if _, err := s.file.ReadAt(asBytes(dst), int64(first)*int64(s.rowBytes())); err != nil {
			return fmt.Errorf("cannot read the temporary file of rows: %w", err)
		}
		return nil
	}
	for len(dst) > 0 {
		n := copy(dst, s.pages[first/s.pageRows][first%s.pageRows*s.width:])
		dst, first = dst[n:], first+n/s.width
	}
	return nil
}

// gather returns a copy of the given rows, which are in ascending order.
func (s *store[T]) gather(rows []int) ([]T, error) {
	values := make([]T, len(rows)*s.width)
	for start, end := 0, 1; start < len(rows) && s.width > 0; start, end = end, end+1 {
		for end < len(rows) && rows[end] == rows[end-1]+1 {
			end++
		}
		if err := s.readInto(values[start*s.width:end*s.width], rows[start]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (s *store[T]) close() error {
	if s == nil || s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.needsRemoval {
		err = os.Remove(s.file.Name())
	}
	return err
}
