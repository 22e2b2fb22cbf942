package testutil

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
)

// AssertCSVClose checks that the CSV text actual has the cells of expectedFile. Numbers
// may differ by tolerance, which is relative for magnitudes above 1.
func AssertCSVClose(t testing.TB, actual, expectedFile string, tolerance float64) {
	t.Helper()
	parseCells := func(text string) (rows []any) {
		for _, record := range Must(csv.NewReader(strings.NewReader(text)).ReadAll()) {
			row := make([]any, len(record))
			for i, cell := range record {
				row[i] = cell
				if number, err := strconv.ParseFloat(cell, 64); err == nil {
					row[i] = number
				}
			}
			rows = append(rows, row)
		}
		return rows
	}
	assertClose(t, expectedFile, parseCells(actual), parseCells(string(Must(os.ReadFile(expectedFile)))), tolerance)
}

// AssertJSONClose checks that actual has every value of expected, with numbers compared as
// in AssertCSVClose. Objects in actual may have more keys. name prefixes the failures.
func AssertJSONClose(t testing.TB, name string, actual, expected []byte, tolerance float64) {
	t.Helper()
	var actualValue, expectedValue any
	NoError(t, json.Unmarshal(actual, &actualValue))
	NoError(t, json.Unmarshal(expected, &expectedValue))
	assertClose(t, name, actualValue, expectedValue, tolerance)
}

func assertClose(t testing.TB, path string, actual, expected any, tolerance float64) {
	t.Helper()
	switch expected := expected.(type) {
	case map[string]any:
		if object, ok := actual.(map[string]any); ok {
			for key, value := range expected {
				assertClose(t, path+"."+key, object[key], value, tolerance)
			}
			return
		}
	case []any:
		if list, ok := actual.([]any); ok && len(list) == len(expected) {
			for i, value := range expected {
				assertClose(t, fmt.Sprintf("%s[%d]", path, i), list[i], value, tolerance)
			}
			return
		}
	case float64:
		if number, ok := actual.(float64); ok && math.Abs(number-expected) <= tolerance*max(1, math.Abs(expected)) {
			return
		}
	default:
		if actual == expected {
			return
		}
	}
	t.Errorf("%s: got %v, expected %v", path, actual, expected)
}
