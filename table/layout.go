package table

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/lamina/lamina/internal/phrase"
)

const (
	maxTitleRows   = 50  // the number of rows searched for a header
	sampleRowCount = 200 // the number of rows sampled to infer each column's content
)

// A layout locates the table in a grid of cells.
type layout struct {
	header   []string // as written; nil if there is none
	names    []string // the header, completed from its other rows
	start    int      // the first row of the grid below the header or titles
	width    int      // cells in a row
	minWidth int      // a row may lack the cells after these, which have no name
	numeric  []bool   // which cells of a row usually hold numbers or dates
	notes    []string

	hasDecimalComma bool
	keepRows        bool // see Options.KeepRows
}

// A layoutDetector holds statistics of the first rows of a grid.
type layoutDetector struct {
	*grid
	expected        nameSet
	unit            string // "line" or "row"
	nonEmptyRows    []int  // the rows with any text
	width           int    // the modal number of cells
	usedColumnCount int    // columns with text in more than one row
	numeric         []bool
	hasDecimalComma bool
	keepRows        bool
	isWorksheet     bool
}

func newLayoutDetector(g *grid, expected nameSet, unit string) *layoutDetector {
	s := &layoutDetector{grid: g, expected: expected, unit: unit, width: g.modalWidth()}
	for i := 0; i < g.rowCount() && len(s.nonEmptyRows) < sampleRowCount; i++ {
		if countNonEmpty(g.row(i)) > 0 {
			s.nonEmptyRows = append(s.nonEmptyRows, i)
		}
	}
	uses := make([]int, s.width)
	for _, i := range s.nonEmptyRows {
		for j, cell := range s.clipRow(i) {
			if cell.end > cell.start {
				uses[j]++
			}
		}
	}
	for _, n := range uses {
		if n >= min(2, len(s.nonEmptyRows)) {
			s.usedColumnCount++
		}
	}
	values, words := make([]int, s.width), make([]int, s.width)
	for _, i := range s.nonEmptyRows {
		if !s.isFull(i) {
			continue
		}
		for j, cell := range s.clipRow(i) {
			switch classifyCell(g.text(cell)) {
			case valueCell:
				values[j]++
				s.hasDecimalComma = s.hasDecimalComma || isDecimalCommaNumber(g.text(cell))
			case wordCell:
				words[j]++
			}
		}
	}
	s.numeric = make([]bool, s.width)
	for j := range s.numeric {
		s.numeric[j] = values[j] > 0 && values[j] >= words[j]-2 // a name and a unit are words too
	}
	return s
}

// clipRow returns a row without any cells beyond the modal width.
func (s *layoutDetector) clipRow(i int) []span { return s.row(i)[:min(s.width, len(s.row(i)))] }

// isFull reports whether a row has text in most of the columns in use.
func (s *layoutDetector) isFull(i int) bool {
	row := s.row(i)
	return 2*countNonEmpty(row) > s.usedColumnCount && (len(row) > 1 || s.width == 1)
}

// cellCounts counts a row's cells by class, in the columns that hold numbers and in the others.
type cellCounts struct{ values, words, otherWords int }

func (g *grid) countCells(row []span, numeric []bool) (t cellCounts) {
	for j, cell := range row {
		switch class, isNumeric := classifyCell(g.text(cell)), j < len(numeric) && numeric[j]; {
		case isNumeric && class == valueCell:
			t.values++
		case isNumeric && class == wordCell:
			t.words++
		case class != emptyCell:
			t.otherWords++
		}
	}
	return t
}

func (s *layoutDetector) isComment(i int) bool {
	first := s.text(s.row(i)[0])
	return bytes.HasPrefix(first, []byte("#")) || bytes.HasPrefix(first, []byte("//"))
}

// isTitle reports whether a row at the top is clearly not part of the table.
func (s *layoutDetector) isTitle(i int) bool {
	row := s.row(i)
	first := s.text(row[slices.IndexFunc(row, func(c span) bool { return c.end > c.start })])
	switch t := s.countCells(row, s.numeric); {
	case s.width == 1:
		return bytes.HasPrefix(first, []byte("```")) || string(first) == "#" || bytes.HasPrefix(first, []byte("# ")) && bytes.ContainsAny(first, ":=")
	case classifyCell(first) != wordCell:
		return false
	case len(row) < s.width || countNonEmpty(row) > s.width+1:
		return len(row) == 1 || s.isComment(i) || t.values == 0 && !s.isFull(i)
	default: // padded with separators, as a spreadsheet does
		return countNonEmpty(row) == 1 && s.usedColumnCount > 2 && t.words > 0
	}
}

