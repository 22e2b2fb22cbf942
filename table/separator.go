package table

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lamina/lamina/internal/errs"
)

func parseSeparator(name string) (byte, error) {
	switch strings.ToLower(name) {
	case "tab", `\t`:
		return '\t', nil
	case "space":
		return whitespaceSeparator, nil
	case "comma":
		return ',', nil
	case "semicolon":
		return ';', nil
	case "none":
		return noSeparator, nil
	}
	if len(name) != 1 || name[0] >= utf8.RuneSelf || name[0] == '"' || isLineEnd(name[0]) {
		return 0, errs.Inputf(errs.InvalidValue, "`separator` must be one ASCII character, tab, space or none, not %q", name)
	}
	return name[0], nil
}

// parseSeparatorLine reads the "sep=;" line that tells Excel the separator, and returns its length.
func parseSeparatorLine(head []byte) (separator byte, length int) {
	end := findLineEnd(head, 0)
	line := bytes.Trim(head[:end], `"`)
	if len(line) < 5 || !bytes.EqualFold(line[:4], []byte("sep=")) || len(bytes.Trim(line[5:], string(line[4:5])+`" `)) > 0 {
		return 0, 0
	}
	separator, err := parseSeparator(string(line[4:5]))
	if err != nil {
		return 0, 0
	}
	if bytes.HasPrefix(head[end:], []byte("\r\n")) {
		end++
	}
	return separator, min(end+1, len(head))
}

// A separatorScore measures how well one separator splits the first rows.
type separatorScore struct {
	separator              byte
	rowCount               int  // that are not blank
	consistentRowCount     int  // rows of the modal width, if that is above one
	splitsFirstRow         bool // the first row is split
	hasExpectedColumn      bool // a split row names an expected column
	trailingSeparatorCount int  // cells that end in a comma, semicolon or pipe
	cellCount              int
	valueCount             int // cells that look like numbers or dates
}

// detectSeparator picks the separator that gives the most rows the same width. Among equals it
// takes the one that leaves more parsable numbers, which keeps decimal commas inside their cells.
func detectSeparator(head []byte, expected nameSet, quotes quotePolicy) byte {
	const trialRows, trialBytes = 100, 32 << 10
	g := grid{quotes: quotes}
	var buffer []byte
	try := func(separator byte) separatorScore {
		text := head
		if len(text) > trialBytes {
			if end := completeRowsLength(text[:trialBytes], separator); countLines(text[:end]) > 10 {
				text = text[:end]
			}
		}
		buffer = append(slices.Grow(buffer[:0], len(text)+scannerPadding), text...)
		t := separatorScore{separator: separator}
		if err := g.parse(buffer, separator, 1, trialRows); err != nil && g.rowCount() == 0 {
			// Let the reader report the error, with the separator that most likely met it.
			t.splitsFirstRow = bytes.IndexByte(text, separator) >= 0
			return t
		}
		return t.measure(&g, expected)
	}

	var best separatorScore
	for _, separator := range []byte{'\t', ';', '|', ','} {
		if bytes.IndexByte(head, separator) < 0 {
			continue
		}
		if t := try(separator); (t.splitsFirstRow || t.hasExpectedColumn || 2*t.consistentRowCount >= max(t.rowCount, 1)) && (best.separator == 0 || t.isBetterThan(best)) {
			best = t
		}
	}
	complete := try(noSeparator)
	if complete.hasExpectedColumn && !best.hasExpectedColumn {
		return noSeparator
	}
	if try(whitespaceSeparator).prefersWhitespace(best, complete) {
		return whitespaceSeparator
	}
	if best.separator == 0 {
		return noSeparator
	}
	return best.separator
}

func (t separatorScore) measure(g *grid, expected nameSet) separatorScore {
	width := g.modalWidth()
	for i := range g.rowCount() {
		row := g.row(i)
		if g.isBlankLine(i) {
			continue
		}
		if t.rowCount++; t.rowCount == 1 {
			t.splitsFirstRow = len(row) > 1
		}
		isTimestamp := t.separator == whitespaceSeparator && len(row) == 2 && bytes.Contains(g.text(row[1]), []byte(":"))
		if len(row) == width && width > 1 && !isTimestamp {
			t.consistentRowCount++
		}
		if len(row) > 1 && t.rowCount <= maxTitleRows || t.separator == noSeparator && t.rowCount == 1 {
			t.hasExpectedColumn = t.hasExpectedColumn || expected.countMatches(g, row) > 0
		}
		for _, cell := range row {
			if cell.end > cell.start && strings.IndexByte(",;|", g.data[cell.end-1]) >= 0 {
				t.trailingSeparatorCount++
			}
			if t.cellCount++; classifyCell(g.text(cell)) == valueCell {
				t.valueCount++
			}
		}
	}
	return t
}

func (t separatorScore) isBetterThan(other separatorScore) bool {
	if t.hasExpectedColumn != other.hasExpectedColumn {
		return t.hasExpectedColumn
	}
	// By fraction, since a wrong separator may not see that a line break is quoted. One more row
	// penalizes a separator whose parse failed early.
	if ours, theirs := t.consistentRowCount*(other.rowCount+1), other.consistentRowCount*(t.rowCount+1); ours != theirs {
		return ours > theirs
	}
	return t.valueFraction() > other.valueFraction()
}

// prefersWhitespace compares the score of whitespace with the best other one, if any, and that of whole
// lines. Spaces occur in any text, so they must make a clearly better table.
func (t separatorScore) prefersWhitespace(best, complete separatorScore) bool {
	const maxNoteRows = 4 // titles and notes that may split into as many words as there are columns
	switch {
	case 2*t.consistentRowCount <= t.rowCount:
		return false
	case best.separator == 0:
		return t.hasExpectedColumn || t.valueFraction() > complete.valueFraction() || t.splitsFirstRow && t.valueCount > 0 || t.consistentRowCount == t.rowCount && t.rowCount > 2
	case 2*t.trailingSeparatorCount >= t.consistentRowCount:
		return false // they follow the real separator
	case best.separator == '\t' && t.valueCount < 2*best.valueCount && t.consistentRowCount <= best.consistentRowCount+maxNoteRows:
		return false // they found only the tabs, and lose the empty cells
	}
	return t.consistentRowCount >= best.consistentRowCount && t.valueFraction() > max(best.valueFraction(), complete.valueFraction()) && (t.hasExpectedColumn || !best.hasExpectedColumn)
}

// valueFraction is the fraction of the cells that look like values.
func (t separatorScore) valueFraction() float64 {
	return float64(t.valueCount) / float64(max(t.cellCount, 1))
}

// modalWidth returns the most frequent number of cells among the rows that are split, else 1.
func (g *grid) modalWidth() int {
	counts, usual := map[int]int{}, 1
	for i := range g.rowCount() {
		if n := len(g.row(i)); n > 1 {
			if counts[n]++; counts[n] > counts[usual] || counts[n] == counts[usual] && n > usual {
				usual = n
			}
		}
	}
	return usual
}
