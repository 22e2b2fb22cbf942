package table_test

import (
	"math"
	"strings"
	"testing"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func TestJSONLayouts(t *testing.T) {
	for name, text := range map[string]string{
		"lines":     "{\"x\":1.5,\"y\":\"é\"}\n{\"y\":true,\"x\":null}\n",
		"array":     `[{"x":1.5,"y":"\u00e9"},{"x":null,"y":true}]`,
		"indented":  "\ufeff[\r\n {\r\n  \"x\": 1.5,\r\n  \"y\": \" é\"\r\n },\r\n {\"x\": \"\", \"y\": true,},\r\n]\r\n",
		"Python":    "{\"x\": 1.5, \"y\": \"é\"}\n\n{\"x\": NaN, \"y\": true}",
		"request":   `{"rows": [{"x":1.5,"y":"é"},{"x":null,"y":true}]}`,
		"commented": "// exported\n```json\n{\"x\":1.5,\"y\":\"é\"}\r{\"x\":null,\"y\":true}\n```\n",
	} {
		t.Run(name, func(t *testing.T) { tabletest.Read(text, table.Options{}).Expect(t, "x|y;1.5|é;|true") })
	}
	tabletest.Read(`{"id":12345678901234567891,"at":{"x":1,"in":{"y":2}},"tags":["a]", 1]}`, table.Options{}).
		Expect(t, `id|at.x|at.in.y|tags;12345678901234567891|1|2|["a]", 1]`)
}

func TestJSONKeyFirstSeenLate(t *testing.T) {
	const rows = 40_000
	for _, text := range []string{
		strings.Repeat("{\"x\":\"}{\"}\n", rows) + `{"x":2,"y":3}`,
		"[" + strings.Repeat("{\"x\":\"}{\"},\n", rows) + `{"x":2,"y":3}]`,
	} {
		r := tabletest.Read(text, table.Options{})
		r.Expect(t, "x|y"+strings.Repeat(";}{|", rows)+";2|3", "40000 records")
		if got := r.Locations[rows]; got != "f, line 40001" {
			t.Errorf("the last record is at %s", got)
		}
	}
}

func TestJSONKeepsNumbersApartFromText(t *testing.T) {
	src, err := table.Read("f", strings.NewReader(`{"a":1.234,"b":1} {"a":"1.234","b":null}`), table.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	var c *table.Chunk
	if err := src.Scan(t.Context(), func(chunk *table.Chunk) error { c = chunk.Clone(); return nil }); err != nil {
		t.Fatal(err)
	}
	a, b := c.Columns[0], c.Columns[1]
	if a.Type != table.Text || a.Numbers[0] != 1.234 || !math.IsNaN(a.Numbers[1]) || b.Type != table.Number {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestJSONRejections(t *testing.T) {
	for text, expected := range map[string]string{
		`[]`:                         "is empty",
		`[{"x":1},{"x":2}`:           "truncated",
		"{\"x\":1}\n{\"x\":":         "line 2: the text ends inside a record",
		"{\"x\":1}\n{\"x\":01}":      "line 2: invalid JSON",
		"{\"x\":1}\noops\n{\"x\":1}": `line 2: invalid JSON: expected a record`,
		`[{"x":1}] [{"x":2}]`:        "expected a record",
		`[[1,2],[3,4]]`:              "expected a record",
		`{'x': 1}`:                   "double quotes",
		`{"x":1,"x":2}`:              "twice",
		`{"x":[1,2],"y":[3,4]}`:      "orient",
		`{"x":{"0":1,"1":2}}`:        "orient",
		strings.Repeat(`{"x":`, 100): "nested",
	} {
		tabletest.Read(text, expectColumns("x")).ExpectError(t, expected)
	}
}
