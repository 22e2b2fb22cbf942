package table

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// This file handles headers of more than one row.

// maxExtraHeaderRows bounds the rows between the column names and the data.
const maxExtraHeaderRows = 3

// sampleRow returns the i-th non-empty row.
func (s *layoutDetector) sampleRow(i int) []span { return s.row(s.nonEmptyRows[i]) }

// countBelow counts the sampled rows after the i-th whose cell in a column satisfies the predicate.
func (s *layoutDetector) countBelow(i, column int, predicate func(text []byte) bool) (count int) {
	for _, at := range s.nonEmptyRows[i+1:] {
		if row := s.row(at); column < len(row) && predicate(s.text(row[column])) {
			count++
		}
	}
	return count
}

// recursBelow reports whether a cell of the i-th row occurs again in its column.
func (s *layoutDetector) recursBelow(i, column int) bool {
	text := s.text(s.sampleRow(i)[column])
	return s.countBelow(i, column, func(other []byte) bool { return bytes.Equal(other, text) }) > 0
}

// isSurveyOptionRow recognizes the second header row of a SurveyMonkey export, which has either an
// option or the word "Response" under each question, and nothing under the respondent id.
func (s *layoutDetector) isSurveyOptionRow(i int) bool {
	row, count := s.sampleRow(i), 0
	for j, cell := range row {
		if text := string(s.text(cell)); (text == "Response" || text == "Open-Ended Response") && !s.recursBelow(i, j) {
			count++
		}
	}
	// An option may be a number only if a question spans several columns.
	questions := s.sampleRow(i - 1)
	if count == 0 || s.countCells(row, s.numeric).values > 0 && countNonEmpty(questions) == len(questions) {
		return false
	}
	return count > 1 || len(s.text(row[0])) == 0
}

// findSurveyHeader returns the row of questions if the table is a SurveyMonkey export, whose
// second row may have more cells than the first. Otherwise it returns top.
func (s *layoutDetector) findSurveyHeader(top int) int {
	for i := 1; i <= top; i++ {
		questions := s.sampleRow(i - 1)
		if s.isSurveyOptionRow(i) && s.expected.countMatches(s.grid, questions) >= s.expected.countMatches(s.grid, s.sampleRow(top)) {
			return i - 1
		}
	}
	return top
}

// countExtraHeaderRows counts the rows between the header, which is the top-th row, and the data.
func (s *layoutDetector) countExtraHeaderRows(top int) (count int) {
	if s.width == 1 {
		return 0
	}
	limit := min(maxExtraHeaderRows, len(s.nonEmptyRows)-top-1)
	for n := 1; n <= limit; n++ { // Qualtrics ends its header with a row of JSON objects.
		if slices.ContainsFunc(s.sampleRow(top+n), func(cell span) bool {
			return bytes.HasPrefix(s.text(cell), []byte(`{"ImportId"`)) || bytes.HasPrefix(s.text(cell), []byte(`{'ImportId'`))
		}) {
			return n
		}
	}
	for ; count < limit; count++ {
		if i := top + 1 + count; !s.isSurveyOptionRow(i) && !s.isUnitRow(i) && !s.isDescriptionRow(i, top) {
			break
		}
	}
	return count
}

