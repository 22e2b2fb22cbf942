package xlsx

import (
	"archive/zip"
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func TestReferenceFiles(t *testing.T) {
	open := func(name, sheet string) tabletest.Result {
		return tabletest.Open(t, "formats/xlsx/"+name+".xlsx", table.Options{Sheet: sheet})
	}
	open("ENB2012_data", "").Expect(t, tabletest.Open(t, "data/energy-enb2012/ENB2012_data.converted.csv", table.Options{}).String(), "`sheet`")
	for sheet, first := range map[string]string{"arts": "David Bowie|musician|69|true|1947-01-08|2016-01-10", "2": "Vera Rubin|scientist|88|true|1928-07-23|2016-12-25"} {
		r := open("deaths", sheet)
		if len(r.Rows) != 10 || len(r.Info.Notes) != 2 || !strings.HasPrefix(r.String(), "Name|Profession|Age|Has kids|Date of birth|Date of death;"+first) {
			t.Errorf("%s: %s, %q, %v", sheet, r, r.Info.Notes, r.Err)
		}
	}
	for sheet, rows := range map[string]int{"mtcars": 32, "chickwts": 71, "Quakes": 1000} {
		if r := open("datasets", sheet); len(r.Rows) != rows || !r.Info.Header {
			t.Errorf("%s: %d rows, %v", sheet, len(r.Rows), r.Err)
		}
	}
	open("type-me", "date_coercion").Expect(t, `maybe a datetime?|explanation;|empty;2016-05-23|date only format;`+
		`2016-04-28T11:30:00|date and time format;true|boolean true;cabbage|"cabbage";4.3|4.3 (numeric);39448|another numeric`)
	if r := tabletest.Open(t, "formats/xlsx/datasets.xlsx", table.Options{ExpectedColumns: []string{"feed"}}); r.Info.Sheet != "chickwts" {
		t.Errorf("looked for feed in %q", r.Info.Sheet)
	}
	open("datasets", "quake").ExpectError(t, `did you mean "quakes"`)
}

func TestFormatsOfCells(t *testing.T) {
	for _, date1904 := range []bool{false, true} {
		book := excelize.NewFile()
		testutil.NoError(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &date1904}))
		_, err := book.NewSheet("Data")
		testutil.NoError(t, err)
		testutil.NoError(t, book.SetCellStr("Sheet1", "A1", "A cover page"))
		testutil.NoError(t, book.SetSheetRow("Data", "C2", &[]any{"Report"}))
		testutil.NoError(t, book.SetSheetRow("Data", "C4", &[]any{"when", "share\nof all", "zip", "clock", "days", "note"}))
		testutil.NoError(t, book.SetSheetRow("Data", "C5", &[]any{time.Date(2024, 1, 31, 9, 30, 0, 0, time.UTC), 0.12345, 2116, 0.75, 3, "a,\n\"b\""}))
		testutil.NoError(t, book.SetSheetRow("Data", "C7", &[]any{time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC), 1, 10001, 0.5}))
		testutil.NoError(t, book.SetCellFormula("Data", "G7", "1+1"))
		for cell, code := range map[string]string{"D5": "0%", "E5": "00000", "F5": "h:mm AM/PM", "F7": "[h]:mm", "G5": `[Red]0 "days"`} {
			style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &code})
			testutil.NoError(t, err)
			testutil.NoError(t, book.SetCellStyle("Data", cell, cell, style))
		}
		file, err := book.WriteToBuffer()
		testutil.NoError(t, err)
		r := tabletest.Read(file.Bytes(), table.Options{})
		r.Expect(t, "when|share of all|zip|clock|days|note;2024-01-31T09:30:00|12.345%|02116|18:00:00|3|a,\n\"b\";2024-02-01|100%|10001|12:00:00||",
			`the sheet "Data"`, "Report", "1 empty row", "1 formula")
		if expected := `f, sheet "Data", row 7`; r.Locations[1] != expected {
			t.Errorf("got %s, expected %s", r.Locations[1], expected)
		}
	}
}

