package table

import (
	"bytes"
	"slices"
	"strings"
)

// A headerMatcher recognizes the header where it recurs, as it does in concatenated files.
type headerMatcher struct {
	header    []string         // in lower case
	indices   map[string][]int // of each name
	hashes    [1 << 12]bool    // of the names; see hashName
	canRepeat bool             // false if a row of data could equal the header
	canChange bool             // false if a row of data could be a permutation of it
}

func (s *layoutDetector) newHeaderMatcher(l *layout) *headerMatcher {
	m := &headerMatcher{indices: map[string][]int{}}
	for j, name := range l.header {
		lower := strings.ToLower(name)
		m.header, m.indices[lower] = append(m.header, lower), append(m.indices[lower], j)
		// A byte-order mark before a quoted name keeps the quotes in the cell.
		for _, form := range []string{name, lower, strings.ToUpper(name), `"` + name + `"`} {
			m.hashes[hashName([]byte(form))] = true
		}
		if classifyCell([]byte(name)) == wordCell {
			m.canRepeat, m.canChange = l.width > 1, m.canChange || j < len(l.numeric) && l.numeric[j]
		}
	}
	if !m.canChange && m.canRepeat {
		// With no column of numbers, the names must be rare among the values.
		rowCount := 0
		for _, i := range s.nonEmptyRows {
			if i >= l.start && slices.ContainsFunc(s.row(i), func(cell span) bool { return len(s.text(cell)) > 0 && m.find(s.text(cell)) != nil }) {
				rowCount++
			}
		}
		m.canChange = rowCount <= 1+len(s.nonEmptyRows)/20 && (!s.keepRows || len(s.nonEmptyRows) > 20)
	}
	return m
}

func (m *headerMatcher) find(text []byte) []int {
	return m.indices[string(bytes.ToLower(bytes.Trim(text, `"`)))]
}

// hashName is a 12-bit hash of a few bytes of text, and ignores the case of ASCII letters.
func hashName(text []byte) uint32 {
	if len(text) == 0 {
		return 0
	}
	key := uint32(text[0]) | uint32(text[len(text)/2])<<8 | uint32(text[len(text)-1])<<16 | 0x202020 | uint32(len(text))<<24
	return key * 0x9e3779b1 >> 20
}

// mayBeHeader is a quick test that rejects nearly every row of data.
func (m *headerMatcher) mayBeHeader(g *grid, row []span) bool {
	if len(row) < 2 || !m.hashes[hashName(g.text(row[0]))] {
		return false
	}
	return m.hashes[hashName(g.text(row[1]))] || m.hashes[hashName(g.text(row[len(row)-1]))]
}

// match reports whether a row that mayBeHeader accepts is a header. Order gives the index in the row of each column of the
// first header, or -1 if the row lacks it; it is nil if the two are the same.
func (m *headerMatcher) match(g *grid, row []span) (order []int, isHeader bool) {
	first := slices.IndexFunc(row, func(cell span) bool { return cell.end > cell.start })
	if !m.canRepeat || first < 0 || !m.hashes[hashName(g.text(row[first]))] || m.find(g.text(row[first])) == nil {
		return nil, false
	}
	order = slices.Repeat([]int{-1}, len(m.header))
	nameCount, isSame := 0, true
	useCounts := map[int]int{} // of each name, by its first index
	for at, cell := range row {
		text := g.text(cell)
		indices := m.find(text)
		if indices == nil || useCounts[indices[0]] == len(indices) {
			if classifyCell(text) == valueCell {
				return nil, false
			}
			isSame = isSame && len(text) == 0
			continue
		}
		j := indices[useCounts[indices[0]]]
		useCounts[indices[0]]++
		order[j], isSame = at, isSame && j == at
		if len(text) > 0 {
			nameCount++
		}
	}
	isComplete := true
	for j, at := range order {
		isComplete = isComplete && (at >= 0 || m.header[j] == "")
	}
	if isSame && isComplete {
		return nil, true
	}
	return order, m.canChange && nameCount >= 2 && (isComplete || 2*nameCount > len(m.header))
}