// isDescriptionRow recognizes a row of questions, descriptions or sub-headings: it has few numbers,
// such as the unit 1000, and text unlike the rest of its columns.
func (s *layoutDetector) isDescriptionRow(i, top int) bool {
	header, row, belowCount := s.sampleRow(top), s.sampleRow(i), len(s.nonEmptyRows)-i-1
	if len(row) > s.width || len(row) < len(header)-1 || belowCount == 0 {
		return false
	}
	if counts := s.countCells(row, s.numeric); counts.values > 0 && (counts.words <= counts.values || counts.words < 4) {
		return false
	}
	wordsOverNumbers, unseenLevelCount := map[string]bool{}, 0
	for j, cell := range row {
		switch text := s.text(cell); {
		case classifyCell(text) == emptyCell, classifyCell(text) == valueCell && s.numeric[j]:
		case s.recursBelow(i, j):
			// The heading of a multiple-choice option is also its value.
			if j < len(header) && len(s.text(header[j])) > 0 && (j+1 == len(header) || len(s.text(header[j+1])) > 0) {
				return false
			}
		case s.numeric[j]:
			if s.isHeadingOfNumbers(i, j) {
				wordsOverNumbers[string(text)] = true
			}
		case belowCount >= 20:
			levels := map[string]bool{}
			filledCount := s.countBelow(i, j, func(other []byte) bool { levels[string(other)] = true; return len(other) > 0 })
			if 5*len(levels) <= filledCount {
				unseenLevelCount++
			}
		}
	}
	evidence := len(wordsOverNumbers) + unseenLevelCount
	if len(wordsOverNumbers) == 0 {
		// A first row of data may have several rare categories, so it must also look like a header.
		isQuestion := func(cell span) bool { return bytes.HasSuffix(s.text(cell), []byte("?")) }
		if unseenLevelCount < countNonEmpty(row)-1 || countNonEmpty(header) == len(header) && !slices.ContainsFunc(row, isQuestion) {
			return false
		}
	}
	return evidence >= 3 && len(wordsOverNumbers) > 0 || evidence >= 2 && belowCount >= 3 && !s.keepRows
}

// isHeadingOfNumbers reports whether a word in the i-th row has almost none below it, but for
// further header rows. In a column that mixes words and numbers, as codes do, a word is a value.
func (s *layoutDetector) isHeadingOfNumbers(i, column int) bool {
	isWord := func(text []byte) bool { return classifyCell(text) == wordCell }
	last := min(i+maxExtraHeaderRows-1, len(s.nonEmptyRows)-1)
	// A single letter may be a code for a missing number, but $ or % cannot.
	if text := s.text(s.sampleRow(i)[column]); s.keepRows && len(text) == 1 && unicode.IsLetter(rune(text[0])) {
		return false
	}
	return 20*s.countBelow(last, column, isWord) <= len(s.nonEmptyRows)-last
}

// isUnitRow recognizes a row of units below the header: short words above numbers, and little
// else. A rule of dashes counts too.
func (s *layoutDetector) isUnitRow(i int) bool {
	if i+1 >= len(s.nonEmptyRows) {
		return false
	}
	row := s.sampleRow(i)
	if s.isHorizontalRule(row) {
		return true
	}
	isCertain := !s.keepRows
	for j, cell := range row {
		text := s.text(cell)
		if classifyCell(text) == emptyCell {
			continue
		}
		isCertain = isCertain || j < s.width && s.numeric[j] && s.isHeadingOfNumbers(i, j)
		isBracketed := text[0] == '(' || text[0] == '['
		if len(text) > 16 || !isBracketed && (j >= s.width || !s.numeric[j] || s.keepRows && !isUnitSymbol(string(text))) {
			return false
		}
	}
	counts := s.countCells(row, s.numeric)
	return isCertain && counts.words > 0 && counts.values == 0 && s.countCells(s.sampleRow(i+1), s.numeric).words == 0
}

// isUnitSymbol recognizes common units, and products and quotients of them.
func isUnitSymbol(text string) bool {
	const symbols = " % ‰ $ € £ ¥ usd eur gbp jpy chf ° °c °f degc degf deg k m mm cm km µm um nm ft in mi sqft ha g mg µg ug kg t lb lbs oz " +
		"l ml dl gal s sec ms min h hr hrs hours d day days week weeks month months y yr years w kw mw wh kwh mwh j kj mj cal kcal hp " +
		"v mv kv a ma hz khz mhz n kn pa hpa kpa mpa bar mbar psi mmhg mol mmol ppm ppb db rpm bpm mph kph mpg pcs count percent "
	factors := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune("/*·^-²³123 ", r) })
	return len(factors) > 0 && !slices.ContainsFunc(factors, func(factor string) bool { return !strings.Contains(symbols, " "+factor+" ") })
}

// isHorizontalRule reports whether a row has only lines of dashes, or the dash that says a number
// has no unit. That dash is also a missing value, so it does not suffice if rows must be kept.
func (s *layoutDetector) isHorizontalRule(row []span) bool {
	hasLine := false
	for j, cell := range row {
		text := s.text(cell)
		isLine := len(text) >= 3 && len(bytes.Trim(text, "-=:+")) == 0
		if len(text) > 0 && !isLine && (string(text) != "-" || j >= s.width || !s.numeric[j]) {
			return false
		}
		hasLine = hasLine || isLine
	}
	return hasLine || !s.keepRows
}

