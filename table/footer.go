package table

import (
	"bytes"
	"math"
	"slices"
)

// findFooter returns the row of a file's last block at which the table has ended: from there on are
// only empty rows, notes and a row of totals.
func (l *layout) findFooter(g *grid, isFirstBlock bool) int {
	end := g.rowCount()
	if l.width == 1 { // any text may be a cell, and so may a quoted empty one
		for end > 0 && (g.isBlankLine(end-1) || string(g.text(g.row(end - 1)[0])) == "```") {
			end--
		}
		return end
	}
	end = l.findNotes(g)
	if l.keepRows {
		return l.trimSeparatorRows(g, end, isFirstBlock)
	}
	// Notes spread over several rows, and one certain note marks its neighbors as notes too.
	start, certain := end, false
	for ; start > 0 && l.mayBeNote(g, start-1); start-- {
		certain = certain || l.isNote(g, start-1)
		if certain || start == end && countNonEmpty(g.row(start-1)) == 0 {
			end = start - 1
		}
		if countNonEmpty(g.row(start-1)) == 0 {
			certain = false
		}
	}
	if end > 1 && l.isGrandTotal(g, end-1) {
		end = trimEmptyRows(g, end-1)
	}
	return end
}

// trimEmptyRows returns the index after the last non-empty row before end.
func trimEmptyRows(g *grid, end int) int {
	for end > 0 && countNonEmpty(g.row(end-1)) == 0 {
		end--
	}
	return end
}

// trimSeparatorRows drops the rows of bare separators that a spreadsheet exports after a table.
// They are rows of missing cells instead if there is only one, or the table has others or nothing else.
func (l *layout) trimSeparatorRows(g *grid, end int, isFirstBlock bool) int {
	trimmed, trailingCount, hasInterior := trimEmptyRows(g, end), 0, false
	for i := range end {
		if row := g.row(i); len(row) >= max(2, l.minWidth) && countNonEmpty(row) == 0 {
			if i < trimmed {
				hasInterior = true
			} else {
				trailingCount++
			}
		}
	}
	if end < g.rowCount() || trailingCount == 0 || trailingCount > 1 && !hasInterior && (trimmed > 0 || !isFirstBlock) {
		return trimmed
	}
	for g.isBlankLine(end - 1) {
		end--
	}
	return end
}

// findNotes returns the first row after the last certain row of data that is certainly a note.
func (l *layout) findNotes(g *grid) int {
	start := g.rowCount()
	for start > 0 && !l.isData(g, start-1) {
		start--
	}
	for start < g.rowCount() && !l.startsNotes(g, start) {
		start++
	}
	return start
}

func (l *layout) isRagged(row []span) bool {
	return len(row) < l.minWidth || len(row) > l.width && countNonEmpty(row[l.width:]) > 0
}

// isData reports whether a row has too many cells or numbers to be a note.
func (l *layout) isData(g *grid, i int) bool {
	row := g.row(i)
	if l.isRagged(row) {
		return false
	}
	counts := g.countCells(row, l.numeric)
	isDense := 2*countNonEmpty(row) > l.width && (counts.words == 0 || counts.values > counts.words || countNonEmpty(row) == l.width)
	return counts.values >= 2 || isDense
}

// isProse reports whether text has at least three words.
func isProse(text []byte) bool { return bytes.Count(text, []byte(" ")) >= 2 }

// hasNotePrefix recognizes the usual openings of a footnote.
func hasNotePrefix(text []byte) bool {
	label, _, hasColon := bytes.Cut(text[:min(len(text), 20)], []byte(":"))
	switch string(bytes.ToLower(bytes.TrimSpace(label))) {
	case "notes", "footnotes", "legend", "```":
		return true
	case "source", "sources", "data source", "note", "footnote", "symbol legend", "quelle", "fuente", "fonte", "bron", "exported", "generated":
		return hasColon
	}
	return bytes.HasPrefix(text, []byte("*")) && isProse(text) || bytes.HasPrefix(text, []byte("# ")) || bytes.HasPrefix(text, []byte("©"))
}

