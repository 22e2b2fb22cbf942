package serve

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

// trainReviews returns a model of a text and a vector of three elements.
func trainReviews() *lamina.Model {
	file := "review,photo,y\n"
	for i := range 100 {
		file += fmt.Sprintf("the %s soup came after %d long minutes,\"[%d, %d, 0.5]\",%d\n", []string{"superb", "awful"}[i%2], i, i%7, i%11, i%2*10+i%7+i%23)
	}
	return trainModel(openCSV(file), 5, "y")
}

func TestVectorIsAnArrayOrATensor(t *testing.T) {
	model := trainReviews()
	h := newTestHandler(model, Options{})
	type review struct {
		Review string
		Photo  []float32
	}
	predictions := testutil.Must(testutil.Must(lamina.NewStructPredictor[review](model)).Predict(review{"soup", []float32{1, 0.1, 0.5}}))
	expected := strconv.FormatFloat(predictions[0].Value, 'f', -1, 64)[:5]
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [{"review": "soup", "photo": [1, 0.1, 0.5]}]}`), http.StatusOK, expected)
	assertResponse(t, sendRequest(h, "/predict", `{"rows": [{"review": "soup", "photo": [1, 0.1]}]}`), http.StatusBadRequest, "row 1", "has 2 numbers, expected 3")

	const path = "/v2/models/shop/infer"
	const request = `{"inputs": [{"name": "review", "datatype": "BYTES", "shape": [1], "data": ["soup"]}, {"name": "photo", "datatype": "FP32", %s}]}`
	assertResponse(t, sendRequest(h, path, fmt.Sprintf(request, `"shape": [1, 3], "data": [[1, 0.1, 0.5]]`)), http.StatusOK, expected)
	assertResponse(t, sendRequest(h, path, fmt.Sprintf(request, `"shape": [1, 2], "data": [1, 0.1]`)), http.StatusBadRequest, "[rows 3]")
	header := fmt.Sprintf(request, `"shape": [1, 3], "parameters": {"binary_data_size": 12}`)
	body := testutil.Must(binary.Append([]byte(header), binary.LittleEndian, []float32{1, 0.1, 0.5}))
	assertResponse(t, sendRequest(h, path, string(body), jsonLengthHeader, strconv.Itoa(len(header))), http.StatusOK, expected)
}

func TestExplanationHasWordsUpToALimit(t *testing.T) {
	h := newTestHandler(trainReviews(), Options{})
	assertResponse(t, sendRequest(h, "/predict?explain=true", `{"rows": [{"review": "superb soup", "photo": null}]}`), http.StatusOK, `"word":"superb"`)
	row := fmt.Sprintf(`{"review": %q, "photo": null}`, strings.Repeat("soup ", 12_000))
	assertResponse(t, sendRequest(h, "/predict?explain=true", `{"rows": [`+strings.Repeat(row+",", 4)+row+`]}`), http.StatusRequestEntityTooLarge, "too much text")
}
