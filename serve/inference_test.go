package serve

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

const (
	inferPath   = "/v2/models/shop/infer"
	jsonTensors = `{"id": "mine", "inputs": [
		{"name": "day", "datatype": "BYTES", "shape": [2], "data": ["2024-03-04", ""]},
		{"name": "size", "datatype": "FP32", "shape": [2, 1], "data": [[12.100000381469727], [null]]},
		{"name": "Shop Color", "datatype": "BYTES", "shape": [2], "data": ["red", "[mauve]"]},
		{"name": "box.depth", "datatype": "INT64", "shape": [2], "data": [3, 4]}]}`
	tensorsAsFile = csvHeader + "12.1,red,2024-03-04,3\n,[mauve],,4\n"
)

// newBinaryRequest is a request for one row, with box.depth in the given form.
func newBinaryRequest(datatype string, depth []byte) (text, raw string) {
	return fmt.Sprintf(`{"inputs": [
		{"name": "Shop Color", "datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": 7}},
		{"name": "size", "datatype": "FP64", "shape": [1], "data": [12.5]},
		{"name": "day", "datatype": "BYTES", "shape": [1], "data": ["2024-03-04"]},
		{"name": "box.depth", "datatype": %q, "shape": [1], "parameters": {"binary_data_size": %d}}]}`, datatype, len(depth)),
		"\x03\x00\x00\x00red" + string(depth)
}

// assertMatchesPredict checks a JSON response against lamina predict on a file.
func assertMatchesPredict(t *testing.T, response []byte, file string) {
	t.Helper()
	var expected []map[string]any
	check(json.Unmarshal([]byte(predictFile(shop(), file, "json", lamina.PredictOptions{})), &expected))
	var reply struct {
		Outputs []struct {
			Name string
			Data []any
		}
	}
	check(json.Unmarshal(response, &reply))
	actual := make([]map[string]any, len(expected))
	for row := range actual {
		actual[row] = map[string]any{}
		for _, output := range reply.Outputs {
			actual[row][output.Name] = output.Data[row]
		}
	}
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %s\nexpected %v", response, expected)
	}
}

func TestTensorPredictionsMatchPredict(t *testing.T) {
	h := newTestHandler(shop(), Options{})
	w := sendRequest(h, "/v2/models/shop/versions/"+shop().ID()+"/infer", jsonTensors)
	assertResponse(t, w, 200, `"id":"mine"`, `"model_version":"`+shop().ID())
	assertMatchesPredict(t, w.Body.Bytes(), tensorsAsFile)

	matrix := `{"inputs": [{"name": "rows", "datatype": "BYTES", "shape": [2, 4], "data": [["12.1", "red", "2024-03-04", "3"], ["", "[mauve]", "", "4"]]}]}`
	assertMatchesPredict(t, sendRequest(h, inferPath, matrix).Body.Bytes(), tensorsAsFile)

	for _, c := range []struct{ datatype, bytes, value string }{
		{"INT8", "\xfd", "-3"}, {"UINT8", "\xfd", "253"}, {"INT32", "\xff\xff\xff\xff", "-1"}, {"UINT16", "\x01\x01", "257"},
		{"FP16", "\x80\xc4", "-4.5"}, {"FP16", "\x00\x7e", ""}, {"BF16", "\x90\x40", "4.5"}, {"FP32", "\xcd\xcc\xcc\x3d", "0.1"},
		{"FP64", "\x00\x00\x00\x00\x00\x00\x04\x40", "2.5"}, {"BYTES", "\x00\x00\x00\x00", ""},
	} {
		text, raw := newBinaryRequest(c.datatype, []byte(c.bytes))
		w := sendRequest(h, inferPath, text+raw, jsonLengthHeader, fmt.Sprint(len(text)))
		assertMatchesPredict(t, w.Body.Bytes(), csvHeader+"12.5,red,2024-03-04,"+c.value+"\n")
	}
}

