package table_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func expectColumns(names ...string) table.Options { return table.Options{ExpectedColumns: names} }

func TestLayouts(t *testing.T) {
	const clean = "name|x|y;Ann|1.5|2;Bob|3|4"
	const rows = "Ann,1.5,2\nBob,3,4\n"
	for _, c := range []struct {
		name, text, expected string
		note                 string // several are joined by &
		o                    table.Options
	}{
		{name: "plain", text: "name,x,y\n" + rows, expected: clean},
		{name: "mark before a quote", text: "\ufeff\"name\",x,y\n" + rows, expected: clean},
		{name: "CR", text: "name,x,y\rAnn,1.5,2\rBob,3,4", expected: clean},
		{name: "mixed ends", text: "name,x,y\r\nAnn,1.5,2\nBob,3,4\r\n\r\n\n", expected: clean},
		{name: "spaces", text: " name , x,y\u00a0\n \"Ann\" ,\t1.5, 2\nBob ,3,4 \n", expected: clean},
		{name: "tabs", text: "name\tx\ty\nAnn\t\t2\n\t3\t\n", expected: "name|x|y;Ann||2;|3|"},
		{name: "pipes", text: "name|x|y\nAnn|1.5|2\nBob|3|4", expected: clean},
		{name: "aligned", text: "  name    x  y\n  Ann   1.5\t2 \n\"Bob\"     3  4\n", expected: clean},
		{name: "aligned, then a tab", text: "18.0  8\t\"chevy malibu\"\n15.0  6\t\"ford\"\n", expected: "c1|c2|c3;18.0|8|chevy malibu;15.0|6|ford"},
		{name: "NumPy", text: "# x y\n1.5 2\n3 4\n", expected: "x|y;1.5|2;3|4"},
		{name: "R", text: "\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n\"3\" 9 9\n", expected: "c1|x|y;1|5|6;2|7|8;3|9|9", note: "column 1"},
		{name: "decimal commas", text: "x;y\n1,5;2,5\n3,5;4,5\n", expected: "x|y;1,5|2,5;3,5|4,5"},
		{name: "decimal commas, no header", text: "1,5;2,5\n3,5;4,5\n", expected: "c1|c2;1,5|2,5;3,5|4,5"},
		{name: "semicolons inside cells", text: "1,a;b,3\n2,c;d,4\n", expected: "c1|c2|c3;1|a;b|3;2|c;d|4"},
		{name: "sep line", text: "sep=;\r\na,b;y\r\n1,5;2\r\n", expected: "a,b|y;1,5|2"},
		{name: "separator given", text: "a:b\n1,5:2\n", expected: "a|b;1,5|2", o: table.Options{Separator: ":"}},
		{name: "inches", text: "size,y\n5\" pipe,1\n\"big\" one,2\n3\",3\n", expected: `size|y;5" pipe|1;"big" one|2;3"|3`},
		{name: "UTF-16", text: "\xff\xfex\x00,\x00y\x00\n\x001\x00,\x00\xe9\x00", expected: "x|y;1|é"},
		{name: "encoding given", text: "x,y\n1,caf\xe9\n", expected: "x|y;1|café", o: table.Options{Encoding: "latin1"}},

		{name: "XOR", text: "0,0,0\n0,1,1\n1,0,1\n1,1,0\n", expected: "c1|c2|c3;0|0|0;0|1|1;1|0|1;1|1|0"},
		{name: "XOR, typed", text: "a b y\n0 0 0\n0 1 1\n1 0 1\n1 1 0", expected: "a|b|y;0|0|0;0|1|1;1|0|1;1|1|0"},
		{name: "XOR in words", text: "no,no,no\nno,yes,yes\nyes,no,yes\n", expected: "c1|c2|c3;no|no|no;no|yes|yes;yes|no|yes", note: "`header: true`"},
		{name: "words", text: "sky,play\nsun,yes\nrain,no\n", expected: "sky|play;sun|yes;rain|no", note: "`header: false`"},
		{name: "words, expected", text: "sky,play\nsun,yes\nrain,no\n", expected: "sky|play;sun|yes;rain|no", o: expectColumns("PLAY")},
		{name: "words, by position", text: "sun,yes\nrain,no\n", expected: "c1|c2;sun|yes;rain|no", o: expectColumns("c2")},
		{name: "a cell like the target", text: "sky,play\nsun,y\nrain,n\n", expected: "sky|play;sun|y;rain|n", o: expectColumns("y"), note: "`header: false`"},
		{name: "missing in the first row", text: "?,NA,a\n1,2,b\n3,4,a\n", expected: "c1|c2|c3;?|NA|a;1|2|b;3|4|a"},
		{name: "one row", text: "1,a,2.5", expected: "c1|c2|c3;1|a|2.5"},
		{name: "only a header", text: "x,y\n", expected: "x|y"},
		{name: "numbered columns", text: "0,1,2,3\n.5,.1,7,1\n", expected: "0|1|2|3;.5|.1|7|1", note: "`header: false`"},
		{name: "few numbered columns", text: "0,1,y\n.5,.1,a\n.2,.4,b\n", expected: "0|1|y;.5|.1|a;.2|.4|b", note: "`header: false`"},
		{name: "years", text: "town,2019,2020\nOslo,1,2\n", expected: "town|2019|2020;Oslo|1|2", o: expectColumns("2020")},
		{name: "header disabled", text: "x,y\n1,2\n", expected: "c1|c2;x|y;1|2", o: table.Options{Header: new(false)}},
		{name: "header forced", text: "7,8\n1,2\n", expected: "7|8;1|2", o: table.Options{Header: new(true)}},
		{name: "repeated and empty names", text: "a,a,,a_2\n1,2,3,4\n", expected: "a|a_3|c3|a_2;1|2|3|4", note: "2 columns"},
		{name: "index column", text: ",x\n0,5\n1,6\n", expected: "c1|x;0|5;1|6", note: "column 1"},
		{name: "empty columns", text: ",name,x,,y,\n,Ann,1.5,,2,\n,Bob,3,,4\n", expected: clean},
		{name: "separator after each row", text: "name,x,y\nAnn,1.5,2,\nBob,3,4,\n", expected: clean},
		{name: "empty column, no header", text: "1,,3\n", expected: "c1|c2|c3;1||3"},

		{name: "title", text: "Sales, by person\n\nname,x,y\n" + rows, expected: clean, note: "Sales"},
		{name: "padded title", text: "Sales,,\n,,\nname,x,y\n" + rows, expected: clean, note: "1 line above"},
		{name: "title, two columns", text: "Sales,\nx,y\n1,2\n", expected: "x|y;1|2", note: "Sales"},
		{name: "title, no header", text: "|1x3 Cross validator\n1, a\n2, b\n", expected: "c1|c2;1|a;2|b", note: "Cross"},
		{name: "title, words", text: "Weather\nsky,play\nsun,yes\n", expected: "sky|play;sun|yes", note: "Weather", o: expectColumns("play")},
		{name: "title, one column", text: "My numbers\nx\n1\n2\n", expected: "x;1;2", note: "My numbers", o: expectColumns("x")},
		{name: "details", text: "Exported:,2024-01-31,\nRows:,2,\nname,x,y\n" + rows, expected: clean, note: "2 lines above"},
		{name: "comment with commas", text: "# by Al, Bo, Cy\nname,x,y\n" + rows, expected: clean, note: "by Al"},
		{name: "long preamble", text: strings.Repeat("# gain = 3\r\n#\r\n", 150) + "name,x,y\n" + rows, expected: clean, note: "300 lines of comments"},
		{name: "group names", text: "Who,Values,\nname,x,y\n" + rows, expected: clean, note: "Who"},
		{name: "units", text: "name,x,y\n,kg,m/s\n" + rows, expected: clean, note: "units"},
		{name: "no units", text: "name,x,y\n,-,-\n" + rows, expected: clean, note: "units"},
		{name: "Markdown", text: "| name | x | y |\n|---|--:|---|\n| Ann | 1.5 | 2 |\n| Bob | 3 | 4 |\n", expected: clean, note: "rule"},
		{name: "fence", text: "```csv\nname,x,y\n" + rows + "```\n", expected: clean, note: "above&below"},
		{name: "note", text: "name,x,y\n" + rows + "\nSource: census, 2020\n", expected: clean, note: "Source"},
		{name: "padded notes", text: "name,x,y\n" + rows + ",,\nProvisional,,\nand so on,,\n", expected: clean, note: "2 rows of notes&1 empty"},
		{name: "padded note, two columns", text: "x,y\n1,2\n3,4\nSource is the census,\n", expected: "x|y;1|2;3|4", note: "Source"},
		{name: "total", text: "name,x,y\n" + rows + "Total,4.5,6\n", expected: clean, note: "Total"},
		{name: "Total as a value", text: "firm,x\nTotal,1\nShell,2\nTotal,3\n", expected: "firm|x;Total|1;Shell|2;Total|3"},
		{name: "sparse last row", text: "name,x,y\n" + rows + "Cy,,\n", expected: clean + ";Cy||"},
		{name: "sparse first row", text: "name,x,y\nCy,,\n" + rows, expected: "name|x|y;Cy||;Ann|1.5|2;Bob|3|4"},
		{name: "sparse first row, no header", text: "Cy Young,,\n" + rows, expected: "c1|c2|c3;Cy Young||;Ann|1.5|2;Bob|3|4"},
		{name: "invalid cell in the first row", text: "x,y\nabc,1\n2,3\n", expected: "x|y;abc|1;2|3"},
		{name: "blank line", text: "name,x,y\nAnn,1.5,2\n  \nBob,3,4\n,,\n", expected: clean, note: "2 empty rows"},
		{name: "row of missing cells", text: "x,y\n1,2\n,\n3,4\n", expected: "x|y;1|2;|;3|4"},
		{name: "files joined", text: "name,x,y\nAnn,1.5,2\nname,x,y\n# more\nBob,3,4\n", expected: clean, note: "repeated header&comment"},

		{name: "one column", text: "x\n1\n\n3\n\"\"\n", expected: "x;1;;3;"},
		{name: "one column of places", text: "city\nNew York\nLos Angeles\nOslo\n", expected: "city;New York;Los Angeles;Oslo", o: expectColumns("city")},
		{name: "one column of times", text: "2024-01-31 10:00\n2024-02-01 11:00\n2024-02-02 12:00\n", expected: "c1;2024-01-31 10:00;2024-02-01 11:00;2024-02-02 12:00"},
		{name: "one column, decimal commas", text: "x\n1,5\n2,5\n", expected: "x;1,5;2,5", o: expectColumns("x")},
	} {
		t.Run(c.name, func(t *testing.T) {
			notes := strings.FieldsFunc(c.note, func(r rune) bool { return r == '&' })
			tabletest.Read(c.text, c.o).Expect(t, c.expected, notes...)
		})
	}
}

