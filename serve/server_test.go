package serve

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

func waitUntil(t *testing.T, description string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("timeout waiting until " + description)
		}
	}
}

func setForTest[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

// startServer serves on loopback. stop drains the server and returns the result of Serve.
func startServer(t *testing.T, h *Handler, tlsConfig *tls.Config) (address string, stop func() error) {
	listener := testutil.Must(h.Listen("127.0.0.1:0"))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- h.Serve(ctx, listener, tlsConfig) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() { check(stop()) })
	return listener.Addr().String(), stop
}

// sendPartialRequest starts a request, and returns once the handler is waiting for the rest of its body.
func sendPartialRequest(t *testing.T, h *Handler, address string) net.Conn {
	conn := testutil.Must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	testutil.Must(fmt.Fprintf(conn, "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(validBody), validBody[:5]))
	if h != nil {
		waitUntil(t, "the request is in flight", func() bool { return h.inFlight.Load() > 0 })
	}
	return conn
}

func readStatus(conn net.Conn) int {
	return testutil.Must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode
}

func TestTokenIsRequiredExceptForProbes(t *testing.T) {
	h := newTestHandler(shop(), Options{Token: "sesame"})
	for path, body := range map[string]string{
		"/predict": validBody, "/models/shop/predict": validBody, inferPath: jsonTensors,
		"/": "", "/models": "", "/metrics": "", "/openapi.json": "", "/v2": "", "/v2/models/shop": "",
	} {
		for _, wrong := range []string{"", "Bearer ", "Bearer sesam", "Basic sesame", "sesame"} {
			assertResponse(t, sendRequest(h, path, body, "Authorization", wrong), 401)
		}
		assertResponse(t, sendRequest(h, path, body, "Authorization", "bearer sesame"), 200)
	}
	for _, path := range []string{"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/v2/models/shop/ready"} {
		assertResponse(t, sendRequest(h, path, ""), 200)
	}
}

// Nothing here binds or dials the other addresses: they are rejected, or only named in a request.
func TestWithNoTokenOnlyLoopbackIsServed(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "localhost.example:0"} {
		if _, err := New(Options{}).Listen(address); !errors.Is(err, ErrNeedsToken) {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, c := range []struct {
		local, host string
		options     Options
		status      int
	}{
		{"127.0.0.1", "localhost:8080", Options{}, 200},
		{"::1", "[::1]:8080", Options{}, 200},
		{"127.0.0.1", "rebound.example", Options{}, 403},
		{"192.0.2.1", "localhost", Options{}, 403},
		{"192.0.2.1", "models.example", Options{Open: true}, 200},
		{"192.0.2.1", "models.example", Options{Token: "sesame"}, 200},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.local)})
		r, w := httptest.NewRequestWithContext(ctx, "POST", "/predict", strings.NewReader(validBody)), httptest.NewRecorder()
		r.Host, r.Header["Authorization"] = c.host, []string{"Bearer sesame"}
		newTestHandler(shop(), c.options).ServeHTTP(w, r)
		assertResponse(t, w, c.status)
	}
}

