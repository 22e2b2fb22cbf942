package gosource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/format"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/deploy/deploytest"
	"github.com/lamina/lamina/internal/testutil"
)

func TestSourceIsFormatted(t *testing.T) {
	for _, c := range deploytest.Cases(t) {
		var code bytes.Buffer
		testutil.NoError(t, Export(&code, c.Model, "model"))
		formatted, err := format.Source(code.Bytes())
		testutil.NoError(t, err)
		if !bytes.Equal(formatted, code.Bytes()) {
			t.Errorf("%s: gofmt changes the source", c.Name)
		}
		if Export(io.Discard, c.Model, "a; b") == nil {
			t.Error("a package was named a; b")
		}
	}
}

func TestIdentifier(t *testing.T) {
	for column, expected := range map[string]string{"lot size": "LotSize", "price_pred": "PricePred", "1st": "X1st", "価格": "X価格", "%": "X", "état": "État"} {
		if actual := toIdentifier(column); actual != expected {
			t.Errorf("%q gives %s, expected %s", column, actual, expected)
		}
	}
}

// driver fills each Input's fields in order from JSON, and prints each Output's.
const driver = `package main

import (
	"encoding/json"
	"os"
	"reflect"
	"strconv"
%s)

var input = json.NewDecoder(os.Stdin)

func run[In, Out any](predict func(In) Out) {
	var rows [][]json.RawMessage
	input.Decode(&rows)
	predictions := make([][]any, len(rows))
	for i, row := range rows {
		var in In
		for f, cell := range row {
			field := reflect.ValueOf(&in).Elem().Field(f)
			if field.Kind() == reflect.Array {
				var pixels []byte
				json.Unmarshal(cell, &pixels)
				copy(field.Bytes(), pixels)
			} else if number, ok := field.Addr().Interface().(**float64); ok && string(cell) != "null" {
				value, _ := strconv.ParseFloat(string(cell), 64) // An overflow gives infinity.
				*number = &value
			} else if err := json.Unmarshal(cell, field.Addr().Interface()); err != nil {
				panic(err)
			}
		}
		out := reflect.ValueOf(predict(in))
		for f := range out.NumField() {
			predictions[i] = append(predictions[i], out.Field(f).Interface())
		}
	}
	json.NewEncoder(os.Stdout).Encode(predictions)
}

func main() {
%s}
`

func TestCompiledSourceAgreesWithPredict(t *testing.T) {
	deploytest.RequirePython(t) // It runs with the other check of the exports, as it compiles a package for each case.
	cases, directory := deploytest.Cases(t), t.TempDir()
	write := func(name, text string) {
		testutil.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(directory, name)), 0o755))
		testutil.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o644))
	}
	var imports, calls, rows bytes.Buffer
	for i, c := range cases {
		// Unlike ONNX, the Go export ignores case and spacing.
		for index, cell := range c.Rows[1] {
			if text, ok := cell.(string); ok {
				c.Rows[1][index] = "  " + strings.ToUpper(text)
			}
		}
		var code strings.Builder
		testutil.NoError(t, Export(&code, c.Model, fmt.Sprint("m", i)))
		write(fmt.Sprint("m", i, "/model.go"), code.String())
		fmt.Fprintf(&imports, "\"exports/m%d\"\n", i)
		fmt.Fprintf(&calls, "run(m%d.Predict)\n", i)
		testutil.NoError(t, json.NewEncoder(&rows).Encode(deploytest.ReplaceInfinities(c.Rows)))
	}
	write("go.mod", "module exports\n\ngo 1.22\n")
	write("main.go", fmt.Sprintf(driver, &imports, &calls))
	program := exec.Command("go", "run", ".")
	program.Dir, program.Stdin, program.Stderr = directory, &rows, t.Output()
	output, err := program.Output()
	testutil.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(output))
	for _, c := range cases {
		var actual [][]any
		testutil.NoError(t, decoder.Decode(&actual))
		c.AssertMatches(t, actual)
	}
}
