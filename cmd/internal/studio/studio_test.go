package studio

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

const testUploadLimit = 10_000

type client struct {
	*testing.T
	server *httptest.Server
}

func newClient(t *testing.T) client {
	server := httptest.NewServer(New(Options{
		MaxUpload: testUploadLimit, Threads: 1,
		FormatCommand: func(file string, _ table.Options, _ lamina.Config) string { return file },
		FormatFlags:   func(message string) string { return message },
	}))
	t.Cleanup(server.Close)
	return client{t, server}
}

// send takes headers as pairs of name and value.
func (c client) send(method, path, body string, headers ...string) *http.Response {
	request := testutil.Must(http.NewRequest(method, c.server.URL+path, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response := testutil.Must(c.server.Client().Do(request))
	c.Cleanup(func() { response.Body.Close() })
	return response
}

func (c client) expectStatus(status int, method, path, body string, headers ...string) []byte {
	c.Helper()
	response := c.send(method, path, body, headers...)
	content := testutil.Must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		c.Fatalf("%s %s %v: status %d, expected %d: %.300s", method, path, headers, response.StatusCode, status, content)
	}
	return content
}

func decodeJSON[T any](c client, text []byte) (value T) {
	c.Helper()
	testutil.NoError(c, json.Unmarshal(text, &value))
	return value
}

// uploadText returns the upload's path.
func (c client) uploadText(text string) string {
	return "/api/tables/" + decodeJSON[string](c, c.expectStatus(200, "POST", "/api/tables?name=things.csv", text))
}

func (c client) uploadTable() string {
	text := "size,color,label\n"
	for i := range 120 {
		text += fmt.Sprintf("%d,%s,%s\n", i*7%40, []string{"red", "<b>green</b>", "blue"}[i%3], []string{"small", "large"}[i*7%40/20])
	}
	return c.uploadText(text)
}

func (c client) describe(path, request string) tableDescription {
	return decodeJSON[tableDescription](c, c.expectStatus(200, "POST", path+"/columns", request))
}

// readResult reads training events to the end.
func (c client) readResult(lines *bufio.Scanner) *trainResult {
	c.Helper()
	var last trainEvent
	for lines.Scan() {
		last = decodeJSON[trainEvent](c, lines.Bytes())
	}
	if last.Result == nil {
		c.Fatalf("the last event is %+v, expected a result", last)
	}
	return last.Result
}

func (c client) train(path, request string) *trainResult {
	c.Helper()
	return c.readResult(bufio.NewScanner(c.send("POST", path+"/train", request).Body))
}

// startLongTraining returns once a run that would take minutes has reported progress.
func (c client) startLongTraining(path string) (*bufio.Scanner, io.Closer) {
	response := c.send("POST", path+"/train", `{"targets":["label"],"preset":"best","hidden":"256,256","epochs":10000}`)
	lines := bufio.NewScanner(response.Body)
	if !lines.Scan() || decodeJSON[trainEvent](c, lines.Bytes()).Progress == nil {
		c.Fatalf("the first event is %s, expected progress", lines.Bytes())
	}
	return lines, response.Body
}

func TestForeignHostsAndOriginsAreRejected(t *testing.T) {
	c := newClient(t)
	for _, host := range []string{"localhost:8081", "127.0.0.1", "[::1]:9"} {
		c.expectStatus(200, "GET", "/", "", "Host", host, "Origin", "http://"+host)
	}
	c.expectStatus(200, "GET", "/", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	for _, headers := range [][]string{
		{"Host", "example.com"},
		{"Host", "localhost.example.com:8081"},
		{"Origin", "http://example.com"},
		{"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"},
		{"Sec-Fetch-Site", "same-site"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"},
	} {
		c.expectStatus(403, "GET", "/", "", headers...)
		c.expectStatus(403, "POST", "/api/playground/previews", "{}", headers...)
		c.expectStatus(403, "POST", "/api/tables", "a,b\n1,2\n", headers...)
	}
	c.expectStatus(403, "GET", "/api/models/id/report", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
}

func TestLimits(t *testing.T) {
	c := newClient(t)
	c.expectStatus(413, "POST", "/api/tables", strings.Repeat("1\n", testUploadLimit))
	oldest := c.uploadTable()
	for _, settings := range []string{`"hidden":"1025"`, `"hidden":"1,1,1,1,1,1,1,1,1"`, `"epochs":10001`} {
		if message := c.expectStatus(400, "POST", oldest+"/train", `{"targets":["label"],`+settings+`}`); !bytes.Contains(message, []byte("use lamina train")) {
			t.Errorf("%s: %s", settings, message)
		}
	}
	for range maxUploads {
		c.uploadTable()
	}
	c.expectStatus(404, "POST", oldest+"/columns", "{}")
}

func TestOnlyTablesAreAccepted(t *testing.T) {
	c := newClient(t)
	for _, content := range []string{"\x89PNG\r\n\x1a\n", "%PDF-1.7\n", "\ufeff\n<!DOCTYPE html>\n<p>a,b", "<html lang=en>"} {
		c.expectStatus(400, "POST", "/api/tables", content)
	}
	for _, content := range []string{"<b>,c\n1,2\n", "BMI,age\n21,30\n", "ID3,ID4\n1,2\n"} {
		c.expectStatus(200, "POST", "/api/tables", content)
	}
}

func TestEveryInvalidColumnIsReported(t *testing.T) {
	c := newClient(t)
	text := "start;end;x;y\n"
	for i := range 60 {
		text += fmt.Sprintf("01/%02d/2019;%02d/03/2020;%d;%d.%03d\n", 1+i%12, 1+i%7, i%17, 1+i%9, 100+i*7)
	}
	path := c.uploadText(text)
	description := c.describe(path, `{"targets":["y"]}`)
	for i, expected := range []string{"“Use as” → date:dmy", "“Use as” → date:dmy", "", "“Use as” → number:comma"} {
		if got := description.Columns[i].Error; !strings.Contains(got, expected) || (got == "") != (expected == "") {
			t.Errorf("column %d has the error %q, expected %q", i, got, expected)
		}
	}
	description = c.describe(path, `{"targets":["y"],"types":{"start":"date:mdy","y":"number:comma"},"drop":["end"]}`)
	if description.Error != "" || description.Columns[0].Kind != "date" || description.Columns[3].Min < 1000 {
		t.Errorf("with types set, got %+v", description)
	}
}

func TestUploadToArtifacts(t *testing.T) {
	c := newClient(t)
	tablePath := c.uploadTable()
	if d := c.describe(tablePath, `{"targets":["label"]}`); d.RowCount != 120 || d.Columns[2].Role != "target" || !slices.Equal(d.Columns[0].Cells, []string{"0", "7", "14"}) {
		t.Errorf("description: %+v", d)
	}
	result := c.train(tablePath, `{"targets":["label"],"preset":"plain","hidden":"16","epochs":200}`)
	if result.Stopped || result.Command != "things.csv" {
		t.Fatalf("result: %+v", result)
	}
	c.expectStatus(200, "DELETE", tablePath, "") // The model must not depend on it.

	path := "/api/models/" + result.ModelID
	model := testutil.Must(lamina.Load(bytes.NewReader(c.expectStatus(200, "GET", path+"/model", ""))))
	expected := testutil.Must(model.PredictRow(lamina.Row{"size": 38, "color": "red"}))[0]
	got := decodeJSON[prediction](c, c.expectStatus(200, "POST", path+"/predict", `{"size":"38","color":"red"}`))
	if got.Label != "large" || !slices.Equal(got.Probabilities, expected.Probabilities) {
		t.Errorf("what-if gave %+v, expected %+v", got, expected)
	}
	if config, err := configfile.Read(bytes.NewReader(c.expectStatus(200, "GET", path+"/config", ""))); err != nil || config.Hidden.String() != "16" {
		t.Errorf("config: %+v, %v", config, err)
	}
	if !bytes.Contains(c.expectStatus(200, "GET", path+"/onnx", ""), []byte("label_prob_large")) {
		t.Error("the ONNX export lacks the output label_prob_large")
	}
	if page := c.expectStatus(200, "GET", path+"/report", ""); !bytes.Contains(page, []byte("color")) || bytes.Contains(page, []byte("<b>green")) {
		t.Error("the report lacks a column, or contains a cell as markup")
	}
	c.expectStatus(200, "DELETE", path, "")
	c.expectStatus(404, "GET", path+"/model", "")
}

func TestStopKeepsThePartialModel(t *testing.T) {
	c := newClient(t)
	path := c.uploadTable()
	lines, _ := c.startLongTraining(path)
	c.expectStatus(409, "POST", path+"/train", `{"targets":["label"]}`)
	c.expectStatus(200, "POST", path+"/stop", "")
	result := c.readResult(lines)
	if !result.Stopped {
		t.Fatalf("result: %+v", result)
	}
	c.expectStatus(200, "POST", "/api/models/"+result.ModelID+"/predict", `{"size":"38","color":""}`)
	if page := c.expectStatus(200, "GET", "/api/models/"+result.ModelID+"/report", ""); !bytes.Contains(page, []byte("These scores were taken on training rows")) {
		t.Error("the report does not warn that its scores come from training rows")
	}
}

func TestDisconnectingStopsTheTraining(t *testing.T) {
	c := newClient(t)
	path := c.uploadTable()
	_, connection := c.startLongTraining(path)
	connection.Close()
	c.server.Close() // It waits for the handler to return.

	response := httptest.NewRecorder()
	body := strings.NewReader(`{"targets":["label"],"preset":"plain","epochs":1}`)
	c.server.Config.Handler.ServeHTTP(response, httptest.NewRequest("POST", c.server.URL+path+"/train", body))
	if result := c.readResult(bufio.NewScanner(response.Body)); result.Stopped {
		t.Errorf("the next training gave %+v", result)
	}
}
