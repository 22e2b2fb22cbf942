//go:build browser

package browsertest

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

func TestSiteIsUnderThreeMegabytesCompressed(t *testing.T) {
	var compressed bytes.Buffer
	testutil.NoError(t, filepath.WalkDir(exportSite(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		writer := gzip.NewWriter(&compressed)
		testutil.Must(writer.Write(readFile(path)))
		return writer.Close()
	}))
	if t.Logf("%d bytes", compressed.Len()); compressed.Len() >= 3_000_000 {
		t.Error("the site exceeds 3 MB with gzip")
	}
}

func TestExportReplacesOnlyAnEarlierExport(t *testing.T) {
	engine := readFile(filepath.Join(exportSite(), "engine.wasm"))
	runLamina("studio", "--export", exportSite())
	if !bytes.Equal(readFile(filepath.Join(exportSite(), "engine.wasm")), engine) {
		t.Error("a second export gives another engine.wasm")
	}
	page := writeFile(t, "index.html", "another site")
	_, err := runCommand(newCommand(executable, "studio", "--export", filepath.Dir(page)))
	if err == nil || !strings.Contains(err.Error(), "not an earlier export") || len(testutil.Must(os.ReadDir(filepath.Dir(page)))) != 1 || string(readFile(page)) != "another site" {
		t.Errorf("exporting over another site gives %v", err)
	}
}

func TestSiteRetriesAfterTheEngineFailsToLoad(t *testing.T) {
	url, engine := serveSite(), filepath.Join(exportSite(), "engine.wasm")
	content := readFile(engine)
	restore := func() { testutil.NoError(t, os.WriteFile(engine, content, 0o600)) }
	t.Cleanup(restore)
	testutil.NoError(t, os.Remove(engine))
	p := openTab(t, strings.Replace(url, "127.0.0.1", "localhost", 1), "") // an origin with no cached engine
	p.ignoresErrors = true
	p.waitForText("status", "The engine could not be loaded (engine.wasm: HTTP status 404)")
	restore()
	p.click("#play")
	p.waitUntil(`number("epoch") > 0`)
}
