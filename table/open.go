package table

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/lamina/lamina/internal/errs"
)

// Open opens a file, a glob of parts, a directory of images or of parts, a Delta table, or "-" for standard input.
// A file's content decides its format. The caller must close the source.
func Open(path string, o Options) (Source, error) {
	if path == "-" {
		if o.Stdin == nil {
			o.Stdin = os.Stdin
		}
		in, err := readInput("standard input", o.Stdin)
		if err != nil {
			return nil, err
		}
		return openSource(in, ".", o)
	}
	stat, err := os.Stat(path)
	switch {
	case err != nil && strings.ContainsAny(path, "*?["):
		return openGlob(path, o)
	case err == nil && stat.IsDir():
		return openDirectory(path, o)
	}
	if d := newHiveDataset(filepath.Dir(path), []string{path}, o); d.PartitionColumns != nil && findPerFileFormat([]string{path}) == nil {
		return openParts(path, d, o)
	}
	in, err := OpenInput(path)
	if err != nil {
		return nil, err
	}
	return openSource(in, filepath.Dir(path), o)
}

// Read is like [Open] for an upload or a request body, which it reads to its end. It opens no
// other file, and so ignores Options.Labels. The name is for messages.
func Read(name string, r io.Reader, o Options) (Source, error) {
	in, err := readInput(name, r)
	if err != nil {
		return nil, err
	}
	o.Labels = ""
	return openSource(in, "", o)
}

// openSource closes in on failure. Directory is where the files that it names are, or "" if none may be opened.
func openSource(in *Input, directory string, o Options) (Source, error) {
	return newSource(in.Name, o, func(o Options) (Reader, error) {
		reader, err := openReader(in, o)
		if err != nil {
			return nil, err
		}
		return addImageColumn(reader, in.Name, directory, o)
	}, in)
}

// addImageColumn returns a reader of images if a table holds pixels or names image files.
func addImageColumn(r Reader, name, directory string, o Options) (Reader, error) {
	f := findFormat(func(f *Format) bool { return f.AddImageColumn != nil })
	if f == nil || r.Info().Shape != [3]int{} {
		return r, nil
	}
	return f.AddImageColumn(r, name, directory, o)
}

// ErrEmpty is wrapped by the error for a file with nothing in it.
var ErrEmpty = errors.New("is empty")

func newEmptyFileError(name string) error {
	return errs.Inputf(errs.MalformedInput, "%s %w", name, ErrEmpty)
}

// openReader opens a file with its format.
func openReader(in *Input, o Options) (Reader, error) {
	if len(in.head) == 0 {
		return nil, newEmptyFileError(in.Name)
	}
	if f := findFormat(func(f *Format) bool { return f.Open != nil && f.Match(in.head) }); f != nil {
		return f.Open(in, o)
	}
	if err := rejectBinary(in.head); err != nil {
		return nil, errs.Inputf(errs.MalformedInput, "cannot read %s: %w", in.Name, err)
	}
	return openText(in, o)
}

// rejectBinary recognizes common files that no registered format matches.
func rejectBinary(head []byte) error {
	for _, known := range []struct{ magic, pkg, message string }{
		{magic: "PAR1\x15", pkg: "parquet"},
		{magic: "PK\x03\x04", pkg: "xlsx"},
		{magic: "\x28\xb5\x2f\xfd", pkg: "zstd"},
		{magic: "\x89PNG", pkg: "images"},
		{magic: "\xff\xd8\xff", pkg: "images"},
		{magic: "\x00\x00\x08", pkg: "images"},
		{magic: "\xd0\xcf\x11\xe0", message: "it is an old .xls workbook, or one with a password; save it as a plain .xlsx or as CSV"},
		{magic: "\xfd7zXZ", message: "it is compressed with xz; decompress it, or use gzip or zstd"},
		{magic: "7z\xbc\xaf", message: "it is a 7z archive; unpack it first"},
		{magic: "\x1f\x8b", message: "it is compressed twice; decompress it once"},
		{magic: "ARROW1\x00", message: "it is an Arrow (Feather) file; save it as Parquet"},
		{magic: "\x93NUMPY", message: "it is a NumPy array; save it as CSV or Parquet"},
		{magic: "SQLite format 3\x00", message: "it is an SQLite database; export the table as CSV"},
		{magic: "%PDF-", message: "it is a PDF, not a table"},
		{magic: "<!DOCTYPE html", message: "it is a web page, not a table; download the raw file"},
		{magic: "version https://git-lfs", message: "it is a Git LFS pointer; fetch the data with git lfs pull"},
	} {
		switch {
		case !bytes.HasPrefix(head, []byte(known.magic)):
		case known.pkg != "":
			return newNotLinkedError(known.pkg)
		default:
			return errors.New(known.message)
		}
	}
	if len(head) > 263 && string(head[257:262]) == "ustar" && head[256] == 0 {
		return errors.New("it is a tar archive; unpack it first")
	}
	return nil
}
