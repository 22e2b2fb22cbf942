package gzip

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func readFile(t *testing.T, stored []byte) (string, error) {
	path := filepath.Join(t.TempDir(), "rows.csv.gz")
	testutil.NoError(t, os.WriteFile(path, stored, 0o600))
	in, err := table.OpenInput(path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	content, err := io.ReadAll(testutil.Must(in.Stream(nil)))
	return string(content), err
}

func TestReadsEveryMemberAndRejectsCorruptFiles(t *testing.T) {
	rows := strings.Repeat("1,2,3\n", 50_000)
	var stored bytes.Buffer
	for range 2 {
		w := gzip.NewWriter(&stored)
		testutil.Must(io.WriteString(w, rows))
		testutil.NoError(t, w.Close())
	}
	if content, err := readFile(t, stored.Bytes()); err != nil || content != rows+rows {
		t.Errorf("read %d of %d bytes, with error %v", len(content), 2*len(rows), err)
	}
	wrongChecksum := bytes.Clone(stored.Bytes())
	wrongChecksum[len(wrongChecksum)-6]++
	for name, corrupt := range map[string][]byte{"truncated": stored.Bytes()[:stored.Len()-20], "wrong checksum": wrongChecksum} {
		if _, err := readFile(t, corrupt); err == nil || !strings.Contains(err.Error(), "rows.csv.gz") {
			t.Errorf("%s: got error %v, expected one that names the file", name, err)
		}
	}
}