func TestWriteKeepsTextAsText(t *testing.T) {
	texts := []string{"=1+1", "007", "<b>&\x01_x0041_"}
	file := tabletest.Write(t, "xlsx", []string{"p", "=t"}, []table.Column{table.NumberColumn([]float64{0.25, math.NaN(), -3}), table.TextColumn(texts)})
	tabletest.Read(file, table.Options{}).Expect(t, "p|=t;0.25|=1+1;|007;-3|"+texts[2])

	book, err := excelize.OpenReader(bytes.NewReader(file))
	testutil.NoError(t, err)
	for cell, expected := range map[string]string{"A2": "0.25", "B1": "=t", "B2": "=1+1", "B3": "007"} {
		value, _ := book.GetCellValue("Sheet1", cell)
		formula, _ := book.GetCellFormula("Sheet1", cell)
		if kind, _ := book.GetCellType("Sheet1", cell); value != expected || formula != "" || (kind == excelize.CellTypeInlineString) != (cell[0] == 'B') {
			t.Errorf("%s holds %q of type %d, and the formula %q", cell, value, kind, formula)
		}
	}
	w, err := table.NewWriter(new(bytes.Buffer), "xlsx", []string{"p"})
	testutil.NoError(t, err)
	if err := w.Write(&table.Chunk{Rows: maxRows}); err == nil {
		t.Error("wrote more rows than a sheet holds")
	}
}

// buildWorkbook returns a workbook with the given XML after the opening of its sheet's data, and
// with pairs of old and new text replaced in all its parts.
func buildWorkbook(t testing.TB, rest string, replacements ...string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for i, part := range templateParts {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: part[0]})
		testutil.NoError(t, err)
		if i == len(templateParts)-1 {
			part[1] += rest
		}
		_, err = w.Write([]byte(strings.NewReplacer(replacements...).Replace(part[1])))
		testutil.NoError(t, err)
	}
	testutil.NoError(t, archive.Close())
	return file.Bytes()
}

const (
	someRows = `<row><c t="inlineStr"><is><r><t>a</t></r><r><t>b</t></r><rPh><t>no</t></rPh></is></c><c t="str"><f>X</f><v>y</v></c></row>` +
		`<row r="2"><c r="A2" s="1"><v>1.5</v></c><c r="B2" t="e"><v>#DIV/0!</v></c></row>`
	closing = `</sheetData></worksheet>`
)

func TestCorruptFiles(t *testing.T) {
	complete := buildWorkbook(t, someRows+closing)
	tabletest.Read(complete, table.Options{}).Expect(t, "ab|y;1.5|", "1 error cell")
	tabletest.Read(complete[:len(complete)/2], table.Options{}).ExpectError(t, "truncated")
	for rest, expected := range map[string]string{
		someRows:                            "unexpected EOF",
		someRows + `<row r="1"/>` + closing: "out of order",
		`<row><c t="s"><v>9</v></c></row>`:  "no shared string",
		closing:                             "is empty",
	} {
		tabletest.Read(buildWorkbook(t, rest), table.Options{}).ExpectError(t, expected)
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(someRows+closing, `[$-409]d\-mmm "x";@`, 45322.5)
	f.Add(someRows+`</sheetData><mergeCells><mergeCell ref="A1:B2"/><mergeCell ref="B2:Z9"/></mergeCells></worksheet>`, "[h]:mm 0%", -1.5)
	f.Fuzz(func(t *testing.T, rest, code string, v float64) {
		if r := tabletest.Read(buildWorkbook(t, rest), table.Options{Threads: 1}); r.Err == nil && len(r.Columns) == 0 {
			t.Fatal("a table with no columns")
		}
		if parseStyle(code).isDuration(v) {
			appendDuration(nil, v)
		}
		parseStyle(code).appendFormatted(nil, v, false)
		if text := strings.ToValidUTF8(code, ""); !strings.ContainsAny(text, "<>&") {
			if got := unescape(appendEscaped(nil, []byte(text))); string(got) != text {
				t.Fatalf("%q came back as %q", text, got)
			}
		}
	})
}