func TestBadTensorsNameTheCause(t *testing.T) {
	h := newTestHandler(shop(), Options{})
	for _, c := range [][3]string{
		{`"size"`, `"szie"`, `column "size" is absent; is "szie"`},
		{`[3, 4]`, `[3]`, `input "box.depth": it has 1 elements`},
		{`[2], "data": [3, 4]`, `[1], "data": [3]`, `input "box.depth" has 1 rows`},
		{`[2], "data": [3, 4]`, `[1, 2], "data": [3, 4]`, `not [rows] or [rows 1]`},
		{`[2], "data": [3, 4]`, `[4294967296, 4294967296], "data": []`, `it has 0 elements`},
		{`[3, 4]`, `[3, "x"]`, `row 2: column "box.depth"`},
		{`INT64`, `LONG`, `unknown datatype`},
		{`"id": "mine"`, `"outputs": [{"name": "price_pre"}]`, `did you mean "price_pred"`},
	} {
		assertResponse(t, sendRequest(h, inferPath, strings.Replace(jsonTensors, c[0], c[1], 1)), 400, c[2])
	}
	text, raw := newBinaryRequest("INT16", []byte{3, 0})
	for tail, expected := range map[string]string{raw[:8]: "1 bytes left", raw + "x": "belong to no input", "\xff" + raw[1:]: "within an element"} {
		assertResponse(t, sendRequest(h, inferPath, text+tail, jsonLengthHeader, fmt.Sprint(len(text))), 400, expected)
	}
	assertResponse(t, sendRequest(h, inferPath, text, jsonLengthHeader, "99999"), 400, jsonLengthHeader)
	assertResponse(t, sendRequest(h, "/v2/models/shop/versions/1/infer", jsonTensors), 404, "version")
}

func TestTensorsAcceptNaN(t *testing.T) {
	h := newTestHandler(shop(), Options{})
	body := strings.NewReplacer("null", "NaN", `"mine"`, `"\"NaN"`).Replace(jsonTensors)
	w := sendRequest(h, inferPath, body)
	assertResponse(t, w, 200, `"id":"\"NaN"`)
	assertMatchesPredict(t, w.Body.Bytes(), tensorsAsFile)
	assertResponse(t, sendRequest(h, "/v2/", ""), 200, "binary_tensor_data")
}

func TestSingleTensorMayHaveAnyName(t *testing.T) {
	model := testutil.Must(lamina.Build(lamina.Config{Inputs: []string{"x"}, Targets: []string{"y"}, Settings: lamina.Settings{Hidden: lamina.Widths{2}}}))
	h, body := newTestHandler(model, Options{}), `{"inputs": [{"name": "x", "datatype": "FP64", "shape": [2], "data": [1, 2]}]}`
	expected := sendRequest(h, inferPath, body).Body.String()
	for _, shape := range []string{"[2]", "[2, 1]"} {
		assertResponse(t, sendRequest(h, inferPath, strings.NewReplacer(`"x"`, `"input-0"`, "[2]", shape).Replace(body)), 200, expected)
	}
}

func TestBinaryAndJSONOutputsInOneResponse(t *testing.T) {
	outputs := `"outputs": [{"name": "warnings", "parameters": {"binary_data": true}}, {"name": "kind_pred"}]`
	w := sendRequest(newTestHandler(shop(), Options{}), inferPath, strings.Replace(jsonTensors, `"id": "mine"`, outputs, 1))
	length := testutil.Must(strconv.Atoi(w.Header().Get(jsonLengthHeader)))
	const warnings = "unexpected_missing:size|unseen_category:Shop Color|unexpected_missing:day"
	assertResponse(t, w, 200, fmt.Sprintf(`"binary_data_size":%d}`, 8+len(warnings)))
	if raw := w.Body.String()[length:]; !json.Valid(w.Body.Bytes()[:length]) || raw != "\x00\x00\x00\x00"+string(rune(len(warnings)))+"\x00\x00\x00"+warnings {
		t.Errorf("the response is %q", w.Body)
	}
}