// findFirstRow returns the row of s.nonEmptyRows that the table starts with, be it a header or data.
func (s *layoutDetector) findFirstRow() int {
	top := 0
	for top < min(len(s.nonEmptyRows)-1, maxTitleRows) && s.isTitle(s.nonEmptyRows[top]) {
		top++
	}
	// A later row is preferred if it has more cells and has names above the numbers, or names what is
	// expected. The search ends at the first row of data.
	for next := top; next < min(len(s.nonEmptyRows), maxTitleRows); next++ {
		best, row := s.row(s.nonEmptyRows[top]), s.row(s.nonEmptyRows[next])
		t := s.countCells(row, s.numeric)
		if s.isYearRow(next) {
			t.words, t.values = t.words+t.values, 0
		}
		named, bestNamed := s.expected.countMatches(s.grid, row), s.expected.countMatches(s.grid, best)
		bestFits := len(best) == s.width && !s.isComment(s.nonEmptyRows[top]) || countNonEmpty(best) == s.width && len(row) != s.width
		switch {
		case named > bestNamed && (t.words > 0 || countNonEmpty(row) > countNonEmpty(best) || !bestFits),
			named == bestNamed && t.words > 0 && t.values == 0 && len(row) == s.width && (countNonEmpty(row) > countNonEmpty(best) || !bestFits && countNonEmpty(row) == s.width),
			named == bestNamed && !slices.Contains(s.numeric, true) && (countNonEmpty(row) > 2*countNonEmpty(best) || len(best) == 2 && countNonEmpty(best[1:]) == 0 && countNonEmpty(row) == 2):
			top = next
		case t.values > t.words && s.isFull(s.nonEmptyRows[next]) && len(row) >= s.width && !s.isComment(s.nonEmptyRows[next]) && !s.isMetadata(row):
			return top
		}
	}
	return top
}

// mayBeData reports whether the i-th non-empty row, which looks like a title, adjoins the rows
// below it and has their width.
func (s *layoutDetector) mayBeData(i int) bool {
	at := s.nonEmptyRows[i]
	return s.nonEmptyRows[i+1] == at+1 && len(s.row(at)) == s.width && s.width > 1 && !s.isComment(at) && !s.isMetadata(s.row(at))
}

// isMetadata recognizes a row such as "Exported:,2024-01-31".
func (s *layoutDetector) isMetadata(row []span) bool {
	return bytes.HasSuffix(s.text(row[0]), []byte(":"))
}

// isHeader classifies the top row. Confident is false when the evidence is weak.
func (s *layoutDetector) isHeader(top int) (header, confident bool) {
	row := s.row(s.nonEmptyRows[top])
	t := s.countCells(row, s.numeric)
	switch {
	case s.expected.countMatches(s.grid, row) > 0:
		return true, true
	case s.expected.isPositional() && (s.keepRows || t.words == 0 || t.values > 0):
		return false, true
	case t.words > 0 && t.values == 0:
		return true, true
	case s.isIntegerSequence(row), s.isYearRow(top), s.numbersItsColumns(top):
		return true, false
	case t.words > 0: // names beside numbers, such as "age,2019,2021"
		return s.hasDistinctCells(row) && !slices.ContainsFunc(row, func(c span) bool {
			return classifyCell(s.text(c)) == valueCell && bytes.ContainsAny(s.text(c), ".,")
		}), false
	case t.values > 0 || 2*t.otherWords < s.usedColumnCount:
		return false, true
	}
	for j, cell := range s.clipRow(s.nonEmptyRows[top]) {
		if s.numeric[j] && cell.end > cell.start { // a missing number, such as NA
			return false, true
		}
	}
	// Every column is text. A column's name is seldom one of its values.
	repeated := 0
	for j, cell := range row {
		if cell.end > cell.start && slices.ContainsFunc(s.nonEmptyRows[top+1:], func(i int) bool {
			other := s.row(i)
			return j < len(other) && bytes.Equal(s.text(other[j]), s.text(cell)) && (s.width == 1 || !s.equalRows(row, other))
		}) {
			repeated++
		}
	}
	return 2*repeated < countNonEmpty(row) && t.otherWords > 0, len(s.nonEmptyRows) == top+1
}

func (g *grid) equalRows(a, b []span) bool {
	return slices.EqualFunc(a, b, func(a, b span) bool { return bytes.Equal(g.text(a), g.text(b)) })
}

func (s *layoutDetector) hasDistinctCells(row []span) bool {
	seen := map[string]bool{}
	for _, cell := range row {
		if cell.end > cell.start {
			seen[string(s.text(cell))] = true
		}
	}
	return len(seen) == countNonEmpty(row)
}

