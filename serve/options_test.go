package serve

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
)

func TestWarningsNameTheRowAndColumn(t *testing.T) {
	h, file := newTestHandler(shop(), Options{}), csvHeader+"12.5,red,2030-01-01,3\n5000,mauve,2024-03-04,3\n12.5,red,2024-03-04,\n"
	body := `{"rows": [` + strings.Replace(validRow, "2024", "2030", 1) + "," + strings.NewReplacer("12.5", "5000", "red", "mauve").Replace(validRow) +
		"," + strings.Replace(validRow, ": 3", ": NaN", 1) + "]}"
	expected := []warning{{2, "size", features.OutOfRange, "5000"}, {2, "Shop Color", features.UnseenCategory, "mauve"}, {3, "box.depth", features.UnexpectedMissing, ""}}
	for _, w := range []*httptest.ResponseRecorder{
		sendRequest(h, "/predict", body), sendRequest(h, "/predict", file, "Content-Type", "text/csv", "Accept", "application/json"),
	} {
		var response struct{ Warnings []warning }
		check(json.Unmarshal(w.Body.Bytes(), &response))
		if !slices.Equal(response.Warnings, expected) {
			t.Errorf("got %v, expected %v", response.Warnings, expected)
		}
	}
	w := sendRequest(h, "/predict", file, "Content-Type", "text/csv")
	if w.Body.String() != predictFile(shop(), file, "csv", lamina.PredictOptions{}) || w.Header().Get("Lamina-Warning-Count") != "3" {
		t.Errorf("%v\n%s", w.Header(), w.Body)
	}
	assertResponse(t, sendRequest(h, "/predict?warnings=true", file, "Content-Type", "text/csv"), 200, ",warnings\n", ",out_of_range:size|unseen_category:Shop Color\n")
}

func TestKeepCopiesColumns(t *testing.T) {
	h, file := newTestHandler(shop(), Options{}), "id,note,"+csvHeader
	for i := range 900 { // several output chunks
		file += fmt.Sprintf("%d,\"=a,%d\",12.5,red,2024-03-04,3\n", i, i)
	}
	o := lamina.PredictOptions{Keep: []string{"note", "id", "size"}}
	assertResponse(t, sendRequest(h, "/predict?keep=note,id&keep=size", file, "Content-Type", "text/csv"), 200, predictFile(shop(), file, "csv", o))
	assertResponse(t, sendRequest(h, "/predict?keep=note,id,size", file, "Content-Type", "text/csv", "Accept", "application/json"), 200, expectedResponse(shop(), file, o))

	body := strings.Replace(validBody, `"size"`, `"ID": 12345678901234567890, "zip": "007", "user": {"tags": [1], "name": null}, "size"`, 1)
	assertResponse(t, sendRequest(h, "/predict?keep=id,zip,user.tags,user.name", body), 200, `{"id":12345678901234567890,"zip":"007","user.tags":[1],"user.name":null,"price_pred":`)
	assertResponse(t, sendRequest(h, "/predict?keep=sku", body), 400, `row 1: it has no column "sku"`)
	assertResponse(t, sendRequest(h, "/predict?keep=price_pred", body), 400, "two columns")
	assertResponse(t, sendRequest(h, "/predict?keep=id,ID", file, "Content-Type", "text/csv"), 400, "twice")
}

func TestExplanationsAddUpToThePrediction(t *testing.T) {
	h := newTestHandler(trainShop(600), Options{})
	w := sendRequest(h, "/predict?explain=true", `{"rows": [`+strings.Repeat(validRow+",", maxBatchRows)+validRow+"]}")
	var response struct {
		Predictions []struct {
			Price float64 `json:"price_pred"`
		}
		Explanations []explanation
	}
	check(json.Unmarshal(w.Body.Bytes(), &response))
	if len(response.Explanations) != 2*(maxBatchRows+1) {
		t.Fatalf("%.300s", w.Body)
	}
	for i, e := range response.Explanations {
		sum := e.Baseline
		for _, part := range e.Parts {
			sum += part.Effect
		}
		// The mean price is about 165.
		isPrice := e.Target == "price"
		if e.Row != i/2+1 || math.Abs(sum-e.Prediction) > 1e-6 || isPrice && (e.Parts[0].Column != "size" || math.Abs(e.Baseline-165) > 15 || math.Abs(sum-response.Predictions[i/2].Price) > 1e-3) {
			t.Fatalf("explanation %d is %+v", i, e)
		}
	}
	assertResponse(t, sendRequest(h, "/predict?explain=true", validBody, "Accept", "text/csv"), 406)
	assertResponse(t, sendRequest(h, "/predict?explain=true", csvHeader+strings.Repeat("1,red,,3\n", 1000), "Content-Type", "text/csv", "Accept", "application/json"), 413, "explain")
}
