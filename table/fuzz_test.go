package table

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var textSeeds = []string{
	"id,a,,y\n,Response,b,c\n1,2,3,4\n", "x,y\n1,a\ny,x\nb,2\n", "n,x\n\"a,1\nb,2\nc\",3\n", "n,x\na,1.25\nb,2.5\nTotal,3.75\nc,1\n,\n\nNote: see a, b\n",
	"a,b\n1,2\n", "Title\n\nx;y\n;kg\n1,5;2\nTotal;2\n\nSource: us", "a\tb\r\n\"x\"\"\r\ny\"\t\r\n", " a  b\n 1 \"2 3\"\n",
	"sep=|\nx|y\n1|2|\n", "5\" a,\"b\" c\n", "x\n\n\"\"\n", "\xff\xfea\x00,\x00", strings.Repeat("1234567,", 20) + "é \n",
	`[{"a":1e3,"b":{"c":"\u00e9"},"d":[1,"]"]},{"a":null}]`, "{\"a\":-0.5}\n{\"a\":true}\n", `{"rows":[{"a":NaN}]}`,
}

func splitCells(text []byte, separator byte) (rows [][]string, ends []int, ok bool) {
	var g grid
	err := g.parse(bytes.Clone(text), separator, 1, math.MaxInt)
	for i := range g.rowCount() {
		var row []string
		for _, cell := range g.row(i) {
			row = append(row, string(g.text(cell)))
		}
		rows = append(rows, row)
	}
	return rows, g.next, err == nil
}

// FuzzGrid checks the scanner against encoding/csv, and the splitter against the scanner.
func FuzzGrid(f *testing.F) {
	for i, seed := range textSeeds {
		f.Add([]byte(seed), uint8(i), uint16(9))
	}
	f.Fuzz(func(t *testing.T, text []byte, choice uint8, prefix uint16) {
		if !utf8.Valid(text) {
			return
		}
		separator := []byte{',', ';', '\t', whitespaceSeparator, noSeparator}[choice%5]
		rows, ends, ok := splitCells(text, separator)
		if cut := completeRowsLength(text[:int(prefix)%(len(text)+1)], separator); ok && cut > 0 && !slices.Contains(ends, cut) {
			t.Fatalf("cut at %d, but rows end at %v", cut, ends)
		}
		if separator == whitespaceSeparator || separator == noSeparator || bytes.ContainsRune(text, '\r') {
			return // beyond encoding/csv
		}
		reference := csv.NewReader(bytes.NewReader(text))
		reference.Comma, reference.FieldsPerRecord = rune(separator), -1
		expected, err := reference.ReadAll()
		if err != nil {
			return
		}
		for _, row := range expected {
			for j := range row {
				row[j] = strings.TrimFunc(row[j], isWhitespace)
			}
		}
		isEmpty := func(row []string) bool { return len(row) == 1 && row[0] == "" }
		if !ok || !slices.EqualFunc(slices.DeleteFunc(rows, isEmpty), slices.DeleteFunc(expected, isEmpty), slices.Equal) {
			t.Fatalf("got %q, expected %q", rows, expected)
		}
	})
}

// FuzzRead checks that any bytes give an error or a valid table, and that no line is lost silently.
func FuzzRead(f *testing.F) {
	for i, seed := range textSeeds {
		f.Add([]byte(seed), uint8(i))
		f.Add([]byte(seed), uint8(129+i))
	}
	f.Fuzz(func(t *testing.T, text []byte, choice uint8) {
		o := Options{Threads: 1, KeepRows: choice >= 128, Header: []*bool{nil, new(true), new(false)}[choice%3], ExpectedColumns: [][]string{nil, {"y"}, {"c1"}}[choice/3%3]}
		src, err := Read("f", bytes.NewReader(text), o)
		if err != nil {
			return
		}
		defer src.Close()
		names := slices.Sorted(slices.Values(src.Columns()))
		if len(names) == 0 || names[0] == "" || len(slices.Compact(names)) != len(src.Columns()) {
			t.Fatalf("the columns are %q", src.Columns())
		}
		rows := 0
		err = src.Scan(context.Background(), func(c *Chunk) error {
			if rows += c.Rows; len(c.Clone().Columns) != len(names) {
				t.Fatalf("a chunk has %d of %d columns", len(c.Columns), len(names))
			}
			return nil
		})
		info := src.Info()
		if _, length := parseSeparatorLine(bytes.TrimPrefix(text, []byte("\ufeff"))); err != nil || info.Format != "csv" || len(info.Notes) > 0 || length > 0 || !utf8.Valid(text) || bytes.ContainsRune(text, '"') {
			return
		}
		if info.Header {
			rows++
		}
		for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
			if strings.ContainsFunc(line, func(r rune) bool { return !isWhitespace(r) && string(r) != info.Separator }) {
				rows--
			}
		}
		if rows < 0 {
			t.Fatalf("%d lines were lost without a note", -rows)
		}
	})
}

// FuzzRecord checks the JSON parser against encoding/json.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"a":-1.5e3,"b":"x\n\u00e9","c":null,"d":true,"e":[1,{"f":"]"}],"g":{"h":0}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if !bytes.HasPrefix(text, []byte("{")) || !utf8.Valid(text) {
			return
		}
		got := map[string][]string{}
		var p JSONFlattener
		err := p.Flatten(text, func(key, value []byte, _ JSONKind) error {
			got[string(key)] = append(got[string(key)], string(value))
			return nil
		})
		message := fmt.Sprint(err)
		var record map[string]json.RawMessage
		if json.Unmarshal(text, &record) != nil || strings.Contains(message, "nested") || strings.Contains(message, "limit") {
			return
		}
		if err != nil || completeRecordsLength(text) != p.pos {
			t.Fatalf("%v; parsed %d bytes and split at %d", err, p.pos, completeRecordsLength(text))
		}
		for key, raw := range record {
			expected := string(raw)
			if raw[0] == '"' || raw[0] == 'n' {
				expected = ""
				_ = json.Unmarshal(raw, &expected)
			}
			if raw[0] != '{' && !slices.Contains(got[key], expected) {
				t.Fatalf("%q is %q, expected %q", key, got[key], expected)
			}
		}
	})
}
