package serve

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/images"
)

func TestResponsesMatchPredict(t *testing.T) {
	h, file := newTestHandler(shop(), Options{}), csvHeader
	var rows []string
	for i := range 150 { // more than two batches
		size, color := []string{"12.5", "null", "1e3", "-40"}[i%4], []string{"red", "blå", "", "mauve", " GREEN "}[i%5]
		rows = append(rows, fmt.Sprintf(`{"box": {"depth": "%d"}, "note": [1, "]"], "day": "2024-05-%02d", "shop_color": %+q, "size": %s}`, i, 1+i%28, color, size))
		file += fmt.Sprintf("%s,%s,2024-05-%02d,%d\n", strings.TrimPrefix(size, "null"), color, 1+i%28, i)
	}
	body := `{"rows": [` + strings.Join(rows, ",\n") + "]}"
	for query, o := range map[string]lamina.PredictOptions{"": {}, "&interval=0.8": {Interval: 0.8}, "&allow_negative=true": {AllowNegative: true}} {
		asJSON, asCSV := expectedResponse(shop(), file, o), predictFile(shop(), file, "csv", o)
		for _, c := range []struct{ body, contentType, accept, expected string }{
			{body, "application/x-www-form-urlencoded", "*/*", asJSON},
			{body, "application/json", "text/csv", asCSV},
			{file, "text/csv", "*/*", asCSV},
			{file, "text/csv; charset=utf-8", "application/json", asJSON},
		} {
			w := sendRequest(h, "/predict?warnings=false"+query, c.body, "Content-Type", c.contentType, "Accept", c.accept)
			if w.Body.String() != c.expected || w.Header().Get("Lamina-Model-Id") != shop().ID() {
				t.Errorf("%s to %s%s:\n%.400s\nexpected\n%.400s", c.contentType, c.accept, query, w.Body, c.expected)
			}
		}
	}
	if w := sendRequest(h, "/predict", `{"rows": []}`); w.Code != 200 || !json.Valid(w.Body.Bytes()) {
		t.Errorf("no rows: %s", w.Body)
	}
}

func TestMicroBatchedRequestsGetTheirOwnPredictions(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that groups form, and overflow
	h := newTestHandler(shop(), Options{})
	h.listModels()[0].useBatcher = true
	var clients sync.WaitGroup
	begin := make(chan struct{})
	for i := range 3 * maxBatchRows {
		row := fmt.Sprintf(`{"size": %d, "Shop Color": %q, "day": null, "box.depth": 3}`, 10*i-500, []string{"red", "green"}[i%2])
		o := lamina.PredictOptions{AllowNegative: i%7 == 0}
		expected := expectedResponse(shop(), row, o)
		clients.Go(func() {
			<-begin
			assertResponse(t, sendRequest(h, fmt.Sprint("/predict?warnings=false&allow_negative=", o.AllowNegative), `{"rows": [`+row+"]}"), 200, expected)
		})
	}
	close(begin)
	clients.Wait()
}

