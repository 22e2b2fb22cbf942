package table

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
)

// A Format describes a kind of file to [Register]. It sets the functions that apply to it.
type Format struct {
	Name       string
	Extensions []string               // in lower case, with the dot
	Match      func(head []byte) bool // given a file's first bytes, up to 512

	Open       func(in *Input, o Options) (Reader, error)
	NewWriter  func(w io.Writer, columns []string) (Writer, error)
	Decompress func(r io.Reader) (io.ReadCloser, error)

	// OpenFiles reads one row from each file. Root is the directory that they were found in, if any.
	OpenFiles func(root string, paths []string, o Options) (Reader, error)
	// AddImageColumn returns a reader of images if the table holds pixels or names image files in
	// the directory, and otherwise r. Directory is "" if no file may be opened.
	AddImageColumn func(r Reader, name, directory string, o Options) (Reader, error)
	// DecodeImage is what the function of that name calls.
	DecodeImage func(data []byte, c ImageConversion) ([]byte, [3]int, error)
	// FitImageConversion returns a conversion that preserves the content of some image files.
	FitImageConversion func(files iter.Seq[[]byte]) ImageConversion
	// ReadDeltaLog returns the current files of the Delta table in a directory.
	ReadDeltaLog func(root string) (*Dataset, error)
}

var formats []Format

// Register adds a format, or replaces the one of the same name. Call it from an init function.
func Register(f Format) {
	if registered := findFormat(func(other *Format) bool { return other.Name == f.Name }); registered != nil {
		*registered = f
	} else {
		formats = append(formats, f)
	}
}

// findFormat returns the first format that satisfies the predicate, or nil.
func findFormat(predicate func(*Format) bool) *Format {
	for i := range formats {
		if predicate(&formats[i]) {
			return &formats[i]
		}
	}
	return nil
}

func findFormatByExtension(path string) *Format {
	extension := strings.ToLower(filepath.Ext(path))
	return findFormat(func(f *Format) bool { return slices.Contains(f.Extensions, extension) })
}

// newNotLinkedError is the error for a format whose package the program does not import.
func newNotLinkedError(pkg string) error {
	return fmt.Errorf(`this needs import _ "github.com/lamina/lamina/table/%s"`, pkg)
}

// IsImage reports whether data starts with the signature of a PNG, JPEG, GIF, WebP, BMP or TIFF file.
func IsImage(data []byte) bool {
	hasAt := func(offset int, magic string) bool {
		return len(data) > offset && bytes.HasPrefix(data[offset:], []byte(magic))
	}
	return hasAt(0, "\x89PNG") || hasAt(0, "\xff\xd8\xff") || hasAt(0, "GIF87a") || hasAt(0, "GIF89a") || hasAt(0, "II*\x00") || hasAt(0, "MM\x00*") ||
		hasAt(0, "RIFF") && hasAt(8, "WEBP") || hasAt(0, "BM") && hasAt(6, "\x00\x00\x00\x00")
}

func findImageFormat() *Format {
	return findFormat(func(f *Format) bool { return f.DecodeImage != nil })
}

// DecodeImage returns the pixels of an image file, with its EXIF orientation and a conversion applied.
// It chooses the parts of the conversion's shape that are zero, and returns the shape it used.
// It needs package table/images.
func DecodeImage(data []byte, c ImageConversion) ([]byte, [3]int, error) {
	f := findImageFormat()
	if f == nil {
		return nil, c.Shape, newNotLinkedError("images")
	}
	return f.DecodeImage(data, c)
}
