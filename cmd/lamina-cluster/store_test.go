package main

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func TestBlobIsCachedAndVerified(t *testing.T) {
	directory := t.TempDir()
	s, err := openStore(t.Context(), directory, t.TempDir())
	testutil.NoError(t, err)
	r, err := s.put(t.Context(), []byte("rows"))
	testutil.NoError(t, err)
	_, err = s.getCached(t.Context(), r)
	testutil.NoError(t, err)
	testutil.NoError(t, os.WriteFile(filepath.Join(directory, "blobs", string(r)), []byte("raws"), 0o600))
	if data, err := s.getCached(t.Context(), r); string(data) != "rows" {
		t.Errorf("the cache gave %q, %v", data, err)
	}
	s.pruneCache(-1)
	if _, err := s.getCached(t.Context(), r); err == nil || !strings.Contains(err.Error(), "corrupt") {
		t.Error(err)
	}
}

func TestErrorOmitsStorePassword(t *testing.T) {
	if _, err := openStore(t.Context(), "file://name:hunter2@localhost/store", ""); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestStoredTableParsesLikeSourceFile(t *testing.T) {
	directory := t.TempDir()
	t.Chdir(directory)
	testutil.NoError(t, os.WriteFile("commas.csv", []byte("x;zip;label\n1,5;02116;a\n;10001;b\n2,25;02116;a\n"), 0o600))
	testutil.NoError(t, os.WriteFile("mixed.jsonl", []byte(`{"x": 0.1, "on": "2020-01-02", "label": 1}`+"\n"+`{"x": "?", "on": "2021-03-04", "label": 0}`+"\n"+`{"x": 7, "on": null, "label": 0}`), 0o600))
	var file bytes.Buffer
	w, err := table.NewWriter(&file, "parquet", []string{"x", "label"})
	testutil.NoError(t, err)
	testutil.NoError(t, w.Write(&table.Chunk{Rows: 3, Columns: []table.Column{table.Float32Column([]float64{0.1, math.NaN(), 0.3}), table.NumberColumn([]float64{1, 0, 1})}}))
	testutil.NoError(t, w.Close())
	testutil.NoError(t, os.WriteFile("single.parquet", file.Bytes(), 0o600))
	for i, label := range []string{"cat", "dog"} {
		img := image.NewGray(image.Rect(0, 0, 4, 4))
		img.Pix[i] = 200
		file.Reset()
		testutil.NoError(t, png.Encode(&file, img))
		testutil.NoError(t, os.MkdirAll("pets/"+label, 0o700))
		testutil.NoError(t, os.WriteFile("pets/"+label+"/1.png", file.Bytes(), 0o600))
	}
	s, err := openStore(t.Context(), "file://./store", "")
	testutil.NoError(t, err)
	for _, name := range []string{"commas.csv", "mixed.jsonl", "single.parquet", "pets"} {
		src, err := table.Open(name, table.Options{})
		testutil.NoError(t, err)
		defer src.Close()
		stored, err := s.putTable(t.Context(), src, 1)
		testutil.NoError(t, err)
		var ids []string
		for _, src := range []table.Source{src, storedSource{stored, stored.Parts, s.get}} {
			model, _, err := lamina.Train(t.Context(), src, lamina.Config{Targets: []string{"label"}, Preset: lamina.Plain, Settings: lamina.Settings{Epochs: new(1)}}, lamina.Options{})
			testutil.NoError(t, err)
			ids = append(ids, model.ID())
		}
		if ids[0] != ids[1] {
			t.Errorf("%s gives another model from the store", name)
		}
	}
}

func TestReuseRepairsAndRefreshesObjects(t *testing.T) {
	ctx, directory := t.Context(), t.TempDir()
	s := testutil.Must(openStore(ctx, directory, ""))
	ref := testutil.Must(s.put(ctx, []byte("rows")))
	testutil.NoError(t, s.write(ctx, "outputs/job", addChecksum([]byte("result"))))
	blobPath, outputPath := filepath.Join(directory, ref.key()), filepath.Join(directory, "outputs", "job")

	for _, path := range []string{blobPath, outputPath} {
		testutil.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*refreshAge)))
	}
	testutil.Must(s.put(ctx, []byte("rows")))
	if !testutil.Must(s.reuseOutput(ctx, "outputs/job")) {
		t.Error("an intact output was not reused")
	}
	for _, path := range []string{blobPath, outputPath} {
		if age := time.Since(testutil.Must(os.Stat(path)).ModTime()); age > refreshAge {
			t.Errorf("%s is still %v old", path, age)
		}
	}

	for _, content := range []string{"ro", "raws"} {
		testutil.NoError(t, os.WriteFile(blobPath, []byte(content), 0o600))
		testutil.Must(s.put(ctx, []byte("rows")))
		testutil.Must(s.get(ctx, ref))
	}
	testutil.NoError(t, os.Truncate(outputPath, 35))
	if testutil.Must(s.reuseOutput(ctx, "outputs/job")) {
		t.Error("a truncated output was reused")
	}
}
