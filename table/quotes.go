package table

import "bytes"

// A quotePolicy says how the scanner treats double quotes. The zero value follows RFC 4180.
type quotePolicy struct {
	disabled bool // quotes are ordinary characters
	// numeric marks the columns of numbers. If it is set, a quoted cell whose lines are rows of
	// the table is taken to be a pair of stray quotes.
	numeric []bool
	// minValueCount is how many numbers those lines must have in numeric columns.
	minValueCount int
}

// newQuotePolicy enables the detection of stray quotes for the table that starts in g. A file
// that quotes other cells was probably written by a CSV library, so it needs stronger evidence.
func newQuotePolicy(g *grid, numeric []bool) quotePolicy {
	quotedCount := 0
	for _, cell := range g.cells {
		if cell.start > 0 && g.data[cell.start-1] == '"' {
			quotedCount++
		}
	}
	if quotedCount >= 3 {
		return quotePolicy{numeric: numeric, minValueCount: 8}
	}
	return quotePolicy{numeric: numeric, minValueCount: 1}
}

// spansRows reports whether text, the content of a multi-line quoted cell in a column, consists of
// the rest of one row, any number of complete rows, and the start of another. Rest is the remainder
// of that last line.
func (p *quotePolicy) spansRows(text, rest []byte, column int, separator byte) bool {
	width := len(p.numeric)
	if width < 2 || separator == whitespaceSeparator {
		return false
	}
	restCount := bytes.Count(rest, []byte{separator})
	if bytes.IndexByte(rest, '"') >= 0 { // its cells may be quoted, so assume that the quotes share a column
		restCount = width - 1 - column
	}
	lineCount, valueCount, wordCount, hasOtherNumeric := 0, 0, 0, false
	for start, first := 0, column; start <= len(text); first = 0 {
		end := findLineEnd(text, start)
		line, isLast := text[start:end], end == len(text)
		if start = end + 1; len(line) == 0 && lineCount > 0 && !isLast {
			continue
		}
		cellCount := first + 1 + bytes.Count(line, []byte{separator})
		if isLast {
			cellCount += restCount
		}
		if cellCount != width {
			return false
		}
		lineCount++
		j := first
		for cell := range bytes.SplitSeq(line, []byte{separator}) {
			if p.numeric[j] {
				hasOtherNumeric = true
				switch classifyCell(bytes.TrimSpace(cell)) {
				case valueCell:
					valueCount++
				case wordCell:
					wordCount++
				case emptyCell:
				}
			}
			j++
		}
	}
	if hasOtherNumeric {
		return valueCount >= p.minValueCount && valueCount >= 4*wordCount
	}
	// In prose, a comma is followed by a space.
	return bytes.Count(text, []byte{separator}) >= 2*p.minValueCount && !bytes.Contains(text, []byte{separator, ' '})
}
