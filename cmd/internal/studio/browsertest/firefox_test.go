//go:build browser

package browsertest

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/lamina/lamina/internal/testutil"
)

// firefox is a minimal WebDriver BiDi client for one tab.
type firefox struct {
	*testing.T
	socket  *websocket.Conn
	context string
}

type object = map[string]any

func startFirefox(t *testing.T) *firefox {
	path := findProgram("firefox-esr", "firefox")
	if path == "" {
		t.Skip("firefox is not on PATH")
	}
	profile := t.TempDir()
	cmd := exec.Command(path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0", "--remote-allow-origins", "http://127.0.0.1")
	cmd.Env = append(os.Environ(), "HOME="+profile)
	url, _ := startServer(t, cmd, "ws")
	f := &firefox{T: t, socket: testutil.Must(websocket.Dial(url+"/session", "", "http://127.0.0.1"))}
	testutil.NoError(t, f.socket.SetDeadline(time.Now().Add(2*testTimeout)))
	f.call[any]("session.new", object{"capabilities": object{}})
	t.Cleanup(func() {
		if websocket.JSON.Send(f.socket, object{"id": 1, "method": "browser.close", "params": object{}}) == nil {
			_ = cmd.Wait() // so that its child processes no longer write to the profile
		}
	})
	f.context = f.call[struct{ Context string }]("browsingContext.create", object{"type": "tab"}).Context
	f.call[any]("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.context}})
	return f
}

// call sends a command and returns its result. A log entry that arrives first fails the test.
func (f *firefox) call[T any](method string, params object) T {
	f.Helper()
	testutil.NoError(f, websocket.JSON.Send(f.socket, object{"id": 1, "method": method, "params": params}))
	for {
		var message struct {
			Type, Message string
			Result        T
			Params        json.RawMessage
		}
		if err := websocket.JSON.Receive(f.socket, &message); err != nil || message.Type == "error" {
			f.Fatalf("%s %v: %s (%v)", method, params, message.Message, err)
		}
		if message.Type != "event" {
			return message.Result
		}
		f.Errorf("Firefox logged %s", message.Params)
	}
}

func (f *firefox) navigate(url string) {
	f.call[any]("browsingContext.navigate", object{"context": f.context, "url": url, "wait": "complete"})
	f.waitUntil(`!get("unstarted")`)
}

func (f *firefox) waitUntil(condition string) {
	f.Helper()
	params := object{"expression": wrapExpression("Boolean((" + condition + "))"), "target": object{"context": f.context}, "awaitPromise": true}
	for {
		evaluation := f.call[struct {
			Result           struct{ Value bool }
			ExceptionDetails json.RawMessage
		}]("script.evaluate", params)
		if evaluation.ExceptionDetails != nil {
			f.Fatalf("evaluating %s: %s", condition, evaluation.ExceptionDetails)
		}
		if evaluation.Result.Value {
			return
		}
		time.Sleep(pollInterval)
	}
}

func (f *firefox) execute(expression string) { f.waitUntil(expression + ", true") }

func TestFirefox(t *testing.T) {
	f := startFirefox(t)
	studioURL, _ := startStudio(t)
	for _, url := range []string{serveSite(), studioURL} {
		f.navigate(url + "#data=circles&layers=4")
		f.waitUntil(isRendered)
		f.execute(`get("play").click()`)
		f.waitUntil(`number("test-accuracy") >= 95`)
		f.execute(`get("plane").click()`)
		f.waitUntil(`text("trace").includes("new weight")`)
	}

	f.execute(`get("to-table").click()`)
	f.waitUntil(`!get("table").hidden`)
	content := testutil.Must(json.Marshal(smallTable))
	f.execute(`((transfer) => {
		transfer.items.add(new File([` + string(content) + `], "small.csv"));
		get("file").files = transfer.files;
		get("file").dispatchEvent(new Event("change"));
	})(new DataTransfer())`)
	f.waitUntil(`get("target")`)
	f.execute(`get("target").value = "y", get("target").dispatchEvent(new Event("change")), get("preset").value = "plain"`)
	f.waitUntil(`text("train-status") === "Ready to train."`)
	f.execute(`get("train").click()`)
	f.waitUntil(`text("predicted") && get("report").contentDocument?.body?.textContent.includes("Predicting y") && get("report").offsetHeight > 500`)
}
