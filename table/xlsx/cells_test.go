package xlsx

import (
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

var version1 = table.Options{Conversion: &table.Conversion{}}

// writeRows returns a workbook with the rows in its first sheet, after edit has changed it.
func writeRows(t *testing.T, rows [][]any, edit func(book *excelize.File)) []byte {
	t.Helper()
	book := excelize.NewFile()
	for i, row := range rows {
		testutil.NoError(t, book.SetSheetRow("Sheet1", testutil.Must(excelize.CoordinatesToCellName(1, i+1)), &row))
	}
	edit(book)
	return testutil.Must(book.WriteToBuffer()).Bytes()
}

func TestPercentagesAndDurations(t *testing.T) {
	file := writeRows(t, [][]any{{"rate", "mixed", "clock", "elapsed", "literal"}, {0.07, 0.5, 0.75, 1.5, 7}, {0.45, 0.25, 1.0625, -0.25, 8}}, func(book *excelize.File) {
		for _, c := range [][3]string{{"A2", "A2", "0.0%"}, {"B3", "B3", "0%"}, {"C2", "C3", "h:mm"}, {"D2", "D3", "[h]:mm:ss"}, {"E2", "E3", `0"%"`}} {
			testutil.NoError(t, book.SetCellStyle("Sheet1", c[0], c[1], testutil.Must(book.NewStyle(&excelize.Style{CustomNumFmt: &c[2]}))))
		}
	})
	const header = "rate|mixed|clock|elapsed|literal;"
	tabletest.Read(file, table.Options{}).Expect(t, header+"7%|0.5|18:00:00|36:00:00|7;45%|0.25|25:30:00|-06:00:00|8")
	tabletest.Read(file, version1).Expect(t, header+"0.07|0.5|18:00:00|1.5|7;0.45|0.25|1900-01-01T01:30:00|-0.25|8")
}

func TestMergedCells(t *testing.T) {
	file := writeRows(t, [][]any{
		{"Sales report"}, {"area", "Amount", nil, "y"}, {nil, "low", "high"},
		{"North, far", 1, 2, 3}, {nil, 4, nil, 5}, {"South", 6, 7, 8}, {nil, 9, 10}, {"Source: our shops"},
	}, func(book *excelize.File) {
		for _, corners := range [][2]string{{"A1", "D1"}, {"A2", "A3"}, {"B2", "C2"}, {"D2", "D3"}, {"A4", "A5"}, {"B5", "C5"}, {"A6", "A7"}, {"D6", "D7"}, {"A8", "D8"}} {
			testutil.NoError(t, book.MergeCell("Sheet1", corners[0], corners[1]))
		}
	})
	for _, o := range []table.Options{{}, {ExpectedColumns: []string{"y"}}, {ExpectedColumns: []string{"area", "low", "high"}, KeepRows: true}} {
		tabletest.Read(file, o).Expect(t, "area|low|high|y;North, far|1|2|3;North, far|4|4|5;South|6|7|8;South|9|10|8", "above the table", "Source")
	}
	if r := tabletest.Read(file, version1); r.Rows[len(r.Rows)-1][0] != "" {
		t.Errorf("a version 1 model reads %s", r)
	}
}

func TestErrorCellsKeepTheirRows(t *testing.T) {
	file := buildWorkbook(t, `<row><c t="str"><v>x</v></c></row><row><c><v>1</v></c></row><row><c t="e"><v>#REF!</v></c></row>`+closing)
	tabletest.Read(file, table.Options{}).Expect(t, "x;1;", "1 error cell")
	tabletest.Read(file, version1).Expect(t, "x;1;#REF!")
}

func TestPlaceholderResults(t *testing.T) {
	const rows = `<row><c t="str"><v>x</v></c><c t="str"><v>y</v></c></row>` +
		`<row><c><f>A9</f><v>0</v></c><c><f>B9</f><v>0</v></c></row><row><c><f>A9</f><v>0</v></c><c><f>B9</f><v>2</v></c></row>`
	tabletest.Read(buildWorkbook(t, rows+closing), table.Options{}).Expect(t, "x|y;0|0;0|2")
	file := buildWorkbook(t, rows+closing, "</sheets>", `</sheets><calcPr fullCalcOnLoad="1"/>`)
	tabletest.Read(file, table.Options{}).Expect(t, "x|y;|0;|2", "2 formulas")
	tabletest.Read(file, version1).Expect(t, "x|y;0|0;0|2", "2 formulas")
}
