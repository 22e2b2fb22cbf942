//go:build browser

package browsertest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/lamina/lamina/cmd/internal/cli"
	"github.com/lamina/lamina/internal/testutil"
)

// cleanups release what the tests share: Chromium and the static site.
var cleanups []func()

// TestMain also lets the test binary run as the lamina command.
func TestMain(m *testing.M) {
	if os.Getenv("BROWSERTEST_AS_LAMINA") != "" {
		os.Exit(cli.Main())
	}
	m.Run()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// newCommand returns a command in which "$0", or the program if it is this binary, runs as lamina.
func newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "BROWSERTEST_AS_LAMINA=1")
	return cmd
}

var executable = testutil.Must(os.Executable())

func runCommand(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return output, nil
}

func runLamina(args ...string) []byte {
	return testutil.Must(runCommand(newCommand(executable, args...)))
}

// startServer starts cmd, and returns the first URL with the scheme that it prints to standard error.
func startServer(t testing.TB, cmd *exec.Cmd, scheme string) (url string, stop func()) {
	stderr := testutil.Must(cmd.StderrPipe())
	testutil.NoError(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It reports the kill.
	})
	t.Cleanup(stop)
	for lines := bufio.NewScanner(stderr); url == "" && lines.Scan(); {
		url = regexp.MustCompile(scheme + `://127\S+`).FindString(lines.Text())
	}
	if url == "" {
		t.Fatalf("%s printed no URL", cmd)
	}
	return url, stop
}

func startStudio(t testing.TB) (url string, stop func()) {
	return startServer(t, newCommand(executable, "studio", "--addr", "127.0.0.1:0"), "http")
}

// exportSite returns the directory of the static site, which is two levels below a web root.
var exportSite = sync.OnceValue(func() string {
	root := testutil.Must(os.MkdirTemp("", "lamina-browsertest-"))
	cleanups = append(cleanups, func() { os.RemoveAll(root) })
	directory := filepath.Join(root, "course", "week 1")
	runLamina("studio", "--export", directory)
	return directory
})

// serveSite returns the URL of the static site on a plain file server, which does not know the type of .wasm files.
var serveSite = sync.OnceValue(func() string {
	files := http.FileServer(http.Dir(filepath.Join(exportSite(), "..", "..")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if filepath.Ext(r.URL.Path) == ".wasm" {
			w.Header().Set("Content-Type", "application/octet-stream")
		}
		files.ServeHTTP(w, r)
	}))
	cleanups = append(cleanups, server.Close)
	return server.URL + "/course/week%201/"
})

// findProgram returns the path of the first of names that is installed, or "".
func findProgram(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// startChromium returns the context of the shared browser, or nil if there is none.
var startChromium = sync.OnceValue(func() context.Context {
	path := findProgram(os.Getenv("LAMINA_BROWSER"), "chromium", "chromium-browser", "google-chrome")
	if path == "" {
		return nil
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	cleanups = append(cleanups, stopAllocator, stopBrowser)
	if err := chromedp.Do(ctx); err != nil {
		panic(err)
	}
	return ctx
})