// completeNames fills the empty names of the header, which is the top-th row, from the other rows
// of a multi-row header.
func (s *layoutDetector) completeNames(header []string, top, extraRowCount int) []string {
	names := slices.Clone(header)
	getText := func(i, column int) string {
		if row := s.sampleRow(i); column < len(row) {
			return string(s.text(row[column]))
		}
		return ""
	}
	hasOptions := extraRowCount > 0 && s.isSurveyOptionRow(top+1)
	hasSubheadings := extraRowCount > 0 && s.isDescriptionRow(top+1, top)
	hasGroups := top > 0 && s.nonEmptyRows[top-1] == s.nonEmptyRows[top]-1 && s.isGroupRow(top-1)
	group := ""
	for j, name := range header {
		startsGroup := name != "" && j+1 < len(header) && header[j+1] == "" && hasSubheadings && getText(top+1, j+1) != ""
		if name != "" {
			group = name
		}
		switch {
		case s.expected.has(name), name == "" && s.expected.has(positionalName(j)):
		case hasOptions:
			if name == "" && getText(top+1, j) != "" {
				names[j] = group + ": " + getText(top+1, j)
			}
		case hasSubheadings && (name == "" || startsGroup) && getText(top+1, j) != "":
			names[j] = getText(top+1, j)
		case name == "" && hasGroups && getText(top-1, j) != "":
			names[j] = getText(top-1, j)
		case name == "" && s.isWorksheet && j < len(s.sampleRow(top)) && s.isMergedCell(s.sampleRow(top)[j]):
			names[j] = group
		}
	}
	if hasGroups && !hasSubheadings && !hasOptions {
		return s.qualifyRepeatedNames(names, func(column int) string { return getText(top-1, column) })
	}
	if hasSubheadings && !hasOptions {
		return s.qualifyRepeatedNames(names, func(column int) string { return header[column] })
	}
	return names
}

// qualifyRepeatedNames prefixes each repeated name with the heading of its group, as in "2019 Men",
// unless the caller expects one by its numbered form.
func (s *layoutDetector) qualifyRepeatedNames(names []string, getHeading func(column int) string) []string {
	numbered, _ := NormalizeNames(names)
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	qualified, heading := slices.Clone(names), ""
	for j, name := range names {
		if heading = cmp.Or(getHeading(j), heading); name == "" || counts[name] == 1 {
			continue
		}
		if s.expected.has(numbered[j]) {
			return names
		}
		if heading != name {
			qualified[j] = strings.TrimSpace(heading + " " + name)
		}
	}
	return qualified
}

// isYearRow recognizes the header of a table with a column for each year: its numbers are three or
// more different years in order, and those of most of the next rows are not years.
func (s *layoutDetector) isYearRow(i int) bool {
	parseYears := func(row []span) (years []int) {
		for _, cell := range row {
			if text := s.text(cell); classifyCell(text) == valueCell {
				year, err := strconv.Atoi(string(text[:min(len(text), 4)]))
				if err != nil || year < 1800 || year > 2100 || len(text) > 4 && text[4] != ' ' { // a footnote may follow
					return nil
				}
				years = append(years, year)
			}
		}
		return years
	}
	years, below := slices.Compact(parseYears(s.sampleRow(i))), s.nonEmptyRows[i+1:]
	if len(years) < 3 || len(below) == 0 {
		return false
	}
	if years[0] > years[1] {
		slices.Reverse(years)
	}
	below = below[:min(len(below), 5)]
	others := slices.DeleteFunc(slices.Clone(below), func(at int) bool { return len(parseYears(s.row(at))) > 1 })
	return slices.IsSorted(years) && 2*len(others) > len(below)
}

// isGroupRow reports whether the i-th row could be the upper row of a header, and is not a title.
func (s *layoutDetector) isGroupRow(i int) bool {
	row := s.sampleRow(i)
	return countNonEmpty(row) >= 2 && len(row) == s.width && !s.isComment(s.nonEmptyRows[i]) && !s.isMetadata(row)
}
