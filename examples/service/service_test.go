package main

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func post(s *service, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	s.newHandler().ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return response
}

func openTestService(t *testing.T) *service {
	s := testutil.Must(openService(filepath.Join(t.TempDir(), "sales.db")))
	t.Cleanup(func() { s.database.Close() })
	return s
}

func TestRetrainingSwapsOnlyABetterModel(t *testing.T) {
	s, random := openTestService(t), rand.New(rand.NewPCG(1, 1))
	getEstimate := func() (e estimate) {
		testutil.NoError(t, json.Unmarshal(post(s, "/predict", `{"size":120,"bedrooms":3,"zip":"02116","income":110}`).Body.Bytes(), &e))
		return e
	}
	if e := getEstimate(); e.Price < 3e5 || e.Price > 7e5 || e.Low >= e.Price || e.High <= e.Price || e.Warnings != nil {
		t.Errorf("the embedded model gives %+v", e)
	}
	if body := post(s, "/predict", `{"size":120,"bedrooms":3,"zip":"99999","income":110}`).Body.String(); !strings.Contains(body, "unseen_category") {
		t.Errorf("an unknown zip gives %s", body)
	}
	if response := post(s, "/retrain", ""); response.Code != http.StatusBadRequest {
		t.Errorf("an empty table gives %d: %s", response.Code, response.Body)
	}

	transaction := testutil.Must(s.database.Begin())
	for i := range 400 {
		size, age := 60+random.Float64()*120, any(random.IntN(90))
		if i%9 == 0 {
			age = nil
		}
		testutil.Must(transaction.Exec("INSERT INTO sales (size, bedrooms, age, zip, income, price) VALUES (?, ?, ?, ?, ?, ?)",
			size, 1+random.IntN(4), age, []string{"02116", "10001"}[i%2], 50+random.Float64()*100, 10000*size+20000*random.NormFloat64()))
	}
	testutil.NoError(t, transaction.Commit())
	response := post(s, "/retrain", "")
	if e := getEstimate(); e.Price < 1.1e6 || e.Price > 1.3e6 {
		t.Fatalf("after prices rose: %+v, from %s", e, response.Body)
	}

	deployed := s.current.Load()
	testutil.Must(s.database.Exec("UPDATE sales SET price = price / 2 WHERE id % 5 != 0"))
	if response := post(s, "/retrain", ""); s.current.Load() != deployed {
		t.Errorf("a model of corrupt prices was deployed: %s", response.Body)
	}
}

func TestSQLValuesReadAsTheirCSVDoes(t *testing.T) {
	database := openTestService(t).database
	testutil.Must(database.Exec("CREATE TABLE cells (code INTEGER, name BLOB, amount REAL, at TIMESTAMP, y REAL)"))
	for i, row := range [][]any{{9007199254740993, []byte("ann"), nil, time.Date(2024, 5, 1, 9, 30, 0, 0, time.UTC)}, {7, nil, 1.5, nil}, {7, "bo", 2.5, time.Date(2024, 6, 2, 0, 0, 0, 0, time.UTC)}} {
		testutil.Must(database.Exec("INSERT INTO cells VALUES (?, ?, ?, ?, ?)", append(row, float64(i)+0.5)...))
	}
	const text = "code,name,amount,at,y\n9007199254740993,ann,,2024-05-01T09:30:00Z,0.5\n7,,1.5,,1.5\n7,bo,2.5,2024-06-02T00:00:00Z,2.5\n"
	getFingerprint := func(src table.Source) [32]byte {
		plan := testutil.Must(lamina.NewPlan(t.Context(), src, lamina.Config{Targets: []string{"y"}}, lamina.Options{}))
		defer plan.Close()
		return plan.Fingerprint()
	}
	fromSQL := testutil.Must(table.FromSQL("cells", testutil.Must(database.Query("SELECT * FROM cells"))))
	if getFingerprint(fromSQL) != getFingerprint(testutil.Must(table.Read("cells.csv", strings.NewReader(text), table.Options{}))) {
		t.Error("the query gives other rows than the CSV")
	}
}
