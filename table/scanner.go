package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/lamina/lamina/internal/errs"
)

// This file splits delimited text into cells. It does not use encoding/csv, which cannot read
// CR line ends, drops the empty cells of a one-column file, and either rejects `5" pipe` or lets
// `"big" one` consume the rows after it.

// Separators with a special meaning.
const (
	whitespaceSeparator = ' '  // any run of spaces and tabs
	noSeparator         = 0xff // one column: no valid text has this byte
)

// A grid is text split into rows of cells, which may be of any length.
type grid struct {
	data  []byte
	cells []span
	ends  []int // for each row, the cells up to its end
	lines []int // the line on which each row starts
	next  []int // the offset in data after each row

	quotes          quotePolicy // set by the caller
	strayQuoteLines []int       // where an opening quote was read as text
}

func (g *grid) rowCount() int { return len(g.ends) }

func (g *grid) row(i int) []span {
	if i == 0 {
		return g.cells[:g.ends[0]]
	}
	return g.cells[g.ends[i-1]:g.ends[i]]
}

func (g *grid) text(s span) []byte { return g.data[s.start:s.end] }

// countNonEmpty counts the cells that are not empty.
func countNonEmpty(row []span) (n int) {
	for _, cell := range row {
		if cell.end > cell.start {
			n++
		}
	}
	return n
}

// isBlankLine reports whether a row has no separator and no text, not even a pair of quotes.
func (g *grid) isBlankLine(i int) bool {
	row := g.row(i)
	return len(row) == 1 && countNonEmpty(row) == 0 && g.data[row[0].end] != '"'
}

// A syntaxError is an error in the text at a line.
type syntaxError struct {
	line  int
	cause error
}

func (e *syntaxError) withFileName(name string) error {
	return errs.Inputf(errs.MalformedInput, "%s, line %d: %w", name, e.line, e.cause).WithRow(e.line)
}

// parse splits data, which starts at a line, into at most maxRows rows. It undoes doubled quotes
// in place, and may write past the end of data. The rows before an error stay valid.
func (g *grid) parse(data []byte, separator byte, line, maxRows int) *syntaxError {
	if n := len(data); n > 0 && data[n-1] != '\n' && data[n-1] != '\r' {
		data = append(data, '\n')
	}
	data = slices.Grow(data, 64)
	*g = grid{data: data, cells: g.cells[:0], ends: g.ends[:0], lines: g.lines[:0], next: g.next[:0], quotes: g.quotes}
	if cap(g.cells) == 0 { // Growing by appends would touch five times the memory.
		rowCount := min(bytes.Count(data, []byte{'\n'}), maxRows, blockBytes/2)
		g.cells = make([]span, 0, min(rowCount+bytes.Count(data, []byte{separator}), blockBytes/2))
		g.ends, g.lines, g.next = make([]int, 0, rowCount), make([]int, 0, rowCount), make([]int, 0, rowCount)
	}
	s := scanner{grid: g, data: data, separator: separator, line: line, base: -64, strayClosing: -1}
	for s.pos < len(data) && g.rowCount() < maxRows {
		line, first, start := s.line, len(g.cells), s.pos
		var err error
		if g.cells, err = s.scanRow(g.cells); err != nil {
			return &syntaxError{s.line, err}
		}
		if s.pos-start > MaxCellBytes && slices.ContainsFunc(g.cells[first:], func(c span) bool { return c.end-c.start > MaxCellBytes }) {
			return &syntaxError{line, errCellTooLong}
		}
		g.ends, g.lines, g.next = append(g.ends, len(g.cells)), append(g.lines, line), append(g.next, s.pos)
	}
	return nil
}

var errCellTooLong = fmt.Errorf("a cell is longer than the limit of %d MB", MaxCellBytes>>20)

