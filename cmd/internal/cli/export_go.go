package cli

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/gosource"
)

func init() { exporters["go"] = exportGo }

func exportGo(w io.Writer, model *lamina.Model, o exportOptions) error {
	name := o.packageName
	if name == "" {
		name = inferPackageName(o.output)
	}
	if !gosource.IsPackageName(name) {
		return Usagef("--package %q cannot be the name of a Go package", name)
	}
	return gosource.Export(w, model, name)
}

// inferPackageName names a package after the directory of its file, or else "model".
func inferPackageName(output Destination) string {
	path, err := filepath.Abs(string(output))
	name := strings.ToLower(strings.ReplaceAll(filepath.Base(filepath.Dir(path)), "-", ""))
	if err != nil || output.isStdout() || name == "main" || !gosource.IsPackageName(name) {
		return "model"
	}
	return name
}