// startsNotes reports whether a row cannot reasonably be data.
func (l *layout) startsNotes(g *grid, i int) bool {
	row := g.row(i)
	column := slices.IndexFunc(row, func(c span) bool { return c.end > c.start })
	if column < 0 || classifyCell(g.text(row[column])) != wordCell {
		return false
	}
	text, isSetApart := g.text(row[column]), i > 0 && countNonEmpty(g.row(i-1)) == 0
	hasPrefix, valueCount := hasNotePrefix(text), g.countCells(row, l.numeric).values
	if l.isRagged(row) {
		isSentence := len(row) == 1 && (bytes.Contains(text, []byte(" ")) || bytes.ContainsAny(text[:1], "#*-=")) || isProse(text)
		return hasPrefix || valueCount == 0 && (isSetApart || isSentence && len(row) < l.minWidth)
	}
	if valueCount > 0 || countNonEmpty(row) > 2 || !hasPrefix && (countNonEmpty(row) > 1 || !isProse(text)) {
		return false
	}
	// No cell of data looks like these.
	const longTextBytes = 40
	if hasPrefix && (bytes.HasSuffix(text, []byte(":")) || len(text) > longTextBytes && l.width > 2) ||
		column < l.width && l.numeric[column] && len(text) > longTextBytes {
		return true
	}
	for above := max(0, i-50); above < i; above++ {
		if other := g.row(above); column < len(other) && isProse(g.text(other[column])) {
			return isSetApart && (hasPrefix || l.width > 3) // in a column of prose, a sentence may be a value
		}
	}
	return i > 0 && (isSetApart || hasPrefix && column == 0 && countNonEmpty(row) == 1)
}

// mayBeNote reports whether a row is too sparse, or too short, to be sure that it is data.
func (l *layout) mayBeNote(g *grid, i int) bool {
	row := g.row(i)
	if l.isRagged(row) {
		return countNonEmpty(row) == 0 || l.isNote(g, i)
	}
	t := g.countCells(row, l.numeric)
	return countNonEmpty(row) == 0 || t.values == 0 && 2*countNonEmpty(row) <= min(l.width, 8) && t.words+t.otherWords > 0
}

// isNote reports whether a row that may be a note has a marker of one.
func (l *layout) isNote(g *grid, i int) bool {
	row := g.row(i)
	first := slices.IndexFunc(row, func(c span) bool { return c.end > c.start })
	if first < 0 || classifyCell(g.text(row[first])) != wordCell {
		return false
	}
	text := g.text(row[first])
	marked := bytes.Contains(text, []byte(": ")) || bytes.HasSuffix(text, []byte(":")) || bytes.ContainsAny(text[:1], "#*")
	setApart := i > 0 && countNonEmpty(g.row(i-1)) == 0
	t := g.countCells(row, l.numeric)
	if len(row) < l.minWidth {
		return len(row) == 1 || marked || setApart || t.words > 0 && t.values == 0
	}
	if l.isRagged(row) {
		return t.values == 0 && (marked || setApart)
	}
	return t.words > 0 && (l.width > 2 || bytes.Contains(text, []byte(" "))) || first == 0 && countNonEmpty(row) == 1 && (marked || setApart)
}

// isGrandTotal recognizes a last row that need not add up: it alone is labeled as a total, and it
// has no number, or one that exceeds all those above it.
func (l *layout) isGrandTotal(g *grid, i int) bool {
	row := g.row(i)
	j := slices.IndexFunc(row, func(c span) bool { return c.end > c.start })
	if j < 0 || !isTotalLabel(g.text(row[j])) || slices.ContainsFunc(row[j+1:], func(c span) bool { return classifyCell(g.text(c)) == wordCell }) {
		return false
	}
	isAnyAbove := func(column int, predicate func(text []byte) bool) bool {
		for above := range i {
			if other := g.row(above); column < len(other) && predicate(g.text(other[column])) {
				return true
			}
		}
		return false
	}
	if isAnyAbove(j, isTotalLabel) {
		return false
	}
	hasNumber := false
	for column := j + 1; column < len(row); column++ {
		total := parseAmount(g.text(row[column]), l.hasDecimalComma).value
		if math.IsNaN(total) {
			continue
		}
		hasNumber = true
		if !isAnyAbove(column, func(text []byte) bool { return math.Abs(parseAmount(text, l.hasDecimalComma).value) >= math.Abs(total) }) {
			return true
		}
	}
	return !hasNumber
}
