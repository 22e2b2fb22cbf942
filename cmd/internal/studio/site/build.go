package site

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

const (
	modulePath = "github.com/lamina/lamina"
	studioPath = "cmd/internal/studio"

	// The page's root element selects how it calls the engine.
	serverAttribute = `data-engine="server"`
	workerAttribute = `data-engine="worker"`
)

// findSource returns the root directory of the module's source.
func findSource(ctx context.Context) (string, error) {
	const remedy = "use a release archive, which contains the compiled engine"
	if _, err := exec.LookPath("go"); err != nil {
		return "", errors.New("this binary compiles the WebAssembly engine with the go command, which is not on PATH; install Go, or " + remedy)
	}
	// This file's path leads to the clone or the module cache, unless the build used -trimpath.
	if _, file, _, _ := runtime.Caller(0); filepath.IsAbs(file) {
		if root := findModuleRoot(file); root != "" {
			return root, nil
		}
	}
	info, _ := debug.ReadBuildInfo()
	if info != nil && info.Main.Path == modulePath && info.Main.Sum != "" { // installed with go install module@version
		return downloadModule(ctx, info.Main.Version)
	}
	workingDirectory, _ := os.Getwd()
	executable, _ := os.Executable()
	for _, path := range []string{workingDirectory, executable} {
		if root := findModuleRoot(path); root != "" {
			return root, nil
		}
	}
	return "", errors.New("cannot find Lamina's source to compile the WebAssembly engine; run this command inside a clone of " + modulePath + ", or " + remedy)
}

// downloadModule returns the module cache's directory for version. It needs the network only if
// the cache was cleared after installation.
func downloadModule(ctx context.Context, version string) (string, error) {
	output, err := runGo(ctx, os.TempDir(), "mod", "download", "-json", modulePath+"@"+version)
	if err != nil {
		return "", fmt.Errorf("downloading the source of %s@%s: %w", modulePath, version, err)
	}
	var module struct{ Dir string }
	err = json.Unmarshal([]byte(output), &module)
	return module.Dir, err
}

// findModuleRoot returns the nearest ancestor of path that holds the engine's source, or "".
func findModuleRoot(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(filepath.Join(path, studioPath, "wasm", "main.go")); err == nil {
			return path
		}
	}
	return ""
}

// build writes the site to the empty directory output. It takes both the page and the engine
// from source, so they match even if source has changed since this binary was built.
func build(ctx context.Context, source, output string) error {
	if err := copyFiles(output, os.DirFS(filepath.Join(source, studioPath, "web"))); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(output, "table")); err != nil { // These modules need the server.
		return err
	}
	if err := compileEngine(ctx, source, filepath.Join(output, "engine.wasm")); err != nil {
		return err
	}
	// wasm_exec.js must come from the toolchain that compiled the engine.
	goRoot, err := runGo(ctx, source, "env", "GOROOT")
	if err != nil {
		return err
	}
	support, err := os.ReadFile(filepath.Join(goRoot, "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return err
	}
	page, err := os.ReadFile(filepath.Join(output, "index.html"))
	if err != nil {
		return err
	}
	licenses, err := readLicenses(source, goRoot)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(output, "index.html"), bytes.Replace(page, []byte(serverAttribute), []byte(workerAttribute), 1), 0o666),
		os.WriteFile(filepath.Join(output, "wasm_exec.js"), support, 0o666),
		os.WriteFile(filepath.Join(output, "LICENSES.txt"), licenses, 0o666))
}

// inlinedPackages do the work of a frame. Disabling inlining in all others makes the engine 8% smaller.
var inlinedPackages = []string{"runtime", "math", modulePath + "/internal/kernel", modulePath + "/nn", modulePath + "/" + studioPath + "/playground"}

func compileEngine(ctx context.Context, source, output string) error {
	args := []string{"build", "-o", output, "-trimpath", "-buildvcs=false", "-tags=unicodeonly", "-ldflags=-s -w", "-gcflags=all=-l"}
	for _, path := range inlinedPackages {
		args = append(args, "-gcflags="+path+"=")
	}
	_, err := runGo(ctx, source, append(args, "./"+studioPath+"/wasm")...)
	return err
}

// readLicenses returns the licenses of the code that the engine links.
func readLicenses(source, goRoot string) ([]byte, error) {
	own, err := os.ReadFile(filepath.Join(source, "LICENSE"))
	if err != nil {
		return nil, err
	}
	goLicense, err := os.ReadFile(filepath.Join(goRoot, "LICENSE"))
	if errors.Is(err, fs.ErrNotExist) { // Some distributions package it elsewhere.
		goLicense, err = []byte("See https://go.dev/LICENSE\n"), nil
	}
	return slices.Concat([]byte("==== Lamina\n\n"), own, []byte("\n==== Go and golang.org/x\n\n"), goLicense), err
}

// runGo runs the go command for js/wasm in directory, and returns its trimmed output.
func runGo(ctx context.Context, directory string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = directory, &stderr
	cmd.Env = append(cmd.Environ(), "GOOS=js", "GOARCH=wasm", "CGO_ENABLED=0", "GOWORK=off")
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, bytes.TrimSpace(append(stderr.Bytes(), output...)))
	}
	return strings.TrimSpace(string(output)), nil
}
