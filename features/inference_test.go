package features

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/testutil"
)

func TestKindInference(t *testing.T) {
	for expected, columns := range map[Kind][][]string{
		Number:   {{"1", "2.5", "-3"}, {"$5", "$1,200.50"}, {"1", "2", "NA"}, {"0", "1"}},
		Date:     {{"2024-01-31", "2023-05-01"}, {"20240131", "20230501"}, {"Jan 5, 2024", "Feb 6, 2024", ""}},
		Category: {{"red", "blue"}, {"1", "2", "many", "few"}, {"0", "1", "yes"}, {"01", "02"}},
		Ignore:   {{""}, {"7"}, {"same"}},
	} {
		for _, cells := range columns {
			if actual := readCSV(t, generateColumnCSV(60, cells...), ReadOptions{}).Schema.Column("x").Kind; actual != expected {
				t.Errorf("%q: got %s, expected %s", cells, actual, expected)
			}
		}
	}
}

func TestTargetTaskInference(t *testing.T) {
	for labels, expected := range map[string]Kind{"a b c": Category, "0 1 1": Category, "1 2 3": Number, "0.5 2 1e3": Number, "01 02 03": Category} {
		cells := strings.Fields(labels)
		d := readCSV(t, generateCSV("x,y", 30, func(i int) string { return fmt.Sprint(i, ".5,", cells[i%3]) }), ReadOptions{})
		assertEqual(t, d.Schema.Column("y").Kind, expected)
	}
}

func TestRolesAndRequestedTypes(t *testing.T) {
	const text = "w,g,when,code,d,n,y\n1,a,2024-01-02,1,7,1.234,1\n2,b,2024-01-01,2,8,2.345,2\n0.5,a,2024-01-03,1,9,3.456,3\n"
	d := readCSV(t, text, ReadOptions{Weight: "w", Group: "G", Time: "when", Drop: []string{"d"}, Types: map[string]Kind{"code": Category, "n": "number:comma"}})
	var roles []Role
	for _, c := range d.Schema.Columns {
		roles = append(roles, c.Role)
	}
	assertEqual(t, roles, []Role{Weight, Group, Time, Input, Unused, Input, Target})
	assertEqual(t, collectNumbers(t, d, "n"), []float64{1234, 2345, 3456})
	assertEqual(t, d.Schema.Column("code").Levels, []string{"1", "2"})
	testutil.NoError(t, d.ForEachBlock(func(_ int, b *Block) error {
		assertEqual(t, b.Weights, []float64{1, 2, 0.5})
		assertEqual(t, []bool{b.Groups[0] == b.Groups[2], b.Groups[0] == b.Groups[1]}, []bool{true, false})
		assertEqual(t, b.Times[0]-b.Times[1], 86400)
		return nil
	}))
}

func TestInvalidOptionsAreRejected(t *testing.T) {
	for expected, options := range map[string]ReadOptions{
		"both the target and the weight": {Weight: "y"},
		"cannot be dropped":              {Drop: []string{"y"}},
		"its type cannot be date":        {Types: map[string]Kind{"y": Date}},
		`did you mean "number"`:          {Types: map[string]Kind{"x": "numbr"}},
		"is not a task":                  {Task: "ranking"},
		"is not a target":                {Tasks: map[string]string{"x": Regression}},
		"does not hold images":           {Types: map[string]Kind{"x": Image}},
		"a number from 0 to 1e18":        {Weight: "x"},
	} {
		_, err := tryReadCSV(t, "x,z,y\n-1,1,1\n2,2,2\n3,3,3\n", options)
		assertContains(t, err, expected)
	}
}

func TestErrorsAreTyped(t *testing.T) {
	for text, expected := range map[string]errs.InputError{
		"x;y\n1;0\n1.234;1\n2.345;2\n": {Code: errs.AmbiguousInput, Column: "x", Row: 3, Key: "types"},
		"x,z\n1,2\n":                   {Code: errs.MissingColumn, Column: "y"},
		"x,y\n":                        {Code: errs.InsufficientData},
	} {
		_, err := tryReadCSV(t, text, ReadOptions{})
		actual, ok := errors.AsType[*errs.InputError](err)
		if !ok || actual.Code != expected.Code || actual.Column != expected.Column || actual.Row != expected.Row || actual.Key != expected.Key {
			t.Errorf("%q: got %#v, expected %#v", text, err, expected)
		}
	}
}

func TestSchemaIsIndependentOfThreadCount(t *testing.T) {
	text := generateMixedCSV(30_000, 1)
	serial, concurrent := readCSV(t, text, ReadOptions{Threads: 1}), readCSV(t, text, ReadOptions{Threads: 4})
	assertEqual(t, string(testutil.Must(json.Marshal(concurrent.Schema))), string(testutil.Must(json.Marshal(serial.Schema))))
	assertEqual(t, concurrent.Fingerprint(), serial.Fingerprint())
}

func TestSchemaValidation(t *testing.T) {
	for expected, column := range map[string]Column{
		"unknown kind":     {Kind: "sound", Role: Input},
		"unknown role":     {Kind: Number, Role: "label"},
		"cannot have role": {Kind: Date, Role: Target},
		"its range":        {Kind: Number, Role: Input, Min: 2, Max: 1},
		"unknown format":   {Kind: Number, Role: Input, Format: "dmy"},
		"date parts":       {Kind: Date, Role: Input},
		"a level twice":    {Kind: Category, Role: Input, Levels: []string{"a", "a"}},
		"have the shape":   {Kind: Image, Role: Input, Shape: [3]int{2, 2, 9}},
	} {
		_, err := NewSchema([]Column{column})
		assertContains(t, err, expected)
	}
}