// numbersItsColumns recognizes a short header such as 0,1,label or 1,2,3: consecutive integers, at
// least two of them above columns of fractions, beside words that do not recur.
func (s *layoutDetector) numbersItsColumns(top int) bool {
	hasFraction := func(text []byte) bool { return classifyCell(text) == valueCell && bytes.ContainsAny(text, ".,") }
	next, fractionColumnCount := -1, 0
	for j, cell := range s.sampleRow(top) {
		v, err := strconv.Atoi(string(s.text(cell)))
		switch {
		case err != nil && classifyCell(s.text(cell)) != valueCell && !s.recursBelow(top, j):
			continue
		case err != nil, v != next && (next >= 0 || v < 0 || v > 1):
			return false
		}
		if next = v + 1; 10*s.countBelow(top, j, hasFraction) >= 9*(len(s.nonEmptyRows)-top-1) {
			fractionColumnCount++
		}
	}
	return fractionColumnCount >= 2 && len(s.nonEmptyRows) > top+2
}

// isIntegerSequence recognizes the numbers that serve as names: 0, 1, 2, 3 and runs of years.
func (s *layoutDetector) isIntegerSequence(row []span) bool {
	var first, n int
	for _, cell := range row {
		if classifyCell(s.text(cell)) != valueCell {
			continue
		}
		v, err := strconv.Atoi(string(s.text(cell)))
		if n == 0 {
			first = v
		}
		if err != nil || v != first+n {
			return false
		}
		n++
	}
	return len(s.nonEmptyRows) > 1 && (first == 0 && n >= 4 || first >= 1900 && first <= 2100 && n >= 3)
}

// hasRowNumbers reports whether the rows below the top are numbered from 1 in their first cell.
func (s *layoutDetector) hasRowNumbers(top int) bool {
	for n, i := range s.nonEmptyRows[top+1:] {
		if string(s.text(s.row(i)[0])) != strconv.Itoa(n+1) {
			return false
		}
	}
	return len(s.nonEmptyRows) > top+3
}

// detect finds the table in a grid that has some text.
// Comments counts the lines that were skipped before the grid.
func (s *layoutDetector) detect(o Options, comments int) layout {
	l := layout{width: s.width, minWidth: s.width, numeric: s.numeric, hasDecimalComma: s.hasDecimalComma, keepRows: s.keepRows}
	top := s.findSurveyHeader(s.findFirstRow())
	hasHeader, confident := s.isHeader(top)
	if o.Header != nil {
		hasHeader, confident = *o.Header, true
	}
	for !hasHeader && s.keepRows && top > 0 && s.mayBeData(top-1) {
		top--
	}
	if comments > 0 {
		l.notes = append(l.notes, "skipped "+phrase.Count(comments+top, "line")+" of comments above the table")
	} else if top > 0 {
		first := s.nonEmptyRows[0]
		l.notes = append(l.notes, fmt.Sprintf("skipped %s above the table, starting with %s", phrase.Count(top, s.unit), s.formatExcerpt(s.row(first))))
	}
	l.start = s.nonEmptyRows[top]
	row, line := s.row(l.start), s.lines[l.start]
	if !hasHeader {
		if !confident {
			l.notes = append(l.notes, fmt.Sprintf("took %s %d for data; use `header: true` if it names the columns", s.unit, line))
		}
		if top == 0 && s.width == 1 {
			l.start = 0 // the blank lines above are empty cells
		}
		return l
	}
	if !confident {
		l.notes = append(l.notes, fmt.Sprintf("took %s %d for the column names; use `header: false` if it is data", s.unit, line))
	}
	for _, cell := range row {
		l.header = append(l.header, string(s.text(cell)))
	}
	switch {
	case len(row) == s.width+1 && l.header[0] == "#": // as NumPy writes
		l.header = l.header[1:]
	case len(row) == s.width-1 && s.hasRowNumbers(top): // as R writes
		l.header = slices.Insert(l.header, 0, "")
	}
	l.width = len(l.header)
	for l.minWidth = l.width; l.minWidth > 1 && l.header[l.minWidth-1] == ""; {
		l.minWidth--
	}
	l.numeric = append(slices.Clone(s.numeric), make([]bool, max(0, l.width-s.width))...)[:l.width]
	extraRowCount := s.countExtraHeaderRows(top)
	l.start, l.names = s.nonEmptyRows[top+extraRowCount]+1, l.header
	if len(row) == l.width && !o.IsVersion1() {
		l.names = s.completeNames(l.header, top, extraRowCount)
	}
	for _, i := range s.nonEmptyRows[top+1:][:extraRowCount] {
		l.notes = append(l.notes, fmt.Sprintf("skipped %s %d, which looks like units, a rule or more of the header: %s", s.unit, s.lines[i], s.formatExcerpt(s.row(i))))
	}
	return l
}
