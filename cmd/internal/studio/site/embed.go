//go:build embedwasm

package site

import (
	"archive/zip"
	_ "embed"
	"io/fs"
	"strings"
)

// archive is written by go generate, and is not committed.
//
//go:embed site.zip
var archive string

func init() {
	readArchive = func() (fs.FS, error) { return zip.NewReader(strings.NewReader(archive), int64(len(archive))) }
}
