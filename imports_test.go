package lamina_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

const modulePath = "github.com/lamina/lamina"

// importLayers lists the packages from the top layer to the bottom one. A package may import only
// from lower layers. A subdirectory that is not listed belongs to its closest listed parent.
var importLayers = [][]string{
	{"cmd/lamina", "cmd/lamina-cuda", "cmd/lamina-cluster", "bench", "examples"},
	{"cmd/internal/cli"},
	{"cmd/internal/studio", "cmd/internal/worker"},
	{"report", "serve"},
	{"compare", "drift", "tune", "explain", "trace", "diagram", "onnx", "gosource", "configfile"},
	{"internal/deploy"},
	{"."},
	{"internal/distill", "internal/ensemble"},
	{"internal/train", "internal/histogram", "internal/cuda", "internal/diagnostics"},
	{"postprocess", "internal/sketch", "internal/split", "internal/settings"},
	{"features", "fit", "internal/teacher"},
	{"nn", "table", "internal/screening", "internal/display"},
	{"metrics", "internal/jobs", "internal/modelfile", "internal/thresholds", "internal/linearity"},
	{"internal/kernel", "internal/ngram", "internal/parallel", "internal/atomicfile", "internal/loopback", "internal/phrase", "internal/suggest", "internal/sysmem", "internal/structfield"},
	{"internal/errs", "internal/mathx", "internal/testutil"},
}

// findLayer returns the entry of importLayers that covers directory, and its index, or -1.
func findLayer(directory string) (entry string, index int) {
	for entry = directory; ; entry = path.Dir(entry) {
		index = slices.IndexFunc(importLayers, func(layer []string) bool { return slices.Contains(layer, entry) })
		if index >= 0 || path.Dir(entry) == "." {
			return entry, index
		}
	}
}

// The sources are parsed directly, so that the rule covers every platform and the nested modules.
func TestImportsPointToLowerLayers(t *testing.T) {
	importCount := 0
	testutil.NoError(t, fs.WalkDir(os.DirFS("."), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name := entry.Name(); entry.IsDir() && file != "." && (name[0] == '.' || name == "testdata" || name == "node_modules") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return nil
		}
		importer, importerLayer := findLayer(path.Dir(file))
		if importerLayer < 0 {
			t.Errorf("%s: add its package to importLayers", file)
			return nil
		}
		for _, spec := range testutil.Must(parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)).Imports {
			suffix, isLocal := strings.CutPrefix(testutil.Must(strconv.Unquote(spec.Path.Value)), modulePath)
			if !isLocal {
				continue
			}
			importCount++
			if imported, layer := findLayer(path.Clean("." + suffix)); imported != importer && layer >= 0 && layer <= importerLayer {
				t.Errorf("%s imports %s, which is not in a lower layer", file, spec.Path.Value)
			}
		}
		return nil
	}))
	if importCount == 0 {
		t.Errorf("found no imports of %s", modulePath)
	}
}