func TestRejections(t *testing.T) {
	for _, c := range []struct {
		name, text, expected string
		o                    table.Options
	}{
		{name: "empty", text: "", expected: "f is empty"},
		{name: "blank", text: "\ufeff\n  \n", expected: "f is empty"},
		{name: "short row", text: "a,b,c\n1,2,3\n4,5\n6,7,8\n", expected: "line 3: the row has 2 cells, but the header has 3"},
		{name: "long row", text: "a,b\n1,2\n3,4,5\n6,7\n", expected: "line 3: the row has 3 cells"},
		{name: "truncated", text: "a,b,c\n1,2,3\n4,5", expected: "line 3"},
		{name: "truncated, one cell", text: "a,b,c\n1,2,3\n4", expected: "line 3"},
		{name: "short first row", text: "1,2\n1,2,3\n4,5,6\n", expected: "line 1"},
		{name: "words inside", text: "a,b\n1,2\nsee below\n3,4\n", expected: "line 3"},
		{name: "bare decimal commas", text: "a,y\n1,5,2\n7,5,3\n", expected: "line 2", o: expectColumns("y")},
		{name: "open quote", text: "a,b\n1,\"x\n2,y\n", expected: "line 2: a quote opens here and never closes"},
		{name: "quote consumes a row", text: "a,b\n1,\"x\n2,\"y\"\n", expected: "line 2: a quote opens here"},
		{name: "line after a quoted break", text: "a,b\r\n\"x\r\ny\",1\r\n2\r\n3,4", expected: "line 4"},
		{name: "Latin-1", text: "a,b\n1,2\n3,caf\xe9\n", expected: "line 3: this is not utf-8 text; name the file's encoding with `encoding`"},
		{name: "Latin-1 after a mark", text: "\ufeffa,b\n3,caf\xe9\n", expected: "`encoding`"},
		{name: "UTF-16 with no mark", text: "a\x00,\x00b\x00", expected: "`encoding`"},
		{name: "unknown encoding", text: "a", expected: "unknown `encoding`", o: table.Options{Encoding: "klingon"}},
		{name: "long separator", text: "a", expected: "`separator`", o: table.Options{Separator: "::"}},
		{name: "xls", text: "\xd0\xcf\x11\xe0\xa1\xb1", expected: "save it as"},
		{name: "format not linked", text: "PK\x03\x04", expected: "table/xlsx"},
		{name: "too wide", text: strings.Repeat("1,", table.MaxColumns+1), expected: "limit", o: table.Options{Separator: ","}},
	} {
		t.Run(c.name, func(t *testing.T) { tabletest.Read(c.text, c.o).ExpectError(t, c.expected) })
	}
}