// A scanner walks text that ends in a line end.
type scanner struct {
	grid         *grid
	data         []byte
	separator    byte
	pos, line    int
	base         int    // mask describes data[base:base+64]
	mask         uint64 // the special bytes not yet consumed
	strayClosing int    // the index of the second quote of a stray pair
}

// findSpecialBytes sets a bit for each of 64 bytes that is the separator or needs handling: a line end, a quote,
// a blank or part of a character beyond ASCII.
func findSpecialBytes(window *[64]byte, separator byte) (mask uint64) {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	separators := ones * uint64(separator&0x7f)
	for i := 0; i < 64; i += 8 {
		word := binary.LittleEndian.Uint64(window[i:])
		low := word &^ high
		// Each sum carries into a byte's high bit if it is above '"', or is not the separator.
		ordinary := (low + ones*(0x7f-'"')) & ((low ^ separators) + ones*0x7f) &^ word
		mask |= (^ordinary & high) * 0x0002040810204081 >> 56 << i // gathers the eight high bits
	}
	return mask
}

// scanRow appends the cells of the next row.
func (s *scanner) scanRow(cells []span) (_ []span, err error) {
	data, separator, first, limit := s.data, s.separator, len(cells), len(cells)+MaxColumns
	for more := true; more; {
		if separator != whitespaceSeparator {
			// The usual cell has no special byte before its separator, and so needs no trimming.
			pos, base, mask := s.pos, s.base, s.mask
			if pos-base >= 64 {
				base, mask = pos-64, 0
			} else {
				mask &= ^uint64(0) << (pos - base)
			}
			for {
				for mask == 0 && len(cells) < limit {
					base += 64
					mask = findSpecialBytes((*[64]byte)(data[base:base+64]), separator)
				}
				at := base + bits.TrailingZeros64(mask)
				if mask == 0 {
					break
				}
				if c := data[at]; c != separator {
					if !isLineEnd(c) || len(cells) >= limit {
						break
					}
					s.pos, s.base, s.mask = at, base, mask
					s.skipSeparator()
					return append(cells, span{uint32(pos), uint32(at)}), nil
				}
				cells = append(cells, span{uint32(pos), uint32(at)})
				pos, mask = at+1, mask&(mask-1)
			}
			s.pos, s.base, s.mask = pos, base, mask
		}
		if len(cells) >= limit {
			return cells, fmt.Errorf("the row has more than %d cells, which is the limit", MaxColumns)
		}
		var cell span
		if cell, err = s.scanCell(len(cells) - first); err != nil {
			return cells, err
		}
		cells = append(cells, cell)
		more = s.skipSeparator()
	}
	return cells, nil
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// isPadding reports whether c is a blank that may stand between a separator and a quote.
func isPadding(c, separator byte) bool { return c == ' ' || c == '\t' && separator != '\t' }

func endsCell(c, separator byte) bool {
	return c == separator || c <= '\r' && (isLineEnd(c) || c == '\t' && separator == whitespaceSeparator)
}

func (s *scanner) skipPadding(at int) int {
	for isPadding(s.data[at], s.separator) {
		at++
	}
	return at
}

// scanCell reads any cell, and stops at the separator or line end after it.
func (s *scanner) scanCell(column int) (_ span, err error) {
	data, start := s.data, s.skipPadding(s.pos)
	end := start
	if data[start] == '"' && !s.grid.quotes.disabled && start != s.strayClosing {
		closing, doubled := findClosingQuote(data, start)
		if closing < 0 {
			return span{}, errors.New("a quote opens here and never closes; close it, or use `quotes: false` if the file does not quote its cells")
		}
		lines := 0
		for _, c := range data[start:closing] {
			if isLineEnd(c) {
				lines = countLines(data[start:closing])
				break
			}
		}
		if end = closing + 1; s.separator != whitespaceSeparator {
			end = s.skipPadding(end)
		}
		isStray := lines > 0 && s.grid.quotes.spansRows(data[start+1:closing], data[closing+1:findLineEnd(data, closing)], column, s.separator)
		if isStray {
			s.strayClosing, s.grid.strayQuoteLines, end = closing, append(s.grid.strayQuoteLines, s.line), start
		} else if endsCell(data[end], s.separator) {
			s.pos, s.line = end, s.line+lines
			if doubled {
				closing = start + 1 + unescapeQuotes(data[start+1:closing])
			}
			return trimSpan(data, start+1, closing), nil
		}
		if lines > 0 && !isStray {
			return span{}, fmt.Errorf("a quote opens here and seems to close inside a cell on line %d; close it, or use `quotes: false` if the file does not quote its cells", s.line+lines)
		}
		// Text follows the quote, as in `"big" one`: the quotes are part of the cell.
	}
	for !endsCell(data[end], s.separator) {
		end++
	}
	s.pos = end
	return trimSpan(data, start, end), nil
}

// skipSeparator moves past the end of a cell, and reports whether the row has another.
func (s *scanner) skipSeparator() bool {
	data := s.data
	if s.separator == whitespaceSeparator {
		if s.pos = s.skipPadding(s.pos); !isLineEnd(data[s.pos]) {
			return true
		}
	}
	c := data[s.pos]
	s.pos++
	if !isLineEnd(c) {
		return true
	}
	if c == '\r' && s.pos < len(data) && data[s.pos] == '\n' {
		s.pos++
	}
	s.line++
	return false
}

// findClosingQuote finds the quote that closes the one at open, or -1. Doubled reports whether it skipped any "".
func findClosingQuote(data []byte, open int) (at int, doubled bool) {
	for at = open + 1; ; at += 2 {
		next := bytes.IndexByte(data[at:], '"')
		if next < 0 {
			return -1, doubled
		}
		if at += next; at+1 == len(data) || data[at+1] != '"' {
			return at, doubled
		}
		doubled = true
	}
}

// unescapeQuotes turns each "" into ", and returns the new length.
func unescapeQuotes(text []byte) (n int) {
	for i := 0; i < len(text); i, n = i+1, n+1 {
		if text[n] = text[i]; text[i] == '"' {
			i++
		}
	}
	return n
}

// completeRowsLength returns the length of the complete rows at the start of data. It follows the
// scanner's rules for quotes, but looks at nothing else.
func completeRowsLength(data []byte, separator byte) int {
	data = bytes.TrimSuffix(data, []byte{'\r'}) // its LF may be yet to come
	var quoted []span                           // only the cells that hold a line end matter
	nextEnd := -1
	for at := 0; ; at++ {
		next := bytes.IndexByte(data[at:], '"')
		if next < 0 {
			break
		}
		at += next
		before := at - 1
		for separator != whitespaceSeparator && before >= 0 && isPadding(data[before], separator) {
			before--
		}
		if before >= 0 && !endsCell(data[before], separator) {
			continue
		}
		closing, _ := findClosingQuote(data, at)
		if closing < 0 {
			data = data[:at]
			break
		}
		if nextEnd < at {
			nextEnd = findLineEnd(data, at)
		}
		if nextEnd < closing {
			quoted = append(quoted, span{uint32(at), uint32(closing)})
		}
		at = closing
	}
	end := bytes.LastIndexAny(data, "\r\n")
	for _, cell := range slices.Backward(quoted) {
		if int(cell.start) < end && end < int(cell.end) {
			end = bytes.LastIndexAny(data[:cell.start], "\r\n")
		}
	}
	return end + 1
}

// findLineEnd returns the index of the first CR or LF from start on, or len(data).
func findLineEnd(data []byte, start int) int {
	for ; start < len(data); start += 256 { // in steps, or a file with no LF would be searched to its end for each row
		window := data[start:min(start+256, len(data))]
		end := bytes.IndexByte(window, '\n')
		if end >= 0 {
			window = window[:end]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			end = cr
		}
		if end >= 0 {
			return start + end
		}
	}
	return len(data)
}