func TestBadRequestsNameTheCause(t *testing.T) {
	var log bytes.Buffer
	h := newTestHandler(shop(), Options{Log: slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	second := func(old, changed string) string {
		return `{"rows": [` + validRow + "," + strings.Replace(validRow, old, changed, 1) + "]}"
	}
	for body, expected := range map[string]string{
		second(`"size"`, `"szie"`):            `row 2: column "size" is absent; is "szie" meant`,
		second(`"size": 12.5,`, ``):           `row 2: column "size" is absent; give it a null`,
		second(`12.5`, `"SECRET"`):            `row 2: column "size": "SECRET" is not a number`,
		second(`12.5`, `1e999`):               `row 2: column "size"`,
		second(`12.5`, `[1]`):                 `row 2: column "size": it takes one value`,
		second(`12.5`, `1, "size": 2`):        `row 2: column "size" is given twice`,
		second(`2024-03-04`, `soon`):          `row 2: column "day"`,
		second(`red`, "bl\xe5"):               `row 2: column "Shop Color": its text is not UTF-8`,
		second(validRow, `[1, 2]`):            `row 2: it is not an object`,
		second(`12.5`, `Nan`):                 `not JSON`,
		second(`12.5`, `-Infinity`):           `row 2: column "size"`,
		validRow:                              `unexpected key "size"`,
		`[` + validRow + `]`:                  `no list of rows`,
		csvHeader + "1,red,2024-01-01,SECRET": `text/csv`,
	} {
		assertResponse(t, sendRequest(h, "/predict", body), 400, expected)
	}
	const line = "12,red,2024-01-01,3\n"
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	testutil.Must(io.WriteString(zip, csvHeader+line))
	check(zip.Close())
	for body, expected := range map[string]string{
		csvHeader + line + line + "SECRET" + line[2:] + line: `line 4: column "size": "SECRET" is not a number`,
		"szie" + csvHeader[4:] + line:                        `no column "size"`,
		packed.String():                                      "not UTF-8",
	} {
		assertResponse(t, sendRequest(h, "/predict", body, "Content-Type", "text/csv"), 400, expected)
	}
	assertResponse(t, sendRequest(h, "/predict?intervals=0.9", validBody), 400, `"intervals"`)
	assertResponse(t, sendRequest(h, "/predict?interval=90", validBody), 400, "between 0 and 1")
	assertResponse(t, sendRequest(h, "/predict", validBody, "Content-Encoding", "gzip"), 415)
	assertResponse(t, sendRequest(h, "/predict", ""), 405, "POST")
	assertResponse(t, sendRequest(h, "/SECRET", ""), 404)
	assertResponse(t, sendRequest(h, "/predict", second("red", "SECRET")), 200)
	if text := log.String(); strings.Contains(text, "SECRET") || !strings.Contains(text, `"status":400`) || !strings.Contains(text, `"rows":2`) {
		t.Errorf("the log holds a cell, or lacks a request:\n%s", text)
	}
	// Failures leave nothing behind for the next request.
	assertResponse(t, sendRequest(h, "/predict", validBody), 200, expectedResponse(shop(), validRow, lamina.PredictOptions{}))
}

func TestSeveralModels(t *testing.T) {
	h := New(Options{})
	assertResponse(t, sendRequest(h, "/readyz", ""), 503)
	check(h.Set("shop", shop()))
	check(h.Set("my shop", otherShop()))
	assertResponse(t, sendRequest(h, "/readyz", ""), 200)
	assertResponse(t, sendRequest(h, "/predict", validBody), 404, "my shop")
	assertResponse(t, sendRequest(h, "/models/shop/predict", validBody), 200, shop().ID())
	assertResponse(t, sendRequest(h, "/models/my%20shop/predict", validBody), 200, otherShop().ID())
	assertResponse(t, sendRequest(h, "/models/none/predict", validBody), 404)
	assertResponse(t, sendRequest(h, "/openapi.json", ""), 200, `"/models/my%20shop/predict"`, `"required":["size","Shop Color","day","box.depth"]`)
	if h.Set("a/b", shop()) == nil {
		t.Error("a name with a slash was taken")
	}
}

func encodeGradientPNG(side, shade int) []byte {
	gray := image.NewGray(image.Rect(0, 0, side, side))
	for i := range gray.Pix {
		gray.Pix[i] = byte(shade + i)
	}
	var file bytes.Buffer
	check(png.Encode(&file, gray))
	return file.Bytes()
}

func TestImages(t *testing.T) {
	var rows [][]any
	for i := range 40 {
		rows = append(rows, []any{encodeGradientPNG(4, 5*i), []string{"dark", "light"}[i/20]})
	}
	model := trainModel(testutil.Must(table.FromRows("pictures", []string{"image", "label"}, rows)), 2, "label")
	h, file := newTestHandler(model, Options{}), string(encodeGradientPNG(9, 30))
	expected, encoded := expectedResponse(model, file, lamina.PredictOptions{}), base64.StdEncoding.EncodeToString([]byte(file))
	assertResponse(t, sendRequest(h, "/predict", file, "Content-Type", "image/png"), 200, expected)
	assertResponse(t, sendRequest(h, "/predict", file), 200, expected)
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [{"image": "`+encoded+`"}]}`), 200, expected)
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [{"image": "data:image/png;base64,`+encoded+`"}]}`), 200, expected)
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [{"image": null}]}`), 400, `row 1: column "image"`)
	assertResponse(t, sendRequest(h, "/predict", file[:60]), 400, `row 1: column "image"`)
	assertResponse(t, sendRequest(h, "/predict", "GIF89a\x10\x27\x10\x27\x00\x00\x00"), 413, "megapixels") // 10,000 square

	asFile := sendRequest(h, inferPath, `{"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1], "data": ["`+base64.StdEncoding.EncodeToString(encodeGradientPNG(4, 0))+`"]}]}`)
	pixels := `{"inputs": [{"name": "image", "datatype": "UINT8", "shape": [1,4,4,1], "data": [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15]}]}`
	assertResponse(t, sendRequest(h, inferPath, pixels), 200, asFile.Body.String())
	assertResponse(t, sendRequest(h, inferPath, strings.NewReplacer(`"image"`, `"input__0"`, "4,4,1", "4,4").Replace(pixels)), 200, asFile.Body.String())
}

