package images

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

const (
	filesPerChunk    = 16
	sampledFileCount = 256 // spread over the directory, to choose a shape
	decodedFileCount = 64  // likewise, to fit the rest of the conversion
)

// fileReader reads one row from each image file.
type fileReader struct {
	paths              []string
	columns            []string
	fileColumn         int
	cells              [][]string // of each column after the first, by file
	open               func(path string) (io.ReadCloser, error)
	conversion         table.ImageConversion
	keepRows           bool
	hasDirectoryLabels bool
	notes              []string
	progress           func(done, total int64)
}

func newFileReader(o table.Options) *fileReader {
	return &fileReader{columns: []string{"image", "file"}, fileColumn: 1, keepRows: o.KeepRows, progress: o.Progress, open: openRegularFile}
}

// openRegularFile does not block on a pipe that has the name of an image.
func openRegularFile(path string) (io.ReadCloser, error) {
	stat, err := os.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if err == nil && !stat.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	return os.Open(path)
}

func openOne(in *table.Input, o table.Options) (table.Reader, error) {
	r := newFileReader(o)
	r.paths, r.cells, r.open = []string{in.Name}, [][]string{{in.Name}}, func(string) (io.ReadCloser, error) { return in.Stream(nil) }
	r.keepRows = false // with no other row to predict, an unreadable image is an error
	return r, r.chooseConversion(o)
}

func openFiles(root string, paths []string, o table.Options) (table.Reader, error) {
	r := newFileReader(o)
	var otherFiles []string
	for _, path := range paths {
		switch {
		case hasImageExtension(path) || root == "" && r.hasImageSignature(path):
			r.paths = append(r.paths, path)
		case path != filepath.Clean(o.Labels):
			otherFiles = append(otherFiles, path)
		}
	}
	if otherFiles != nil {
		r.notes = append(r.notes, "skipped "+phrase.Count(len(otherFiles), "file")+" not named as PNG, JPEG, GIF, WebP, BMP or TIFF: "+phrase.List(otherFiles))
	}
	r.cells = [][]string{r.paths}
	if o.Labels != "" {
		if err := r.joinLabels(root, o); err != nil {
			return nil, err
		}
	} else if labels, err := getDirectoryLabels(root, r.paths); err != nil {
		return nil, err
	} else if labels != nil {
		r.columns, r.cells = append(r.columns, "label"), append(r.cells, labels)
		r.hasDirectoryLabels = true
	}
	return r, r.chooseConversion(o)
}

func (r *fileReader) hasImageSignature(path string) bool {
	_, err := r.readShape(path)
	return err == nil
}

// getDirectoryLabels names each image's class: the subdirectory of root that it lies under or, with no
// root, the directory that it is in.
func getDirectoryLabels(root string, paths []string) ([]string, error) {
	labels, classes, nested := make([]string, len(paths)), map[string]bool{}, true
	for i, path := range paths {
		if root == "" {
			absolute, _ := filepath.Abs(path)
			labels[i] = filepath.Base(filepath.Dir(absolute))
			continue
		}
		relative, _ := filepath.Rel(root, path)
		steps := strings.Split(relative, string(filepath.Separator))
		if len(steps) > 1 {
			labels[i], classes[steps[0]] = steps[0], true
		}
		nested = nested && len(steps) > 2
	}
	switch {
	case root == "":
		return labels, nil
	case len(classes) == 0:
		return nil, nil
	case len(classes) == 1 && nested: // an archive's own top directory
		return getDirectoryLabels(filepath.Join(root, labels[0]), paths)
	}
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		if lower := strings.ToLower(name); lower == "train" || lower == "training" {
			// Trains may be a class, but not beside tests.
			if slices.ContainsFunc(labels, isHeldOut) {
				return nil, errs.Inputf(errs.MalformedInput, "%s is split into training and test sets, not into classes; name one, such as %s", root, filepath.Join(root, name))
			}
		}
	}
	return labels, nil
}

func isHeldOut(directory string) bool {
	return slices.Contains([]string{"test", "testing", "val", "valid", "validation"}, strings.ToLower(directory))
}

