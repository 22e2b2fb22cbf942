package xlsx

import (
	"archive/zip"
	"compress/flate"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/lamina/lamina/table"
)

const (
	maxCellLength         = 32767
	schemas               = "http://schemas.openxmlformats.org/"
	mainSchema            = ` xmlns="` + schemas + `spreadsheetml/2006/main"`
	relationshipSchema    = schemas + "officeDocument/2006/relationships"
	relationshipsStartTag = `<Relationships xmlns="` + schemas + `package/2006/relationships">`
	contentType           = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// templateParts is a workbook of one sheet, up to that sheet's first row. Style 1 is text, which stays
// text even when the cell is edited.
var templateParts = [][2]string{
	{"[Content_Types].xml", `<Types xmlns="` + schemas + `package/2006/content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		`<Override PartName="/xl/workbook.xml" ContentType="` + contentType + `sheet.main+xml"/>` +
		`<Override PartName="/xl/styles.xml" ContentType="` + contentType + `styles+xml"/>` +
		`<Override PartName="/xl/worksheets/sheet1.xml" ContentType="` + contentType + `worksheet+xml"/></Types>`},
	{"_rels/.rels", relationshipsStartTag + `<Relationship Id="rId1" Type="` + relationshipSchema + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`},
	{"xl/workbook.xml", `<workbook` + mainSchema + ` xmlns:r="` + relationshipSchema + `"><sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`},
	{"xl/_rels/workbook.xml.rels", relationshipsStartTag +
		`<Relationship Id="rId1" Type="` + relationshipSchema + `/worksheet" Target="worksheets/sheet1.xml"/>` +
		`<Relationship Id="rId2" Type="` + relationshipSchema + `/styles" Target="styles.xml"/></Relationships>`},
	{"xl/styles.xml", `<styleSheet` + mainSchema + `><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="2"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
		`<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`},
	{"xl/worksheets/sheet1.xml", `<worksheet` + mainSchema + `><sheetFormatPr defaultRowHeight="15" defaultColWidth="16"/><sheetData>`},
}

type writer struct {
	archive  *zip.Writer
	sheet    io.Writer
	names    []string
	letters  []string
	rowCount int
	buffer   []byte
}

func newWriter(out io.Writer, columns []string) (table.Writer, error) {
	if len(columns) > maxColumns {
		return nil, fmt.Errorf("a worksheet holds %d columns, not %d; write .csv or .parquet instead", maxColumns, len(columns))
	}
	w := &writer{archive: zip.NewWriter(out), names: columns}
	w.archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	for _, part := range templateParts {
		var err error
		if w.sheet, err = w.archive.Create(part[0]); err != nil {
			return nil, err
		}
		if _, err = io.WriteString(w.sheet, xml.Header+part[1]); err != nil {
			return nil, err
		}
	}
	header := &table.Chunk{Rows: 1}
	for j, name := range columns {
		header.Columns, w.letters = append(header.Columns, table.TextColumn([]string{name})), append(w.letters, formatColumnName(j))
	}
	return w, w.Write(header)
}

func (w *writer) Write(c *table.Chunk) error {
	if w.rowCount+c.Rows > maxRows {
		return fmt.Errorf("a worksheet holds only %d rows; write .csv or .parquet instead", maxRows)
	}
	b := w.buffer[:0]
	for row := range c.Rows {
		w.rowCount++
		number := strconv.Itoa(w.rowCount)
		b = appendStrings(b, `<row r="`, number, `">`)
		for j := range c.Columns {
			text := c.Columns[j].Text(row)
			if len(text) == 0 {
				continue
			}
			b = appendStrings(b, `<c r="`, w.letters[j], number)
			// Excel keeps 15 digits, so a longer integer, such as an identifier, goes as text.
			if v, ok := c.Columns[j].Number(row); ok && !math.IsInf(v, 0) && (math.Abs(v) < 1e15 || c.Columns[j].Storage == table.Floats) {
				b = appendStrings(append(appendStrings(b, `"><v>`), text...), `</v></c>`)
				continue
			}
			if len(text) > maxCellLength && utf8.RuneCount(text) > maxCellLength {
				return fmt.Errorf("row %d, column %q: a worksheet's cell holds only %d characters; write .csv or .parquet instead", w.rowCount, w.names[j], maxCellLength)
			}
			b = appendStrings(appendEscaped(appendStrings(b, `" s="1" t="inlineStr"><is><t>`), text), `</t></is></c>`)
		}
		b = appendStrings(b, `</row>`)
	}
	w.buffer = b
	_, err := w.sheet.Write(b)
	return err
}

func appendStrings(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}

func appendEscaped(dst, text []byte) []byte {
	for i, r := range string(text) {
		_, looksEscaped := parseEscapedUnit(text[i:])
		switch {
		case r == '<' || r == '>' || r == '&':
			dst = fmt.Appendf(dst, "&#%d;", r)
		case r < ' ' && r != '\n' && r != '\t' || r == 0xfffe || r == 0xffff || looksEscaped:
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

func (w *writer) Close() error {
	if _, err := io.WriteString(w.sheet, `</sheetData></worksheet>`); err != nil {
		return err
	}
	return w.archive.Close()
}
