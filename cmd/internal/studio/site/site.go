// Package site exports the playground as a static site, with its engine compiled to WebAssembly.
//
// A binary built with the tag embedwasm, as releases are, contains the engine: run go generate
// on this package first. Any other binary compiles the engine on demand with the Go toolchain.
package site

//go:generate go run ./generate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/lamina/lamina/internal/atomicfile"
)

// readArchive returns the embedded site. It is nil unless the build tag embedwasm is set.
var readArchive func() (fs.FS, error)

// Export writes the site to directory, which must be new, empty or an earlier export. It calls
// onCompile before it compiles the engine, if it has to.
func Export(ctx context.Context, directory string, onCompile func()) error {
	if err := checkDirectory(directory); err != nil {
		return err
	}
	if readArchive != nil {
		files, err := readArchive()
		if err != nil {
			return err
		}
		return copyFiles(directory, files)
	}
	source, err := findSource(ctx)
	if err != nil {
		return err
	}
	onCompile()
	staging, err := os.MkdirTemp("", "lamina-site-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := build(ctx, source, staging); err != nil {
		return err
	}
	return copyFiles(directory, os.DirFS(staging))
}

// checkDirectory protects another site's index.html from being overwritten.
func checkDirectory(directory string) error {
	entries, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if page, _ := os.ReadFile(filepath.Join(directory, "index.html")); bytes.Contains(page, []byte(workerAttribute)) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name()[0] != '.' { // .git, for example
			return fmt.Errorf("%s contains %s and is not an earlier export; choose a new or empty directory", directory, entry.Name())
		}
	}
	return nil
}

func copyFiles(directory string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(directory, filepath.FromSlash(name))
		if entry.IsDir() {
			return os.MkdirAll(path, 0o777)
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return atomicfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
	})
}
