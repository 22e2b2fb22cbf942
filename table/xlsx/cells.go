package xlsx

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/lamina/lamina/table"
)

// walkElements calls start and end for each element. Text is what the <v> and <t> elements have held
// since the last <c> or <si> began.
func walkElements(d *xml.Decoder, start func(xml.StartElement) error, end func(name string, text []byte) error) error {
	var text []byte
	depth, inText, phonetic := 0, false, false
	for {
		// RawToken is much faster than Token, but leaves the check for a cut-off part to us.
		token, err := d.RawToken()
		if errors.Is(err, io.EOF) {
			if depth != 0 {
				return io.ErrUnexpectedEOF
			}
			return nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			depth++
			switch t.Name.Local {
			case "c", "si":
				text = text[:0]
			case "v", "t":
				inText = !phonetic
			case "rPh": // a reading aid for Japanese, not part of the cell
				phonetic = true
			}
			err = start(t)
		case xml.EndElement:
			depth--
			inText, phonetic = false, phonetic && t.Name.Local != "rPh"
			err = end(t.Name.Local, text)
		case xml.CharData:
			if inText {
				text = append(text, t...)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (w *workbook) readSharedStrings(d *xml.Decoder) error {
	return walkElements(d, func(xml.StartElement) error { return nil }, func(name string, text []byte) error {
		if name == "si" {
			w.sharedStrings = append(w.sharedStrings, string(unescape(text)))
		}
		return nil
	})
}

// parseEscapedUnit reads the _xHHHH_ that stands for a UTF-16 unit which XML cannot hold.
func parseEscapedUnit(text []byte) (unit uint16, ok bool) {
	if len(text) < 7 || text[0] != '_' || text[1] != 'x' || text[6] != '_' {
		return 0, false
	}
	v, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return uint16(v), err == nil
}

func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	var plain []byte
	for len(text) > 0 {
		var units []uint16
		for unit, ok := parseEscapedUnit(text); ok; unit, ok = parseEscapedUnit(text) {
			units, text = append(units, unit), text[7:]
		}
		if plain = append(plain, string(utf16.Decode(units))...); len(text) > 0 {
			plain, text = append(plain, text[0]), text[1:]
		}
	}
	return plain
}

// A sheetReader copies a worksheet's cells.
type sheetReader struct {
	*workbook
	cells           *table.Sheet
	row, column     int // of the current cell, from 1
	kind, style     string
	formula         bool
	uncomputedCount int
	errorCount      int
	buffer          []byte
	columns         []columnStats // indexed like column

	isVersion1         bool
	placeholderColumns map[int]bool // see findPlaceholderColumns
}

func (r *sheetReader) read(d *xml.Decoder) error {
	return walkElements(d, r.start, func(name string, text []byte) error {
		if name != "c" {
			return nil
		}
		if err := r.addCell(text); err != nil {
			return fmt.Errorf("cell %s%d: %w", formatColumnName(r.column-1), r.row, err)
		}
		return nil
	})
}

func getAttribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (r *sheetReader) start(e xml.StartElement) error {
	switch e.Name.Local {
	case "row":
		row := r.row + 1
		if given := getAttribute(e, "r"); given != "" {
			row, _ = strconv.Atoi(given)
		}
		if row <= r.row || row > maxRows {
			return fmt.Errorf("the row after row %d is out of order or range", r.row)
		}
		r.row, r.column = row, 0
	case "c":
		column := parseColumnNumber(getAttribute(e, "r"))
		if column == 0 {
			column = r.column + 1
		}
		if r.row == 0 || column <= r.column || column > maxColumns {
			return fmt.Errorf("a cell in row %d is out of order or range", r.row)
		}
		r.column, r.kind, r.style, r.formula = column, getAttribute(e, "t"), getAttribute(e, "s"), false
	case "mergeCell":
		return r.addMerge(getAttribute(e, "ref"))
	case "f":
		r.formula = true
	case "v":
		if r.formula && r.kind == "str" { // empty text is a result too
			r.formula, r.getColumn().hasComputedFormula = false, true
		}
	}
	return nil
}

// parseColumnNumber reads the letters of a reference such as "AB12"; A is 1.
func parseColumnNumber(reference string) (n int) {
	for i := 0; i < len(reference) && n <= maxColumns && reference[i]-'A' < 26; i++ {
		n = 26*n + int(reference[i]-'A') + 1
	}
	return n
}

// formatColumnName returns the letters of a column counted from 0.
func formatColumnName(column int) string {
	if column < 26 {
		return string(rune('A' + column))
	}
	return formatColumnName(column/26-1) + formatColumnName(column%26)
}

func (r *sheetReader) addCell(text []byte) error {
	if len(text) == 0 && !r.formula {
		return nil
	}
	if len(text) == 0 || r.formula && r.placeholderColumns[r.column] {
		r.uncomputedCount++
		return r.addMissing()
	}
	if r.formula {
		if stats := r.getColumn(); string(text) == "0" && (r.kind == "" || r.kind == "n") {
			stats.zeroFormulaCount++
		} else {
			stats.hasComputedFormula = true
		}
	}
	switch r.kind {
	case "s":
		index, err := strconv.Atoi(string(text))
		if err != nil || index < 0 || index >= len(r.sharedStrings) {
			return fmt.Errorf("there is no shared string %.20q", text)
		}
		r.buffer = append(r.buffer[:0], r.sharedStrings[index]...)
	case "b":
		r.buffer = strconv.AppendBool(r.buffer[:0], string(text) == "1" || string(text) == "true")
	case "", "n":
		v, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), 64)
		if err != nil || math.IsNaN(v) {
			return fmt.Errorf("%.20q is not a number", text)
		}
		return r.addNumber(v)
	default: // inline text, a formula's text, an ISO date, or an error such as #DIV/0!
		if r.kind == "e" && !r.isVersion1 {
			r.errorCount++
			return r.addMissing()
		}
		r.buffer = append(r.buffer[:0], unescape(text)...)
	}
	return r.cells.AddText(r.row-1, r.column-1, r.buffer)
}

func (r *sheetReader) addMissing() error {
	if r.isVersion1 {
		return nil
	}
	return r.cells.AddNumber(r.row-1, r.column-1, math.NaN())
}

func (r *sheetReader) addNumber(v float64) error {
	var style numberStyle
	if index, err := strconv.Atoi(r.style); err == nil && index >= 0 && index < len(r.styles) {
		style = r.styles[index]
	}
	isText := true
	switch {
	case !r.isVersion1 && style.isDuration(v):
		r.buffer = appendDuration(r.buffer[:0], v)
	case !r.isVersion1 && r.getColumn().isPercent(style, v):
		r.buffer = appendPercent(r.buffer[:0], v)
	default:
		r.buffer, isText = style.appendFormatted(r.buffer[:0], v, r.date1904)
	}
	if !isText {
		return r.cells.AddNumber(r.row-1, r.column-1, v)
	}
	return r.cells.AddText(r.row-1, r.column-1, r.buffer)
}

// columnStats describes the cells of a column so far.
type columnStats struct {
	zeroFormulaCount        int
	hasComputedFormula      bool
	hasPercent, hasFraction bool // at most one is set
}

func (r *sheetReader) getColumn() *columnStats {
	for len(r.columns) <= r.column {
		r.columns = append(r.columns, columnStats{})
	}
	return &r.columns[r.column]
}

// isPercent reports whether v is read as a percentage. The stored values of a column are on one
// scale even if only some have the format, so the first fraction decides for the rest.
func (c *columnStats) isPercent(style numberStyle, v float64) bool {
	isPlain := style == numberStyle{}
	if !c.hasPercent && !c.hasFraction {
		c.hasPercent, c.hasFraction = style.percent, isPlain && v != 0 && math.Abs(v) < 1
	}
	return c.hasPercent && (style.percent && math.Abs(v) < 1e15 || isPlain && math.Abs(v) <= 1)
}

// findPlaceholderColumns returns the columns whose formulas all have the result 0, in a workbook
// that asks to be computed on opening. XlsxWriter stores that in place of each result.
func (r *sheetReader) findPlaceholderColumns() map[int]bool {
	columns := map[int]bool{}
	for column, stats := range r.columns {
		if r.needsCalculation && stats.zeroFormulaCount > 0 && !stats.hasComputedFormula {
			columns[column] = true
			r.uncomputedCount += stats.zeroFormulaCount
		}
	}
	return columns
}

// addMerge reads a range such as "A2:B41".
func (r *sheetReader) addMerge(reference string) error {
	first, last, _ := strings.Cut(reference, ":")
	parseRow := func(cell string) int {
		row, _ := strconv.Atoi(strings.TrimLeftFunc(cell, unicode.IsLetter))
		return row
	}
	top, left, bottom, right := parseRow(first), parseColumnNumber(first), parseRow(last), parseColumnNumber(last)
	if r.isVersion1 || top < 1 || left < 1 || bottom < top || right < left || right > maxColumns {
		return nil
	}
	return r.cells.Merge(top-1, left-1, bottom-1, right-1)
}
