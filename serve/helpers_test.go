package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func check(err error) { testutil.Must(0, err) }

func openCSV(text string) table.Source {
	return testutil.Must(table.Read("test", strings.NewReader(text), table.Options{}))
}

func trainModel(src table.Source, epochs int, targets ...string) *lamina.Model {
	config := lamina.Config{Targets: targets, Preset: lamina.Plain, Settings: lamina.Settings{Hidden: lamina.Widths{8}, Epochs: &epochs}}
	model, _, err := lamina.Train(context.Background(), src, config, lamina.Options{})
	return testutil.Must(model, err)
}

// trainShop makes a model with each kind of column, a number target and a class target.
func trainShop(epochs int) *lamina.Model {
	random, text := rand.New(rand.NewPCG(1, 2)), "size,Shop Color,day,box.depth,price,kind\n"
	for range 200 {
		size, color := 10+90*random.Float64(), random.IntN(3)
		text += fmt.Sprintf("%.1f,%s,2024-%02d-%02d,%d,%.2f,%s\n", size, []string{"red", "green", "blå"}[color],
			1+random.IntN(12), 1+random.IntN(28), random.IntN(30), 3*size+random.Float64(), []string{"a", `"b ""2"""`, "c"}[color])
	}
	return trainModel(openCSV(text), epochs, "price", "kind")
}

var (
	shop      = sync.OnceValue(func() *lamina.Model { return trainShop(3) })
	otherShop = sync.OnceValue(func() *lamina.Model { return trainShop(1) })
)

const (
	validRow  = `{"size": 12.5, "Shop Color": "red", "day": "2024-03-04", "box.depth": 3}`
	validBody = `{"rows": [` + validRow + `]}`
	csvHeader = "size,Shop Color,day,box.depth\n"
)

func newTestHandler(model *lamina.Model, o Options) *Handler {
	h := New(o)
	check(h.Set("shop", model))
	return h
}

// sendRequest makes a GET if there is no body. Headers are names and values in turn.
func sendRequest(h http.Handler, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(map[bool]string{true: "GET", false: "POST"}[body == ""], path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func assertResponse(t *testing.T, w *httptest.ResponseRecorder, status int, parts ...string) {
	t.Helper()
	text := w.Body.String()
	if w.Code != http.StatusOK {
		var reply struct{ Error string }
		check(json.Unmarshal(w.Body.Bytes(), &reply))
		text = reply.Error
	}
	if w.Code != status {
		t.Errorf("status %d, expected %d: %s", w.Code, status, text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}

// predictFile is what lamina predict writes for a file.
func predictFile(model *lamina.Model, file, format string, o lamina.PredictOptions) string {
	var out bytes.Buffer
	testutil.Must(model.WritePredictions(context.Background(), openCSV(file), &out, format, o))
	return out.String()
}

// expectedResponse is the JSON that the server must give for the rows of a file.
func expectedResponse(model *lamina.Model, file string, o lamina.PredictOptions) string {
	return `{"model_id":"` + model.ID() + `","predictions":` + strings.TrimSpace(predictFile(model, file, "json", o)) + "}\n"
}
