package images

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/table"
)

// An IDX file is two zero bytes, a type, a number of dimensions, their sizes as big-endian
// uint32s, and then the values.
const idxBytes = 0x08

func isIDX(head []byte) bool {
	return len(head) >= 4 && head[0] == 0 && head[1] == 0 && head[2] >= idxBytes && head[2] <= 0x0e && head[3] >= 1 && head[3] <= 4
}

// idxFile is an IDX file open at its values.
type idxFile struct {
	io.ReadCloser
	name  string
	sizes []int
}

func startIDX(in *table.Input, progress func(done, total int64)) (*idxFile, error) {
	stream, err := in.Stream(progress)
	if err != nil {
		return nil, err
	}
	f := &idxFile{ReadCloser: stream, name: in.Name}
	if err := f.readHeader(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *idxFile) readHeader() error {
	head, err := f.read(nil, 4)
	if err != nil {
		return err
	}
	if !isIDX(head) || head[2] != idxBytes {
		return errs.Inputf(errs.MalformedInput, "%s is not an IDX file of unsigned bytes", f.name)
	}
	sizes, err := f.read(nil, 4*int(head[3]))
	for size := range slices.Chunk(sizes, 4) {
		f.sizes = append(f.sizes, int(binary.BigEndian.Uint32(size)))
	}
	return err
}

// read returns the next n bytes. It grows the buffer as they arrive, since a header may overstate them.
func (f *idxFile) read(buffer []byte, n int) ([]byte, error) {
	for buffer = buffer[:0]; len(buffer) < n; {
		step := min(n-len(buffer), 1<<20)
		buffer = slices.Grow(buffer, step)[:len(buffer)+step]
		if _, err := io.ReadFull(f, buffer[len(buffer)-step:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errs.Inputf(errs.MalformedInput, "%s is truncated; copy or download it again", f.name)
		} else if err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

// finish reads to the end, where a compressed file has its checksum.
func (f *idxFile) finish() error {
	extra, err := io.CopyN(io.Discard, f, 1)
	if extra > 0 {
		return errs.Inputf(errs.MalformedInput, "%s holds more than its header says", f.name)
	}
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file truncated
		return nil
	}
	return err
}

type idxReader struct {
	in         *table.Input
	imageCount int
	stored     shape
	shape      shape
	labels     []byte // nil without a label file
	progress   func(done, total int64)
}

func openIDX(in *table.Input, o table.Options) (table.Reader, error) {
	requested, err := getRequestedShape(o)
	if err != nil {
		return nil, err
	}
	f, err := startIDX(in, nil)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if len(f.sizes) == 1 {
		return nil, errs.Inputf(errs.InvalidValue, "%s holds labels; name the image file, and give this one to `labels`", in.Name)
	}
	sizes := append(f.sizes, 1)
	if len(f.sizes) < 3 || sizes[1] < 1 || sizes[2] < 1 || sizes[3] != 1 && sizes[3] != 3 {
		return nil, errs.Inputf(errs.MalformedInput, "%s has the sizes %v; images need a count, a height, a width and at most 1 or 3 channels", in.Name, f.sizes)
	}
	if sizes[1] > table.MaxImagePixels/sizes[2] {
		return nil, errs.Inputf(errs.LimitExceeded, "%s: its images are %dx%d; %w", in.Name, sizes[2], sizes[1], errTooLarge)
	}
	r := &idxReader{in: in, imageCount: sizes[0], stored: shape(sizes[1:4]), progress: o.Progress}
	r.shape = chooseShape(requested, r.stored)
	if o.Labels != "" {
		err = r.readLabels(o.Labels)
	}
	return r, err
}

func (r *idxReader) readLabels(path string) error {
	in, err := table.OpenInput(path)
	if err != nil {
		return err
	}
	defer in.Close()
	f, err := startIDX(in, nil)
	if err != nil {
		return err
	}
	defer f.Close()
	if len(f.sizes) != 1 {
		return errs.Inputf(errs.InvalidValue, "`labels` needs a file of labels, but %s holds images", path)
	}
	if f.sizes[0] != r.imageCount {
		return errs.Inputf(errs.MalformedInput, "%s has %d labels, but %s has %d images", path, f.sizes[0], r.in.Name, r.imageCount)
	}
	if r.labels, err = f.read([]byte{}, r.imageCount); err != nil {
		return err
	}
	return f.finish()
}

func (r *idxReader) Columns() []string {
	if r.labels == nil {
		return []string{"image"}
	}
	return []string{"image", "label"}
}

func (r *idxReader) Info() table.Info {
	return table.Info{Format: "idx", Shape: r.shape, Image: table.ImageConversion{Shape: r.shape}}
}

func (r *idxReader) SetImageConversion(c table.ImageConversion) {
	r.shape = chooseShape(c.Shape, r.stored)
}

func (r *idxReader) Start() (table.Cursor, error) {
	if err := checkShape(r.shape); err != nil {
		return nil, err
	}
	f, err := startIDX(r.in, r.progress)
	return &idxCursor{idxReader: r, file: f}, err
}

type idxCursor struct {
	*idxReader
	file *idxFile
	next int
}

type idxScratch struct{ stored []byte }

func byteCount(s shape) int { return s[0] * s[1] * s[2] }

func (c *idxCursor) Next(workerScratch *any) (func() (*table.Chunk, error), error) {
	const chunkBytes = 256 << 10
	first := c.next
	if first == c.imageCount {
		if err := c.file.finish(); err != nil {
			return nil, err
		}
		return nil, io.EOF
	}
	rows := min(c.imageCount-first, max(1, chunkBytes/max(64, byteCount(c.stored), byteCount(c.shape))))
	c.next += rows
	s := table.GetScratch[idxScratch](workerScratch)
	var err error
	s.stored, err = c.file.read(s.stored, rows*byteCount(c.stored))
	return func() (*table.Chunk, error) { return c.chunk(first, rows, s), nil }, err
}

func (r *idxReader) chunk(first, rows int, s *idxScratch) *table.Chunk {
	columns := []table.Column{{Type: table.Image, Shape: r.shape, Pixels: resizeAll(s.stored, r.stored, r.shape)}}
	if r.labels != nil {
		labels := make([]string, rows)
		for i := range labels {
			labels[i] = fmt.Sprint(r.labels[first+i])
		}
		columns = append(columns, table.TextColumn(labels))
	}
	return &table.Chunk{Rows: rows, Columns: columns, Origin: table.Origin{Name: r.in.Name, Unit: "image", Before: first}}
}

// resizeAll converts consecutive images from one shape to another. It may return pixels itself.
func resizeAll(pixels []byte, from, to shape) (resized []byte) {
	if from == to {
		return pixels
	}
	for one := range slices.Chunk(pixels, byteCount(from)) {
		resized = appendPixels(resized, wrapPixels(one, from), image.White, orientation{}, to)
	}
	return resized
}

func wrapPixels(pixels []byte, s shape) image.Image {
	bounds := image.Rect(0, 0, s[1], s[0])
	if s[2] == 1 {
		return &image.Gray{Pix: pixels, Stride: s[1], Rect: bounds}
	}
	rgba := &image.RGBA{Stride: 4 * s[1], Rect: bounds}
	for rgb := range slices.Chunk(pixels, 3) {
		rgba.Pix = append(rgba.Pix, rgb[0], rgb[1], rgb[2], 0xff)
	}
	return rgba
}

func (c *idxCursor) Close() []string {
	c.file.Close()
	return nil
}