func TestLimitsOnOneRequest(t *testing.T) {
	const limit = 3*initialReadBytes + 5
	h := newTestHandler(shop(), Options{MaxBody: limit, MaxRows: 1})
	full := validBody + strings.Repeat(" ", limit-len(validBody))
	for body, status := range map[string]int{full: 200, full + " ": 413} {
		assertResponse(t, sendRequest(h, "/predict", body), status)
		unmeasured := httptest.NewRecorder()
		h.ServeHTTP(unmeasured, httptest.NewRequest("POST", "/predict", io.MultiReader(strings.NewReader(body))))
		assertResponse(t, unmeasured, status)
	}
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [`+validRow+","+validRow+"]}"), 413, "rows")
	assertResponse(t, sendRequest(h, "/predict", tensorsAsFile, "Content-Type", "text/csv"), 413, "rows")
	assertResponse(t, sendRequest(h, inferPath, jsonTensors), 413, "rows")
}

func TestBytesInFlightAreLimited(t *testing.T) {
	h := newTestHandler(shop(), Options{MaxInFlight: int64(len(validBody)) + 10})
	address, _ := startServer(t, h, nil)
	conn := sendPartialRequest(t, h, address)
	w := sendRequest(h, "/predict", validBody)
	if assertResponse(t, w, 429); w.Header().Get("Retry-After") == "" {
		t.Error("a 429 has no Retry-After")
	}
	assertResponse(t, sendRequest(h, "/healthz", ""), 200)
	conn.Close()
	waitUntil(t, "the reservation is released", func() bool { return sendRequest(h, "/predict", validBody).Code == 200 })
}

// blockedWriter is a client that does not read its response until released.
type blockedWriter struct {
	*httptest.ResponseRecorder
	release      chan struct{}
	maxWriteSize int
}

func (w *blockedWriter) Write(p []byte) (int, error) {
	<-w.release
	w.maxWriteSize = max(w.maxWriteSize, len(p))
	return w.ResponseRecorder.Write(p)
}

func TestLargeResponsesAreReservedAndStreamed(t *testing.T) {
	const classCount, rowCount = 200, 500
	var classes []string
	for i := range classCount {
		classes = append(classes, fmt.Sprint("k", i))
	}
	model := testutil.Must(lamina.Build(lamina.Config{
		Inputs: []string{"x"}, Targets: []string{"y"}, Heads: map[string]lamina.HeadConfig{"y": {Classes: classes}}, Settings: lamina.Settings{Hidden: lamina.Widths{2}},
	}))
	const predictionBytes = 8 * classCount * rowCount
	h, file := newTestHandler(model, Options{MaxInFlight: 3 * predictionBytes}), "x\n"+strings.Repeat("1\n", rowCount)
	slow, request := &blockedWriter{ResponseRecorder: httptest.NewRecorder(), release: make(chan struct{})}, httptest.NewRequest("POST", "/predict", strings.NewReader(file))
	request.Header.Set("Content-Type", "text/csv")
	var client sync.WaitGroup
	client.Go(func() { h.ServeHTTP(slow, request) })
	waitUntil(t, "the response is reserved", func() bool { return h.inFlight.Load() > predictionBytes })

	assertResponse(t, sendRequest(h, "/predict", file, "Content-Type", "text/csv"), 429)
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [`+strings.Repeat(`{"x":1},`, rowCount)+`{"x":1}]}`), 429)
	assertResponse(t, sendRequest(h, inferPath, fmt.Sprintf(`{"inputs": [{"name": "x", "datatype": "FP64", "shape": [%d], "data": [%s1]}]}`, rowCount, strings.Repeat("1,", rowCount-1))), 429)
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [{"x": 1}]}`), 200)
	close(slow.release)
	client.Wait()
	if slow.Body.String() != predictFile(model, file, "csv", lamina.PredictOptions{}) || slow.maxWriteSize > 2*flushBytes {
		t.Errorf("the response of %d bytes differs from predict, or came in a write of %d bytes", slow.Body.Len(), slow.maxWriteSize)
	}
}

func TestReloadKeepsTheOldModelIfTheNewOneRejectsRequests(t *testing.T) {
	const matrix = `{"inputs": [{"name": "rows", "datatype": "FP64", "shape": [1, 2], "data": [1, 2]}]}`
	buildModel := func(target string, inputs ...string) *lamina.Model {
		return testutil.Must(lamina.Build(lamina.Config{Inputs: inputs, Targets: []string{target}, Settings: lamina.Settings{Hidden: lamina.Widths{2}}}))
	}
	path := filepath.Join(t.TempDir(), "shop.lamina")
	for _, c := range []struct {
		old, next           *lamina.Model
		path, body, problem string
	}{
		{buildModel("y", "a"), buildModel("y", "a", "b"), "/models", "", `needs 1 input that the old one does not: "b"`},
		{buildModel("y", "a"), buildModel("z", "a"), "/models", "", `no longer predicts "y"`},
		{buildModel("y", "a", "b"), buildModel("y", "B"), "/predict", `{"rows": [{"a": 1, "b": 2}]}`, ""},
		{buildModel("y", "a", "b"), buildModel("y", "b", "a"), inferPath, matrix, "number or order"},
		{buildModel("price", "size", "Shop Color"), shop(), "/models", "", `needs 2 inputs`},
		{shop(), buildModel("price", "Shop Color"), "/models", "", `"Shop Color" changed from category to number`},
		{shop(), buildModel("price", "size"), "/predict?interval=0.9", validBody, "no prediction intervals"},
	} {
		check(c.next.Save(path))
		for _, isAllowed := range []bool{false, true} {
			h := newTestHandler(c.old, Options{AllowIncompatible: isAllowed})
			assertResponse(t, sendRequest(h, c.path, c.body), 200)
			err, expected := h.loadModel("shop", path), c.next
			if c.problem != "" && !isAllowed {
				expected = c.old
			}
			if h.listModels()[0].id != expected.ID() || expected == c.old && !strings.Contains(fmt.Sprint(err), c.problem) {
				t.Errorf("allowed %t: got %v, expected %q", isAllowed, err, c.problem)
			}
		}
	}
}

func TestSlowClientsTimeOut(t *testing.T) {
	setForTest(t, &headerTimeout, 300*time.Millisecond)
	setForTest(t, &readTimeout, 300*time.Millisecond)
	address, _ := startServer(t, newTestHandler(shop(), Options{}), nil)
	silent := testutil.Must(net.Dial("tcp", address))
	defer silent.Close()
	if status := readStatus(sendPartialRequest(t, nil, address)); status != 408 {
		t.Errorf("a slow body got %d", status)
	}
	testutil.Must(io.ReadAll(silent)) // It returns when the server hangs up.
}

func TestShutdownDrainsRequests(t *testing.T) {
	h := newTestHandler(shop(), Options{})
	address, stop := startServer(t, h, nil)
	conn := sendPartialRequest(t, h, address)
	go stop() //nolint:errcheck // It is called again below.
	waitUntil(t, "the listener is closed", func() bool {
		late, err := net.Dial("tcp", address)
		return err != nil || late.Close() != nil
	})
	testutil.Must(io.WriteString(conn, validBody[5:]))
	if status, err := readStatus(conn), stop(); status != 200 || err != nil {
		t.Errorf("status %d, and the server ended with %v", status, err)
	}
}

func TestTLS(t *testing.T) {
	certificateSource := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer certificateSource.Close()
	address, _ := startServer(t, newTestHandler(shop(), Options{}), &tls.Config{Certificates: certificateSource.TLS.Certificates})
	response := testutil.Must(certificateSource.Client().Post("https://"+address+"/predict", "application/json", strings.NewReader(validBody)))
	defer response.Body.Close()
	if response.StatusCode != 200 {
		t.Error(response.Status)
	}
}

func TestSwapsUnderLoadLoseNoRequest(t *testing.T) {
	setForTest(t, &pollInterval, time.Millisecond)
	models, path := []*lamina.Model{shop(), otherShop()}, filepath.Join(t.TempDir(), "shop.lamina")
	predictions := map[string]string{}
	for _, model := range models {
		predictions[model.ID()] = expectedResponse(model, validRow, lamina.PredictOptions{})
	}
	check(models[0].Save(path))
	h := New(Options{})
	check(h.Watch(t.Context(), "shop", path))
	address, _ := startServer(t, h, nil)

	var clients sync.WaitGroup
	var stopped atomic.Bool
	defer clients.Wait()
	defer stopped.Store(true)
	for range 2 {
		clients.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			for !stopped.Load() {
				response := testutil.Must(client.Post("http://"+address+"/predict", "application/json", strings.NewReader(validBody)))
				actual := string(testutil.Must(io.ReadAll(response.Body)))
				if response.Body.Close(); actual != predictions[response.Header.Get("Lamina-Model-Id")] {
					t.Errorf("%s: %s", response.Status, actual)
					return
				}
			}
		})
	}
	serves := func(model *lamina.Model) bool {
		return sendRequest(h, "/predict", validBody).Header().Get("Lamina-Model-Id") == model.ID()
	}
	for swap := 1; swap <= 100; swap++ {
		check(models[swap%2].Save(path))
		waitUntil(t, "the new model serves", func() bool { return serves(models[swap%2]) })
	}

	countRejections := func() int {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.reloadCounts[reloadKey{"shop", "refused"}]
	}
	for _, corrupt := range []func() error{func() error { return os.Truncate(path, 300) }, func() error { return os.Remove(path) }} {
		before := countRejections()
		check(corrupt())
		waitUntil(t, "the file is rejected", func() bool { return countRejections() > before })
		if !serves(models[0]) {
			t.Error("the old model stopped serving")
		}
	}
	check(models[1].Save(path))
	waitUntil(t, "the repaired file serves", func() bool { return serves(models[1]) })
}