func TestMetricsCountCellsByColumn(t *testing.T) {
	h := newTestHandler(shop(), Options{})
	sendRequest(h, "/predict", csvHeader+",mauve,2024-03-04,3\n5000,red,2024-03-04,3\n", "Content-Type", "text/csv")
	sendRequest(h, "/predict", strings.Replace(validBody, "12.5", "null", 1))
	sendRequest(h, "/predict", `{"rows": [{"size": null, "Shop Color": "mauve", "day": "never", "box.depth": 3}]}`)
	labels := `{model="shop",id="` + shop().ID() + `"`
	assertResponse(t, sendRequest(h, "/metrics", ""), 200,
		"lamina_rows_total"+labels+"} 3\n",
		"lamina_requests_total"+labels+`,code="400"} 1`,
		"lamina_request_duration_seconds_bucket"+labels+`,le="+Inf"} 2`,
		"lamina_missing_cells_total"+labels+`,column="size"} 2`,
		"lamina_out_of_range_total"+labels+`,column="size"} 1`,
		"lamina_unseen_categories_total"+labels+`,column="Shop Color"} 1`,
		"lamina_in_flight_bytes 0\n")
}

func TestMetricsShowDrift(t *testing.T) {
	h, labels := newTestHandler(shop(), Options{}), `{model="shop",id="`+shop().ID()+`"`
	assertResponse(t, sendRequest(h, "/metrics", ""), 200, "lamina_column_drift_distance"+labels+`,column="size"} 0`+"\n")
	for i := range 90 {
		row := strings.NewReplacer("12.5", "5000", "red", []string{"red", "green", "blå"}[i%3]).Replace(validRow)
		sendRequest(h, "/predict", `{"rows": [`+row+"]}")
	}
	assertResponse(t, sendRequest(h, "/metrics", ""), 200,
		"lamina_drift_window_rows"+labels+"} 90\n",
		"lamina_column_drift_distance"+labels+`,column="size"} 0.9`,
		"lamina_column_drifted"+labels+`,column="size"} 1`,
		"lamina_column_drifted"+labels+`,column="Shop Color"} 0`,
		"lamina_prediction_drifted"+labels+`,target="price"} 1`)
}

// FuzzBodies checks that any body gets a JSON response or a 4xx error, and leaves no bytes reserved.
func FuzzBodies(f *testing.F) {
	f.Add(validBody, uint8(0))
	f.Add(csvHeader+"1,red,2024-01-01,2\n", uint8(0))
	f.Add(jsonTensors, uint8(0))
	text, raw := newBinaryRequest("INT16", []byte{3, 0})
	f.Add(text+raw, uint8(len(raw)))
	h := newTestHandler(shop(), Options{})
	f.Fuzz(func(t *testing.T, body string, raw uint8) {
		for _, w := range []*httptest.ResponseRecorder{
			sendRequest(h, "/predict", body),
			sendRequest(h, "/predict?keep=size,day", body),
			sendRequest(h, "/predict", body, "Content-Type", "text/csv", "Accept", "application/json"),
			sendRequest(h, inferPath, body, jsonLengthHeader, fmt.Sprint(len(body)-int(raw))),
		} {
			if w.Code >= 500 || w.Header().Get(jsonLengthHeader) == "" && !json.Valid(w.Body.Bytes()) || h.inFlight.Load() != 0 {
				t.Errorf("status %d with %d bytes held: %s", w.Code, h.inFlight.Load(), w.Body)
			}
		}
	})
}

// discardWriter is a ResponseWriter that drops the response.
type discardWriter http.Header

func (d discardWriter) Header() http.Header       { return http.Header(d) }
func (discardWriter) Write(p []byte) (int, error) { return len(p), nil }
func (discardWriter) WriteHeader(status int)      { panic(status) }

func BenchmarkPredict(b *testing.B) {
	for _, rowCount := range []int{1, 1000} {
		for _, hasMonitor := range []bool{true, false} {
			b.Run(fmt.Sprintf("rows=%d/drift=%t", rowCount, hasMonitor), func(b *testing.B) {
				text := `{"rows": [` + strings.Repeat(validRow+",", rowCount-1) + validRow + "]}"
				h, w, body := newTestHandler(shop(), Options{}), discardWriter{}, strings.NewReader(text)
				if !hasMonitor {
					h.listModels()[0].monitor = nil
				}
				r := httptest.NewRequest("POST", "/predict", body)
				b.ReportAllocs()
				for b.Loop() {
					body.Reset(text)
					h.ServeHTTP(w, r)
				}
			})
		}
	}
}
