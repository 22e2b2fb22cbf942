// Command generate writes site.zip, which package site embeds under the build tag embedwasm.
package main

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"

	"github.com/lamina/lamina/cmd/internal/studio/site"
	"github.com/lamina/lamina/internal/atomicfile"
)

func main() {
	if err := atomicfile.Write("site.zip", writeArchive); err != nil {
		log.Fatal(err)
	}
}

// writeArchive stores no modification times, so the archive is reproducible.
func writeArchive(w io.Writer) error {
	directory, err := os.MkdirTemp("", "lamina-site-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	if err := site.Export(context.Background(), directory, func() {}); err != nil {
		return err
	}
	archive, files := zip.NewWriter(w), os.DirFS(directory)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	})
	return errors.Join(err, archive.Close())
}