// chooseConversion takes the conversion of the model, or else fits one to a sample of the files.
func (r *fileReader) chooseConversion(o table.Options) error {
	requested, err := getRequestedShape(o)
	if err != nil {
		return err
	}
	if o.Conversion != nil && o.Conversion.Image.Shape != (shape{}) {
		r.conversion = o.Conversion.Image
		return nil
	}
	var seen []shape
	var failure error
	for i := 0; i < len(r.paths); i += 1 + len(r.paths)/sampledFileCount {
		s, err := r.readShape(r.paths[i])
		if err == nil {
			seen = append(seen, s)
			continue
		}
		if failure = fmt.Errorf("%s: %w", r.paths[i], err); errors.Is(err, errTooLarge) {
			return failure
		}
	}
	if seen == nil {
		return failure
	}
	r.conversion = fitConversion(func(yield func([]byte) bool) {
		for i := 0; i < len(r.paths); i += 1 + len(r.paths)/decodedFileCount {
			if data, err := r.readFile(r.paths[i]); err == nil && !yield(data) {
				return
			}
		}
	})
	r.conversion.Shape = chooseShape(requested, seen...)
	r.notes = append(r.notes, describeConversion(&r.conversion)...)
	return nil
}

func (r *fileReader) readShape(path string) (shape, error) {
	file, err := r.open(path)
	if err != nil {
		return shape{}, err
	}
	defer file.Close()
	return readShape(file)
}

func (r *fileReader) readFile(path string) ([]byte, error) {
	file, err := r.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize))
	if err != nil {
		return nil, err
	}
	if len(data) == maxFileSize {
		return nil, errTooLarge
	}
	return data, nil
}

func (r *fileReader) Columns() []string { return r.columns }

func (r *fileReader) Info() table.Info {
	info := table.Info{Format: "images", Shape: r.conversion.Shape, FileColumn: r.columns[r.fileColumn], Image: r.conversion, Notes: r.notes}
	describeLabel(&info, r.columns, func(column int) []string {
		if r.hasDirectoryLabels {
			return nil
		}
		return r.cells[column-1]
	})
	return info
}

func (r *fileReader) SetImageConversion(c table.ImageConversion) { r.conversion = c }

func (r *fileReader) Start() (table.Cursor, error) {
	return &fileCursor{fileReader: r, failures: map[int]error{}}, checkShape(r.conversion.Shape)
}

type fileCursor struct {
	*fileReader
	next int

	mu       sync.Mutex
	failures map[int]error // by index in paths
}

func (c *fileCursor) Next(*any) (func() (*table.Chunk, error), error) {
	first := c.next
	if first == len(c.paths) {
		return nil, io.EOF
	}
	end := min(first+filesPerChunk, len(c.paths))
	if c.next = end; c.progress != nil {
		c.progress(int64(end), int64(len(c.paths)))
	}
	return func() (*table.Chunk, error) { return c.decode(first, end) }, nil
}

func (c *fileCursor) decode(first, end int) (*table.Chunk, error) {
	images := table.Column{Type: table.Image, Shape: c.conversion.Shape}
	chunk, cells := &table.Chunk{Rows: end - first}, make([][]string, len(c.cells))
	for i := first; i < end; i++ {
		pixels, err := c.readFile(c.paths[i])
		if err == nil {
			pixels, _, err = decode(pixels, c.conversion)
		}
		if err != nil {
			if err := c.recordFailure(i, err); err != nil {
				return nil, err
			}
			if !c.keepRows {
				chunk.Rows--
				continue
			}
			chunk.SetError(i-first, err)
			pixels = make([]byte, byteCount(images.Shape))
		}
		images.Pixels, chunk.Origin.Files = append(images.Pixels, pixels...), append(chunk.Origin.Files, c.paths[i])
		for j := range cells {
			cells[j] = append(cells[j], c.cells[j][i])
		}
	}
	chunk.Columns = []table.Column{images}
	for _, column := range cells {
		chunk.Columns = append(chunk.Columns, table.TextColumn(column))
	}
	return chunk, nil
}

// recordFailure notes a file that cannot be read. Large collections have a few, so unless rows are
// kept, that is an error only if it is past the limit, or if no file can be read.
func (c *fileCursor) recordFailure(i int, cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures[i] = cause
	if !c.keepRows && (errors.Is(cause, errTooLarge) || len(c.failures) == len(c.paths)) {
		return errs.Inputf(errs.MalformedInput, "%s: %w", c.paths[i], cause)
	}
	return nil
}

func (c *fileCursor) Close() []string {
	var failures []string
	for _, i := range slices.Sorted(maps.Keys(c.failures)) {
		failures = append(failures, fmt.Sprintf("%s: %v", c.paths[i], c.failures[i]))
	}
	if failures == nil {
		return nil
	}
	action := "skipped "
	if c.keepRows {
		action = "gave no prediction for "
	}
	return []string{action + phrase.Count(len(failures), "unreadable image") + ": " + phrase.List(failures)}
}
