//go:build browser

package browsertest

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/lamina/lamina/internal/testutil"
)

const (
	// testTimeout only ends a test that hangs.
	testTimeout  = 2 * time.Minute
	pollInterval = 40 * time.Millisecond
)

// scriptHelpers are in scope in every expression that a test evaluates.
const scriptHelpers = `
	const get = (id) => document.getElementById(id);
	const text = (id) => get(id)?.textContent ?? "";
	const number = (id) => parseFloat(text(id).replaceAll(",", ""));
	const isInView = (element) => {
		const { left, top, right, bottom } = element.getBoundingClientRect();
		const isOnTop = element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
		return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight && isOnTop;
	};`

// tab is a Chromium tab. A console message, an exception or a request to another site fails the test.
type tab struct {
	testing.TB
	ctx               context.Context
	baseURL           string
	downloadDirectory string
	ignoresErrors     bool
}

func openTab(t testing.TB, baseURL, hash string) *tab {
	browserContext := startChromium()
	if browserContext == nil {
		t.Skip("no browser: put chromium on PATH, or name one in LAMINA_BROWSER")
	}
	ctx, closeTab := chromedp.NewContext(browserContext)
	t.Cleanup(closeTab)
	testutil.NoError(t, chromedp.Do(ctx))
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	t.Cleanup(cancel)
	p := &tab{TB: t, ctx: ctx, baseURL: baseURL, downloadDirectory: t.TempDir()}
	p.watchErrors()
	testutil.Must(chromedp.CallBrowser(ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: p.downloadDirectory}))
	p.run(chromedp.EmulateViewport(1440, 1000), chromedp.Navigate(baseURL+hash))
	return p
}

func (p *tab) watchErrors() {
	var mutex sync.Mutex
	var problems []string
	requestCount := 0
	testutil.NoError(p, chromedp.Listen(p.ctx, func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			problems = append(problems, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
		case *runtime.EventConsoleAPICalled:
			problems = append(problems, fmt.Sprint("console.", e.Type))
		case *log.EventEntryAdded:
			isAPIFailure := e.Entry.Source == "network" && strings.Contains(e.Entry.URL, "/api/") // The page reports those.
			if e.Entry.Level == "error" && !isAPIFailure {
				problems = append(problems, e.Entry.Text+" "+e.Entry.URL)
			}
		case *network.EventRequestWillBeSent:
			if requestCount++; !strings.HasPrefix(e.Request.URL, p.baseURL) && !strings.HasPrefix(e.Request.URL, "data:") {
				problems = append(problems, "a request to "+e.Request.URL)
			}
		}
	}))
	p.Cleanup(func() {
		mutex.Lock()
		defer mutex.Unlock()
		if len(problems) > 0 && !p.ignoresErrors || requestCount == 0 {
			p.Errorf("in %d requests, the browser reported: %q", requestCount, problems)
		}
	})
}

func (p *tab) run(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	testutil.NoError(p, chromedp.Do(p.ctx, actions...))
}

func wrapExpression(expression string) string {
	return "(async () => {" + scriptHelpers + "return (" + expression + "); })()"
}

func (p *tab) evaluate[T any](expression string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](wrapExpression(expression), chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatalf("evaluating %s: %v", expression, err)
	}
	return value
}

func (p *tab) execute(statements string) {
	p.Helper()
	p.evaluate[bool]("await (async () => {" + statements + "})(), true")
}

func (p *tab) assert(condition string) {
	p.Helper()
	if !p.evaluate[bool]("Boolean(" + condition + ")") {
		p.Errorf("expected %s; %s", condition, p.describeState())
	}
}

func (p *tab) waitUntil(condition string) {
	p.Helper()
	deadline, _ := p.ctx.Deadline()
	for !p.evaluate[bool]("Boolean(" + condition + ")") {
		if time.Until(deadline) < 5*time.Second {
			p.Fatalf("timed out waiting until %s; %s", condition, p.describeState())
		}
		time.Sleep(pollInterval)
	}
}

func (p *tab) describeState() string {
	return p.evaluate[string](`JSON.stringify([location.hash, ...["status", "epoch", "table-error", "train-status", "train-error", "prediction"].map(text)])`)
}

func (p *tab) getText(id string) string {
	p.Helper()
	return p.evaluate[string](fmt.Sprintf("text(%q)", id))
}

func (p *tab) waitForText(id, substring string) {
	p.Helper()
	p.waitUntil(fmt.Sprintf("text(%q).includes(%q)", id, substring))
}

func (p *tab) click(selector string) {
	p.Helper()
	p.run(chromedp.Click(chromedp.CSS(selector)))
}

// press focuses an element, selects its text, and types keys.
func (p *tab) press(id, keys string) {
	p.Helper()
	p.waitUntil(fmt.Sprintf("get(%q)?.checkVisibility() && !get(%[1]q).disabled", id))
	p.execute(fmt.Sprintf("get(%q).focus(); get(%[1]q).select?.()", id))
	p.run(chromedp.KeyEvent(keys))
}

func (p *tab) selectOption(id, value string) {
	p.Helper()
	p.waitUntil(fmt.Sprintf("[...get(%q)?.options ?? []].some((option) => option.value === %q)", id, value))
	p.execute(fmt.Sprintf(`get(%q).value = %q; get(%[1]q).dispatchEvent(new Event("change"))`, id, value))
}

func (p *tab) chooseFile(id, path string) {
	p.Helper()
	p.waitUntil(`!get("unstarted")`)
	p.run(chromedp.SetUploadFiles(chromedp.ID(id), []string{path}))
}

func (p *tab) dropFile(name, content string) {
	p.Helper()
	p.execute(fmt.Sprintf(`const dataTransfer = new DataTransfer();
		dataTransfer.items.add(new File([Uint8Array.fromHex("%x")], %q));
		document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }))`, content, name))
}

func (p *tab) usePhoneViewport() { p.run(chromedp.EmulateViewport(390, 740)) }

// download presses a button, and returns the path of the file with the extension once it is complete.
func (p *tab) download(id, extension string) string {
	p.Helper()
	p.press(id, "\r")
	for {
		paths, _ := filepath.Glob(filepath.Join(p.downloadDirectory, "*"+extension))
		if len(paths) > 0 && len(readFile(paths[0])) > 0 {
			return paths[0]
		}
		testutil.NoError(p, p.ctx.Err())
		time.Sleep(pollInterval)
	}
}

func readFile(path string) []byte { return testutil.Must(os.ReadFile(path)) }

func writeFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testutil.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func generateRows(header string, rowCount int, formatRow func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range rowCount {
		text.WriteString(formatRow(i) + "\n")
	}
	return text.String()
}

func parseCSV(text []byte) [][]string {
	return testutil.Must(csv.NewReader(bytes.NewReader(text)).ReadAll())
}