func TestPublishedData(t *testing.T) {
	index, err := os.ReadFile(tabletest.GetTestDataPath(t, "data/index.json"))
	if err != nil {
		t.Fatal(err)
	}
	var entries []struct {
		File, Separator string
		Header          bool `json:"has_header"`
		Rows, Columns   int
		TestFile        string `json:"test_file"`
		TestRows        int    `json:"test_rows"`
	}
	if err := json.Unmarshal(index, &entries); err != nil {
		t.Fatal(err)
	}
	for _, e := range entries {
		for file, rows := range map[string]int{e.File: e.Rows, e.TestFile: e.TestRows} {
			if file == "" || e.Separator == "" {
				continue
			}
			r := tabletest.Open(t, "data/"+file, table.Options{})
			if r.Err != nil || len(r.Rows) != rows || len(r.Columns) != e.Columns || r.Info.Header != e.Header || r.Info.Separator != e.Separator {
				t.Errorf("%s: %d rows, %d columns, %+v, %v", file, len(r.Rows), len(r.Columns), r.Info, r.Err)
			}
		}
	}
}

func TestCSVSpectrum(t *testing.T) {
	paths, _ := filepath.Glob(tabletest.GetTestDataPath(t, "formats/csv-spectrum/csvs/*.csv"))
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		records, _ := os.ReadFile(tabletest.GetTestDataPath(t, "formats/csv-spectrum/json/"+name+".json"))
		var expected []map[string]string
		if err := json.Unmarshal(records, &expected); err != nil {
			t.Fatal(err)
		}
		for _, r := range []tabletest.Result{tabletest.Collect(table.Open(path, table.Options{})), tabletest.Read(records, table.Options{})} {
			if r.Err != nil || len(r.Rows) != len(expected) || len(r.Columns) != len(expected[0]) {
				t.Fatalf("%s: read %q, %v", name, r, r.Err)
			}
			for i, row := range r.Rows {
				for j, cell := range row {
					if cell != expected[i][r.Columns[j]] {
						t.Errorf("%s, %s: got %q, expected %q", name, r.Locations[i], cell, expected[i][r.Columns[j]])
					}
				}
			}
		}
	}
}
